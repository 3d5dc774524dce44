"""The finishers: bias, activation and, in fixed point, requantisation."""

from amaranth import Const, Module, Mux, Value, signed, unsigned
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ....golden.formats import Float32
from ...spec.command import FloatActivation, record_layout
from ...spec.engine import EngineConfig
from ..arithmetic import FloatAdder, FloatLeaky, FloatMultiplier, Requantizer, delay, float_greater, stage
from .layouts import job_layout, pixel_shape, result_shape, sum_shape

SETTINGS = ("pool", "activation", "shift", "zero_point")
ZERO = Const(0, 32)
SIX = Const(0x40C0_0000, 32)


class Finisher(wiring.Component):
    """Turns ``config.finishers`` sums of one filter into outputs, ``latency`` clocks later.

    A pool's values pass through unchanged.

    Ports
    -----
    settings : In(job_layout)
    record : In(record_layout)
    i : In(result).array(finishers)
    o : Out(value).array(finishers)
    """

    def __init__(self, config: EngineConfig) -> None:
        self.config = config
        if isinstance(config.arithmetic, Float32):
            self._leaky = [FloatLeaky() for _ in range(config.finishers)]
            self.latency = config.float_stages + self._leaky[0].latency + 2
        else:
            with_dsps = config.finishers if config.finisher_dsps is None else config.finisher_dsps
            self._requantizers = [
                Requantizer(config.arithmetic, use_dsp=index < with_dsps, output=config.output)
                for index in range(config.finishers)
            ]
            self.latency = max(each.latency for each in self._requantizers) + 2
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
        pool = delay(m, "pool", self.settings.pool, self.latency - 1)
        for index, (value, output) in enumerate(zip(self.i, self.o, strict=True)):
            largest = value[: pixel_shape(self.config).width].as_signed()
            chosen = Mux(pool, delay(m, f"largest_{index}", largest, self.latency - 1), finished[index])
            m.d.comb += output.eq(stage(m, f"output_{index}", chosen, registered=True))
        return m

    def _requantize(self, m: Module) -> list[Value]:
        record = delay(m, "record", self.record, 1)
        shift = delay(m, "shift", self.settings.shift, 1)
        zero_point = delay(m, "zero_point", self.settings.zero_point, 1)
        codes = []
        for index, (total, requantizer) in enumerate(zip(self.i, self._requantizers, strict=True)):
            m.submodules[f"requantizer_{index}"] = requantizer
            biased = (total + self.record.bias)[: sum_shape(self.config).width]
            m.d.comb += [
                requantizer.acc.eq(stage(m, f"biased_{index}", biased, registered=True)),
                requantizer.positive.eq(record.positive),
                requantizer.negative.eq(record.negative),
                requantizer.shift.eq(shift),
                requantizer.zero_point.eq(zero_point),
            ]
            codes.append(delay(m, f"code_{index}", requantizer.o, self.latency - 2 - requantizer.latency))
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
