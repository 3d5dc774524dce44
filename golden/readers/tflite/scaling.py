"""The ways in which TFLite's runtimes multiply an integer by a real number, as steps.

Each rule takes one ratio, or one for each channel, and a word that goes before the names of its tables.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ...errors import Macc9Error
from ...formats import FixedFormat, Rounding
from ...formats.steps import Add, IfNegative, Multiply, MultiplyReal, Shift, Steps, Table, Wrap
from ...network import Array

Scaling = Callable[[ArrayLike, str], Steps]

INT32 = FixedFormat(32)
SHIFT_FORMAT = FixedFormat(8)
FRACTION_BITS = 31
LARGEST_RATIO = 2.0**30


def _checked(ratios: ArrayLike) -> Array:
    values = np.atleast_1d(np.asarray(ratios, np.float64))
    if not (np.abs(values) < LARGEST_RATIO).all():
        raise Macc9Error(
            f"its scales differ by a factor of {np.abs(values).max():.3g}, and the limit is 2^30"
        )
    return values


def split(ratios: ArrayLike) -> tuple[Array, Array]:
    """Multipliers of 31 fraction bits and exponents: ``ratio = multiplier * 2**(exponent - 31)``."""
    fractions, exponents = np.frexp(np.atleast_1d(np.asarray(ratios, np.float64)))
    multipliers = np.trunc(np.ldexp(fractions, FRACTION_BITS) + np.copysign(0.5, fractions)).astype(np.int64)
    carries = multipliers == 1 << FRACTION_BITS
    multipliers, exponents = multipliers >> carries, exponents.astype(np.int64) + carries
    vanishes = exponents < -FRACTION_BITS
    return np.where(vanishes, 0, multipliers), np.where(vanishes, 0, exponents)


def two_roundings(multipliers: Array, exponents: Array, name: str, ties: Rounding) -> Steps:
    """The high half of a doubled product, then a right shift. Both round."""
    left = Shift(Table(f"{name}left_shifts", -np.maximum(exponents, 0), SHIFT_FORMAT)), Wrap(32)
    return (
        *(left if exponents.max() > 0 else ()),
        Multiply(Table(f"{name}multipliers", multipliers, INT32)),
        Shift(FRACTION_BITS, Rounding.HALF_UP),
        Shift(Table(f"{name}shifts", np.maximum(-exponents, 0), SHIFT_FORMAT), ties),
    )


def one_rounding(multipliers: Array, exponents: Array, name: str) -> Steps:
    return (
        Multiply(Table(f"{name}multipliers", multipliers, INT32)),
        Shift(Table(f"{name}shifts", FRACTION_BITS - exponents, SHIFT_FORMAT), Rounding.HALF_UP),
    )


def twice(ratios: ArrayLike, name: str = "") -> Steps:
    return two_roundings(*split(_checked(ratios)), name, Rounding.HALF_AWAY)


def twice_ties_up(ratios: ArrayLike, name: str = "") -> Steps:
    return two_roundings(*split(_checked(ratios)), name, Rounding.HALF_UP)


def twice_in_blocks(ratios: ArrayLike, name: str = "", block: int = 8) -> Steps:
    """Ties go up in the vector code, which takes whole blocks of channels, and away from zero in the rest."""
    multipliers, exponents = split(_checked(ratios))
    *steps, last = two_roundings(multipliers, exponents, name, Rounding.HALF_UP)
    is_left_over = (np.arange(len(exponents)) >= len(exponents) // block * block) & (exponents < 0)
    if is_left_over.any():
        steps.append(
            IfNegative((Add(Table(f"{name}tie_offsets", -is_left_over.astype(np.int64), SHIFT_FORMAT)),))
        )
    return *steps, last


def once(ratios: ArrayLike, name: str = "") -> Steps:
    return one_rounding(*split(_checked(ratios)), name)


def in_float64(ratios: ArrayLike, name: str = "") -> Steps:
    return (MultiplyReal(Table(f"{name}multipliers", _checked(ratios)), Rounding.HALF_AWAY),)


def in_float32(ratios: ArrayLike, name: str = "") -> Steps:
    return (MultiplyReal(Table(f"{name}multipliers", _checked(ratios).astype(np.float32))),)


def in_256ths(ratios: ArrayLike, name: str = "") -> Steps:
    """A multiplier with eight fraction bits."""
    multipliers = np.rint(_checked(ratios) * 256).astype(np.int64)
    return Multiply(Table(f"{name}multipliers", multipliers, INT32)), Shift(8, Rounding.HALF_UP)
