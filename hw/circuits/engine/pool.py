"""The largest pixel of a window."""

from amaranth import Const, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...spec.command import LOWEST_FLOAT
from ...spec.engine import TAPS, EngineConfig
from ..arithmetic import delay, float_greater
from .layouts import pixel_shape


class MaxOfNine(wiring.Component):
    """A tree of comparisons that gives what a C loop gives; ``o`` follows ``i`` by ``latency`` clocks.

    That loop starts from -FLT_MAX and takes a pixel only if it is greater. So NaN and -inf never
    win, and of +0 and -0 the first does.
    """

    latency = 5

    def __init__(self, config: EngineConfig) -> None:
        self.is_float = config.is_float
        super().__init__({"i": In(pixel_shape(config)).array(TAPS), "o": Out(pixel_shape(config))})

    def elaborate(self, platform: object) -> Module:
        m = Module()

        def larger(first: Value, second: Value) -> Value:
            second_wins = float_greater(second, first) if self.is_float else second > first
            return delay(m, Mux(second_wins, second, first), 1)

        if self.is_float:
            level = [larger(Const(LOWEST_FLOAT, 32), pixel) for pixel in self.i]
        else:
            # The taps' line buffers lie far apart, so the pixels get a clock to come together.
            level = [delay(m, pixel, 1) for pixel in self.i]
        while len(level) > 1:
            winners = [larger(first, second) for first, second in zip(level[::2], level[1::2], strict=False)]
            level = winners + [delay(m, odd, 1) for odd in level[2 * len(winners) :]]
        m.d.comb += self.o.eq(level[0])
        return m
