"""Rounding and overflow: the only two ways in which fixed point loses information."""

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


def _offset(values: Any, below: Any, unit: Any, rounding: Rounding) -> Any:
    """What to add to ``values`` so that flooring their quotient by an even ``unit`` rounds it.

    ``below`` gives the floored quotient.
    """
    half = unit >> 1
    match rounding:
        case Rounding.FLOOR:
            return 0
        case Rounding.TO_ZERO:
            return _ones(values < 0, values) * (unit - 1)
        case Rounding.HALF_UP:
            return half
        case Rounding.HALF_TO_ZERO:
            return half - 1 + _ones(values < 0, values)
        case Rounding.HALF_DOWN:
            return half - 1
        case Rounding.HALF_AWAY:
            return half - _ones(values < 0, values)
        case Rounding.HALF_EVEN:
            return half - 1 + (below() & 1)


def _ones(condition: Any, like: Any) -> Any:
    return np.asarray(condition).astype(np.int64).astype(getattr(like, "dtype", object), copy=False)


def shift_right(values: Codes, shift: Any, rounding: Rounding) -> Codes:
    """Divide by ``2**shift`` and round. A negative ``shift`` multiplies, exactly. It may be an array."""
    if np.ndim(shift) == 0:
        shift = int(shift)
        if shift <= 0:
            return values << -shift
        if rounding is Rounding.FLOOR:
            return values >> shift
        return (values + _offset(values, lambda: values >> shift, 1 << shift, rounding)) >> shift
    right = np.maximum(shift, 1)
    offset = _offset(values, lambda: values >> right, np.ones_like(right) << right, rounding)
    return np.where(shift > 0, (values + offset) >> right, values << np.maximum(-shift, 0))


def divide(values: Codes, divisor: Any, rounding: Rounding) -> Codes:
    """Divide by positive integers and round."""
    doubled = 2 * values
    offset = _offset(doubled, lambda: values // divisor, 2 * divisor, rounding)
    return (doubled + offset) // (2 * divisor)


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


def wrap(values: Codes, bits: int, signed: bool = True) -> Codes:
    """Keep the low ``bits`` bits, as a two's complement number or an unsigned one."""
    if values.dtype == object or (bits >= 64 and not signed):
        half = 1 << (bits - 1) if signed else 0
        return ((values.astype(object) + half) & ((1 << bits) - 1)) - half
    if not signed:
        return values.astype(np.int64, copy=False) & ((1 << bits) - 1)
    spare = max(64 - bits, 0)
    return (values.astype(np.int64, copy=False) << spare) >> spare
