"""The mean of a window, from its sum and its number of taps."""

from amaranth import Cat, Module, Mux, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...spec.units import COUNT_BITS
from .pipeline import delay, stage

__all__ = ["MeanDivider"]


class MeanDivider(wiring.Component):
    """``o = total / count`` to the nearest, ``latency`` clocks later: a bit of the quotient a clock.

    Parameters
    ----------
    bits : int
        Of each value in the sum, and so of their mean.

    Members
    -------
    total : In(signed(bits + COUNT_BITS))
    count : In(COUNT_BITS)
    ties_up : In(1)
        Otherwise ties go away from zero.
    o : Out(signed(bits))
    """

    def __init__(self, bits: int) -> None:
        self.latency = bits + 2
        total = In(signed(bits + COUNT_BITS))
        super().__init__({"total": total, "count": In(COUNT_BITS), "ties_up": In(1), "o": Out(signed(bits))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bits, negative = len(self.o), self.total[-1]
        # For a negative total, the inverted bits are one short of its size.
        inverted = self.total.as_unsigned() ^ negative.replicate(len(self.total))
        carry = negative & (self.count[0] | ~self.ties_up)
        dividend = (Cat(1, inverted) + Cat(carry, self.count[1:]))[1 : 1 + len(self.total)]
        # The remainder is above, and the bits of the quotient take the place of those of the dividend.
        word: Value = stage(m, "dividend", dividend, registered=True)
        count: Value = self.count
        for step in range(bits):
            count = stage(m, f"count_{step}", count, registered=True)
            low, top = word[: bits - 1], word[bits - 1 :]
            less = stage(m, f"difference_{step}", top - count)
            remainder = Mux(less[-1], top, less)[:COUNT_BITS]
            word = stage(m, f"word_{step}", Cat(~less[-1], low, remainder), registered=True)
        size = word[:bits]
        mean = Mux(delay(m, "negative", negative, bits + 1), -size, size)[:bits]
        m.d.comb += self.o.eq(stage(m, "mean", mean, registered=True))
        return m
