"""How much of a layer's values a dump holds, where it does not hold every bit."""

from typing import NamedTuple

import numpy as np

from ...dumps import Precision
from ...network import Array
from .reading import Reading

AS_FLOAT32 = "the precision of float32"

_SAMPLE = 1 << 16


class Held(NamedTuple):
    """``precision`` is ``None`` if the dump tells every bit."""

    precision: str | None
    is_too_coarse: bool = False


def precision_of(reading: Reading, expected: Array, *, is_reference_exact: bool) -> Held:
    """For a ``reading`` that matches. It is too coarse if its rounding is larger than the values (in rms)."""
    given, precisions = reading.observed.values.ravel(), reading.observed.precisions
    if given.dtype.kind != "f" or not given.size:
        return Held(None)
    if not precisions:
        return Held(None if reading.encoding else _lost_bits(given, expected.ravel()))
    where = np.arange(0, given.size, given.size // _SAMPLE | 1)
    where = where[np.isfinite(given[where])]
    said, right = given[where], reading.real(expected.ravel()[where], where)
    coarsest = max(precisions, key=lambda precision: precision.allowance(said).sum())
    rounding = coarsest.allowance(said).astype(np.float64)
    if reading.encoding:
        hides_bits = rounding >= reading.steps(where) / 2
    else:
        # A format that tells the bits of all other values also prints a zero only for a zero.
        hides_bits = (rounding >= np.spacing(np.abs(said).astype(np.float32))) & ((said != 0) | ~said.any())
    if not hides_bits.any():
        is_zero = given == 0
        has_signs = (
            reading.encoding or (np.signbit(given[is_zero]) == np.signbit(expected.ravel()[is_zero])).all()
        )
        return Held(None if has_signs else "every bit, except the sign of zero")
    size = max(np.square(right).sum(), np.square(said, dtype=np.float64).sum())
    was_rounded = not is_reference_exact or bool((said != right).any())
    return Held(_words(coarsest, said), was_rounded and bool(0 < size < np.square(rounding).sum()))


def _lost_bits(given: Array, expected: Array) -> str | None:
    if expected.dtype != np.float32:
        return None
    if given.dtype != np.float32:
        return None if np.array_equal(given, expected, equal_nan=True) else AS_FLOAT32
    is_same = np.array_equal(given.view(np.uint32), expected.view(np.uint32))
    return None if is_same or not np.isnan(given).any() else "every bit, except those of NaN"


def _words(precision: Precision, values: Array) -> str:
    """The one of its two limits that holds for these values."""
    by_places = Precision(precision.places, 1000, precision.base)
    is_fixed = np.array_equal(precision.allowance(values), by_places.allowance(values))
    count, unit = (precision.places, "decimal place") if is_fixed else (precision.digits, "significant digit")
    if precision.base == 2:
        unit = "fraction bit" if is_fixed else "significant bit"
    return f"{count} {unit}{'s' * (count != 1)}"
