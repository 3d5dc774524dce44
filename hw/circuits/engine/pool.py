"""The largest pixel of a window."""

from amaranth import Const, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...spec.command import LOWEST_FLOAT
from ...spec.engine import TAPS, EngineConfig
from ..arithmetic import float_greater, stage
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
            return Mux(second_wins, second, first)

        # In fixed point the first clock only brings the pixels together: their line buffers lie far apart.
        level = [larger(Const(LOWEST_FLOAT, 32), pixel) if self.is_float else pixel for pixel in self.i]
        for depth in range(self.latency):
            held = [stage(m, f"level_{depth}_{n}", each, registered=True) for n, each in enumerate(level)]
            winners = [larger(first, second) for first, second in zip(held[::2], held[1::2], strict=False)]
            level = winners + held[2 * len(winners) :]
        m.d.comb += self.o.eq(level[0])
        return m
