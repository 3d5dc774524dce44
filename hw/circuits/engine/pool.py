"""The largest pixel of a window, or its sum."""

from collections.abc import Callable, Sequence
from operator import add

from amaranth import Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...spec.command import LOWEST_FLOAT
from ...spec.engine import TAPS, EngineConfig
from ...spec.units import COUNT_BITS, Unit
from ..arithmetic import delay, float_greater, stage
from .layouts import pixel_shape, role_layout, sum_shape

CARRYING_POOLS = frozenset({Unit.LARGE_POOL, Unit.AVERAGE_POOL})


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
        m.d.comb += self.o.eq(_tree(m, "level", level, larger, self.latency)[0])
        return m


class CarryingPool(wiring.Component):
    """A pool on codes that carries on from the passes before. ``o`` follows ``i`` by ``wait + 1`` clocks.

    Ports
    -----
    i : In(pixel).array(9)
    skip : In(9)
        The taps that hold no pixel. For an average they must read zero.
    role : In(role_layout)
    previous : In(sum)
        What ``o`` was for this pixel in the last pass, or zero. These two come ``wait`` clocks after ``i``.
    o : Out(sum)
        The largest pixel so far. For an average: their sum, plus their number above the sum's bits.
    """

    def __init__(self, config: EngineConfig, wait: int) -> None:
        self.config, self._wait = config, wait
        window = {"i": In(pixel_shape(config)).array(TAPS), "skip": In(TAPS), "role": In(role_layout(config))}
        super().__init__(window | {"previous": In(sum_shape(config)), "o": Out(sum_shape(config))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bits = pixel_shape(self.config).width
        pixels = [stage(m, f"pixel_{tap}", each, registered=True) for tap, each in enumerate(self.i)]

        def last_two(
            name: str, terms: Sequence[Value], combine: Callable[[Value, Value], Value]
        ) -> list[Value]:
            held = _tree(m, name, _pairs(terms, combine), combine, 3)
            return [delay(m, f"{name}_{n}", each, self._wait - 4) for n, each in enumerate(held)]

        first, second = last_two("largest", pixels, lambda a, b: Mux(b > a, b, a))
        before = self.previous[:bits].as_signed()
        stays = ~self.role.first_chain & (before > first) & (before > second)
        result = Signal.like(self.o, name="result", reset_less=True)
        m.d.sync += result.eq(Mux(stays, before, Mux(second > first, second, first)))
        if Unit.AVERAGE_POOL in self.config.units:
            count = delay(m, "count", sum(~stage(m, "skipped", self.skip, registered=True), Const(0))[:4], 1)
            early = _tree(m, "sum", _pairs(pixels, add), add, 2)
            counted = early[2] + delay(m, "count_late", count, 1).shift_left(bits + COUNT_BITS)
            terms = (
                stage(m, f"part_{n}", each, registered=True)
                for n, each in enumerate((early[0] + early[1], counted))
            )
            first, second = (delay(m, f"part_{n}", each, self._wait - 4) for n, each in enumerate(terms))
            with m.If(self.role.average):
                m.d.sync += result.eq(self.previous + (first + second))
        m.d.comb += self.o.eq(result)
        return m


def _pairs(terms: Sequence[Value], combine: Callable[[Value, Value], Value]) -> list[Value]:
    joined = [combine(first, second) for first, second in zip(terms[::2], terms[1::2], strict=False)]
    return [*joined, *terms[2 * len(joined) :]]


def _tree(
    m: Module, name: str, terms: Sequence[Value], combine: Callable[[Value, Value], Value], clocks: int
) -> list[Value]:
    """The registers of the last of so many levels. The first holds the ``terms`` themselves."""
    held: list[Value] = []
    for depth in range(clocks):
        held = [stage(m, f"{name}_{depth}_{n}", each, registered=True) for n, each in enumerate(terms)]
        terms = _pairs(held, combine)
    return held
