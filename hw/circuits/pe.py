"""The nine-way processing element: nine multipliers side by side, then their sum."""

from collections.abc import Sequence

from amaranth import Module, Mux, Shape, Signal, Value, signed
from amaranth.lib.wiring import In, Out

from ...golden.formats import Arithmetic, Float32, Rounding
from ..spec.engine import TAPS, require_adder_tree
from .arithmetic import DualMultiplier, FloatAdder, FloatMultiplier, delay, stage
from .library import Repeated

__all__ = ["FixedPE", "FixedPEPair", "FloatPE", "processing_element"]

# Adding -0 changes no value, not even the sign of a zero.
NEGATIVE_ZERO = 0x8000_0000


class FloatPE(Repeated):
    """``o = (((carry + x[0]*w[0]) + x[1]*w[1]) + ...) + x[8]*w[8]`` in IEEE binary32.

    Takes one window a clock; ``o`` follows ``latency`` clocks later. Every product and every sum is
    rounded to nearest even, and the sums run left to right, as a C loop's do.

    Parameters
    ----------
    stages : int
        Registers in each multiplier and adder, 1 to 3.

    Ports
    -----
    x, w : In(32).array(9)
        Pixels and weights, as bit patterns.
    skip : In(9)
        Taps to leave out of the sum, even if their weight is infinite or NaN.
    carry : In(32)
        Where the sum starts: +0, or the ``o`` of the previous nine taps.
    o : Out(32)
    """

    kind = "pe"

    def __init__(self, *, stages: int = 2) -> None:
        self.stages = self.parameters = stages
        self.latency = (1 + TAPS) * stages
        super().__init__(
            {
                "x": In(32).array(TAPS),
                "w": In(32).array(TAPS),
                "skip": In(TAPS),
                "carry": In(32),
                "o": Out(32),
            }
        )

    def logic(self) -> Module:
        m = Module()
        skip = delay(m, "skip", self.skip, self.stages)
        total = delay(m, "carry", self.carry, self.stages)
        for tap in range(TAPS):
            m.submodules[f"multiplier_{tap}"] = multiplier = FloatMultiplier(latency=self.stages)
            m.submodules[f"adder_{tap}"] = adder = FloatAdder(latency=self.stages)
            product = Mux(skip[tap], NEGATIVE_ZERO, multiplier.o)
            m.d.comb += [
                multiplier.a.eq(self.x[tap]),
                multiplier.b.eq(self.w[tap]),
                adder.a.eq(total),
                adder.b.eq(delay(m, f"product_{tap}", product, tap * self.stages)),
            ]
            total = adder.o
        m.d.comb += self.o.eq(total)
        return m


class FixedPE(Repeated):
    """``o = sum(x[t] * w[t])`` in fixed point: one DSP-shaped multiplier a tap, then an adder tree.

    Takes one window a clock; ``o`` follows ``latency`` clocks later. In ``ap_fixed`` each product is
    first moved to the accumulator's binary point, and the sum wraps at the accumulator's width.

    Parameters
    ----------
    arithmetic : Arithmetic
        The formats. One whose result depends on the order of the sum is refused.

    Ports
    -----
    x, w : In(signed).array(9)
        Codes of pixels and weights.
    o : Out(signed)
    """

    kind = "pe"
    latency = 4
    # Flattened, all PEs would share one set of pixel registers, far from most of their DSP blocks.
    stays_whole = True

    def __init__(self, arithmetic: Arithmetic) -> None:
        require_adder_tree(arithmetic)
        self.arithmetic = self.parameters = arithmetic
        super().__init__(
            {
                "x": In(signed(arithmetic.data.bits)).array(TAPS),
                "w": In(signed(arithmetic.weights.bits)).array(TAPS),
                "o": Out(_sum_shape(arithmetic)),
            }
        )

    def logic(self) -> Module:
        m = Module()
        products = []
        for tap in range(TAPS):
            product = Signal(signed(self.arithmetic.product_bits), name=f"product_{tap}", reset_less=True)
            pixel = stage(m, f"pixel_{tap}", self.x[tap], registered=True)
            weight = stage(m, f"weight_{tap}", self.w[tap], registered=True)
            m.d.sync += product.eq(pixel * weight)
            products.append(product)
        m.d.comb += self.o.eq(_adder_tree(m, products, self.arithmetic))
        return m


class FixedPEPair(Repeated):
    """Two :class:`FixedPE` that see the same pixels, and share one DSP a tap. For up to 8 bits.

    Ports
    -----
    x : In(signed).array(9)
    w : In(signed).array(2, 9)
    o : Out(signed).array(2)
    """

    kind = "pe_pair"
    latency = DualMultiplier.latency + 2

    def __init__(self, arithmetic: Arithmetic) -> None:
        require_adder_tree(arithmetic)
        self.arithmetic = self.parameters = arithmetic
        super().__init__(
            {
                "x": In(signed(arithmetic.data.bits)).array(TAPS),
                "w": In(signed(arithmetic.weights.bits)).array(2, TAPS),
                "o": Out(_sum_shape(arithmetic)).array(2),
            }
        )

    def logic(self) -> Module:
        m = Module()
        width = max(self.arithmetic.data.bits, self.arithmetic.weights.bits)
        multipliers = [DualMultiplier(width) for _ in range(TAPS)]
        for tap, multiplier in enumerate(multipliers):
            m.submodules[f"multiplier_{tap}"] = multiplier
            m.d.comb += [
                multiplier.x.eq(self.x[tap]),
                multiplier.w0.eq(self.w[0][tap]),
                multiplier.w1.eq(self.w[1][tap]),
            ]
        m.d.comb += [
            self.o[0].eq(_adder_tree(m, [each.p0 for each in multipliers], self.arithmetic, "_0")),
            self.o[1].eq(_adder_tree(m, [each.p1 for each in multipliers], self.arithmetic, "_1")),
        ]
        return m


def processing_element(arithmetic: Float32 | Arithmetic) -> FloatPE | FixedPE:
    """The PE for a number format."""
    return FloatPE() if isinstance(arithmetic, Float32) else FixedPE(arithmetic)


def _sum_shape(arithmetic: Arithmetic) -> Shape:
    aligned_bits = max(1, arithmetic.product_bits - arithmetic.product_shift)
    return signed(min(aligned_bits + 4, arithmetic.accumulator.bits))


def _align(product: Value, arithmetic: Arithmetic) -> Value:
    shift = arithmetic.product_shift
    if shift <= 0:
        return product.shift_left(-shift)
    if arithmetic.accumulator.rounding is not Rounding.FLOOR:
        ties_go_down = arithmetic.accumulator.rounding is Rounding.HALF_DOWN
        product = product + ((1 << shift - 1) - ties_go_down)
    return product.shift_right(shift)


def _adder_tree(m: Module, products: Sequence[Value], arithmetic: Arithmetic, suffix: str = "") -> Value:
    """Nine products to three sums to one, in two clocks."""
    terms = [_align(product, arithmetic) for product in products]
    shape = _sum_shape(arithmetic)
    rows = [Signal(shape, name=f"row{suffix}_{row}", reset_less=True) for row in range(3)]
    total = Signal(shape, name=f"total{suffix}", reset_less=True)
    for index, row in enumerate(rows):
        left, middle, right = terms[3 * index : 3 * index + 3]
        m.d.sync += row.eq(left + middle + right)
    m.d.sync += total.eq(rows[0] + rows[1] + rows[2])
    return total
