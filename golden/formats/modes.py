"""Rounding and overflow: the only two ways in which fixed point loses information."""

from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

__all__ = ["Codes", "Overflow", "Rounding", "round_real", "shift_right", "widen", "wrap"]

Codes = NDArray[Any]
"""Signed integers: a NumPy integer type, or Python's own where 64 bits are too few."""


class Rounding(StrEnum):
    """The seven quantisation modes of ``ap_fixed``."""

    FLOOR = "AP_TRN"
    TO_ZERO = "AP_TRN_ZERO"
    HALF_UP = "AP_RND"
    HALF_TO_ZERO = "AP_RND_ZERO"
    HALF_DOWN = "AP_RND_MIN_INF"
    HALF_AWAY = "AP_RND_INF"
    HALF_EVEN = "AP_RND_CONV"


class Overflow(StrEnum):
    """The four overflow modes of ``ap_fixed``."""

    WRAP = "AP_WRAP"
    SATURATE = "AP_SAT"
    ZERO = "AP_SAT_ZERO"
    SYMMETRIC = "AP_SAT_SYM"


def widen(values: ArrayLike, bits: int) -> Codes:
    """Give ``values`` a type that holds signed results of ``bits`` bits."""
    return np.asarray(values).astype(np.int64 if bits <= 64 else object, copy=False)


def shift_right(values: Codes, shift: int, rounding: Rounding) -> Codes:
    """Divide by ``2**shift`` and round. A negative ``shift`` multiplies, exactly."""
    if shift <= 0:
        return values << -shift
    half = 1 << (shift - 1)
    match rounding:
        case Rounding.FLOOR:
            return values >> shift
        case Rounding.TO_ZERO:
            return np.where(values < 0, values + (2 * half - 1), values) >> shift
        case Rounding.HALF_UP:
            return (values + half) >> shift
        case Rounding.HALF_TO_ZERO:
            return (values + half - (values >= 0)) >> shift
        case Rounding.HALF_DOWN:
            return (values + (half - 1)) >> shift
        case Rounding.HALF_AWAY:
            return (values + half - (values < 0)) >> shift
        case Rounding.HALF_EVEN:
            return (values + (half - 1) + ((values >> shift) & 1)) >> shift


def round_real(values: NDArray[np.float64], rounding: Rounding) -> NDArray[np.float64]:
    """Round to whole numbers, by the same rules as :func:`shift_right`."""
    if rounding is Rounding.TO_ZERO:
        return np.trunc(values)
    if rounding is Rounding.HALF_EVEN:
        return np.rint(values)
    below = np.floor(values)
    if rounding is Rounding.FLOOR:
        return below
    middle = below + 0.5
    if rounding is Rounding.HALF_UP:
        return below + (values >= middle)
    if rounding is Rounding.HALF_DOWN:
        return below + (values > middle)
    tie_goes_up = values > 0 if rounding is Rounding.HALF_AWAY else values < 0
    return below + np.where(tie_goes_up, values >= middle, values > middle)


def wrap(values: Codes, bits: int) -> Codes:
    """Keep the low ``bits`` bits, as a two's complement number."""
    if values.dtype == object:
        half = 1 << (bits - 1)
        return ((values + half) & (2 * half - 1)) - half
    spare = max(64 - bits, 0)
    return (values.astype(np.int64, copy=False) << spare) >> spare
