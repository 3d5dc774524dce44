"""The arithmetic of each kind of convolution: a *rule* adds one product, and an *ending* makes the output.

The class selects the code that is generated. Its fields are integers, given at run time, so one
compiled kernel serves every rounding and overflow mode. Methods run during code generation, when each
field is a 64-bit :class:`Value`.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from ...formats import FixedFormat, Overflow, Rounding
from .generating import branches
from .values import F32, F64, I32, I64, Value, choose

Setting = Any


class Cast(NamedTuple):
    """A right shift with rounding, then overflow handling, in any modes."""

    shift: Setting
    offset: Setting
    offset_if_negative: Setting
    ties_to_even: Setting
    spare_bits: Setting
    lowest: Setting
    highest: Setting
    overflow_mask: Setting
    is_unusual: Setting

    @classmethod
    def of(cls, shift: int, format: FixedFormat) -> Cast:
        half, rounding = 2**shift // 2, format.rounding if shift else Rounding.FLOOR
        offset, offset_if_negative = {
            Rounding.FLOOR: (0, 0),
            Rounding.TO_ZERO: (0, 2 * half - 1),
            Rounding.HALF_UP: (half, half),
            Rounding.HALF_TO_ZERO: (half - 1, half),
            Rounding.HALF_DOWN: (half - 1, half - 1),
            Rounding.HALF_AWAY: (half, half - 1),
            Rounding.HALF_EVEN: (half - 1, half - 1),
        }[rounding]
        to_even, clamps = rounding is Rounding.HALF_EVEN, format.overflow is not Overflow.ZERO
        spare_bits = 64 - format.bits if format.overflow is Overflow.WRAP else 0
        is_unusual = offset != offset_if_negative or to_even or spare_bits > 0 or not clamps
        limits = (format.lowest, format.highest, -clamps)
        return cls(*map(int, (shift, offset, offset_if_negative, to_even, spare_bits, *limits, is_unusual)))

    def forms(self) -> Iterator[Cast]:
        """A branch for any modes, and one for add, shift and clamp, whose constants LLVM folds away."""
        usual = self._replace(offset_if_negative=self.offset, ties_to_even=0, spare_bits=0, overflow_mask=-1)
        for is_unusual in branches(self.is_unusual > 0):
            yield self if is_unusual else usual

    def round(self, v: Value) -> Value:
        offset = choose(v < 0, self.offset_if_negative, self.offset)
        return (v + offset + ((v >> self.shift) & self.ties_to_even)) >> self.shift

    def fit(self, v: Value) -> Value:
        v = (v << self.spare_bits) >> self.spare_bits
        v = choose(v > self.highest, self.highest & self.overflow_mask, v)
        return choose(v < self.lowest, self.lowest & self.overflow_mask, v)


class FloatSum(NamedTuple):
    """One rounding for the product, and one for the sum."""

    def add(self, total: Value, x: Value, w: Value) -> Value:
        return total + x * w


class PairSum(NamedTuple):
    """Two channels of 16-bit codes in each lane, summed in 32 bits. Codes are read less the one that pads."""

    def add(self, total: Value, x: Value, w: Value) -> Value:
        return total + x.dot_pairs(w)


class WideSum(NamedTuple):
    """Exact products of 32-bit codes, summed in 64 bits."""

    def add(self, total: Value, x: Value, w: Value) -> Value:
        return total + x.to(I64) * w.to(I64)


class ShiftedSum(NamedTuple):
    """Each product is rounded by itself. With 32-bit totals, a weight is a pair whose second half is zero."""

    shift: Setting
    offset: Setting

    def add(self, total: Value, x: Value, w: Value) -> Value:
        product = x.dot_pairs(w) if total.element == I32 else x.to(I64) * w.to(I64)
        return total + ((product + self.offset.to(total.element)) >> self.shift.to(total.element))


class CastSum(NamedTuple):
    """The total is cast after every product."""

    cast: Cast

    def add(self, total: Value, x: Value, w: Value) -> Value:
        return self.cast.fit(self.cast.round((total << self.cast.shift) + x.to(I64) * w.to(I64)))


class Rectify(NamedTuple):
    """A filter's two constants are its bias and its float64 slope."""

    def forms(self) -> Iterator[Rectify]:
        yield self

    def finish(self, total: Value, bias: Value, slope: Value) -> Value:
        v = total + bias.to(F32)
        return choose(v < 0, (v.to(F64) * slope).to(F32), v)


class Requantize(NamedTuple):
    """A filter's two constants are its multipliers. The total first loses its ``spare_bits``."""

    spare_bits: Setting
    zero_point: Setting
    cast: Cast

    def forms(self) -> Iterator[Requantize]:
        return (self._replace(cast=cast) for cast in self.cast.forms())

    def finish(self, total: Value, positive: Value, negative: Value) -> Value:
        spare_bits = self.spare_bits.to(total.element)
        total = (total << spare_bits) >> spare_bits
        multiplier = choose(total < 0, negative.to(total.element), positive.to(total.element))
        return self.cast.fit(self.cast.round(total.to(I64) * multiplier.to(I64)) + self.zero_point)


Rule = FloatSum | PairSum | WideSum | ShiftedSum | CastSum
Ending = Rectify | Requantize
