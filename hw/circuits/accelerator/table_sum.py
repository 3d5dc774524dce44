"""Any sum of two 8-bit tensors with scales of their own, and any map of one, from two tables."""

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ....golden.formats import FixedFormat
from ...spec.accelerator import AcceleratorConfig
from ...spec.descriptor import mover_layout
from ...spec.units import TABLE_BITS, TABLE_ENTRIES, TERM_BITS, TERM_FRACTION_BITS, TERM_IGNORED_BITS
from ..arithmetic import delay, rounds_up_by, stage
from ..engine.ram import BlockRam
from .buffers import BEATS, fires
from .serial import ResultQueue

__all__ = ["TableSum"]


class TableSum(wiring.Component):
    """``clamp(round(first[a] + second[b]) + offset)``, a beat a clock.

    The entries have 17 fraction bits, of which rounding ignores the last 8. The compiler finds entries
    that give a layer's bits for every pair of codes.

    Members
    -------
    tables : In(BEATS)
        256 beats. Beat n has ``first[n]`` in its low half and ``second[n]`` in its high half.
    a, b : In(BEATS)
        With ``command.alone``, nothing is taken from ``b``, and both tables are read at ``a``.
    o : Out(BEATS)
    command : In(mover_layout(config))
    """

    latency = 7

    def __init__(self, config: AcceleratorConfig) -> None:
        self._in_logic = config.engine.tables_in_logic
        streams = {"tables": In(BEATS), "a": In(BEATS), "b": In(BEATS), "o": Out(BEATS)}
        super().__init__(streams | {"command": In(mover_layout(config))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.results = results = ResultQueue(64, self.latency)
        wiring.connect(m, results.o, wiring.flipped(self.o))
        alone = self.command.alone
        m.d.comb += [
            self.tables.ready.eq(1),
            self.a.ready.eq(results.has_room & (self.b.valid | alone)),
            self.b.ready.eq(results.has_room & self.a.valid & ~alone),
            results.started.eq(fires(self.a)),
        ]
        loads = Signal()
        loaded = Signal(range(TABLE_ENTRIES))
        entries = stage(m, "entries", self.tables.payload, registered=True)
        m.d.sync += [loads.eq(self.tables.valid), loaded.eq(loaded + loads)]
        operands = {"first": self.a.payload, "second": Mux(alone, self.a.payload, self.b.payload)}
        operands = {name: stage(m, f"{name}_codes", each, registered=True) for name, each in operands.items()}

        codes = []
        for lane in range(64 // TABLE_BITS):
            terms = []
            for half, (name, beat) in enumerate(operands.items()):
                ram = BlockRam(signed(TERM_BITS), TABLE_ENTRIES, in_logic=self._in_logic)
                m.submodules[f"{name}_{lane}"] = ram
                m.d.comb += [
                    ram.write_enable.eq(loads),
                    ram.write_address.eq(loaded),
                    ram.write_data.eq(entries.word_select(half, TERM_BITS)),
                    ram.read_address.eq(beat.word_select(lane, TABLE_BITS)),
                ]
                terms.append(stage(m, f"{name}_term_{lane}", ram.read_data, registered=True))
            codes.append(self._code(m, lane, (terms[0] + terms[1]).shift_right(TERM_IGNORED_BITS)))
        m.d.comb += results.i.eq(Cat(codes))
        return m

    def _code(self, m: Module, lane: int, terms: Value) -> Value:
        command, point = self.command, TERM_FRACTION_BITS - TERM_IGNORED_BITS
        total = stage(m, f"total_{lane}", terms, registered=True)
        bits = {"negative": total[-1], "odd": total[point], "half": total[point - 1]}
        up = rounds_up_by(command.ties, FixedFormat(TABLE_BITS), **bits, rest=total[: point - 1].any())
        moved = stage(m, f"moved_{lane}", total.shift_right(point) + command.offset, registered=True)
        rounded = stage(m, f"rounded_{lane}", moved + delay(m, f"up_{lane}", up, 1), registered=True)
        clamped = Mux(rounded < command.low, command.low, Mux(rounded > command.high, command.high, rounded))
        return stage(m, f"code_{lane}", clamped[:TABLE_BITS], registered=True)
