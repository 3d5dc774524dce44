"""Integer multipliers, shaped for DSP blocks or kept out of them."""

from amaranth import Cat, Module, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from .pipeline import stage

__all__ = ["DualMultiplier", "WideMultiplier"]

DSP_BITS = 18
"""The widest signed operand that both a DSP48E1 and an ECP5 MULT18X18D take on either port."""


class DualMultiplier(wiring.Component):
    """``p0 = x * w0`` and ``p1 = x * w1``, three clocks later, from one 25 x 18 multiplier.

    The weights sit side by side in one operand. A negative lower product would borrow from the
    upper one, so half its range is added first. Both additions fit a DSP48E1's own adders.

    Parameters
    ----------
    width : int
        Bits of each operand, 8 at most.

    Members
    -------
    x, w0, w1 : In(signed(width))
    p0, p1 : Out(signed(2 * width))
    """

    latency = 3

    def __init__(self, width: int = 8) -> None:
        if width not in range(2, 9):
            raise ValueError(f"Width must be 2 to 8 bits, not {width!r}")
        operand, product = In(signed(width)), Out(signed(2 * width))
        super().__init__({"x": operand, "w0": operand, "w1": operand, "p0": product, "p1": product})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bits = len(self.p0)
        weights = stage(m, "weights", self.w1.shift_left(bits) + self.w0, registered=True)
        pixel = stage(m, "pixel", self.x, registered=True)
        product = stage(m, "product", weights * pixel, registered=True)
        both = stage(m, "both", (product + (1 << (bits - 1)))[: 2 * bits], registered=True)
        m.d.comb += [self.p0.eq(Cat(both[: bits - 1], ~both[bits - 1])), self.p1.eq(both[bits:])]
        return m


class WideMultiplier(wiring.Component):
    """``o = a * b`` for signed operands of any width, ``latency`` clocks later.

    Every partial product, and every level of the tree that adds them, has a register.

    Parameters
    ----------
    a_bits, b_bits : int
    use_dsp : bool
        Whether partial products are DSP-sized multiplications, or shifts and additions in LUTs.

    Members
    -------
    a : In(signed(a_bits))
    b : In(signed(b_bits))
    o : Out(signed(a_bits + b_bits))
    """

    def __init__(self, a_bits: int, b_bits: int, *, use_dsp: bool = True) -> None:
        super().__init__(
            {"a": In(signed(a_bits)), "b": In(signed(b_bits)), "o": Out(signed(a_bits + b_bits))}
        )
        if use_dsp:
            self._terms = [(i + j, x * y) for i, x in _limbs(self.a) for j, y in _limbs(self.b)]
        else:
            rows = [(self.a.as_unsigned() & bit.replicate(a_bits)).as_signed() for bit in self.b]
            self._terms = _add_pairs([*enumerate(rows[:-1]), (b_bits - 1, -rows[-1])])
        self.latency = 1 + (len(self._terms) - 1).bit_length()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        terms = self._terms
        for level in range(self.latency):
            terms = _add_pairs(
                [
                    (place, stage(m, f"term_{level}_{n}", value, registered=True))
                    for n, (place, value) in enumerate(terms)
                ]
            )
        m.d.comb += self.o.eq(terms[0][1])
        return m


def _limbs(value: Value) -> list[tuple[int, Value]]:
    """Pieces that fit a DSP port, each with its bit position. Only the last is signed."""
    *lower, top = range(0, len(value) - 1, DSP_BITS - 1)
    return [*((at, value[at : at + DSP_BITS - 1]) for at in lower), (top, value[top:].as_signed())]


def _add_pairs(terms: list[tuple[int, Value]]) -> list[tuple[int, Value]]:
    """One level of an adder tree over (bit position, value) terms."""
    terms = sorted(terms, key=lambda term: term[0])
    pairs = zip(terms[::2], terms[1::2], strict=False)
    sums = [(low, x + y.shift_left(high - low)) for (low, x), (high, y) in pairs]
    return sums + terms[2 * len(sums) :]
