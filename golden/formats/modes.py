"""Rounding and overflow: the only two ways in which fixed point loses information."""

from collections.abc import Callable
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

__all__ = ["Codes", "Overflow", "Rounding", "divide", "round_real", "shift_right", "widen", "wrap"]

Codes = NDArray[Any]
"""Integers: a NumPy integer type, or Python's own where 64 bits are too few."""


class Rounding(StrEnum):
    """The seven quantisation modes of ``ap_fixed``."""

    FLOOR = "AP_TRN"
    TO_ZERO = "AP_TRN_ZERO"
    HALF_UP = "AP_RND"
    HALF_TO_ZERO = "AP_RND_ZERO"
    HALF_DOWN = "AP_RND_MIN_INF"
    HALF_AWAY = "AP_RND_INF"
    HALF_EVEN = "AP_RND_CONV"

    @property
    def word(self) -> str:
        """Its name in a step, such as ``half-even``."""
        return self.name.lower().replace("_", "-")


class Overflow(StrEnum):
    """The four overflow modes of ``ap_fixed``."""

    WRAP = "AP_WRAP"
    SATURATE = "AP_SAT"
    ZERO = "AP_SAT_ZERO"
    SYMMETRIC = "AP_SAT_SYM"


def widen(values: ArrayLike, bits: int) -> Codes:
    """Give ``values`` a type that holds signed results of ``bits`` bits."""
    return np.asarray(values).astype(np.int64 if bits <= 64 else object, copy=False)


def rounding_offsets(unit: Any, rounding: Rounding) -> tuple[Any, Any]:
    """What to add to a value from zero up, and to a negative one, before flooring its quotient by ``unit``.

    ``unit`` is even. Ties to even also add the lowest bit of the floored quotient.
    """
    half = unit >> 1
    return {
        Rounding.FLOOR: (0, 0),
        Rounding.TO_ZERO: (0, unit - 1),
        Rounding.HALF_UP: (half, half),
        Rounding.HALF_TO_ZERO: (half - 1, half),
        Rounding.HALF_DOWN: (half - 1, half - 1),
        Rounding.HALF_AWAY: (half, half - 1),
        Rounding.HALF_EVEN: (half - 1, half - 1),
    }[rounding]


def _with_offset(values: Codes, unit: Any, rounding: Rounding, floored: Callable[[], Codes]) -> Codes:
    offset, if_negative = rounding_offsets(unit, rounding)
    if rounding is Rounding.HALF_EVEN:
        return values + offset + (floored() & 1)
    if np.array_equal(offset, if_negative):
        return values + offset
    return np.where(values < 0, values + if_negative, values + offset)


def shift_right(values: Codes, shift: Any, rounding: Rounding) -> Codes:
    """Divide by ``2**shift`` and round. A negative ``shift`` multiplies, exactly. It may be an array."""
    if np.ndim(shift) > 0:
        right = np.maximum(shift, 1)
        rounded = _with_offset(values, 1 << right, rounding, lambda: values >> right) >> right
        return np.where(shift > 0, rounded, values << np.maximum(-shift, 0))
    bits = int(shift)
    if bits <= 0:
        return values << -bits
    if rounding is Rounding.FLOOR:
        return values >> bits
    return _with_offset(values, 1 << bits, rounding, lambda: values >> bits) >> bits


def divide(values: Codes, divisor: Any, rounding: Rounding) -> Codes:
    """Divide by positive integers and round."""
    return _with_offset(2 * values, 2 * divisor, rounding, lambda: values // divisor) // (2 * divisor)


def round_real(values: NDArray[np.float64], rounding: Rounding) -> NDArray[np.float64]:
    """Round to whole numbers, by the same rules as :func:`shift_right`."""
    if rounding is Rounding.TO_ZERO:
        return np.trunc(values)
    if rounding is Rounding.HALF_EVEN:
        return np.rint(values)
    below = np.floor(values)
    if rounding is Rounding.FLOOR:
        return below
    # From 2^52 on, every value is whole and adding a half changes nothing.
    middle = np.where(values == below, np.inf, below + 0.5)
    if rounding is Rounding.HALF_UP:
        return below + (values >= middle)
    if rounding is Rounding.HALF_DOWN:
        return below + (values > middle)
    tie_goes_up = values > 0 if rounding is Rounding.HALF_AWAY else values < 0
    return below + np.where(tie_goes_up, values >= middle, values > middle)


def wrap(values: Codes, bits: int, signed: bool = True) -> Codes:
    """Keep the low ``bits`` bits, as a two's complement number or an unsigned one."""
    if values.dtype == object or (bits >= 64 and not signed):
        half = 1 << (bits - 1) if signed else 0
        return ((values.astype(object) + half) & ((1 << bits) - 1)) - half
    if not signed:
        return values.astype(np.int64, copy=False) & ((1 << bits) - 1)
    spare = max(64 - bits, 0)
    return (values.astype(np.int64, copy=False) << spare) >> spare
