"""The finishers: bias, activation and, in fixed point, requantisation."""

from amaranth import Cat, Const, Module, Mux, Value, signed, unsigned
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ....golden.formats import Arithmetic, Float32
from ...spec.command import FloatActivation, record_layout
from ...spec.engine import EngineConfig
from ...spec.units import COUNT_BITS, MULTIPLIERS, Unit, max_shift, multiplier_bits
from ..arithmetic import (
    FloatAdder,
    FloatLeaky,
    FloatMultiplier,
    MeanDivider,
    Requantizer,
    WideRequantizer,
    delay,
    float_greater,
    stage,
)
from .layouts import job_layout, pixel_shape, result_shape, sum_shape

SETTINGS = ("pool", "activation", "shift", "zero_point", "low", "high", "average", "ties_up")
ZERO = Const(0, 32)
SIX = Const(0x40C0_0000, 32)


def make_requantizer(config: EngineConfig, *, use_dsp: bool) -> Requantizer | WideRequantizer:
    arithmetic, units = config.arithmetic, config.units
    assert isinstance(arithmetic, Arithmetic)
    if not units & MULTIPLIERS:
        return Requantizer(arithmetic, use_dsp=use_dsp, output=config.output)
    return WideRequantizer(
        arithmetic.accumulator.bits,
        multiplier_bits(arithmetic, units),
        config.output or arithmetic.data,
        max_shift=max_shift(arithmetic, units),
        rounds_twice=Unit.WIDE_MULTIPLIER in units,
        multiplies_floats=Unit.FLOAT_MULTIPLIER in units,
        use_dsp=use_dsp,
    )


def feed_requantizer(
    m: Module, unit: wiring.Component, total: Value, record: data.View, job: data.View
) -> None:
    """Its other inputs are the fields of the same name: the record's, or else the job's."""
    m.d.comb += unit.acc.eq(total)
    for name in unit.signature.members:
        if name not in ("acc", "o"):
            m.d.comb += getattr(unit, name).eq((record if name in record.shape().members else job)[name])


