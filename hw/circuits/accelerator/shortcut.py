"""Shortcuts: the sum of two tensors, with or without an activation."""

from amaranth import Cat, EnableInserter, Module, Mux, Signal, Value
from amaranth.hdl import Fragment
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ....golden.formats import Arithmetic
from ...spec.accelerator import AcceleratorConfig
from ...spec.descriptor import mover_layout
from ..arithmetic import FloatAdder, FloatLeaky, Requantizer, delay, fit, stage
from .buffers import BEATS
from .serial import Packer, Unpacker

__all__ = ["ActivatedSum", "PlainSum"]


class _Sum(wiring.Component):
    def __init__(self, config: AcceleratorConfig) -> None:
        self._arithmetic = config.engine.arithmetic
        self._bits = config.engine.value_bits
        command = In(mover_layout(config))
        super().__init__({"a": In(BEATS), "b": In(BEATS), "o": Out(BEATS), "command": command})

    def _codes(self, *values: Value) -> list[Value]:
        assert isinstance(self._arithmetic, Arithmetic)
        return [value[: self._arithmetic.data.bits].as_signed() for value in values]


class PlainSum(_Sum):
    """``fit(a + b - zero_point)`` in fixed point, a beat a clock, three clocks later.

    Members
    -------
    a, b : In(BEATS)
    o : Out(BEATS)
    command : In(mover_layout(config))
    """

    def elaborate(self, platform: object) -> Module:
        assert isinstance(self._arithmetic, Arithmetic)
        m = Module()
        valid = Signal(3)
        m.d.comb += [
            self.a.ready.eq(self.o.ready & self.b.valid),
            self.b.ready.eq(self.o.ready & self.a.valid),
            self.o.valid.eq(valid[-1]),
        ]
        with m.If(self.o.ready):
            m.d.sync += valid.eq(Cat(self.a.valid & self.b.valid, valid))
            for lane in range(64 // self._bits):
                a, b, o = (port.payload.word_select(lane, self._bits) for port in (self.a, self.b, self.o))
                a, b, zero_point = self._codes(a, b, self.command.zero_point)
                both = stage(m, f"both_{lane}", a + b, registered=True)
                total = stage(m, f"total_{lane}", both - zero_point, registered=True)
                m.d.sync += o.eq(fit(total, self._arithmetic.data))
        return m


class ActivatedSum(_Sum):
    """The sum and then its activation, a value a clock, with no DSP block.

    Fixed point requantises ``a + b - 2 * zero_point``. Float adds, and applies leaky on command.

    Members
    -------
    a, b : In(BEATS)
    o : Out(BEATS)
    command : In(mover_layout(config))
    """

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.first = first = Unpacker(self._bits)
        m.submodules.second = second = Unpacker(self._bits)
        m.submodules.packer = packer = Packer(self._bits)
        wiring.connect(m, wiring.flipped(self.a), first.i)
        wiring.connect(m, wiring.flipped(self.b), second.i)
        wiring.connect(m, packer.o, wiring.flipped(self.o))

        pipeline = Module()
        compute = self._fixed if isinstance(self._arithmetic, Arithmetic) else self._float
        result, latency = compute(pipeline, first.o.payload, second.o.payload)
        advance = packer.i.ready
        # Off the platform, the float units are not shared modules, which the enable could not reach.
        m.submodules.pipeline = EnableInserter(advance)(Fragment.get(pipeline, None))
        valid = Signal(latency)
        with m.If(advance):
            m.d.sync += valid.eq(Cat(first.o.valid & second.o.valid, valid))
        m.d.comb += [
            first.o.ready.eq(advance & second.o.valid),
            second.o.ready.eq(advance & first.o.valid),
            packer.i.valid.eq(valid[-1]),
            packer.i.payload.eq(result),
        ]
        return m

    def _fixed(self, m: Module, a: Value, b: Value) -> tuple[Value, int]:
        assert isinstance(self._arithmetic, Arithmetic)
        a, b, zero_point = self._codes(a, b, self.command.zero_point)
        m.submodules.requantizer = unit = Requantizer(self._arithmetic, use_dsp=False, acc_bits=len(a) + 2)
        both = stage(m, "both", a + b, registered=True)
        m.d.comb += [
            unit.acc.eq(stage(m, "total", both - zero_point.shift_left(1), registered=True)),
            unit.positive.eq(self.command.positive),
            unit.negative.eq(self.command.negative),
            unit.shift.eq(self.command.shift),
            unit.zero_point.eq(zero_point),
        ]
        return unit.o, 2 + unit.latency

    def _float(self, m: Module, a: Value, b: Value) -> tuple[Value, int]:
        m.submodules.adder = adder = FloatAdder(latency=3)
        m.submodules.leaky = leaky = FloatLeaky()
        m.d.comb += [adder.a.eq(a), adder.b.eq(b), leaky.i.eq(adder.o)]
        return Mux(
            self.command.leaky, leaky.o, delay(m, "sum", adder.o, leaky.latency)
        ), adder.latency + leaky.latency
