"""The arithmetic of each kind of convolution.

A rule's class selects the code that is generated. Its fields are integers, given at run time, so
one compiled kernel serves every rounding and overflow mode. Methods run during code generation,
when each field is a :class:`Vector` of 64-bit lanes.
"""

from typing import Any, NamedTuple

from numba import types

from .vectors import F32, F64, I32, I64, Vector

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

    def round(self, v: Vector) -> Vector:
        offset = (v.zeros() > v).choose(self.offset_if_negative, self.offset)
        return (v + offset + ((v >> self.shift) & self.ties_to_even)) >> self.shift

    def fit(self, v: Vector) -> Vector:
        v = (v << self.spare_bits) >> self.spare_bits
        below_top = (v > self.highest).choose(self.highest & self.overflow_mask, v)
        return (self.lowest > v).choose(self.lowest & self.overflow_mask, below_top)


class FloatSum(NamedTuple):
    """One rounding for the product, and one for the sum."""

    def add(self, total: Vector, x: Vector, w: Vector) -> Vector:
        return total + x * w


class PairSum(NamedTuple):
    """Two channels of 16-bit codes in each lane, summed in 32 bits. Codes are read less their zero point."""

    zero_point: Setting

    def add(self, total: Vector, x: Vector, w: Vector) -> Vector:
        return total + x.dot_pairs(w)


class WideSum(NamedTuple):
    """Exact products of 32-bit codes, summed in 64 bits."""

    def add(self, total: Vector, x: Vector, w: Vector) -> Vector:
        return total + x.to(I64) * w.to(I64)


class ShiftedSum(NamedTuple):
    """Each product is rounded by itself. With 32-bit totals, a weight is a pair whose second half is zero."""

    shift: Setting
    offset: Setting

    def add(self, total: Vector, x: Vector, w: Vector) -> Vector:
        product = x.dot_pairs(w) if total.element == I32 else x.to(I64) * w.to(I64)
        return total + ((product + self.offset.to(total.element)) >> self.shift.to(total.element))


class CastSum(NamedTuple):
    """The total is cast after every product."""

    cast: Cast

    def add(self, total: Vector, x: Vector, w: Vector) -> Vector:
        return self.cast.fit(self.cast.round((total << self.cast.shift) + x.to(I64) * w.to(I64)))


class Rectify(NamedTuple):
    """A filter's two constants are its bias and its float64 slope."""

    def finish(self, total: Vector, bias: Vector, slope: Vector) -> Vector:
        v = total + bias.to(F32)
        return (v > v.zeros()).choose(v, (v.to(F64) * slope).to(F32))


class Requantize(NamedTuple):
    """A filter's two constants are its multipliers. The total first loses its ``spare_bits``."""

    spare_bits: Setting
    zero_point: Setting
    cast: Cast

    def finish(self, total: Vector, positive: Vector, negative: Vector) -> Vector:
        spare_bits = self.spare_bits.to(total.element)
        total = (total << spare_bits) >> spare_bits
        multiplier = (total.zeros() > total).choose(negative.to(total.element), positive.to(total.element))
        scaled = total.to(I64) * multiplier.to(I64)
        return self.cast.fit(self.cast.round(scaled) + self.zero_point)


Sum = FloatSum | PairSum | WideSum | ShiftedSum | CastSum
Ending = Rectify | Requantize


def bind(builder: Any, kind: Any, value: Any, lanes: int) -> Any:
    """The rule held in ``value``, of Numba type ``kind``, with each field spread over a vector."""
    if not isinstance(kind, types.BaseNamedTuple):
        return Vector.splat(builder, value, lanes)
    fields = (bind(builder, part, builder.extract_value(value, i), lanes) for i, part in enumerate(kind))
    return kind.instance_class(*fields)
