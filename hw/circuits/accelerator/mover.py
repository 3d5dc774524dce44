"""The layers that need no multiplier array: route, upsample, sums and global averages."""

from amaranth import Module, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...spec.accelerator import AcceleratorConfig
from ...spec.descriptor import KIND_BITS, Kind, built_kinds, mover_layout
from ..arithmetic import stage
from .buffers import BEATS, Slice
from .plane_average import PlaneAverage
from .shortcut import ActivatedSum, PlainSum
from .table_sum import TableSum
from .upsampler import Upsampler

__all__ = ["Mover"]


def _steer(m: Module, source: stream.Interface, sink: stream.Interface) -> None:
    """Join two streams inside a conditional. The payload needs no gate if the sink has one source."""
    m.d.comb += [sink.valid.eq(source.valid), source.ready.eq(sink.ready)]


class Mover(wiring.Component):
    """Passes ``a``, and for most kinds ``b``, through the unit that ``kind`` names.

    Members
    -------
    kind : In(KIND_BITS)
    command : In(mover_layout(config))
        Both must hold still from a clock before the first beat until the last has left.
    a, b : In(BEATS)
    o : Out(BEATS)
    """

    def __init__(self, config: AcceleratorConfig) -> None:
        self._config = config
        command = In(mover_layout(config))
        super().__init__(
            {"kind": In(KIND_BITS), "command": command, "a": In(BEATS), "b": In(BEATS), "o": Out(BEATS)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.first = first = Slice(64)
        m.submodules.second = second = Slice(64)
        m.submodules.result = result = Slice(64)
        wiring.connect(m, wiring.flipped(self.a), first.i)
        wiring.connect(m, wiring.flipped(self.b), second.i)
        wiring.connect(m, result.o, wiring.flipped(self.o))

        m.submodules.upsampler = upsampler = Upsampler(self._config.engine.value_bits)
        m.d.comb += [
            upsampler.i.payload.eq(first.o.payload),
            upsampler.last_column.eq(self.command.last_column),
            upsampler.last_row.eq(self.command.last_row),
            upsampler.last_copy.eq(self.command.last_copy),
        ]
        sums: dict[Kind, wiring.Component] = {Kind.ADD_ACTIVATE: ActivatedSum(self._config)}
        if not self._config.engine.is_float:
            sums[Kind.ADD] = PlainSum(self._config)
        optional = {Kind.TABLE_SUM: TableSum, Kind.PLANE_AVERAGE: PlaneAverage}
        sums |= {kind: optional[kind](self._config) for kind in built_kinds(self._config) if kind in optional}
        for kind, unit in sums.items():
            m.submodules[kind.name.lower()] = unit
            m.d.comb += [unit.a.payload.eq(first.o.payload), unit.b.payload.eq(second.o.payload)]
            m.d.comb += unit.command.eq(self.command)

        def chosen(kind: Kind) -> Value:
            return stage(m, f"is_{kind.name.lower()}", self.kind == kind, registered=True)

        if tables := sums.get(Kind.TABLE_SUM):
            m.d.comb += tables.tables.payload.eq(second.o.payload)
            with m.If(chosen(Kind.LOAD_TABLES)):
                _steer(m, second.o, tables.tables)
        m.d.comb += result.i.payload.eq(first.o.payload)
        with m.If(chosen(Kind.COPY)):
            _steer(m, first.o, result.i)
        for kind, unit in {Kind.UPSAMPLE: upsampler, **sums}.items():
            m.d.comb += unit.o.ready.eq(result.i.ready)
            with m.If(chosen(kind)):
                m.d.comb += [result.i.valid.eq(unit.o.valid), result.i.payload.eq(unit.o.payload)]
                if unit is upsampler:
                    _steer(m, first.o, unit.i)
                else:
                    _steer(m, first.o, unit.a)
                    _steer(m, second.o, unit.b)
        return m