class Finisher(wiring.Component):
    """Turns ``config.finishers`` sums of one filter into outputs, ``latency`` clocks later.

    A max pool's values pass through unchanged, and an average's are divided. Any clamp comes last.

    Ports
    -----
    settings : In(job_layout)
    record : In(record_layout)
    i : In(result).array(finishers)
    o : Out(value).array(finishers)
    """

    def __init__(self, config: EngineConfig) -> None:
        self.config = config
        self._dividers: list[MeanDivider] = []
        if isinstance(config.arithmetic, Float32):
            self._leaky = [FloatLeaky() for _ in range(config.finishers)]
            self.latency = config.float_stages + self._leaky[0].latency + 2
        else:
            with_dsps = config.finishers if config.finisher_dsps is None else config.finisher_dsps
            self._requantizers = [
                make_requantizer(config, use_dsp=index < with_dsps) for index in range(config.finishers)
            ]
            averages = config.finishers if Unit.AVERAGE_POOL in config.units else 0
            self._dividers = [MeanDivider(config.arithmetic.data.bits) for _ in range(averages)]
            self.latency = max(each.latency for each in (*self._requantizers, *self._dividers)) + 2
        self._clocks = self.latency
        self.latency += Unit.CLAMP in config.units
        super().__init__(
            {
                "settings": In(job_layout(config, *SETTINGS)),
                "record": In(record_layout(config)),
                "i": In(result_shape(config)).array(config.finishers),
                "o": Out(unsigned(32) if config.is_float else signed(config.value_bits)).array(
                    config.finishers
                ),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        finished = self._activate(m) if self.config.is_float else self._requantize(m)
        pool = delay(m, "pool", self.settings.pool, self._clocks - 1)
        means = self._divide(m)
        average = delay(m, "average", self.settings.average, self._clocks - 1) if means else None
        names = ("low", "high") if Unit.CLAMP in self.config.units else ()
        limits = [delay(m, name, self.settings[name], self._clocks) for name in names]
        for index, (value, output) in enumerate(zip(self.i, self.o, strict=True)):
            largest = value[: pixel_shape(self.config).width].as_signed()
            pooled = delay(m, f"largest_{index}", largest, self._clocks - 1)
            pooled = Mux(average, means[index], pooled) if means else pooled
            chosen = stage(m, f"output_{index}", Mux(pool, pooled, finished[index]), registered=True)
            if limits:
                low, high = limits
                clamped = Mux(chosen < low, low, Mux(chosen > high, high, chosen))
                chosen = stage(m, f"clamped_{index}", clamped, registered=True)
            m.d.comb += output.eq(chosen)
        return m

    def _divide(self, m: Module) -> list[Value]:
        means: list[Value] = []
        ties_up = delay(m, "ties_up", self.settings.ties_up, 1) if self._dividers else None
        for index, (value, divider) in enumerate(zip(self.i, self._dividers, strict=False)):
            m.submodules[f"divider_{index}"] = divider
            # A negative sum has borrowed from the count above it.
            total, count = value[: len(divider.total)], value[len(divider.total) :][:COUNT_BITS]
            m.d.comb += [
                divider.total.eq(stage(m, f"window_sum_{index}", total, registered=True)),
                divider.count.eq(stage(m, f"window_taps_{index}", count + total[-1], registered=True)),
                divider.ties_up.eq(ties_up),
            ]
            means.append(delay(m, f"mean_{index}", divider.o, self._clocks - 2 - divider.latency))
        return means

    def _requantize(self, m: Module) -> list[Value]:
        record = delay(m, "record", self.record, 1)
        shared = job_layout(self.config, "shift", "zero_point")
        job = delay(m, "scaling", shared(Cat(self.settings[name] for name in shared.members)), 1)
        codes = []
        for index, (total, requantizer) in enumerate(zip(self.i, self._requantizers, strict=True)):
            m.submodules[f"requantizer_{index}"] = requantizer
            biased = (total + self.record.bias)[: sum_shape(self.config).width]
            feed_requantizer(
                m, requantizer, stage(m, f"biased_{index}", biased, registered=True), record, job
            )
            codes.append(delay(m, f"code_{index}", requantizer.o, self._clocks - 2 - requantizer.latency))
        return codes

    def _activate(self, m: Module) -> list[Value]:
        stages, leaky_latency = self.config.float_stages, self._leaky[0].latency
        slope = delay(m, "slope", self.record.slope, stages)
        activation = delay(m, "activation", self.settings.activation, stages + leaky_latency)
        values = []
        for index, (total, leaky) in enumerate(zip(self.i, self._leaky, strict=True)):
            m.submodules[f"bias_{index}"] = bias = FloatAdder(latency=stages)
            m.submodules[f"slope_{index}"] = sloped = FloatMultiplier(latency=leaky_latency)
            m.submodules[f"leaky_{index}"] = leaky
            m.d.comb += [
                bias.a.eq(total),
                bias.b.eq(self.record.bias),
                leaky.i.eq(bias.o),
                sloped.a.eq(bias.o),
                sloped.b.eq(slope),
            ]
            linear = delay(m, f"biased_{index}", bias.o, leaky_latency)
            negative = stage(m, f"negative_{index}", float_greater(ZERO, linear))
            rectified = Mux(negative, sloped.o, linear)
            clamped = Mux(negative, ZERO, Mux(float_greater(linear, SIX), SIX, linear))
            value = linear
            for kind, choice in (
                (FloatActivation.LEAKY, leaky.o),
                (FloatActivation.SLOPE, rectified),
                (FloatActivation.RELU6, clamped),
            ):
                value = Mux(activation == kind, choice, value)
            values.append(stage(m, f"activated_{index}", value, registered=True))
        return values
