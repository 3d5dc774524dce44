"""How far one layer of a dump is from what it should be."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ...network import Array, Shape
from .reading import Reading
from .tolerance import EXACT, Tolerance, ulp_distance

Position = tuple[int, ...]

_BLOCK = 1 << 20


@dataclass(frozen=True)
class WrongValue:
    """``position`` is (channel, y, x) in an image, after the batch index if the batch is above 1.

    The values are real numbers; ``actual`` is ``None`` if it is missing or X. In fixed point the
    codes are given too.
    """

    index: int
    position: Position
    expected: float
    actual: float | None
    expected_code: float | None = None
    actual_code: float | None = None


@dataclass(frozen=True, eq=False)
class Difference:
    """``values`` were expected and ``found`` are in the dump. Missing values count as ``mismatches``.

    The errors cover every pair of finite numbers, tolerated or not. ``max_ulp_error`` is in least
    significant bits where ``in_codes``. ``by_position`` (H, W) and ``by_channel`` hold the largest
    absolute error there: 0 where all is equal, and infinity for NaN, X or a missing value.
    In a very long flat array, a block of values counts as one channel.
    """

    values: int
    found: int
    has_right_length: bool
    mismatches: int = 0
    first: WrongValue | None = None
    max_abs_error: float = 0.0
    max_ulp_error: int = 0
    rms_error: float = 0.0
    in_codes: bool = False
    by_position: Array | None = None
    by_channel: Array | None = None

    @property
    def is_identical(self) -> bool:
        """Whether no value differs, even within the tolerance."""
        return self.by_channel is None

    @property
    def match(self) -> bool:
        return self.mismatches == 0 and self.has_right_length


def shown_shape(shape: Shape) -> Shape:
    """``shape`` without a batch axis of 1."""
    return shape[1:] if len(shape) > 1 and shape[0] == 1 else shape


def position_of(index: int, shape: Shape) -> Position:
    return tuple(int(axis) for axis in np.unravel_index(index, shown_shape(shape)))


@np.errstate(all="ignore")
def measure(expected: Array, reading: Reading, tolerance: Tolerance = EXACT) -> Difference:
    """Compare ``reading`` with ``expected``, which has the batch axis."""
    flat, in_codes = expected.ravel(), reading.encoding is not None or expected.dtype.kind != "f"
    common, found = min(flat.size, reading.size), reading.found
    has_right_length = not (reading.is_short or reading.is_long)
    if reading.is_copy_of(expected):
        return Difference(flat.size, found, has_right_length, in_codes=in_codes)
    if flat.size > _BLOCK and expected.shape == (1, flat.size) and reading.encoding is None:
        return _measure_in_blocks(expected, reading, tolerance)
    unequal = np.flatnonzero(~reading.agrees(flat[:common]))
    if unequal.size == 0 and common == flat.size:
        return Difference(flat.size, found, has_right_length, in_codes=in_codes)

    right, said = flat[unequal], reading.values[unequal]
    real = reading.real(right, unequal)
    errors = np.abs(reading.real(said, unequal) - real)
    ulps = np.ceil(np.abs(said - right)) if in_codes else ulp_distance(right, said)
    wrong = unequal[~tolerance.allows(real, errors, ulps)]
    first = wrong[0] if wrong.size else common
    finite = np.isfinite(errors)

    spread = np.zeros(flat.size, np.float32)
    spread[unequal] = np.where(finite, np.maximum(errors, np.finfo(np.float32).tiny), np.inf)
    spread[common:] = np.inf
    spread = spread.reshape(*expected.shape[:2], -1) if expected.ndim > 1 else spread.reshape(1, -1, 1)
    return Difference(
        values=flat.size,
        found=found,
        has_right_length=has_right_length,
        mismatches=wrong.size + flat.size - common,
        first=wrong_value(int(first), expected, reading) if first < flat.size else None,
        max_abs_error=float(errors[finite].max(initial=0)),
        max_ulp_error=int(ulps[finite].max(initial=0)),
        rms_error=math.sqrt(np.square(errors[finite]).sum() / flat.size),
        in_codes=in_codes,
        by_position=spread.max(axis=(0, 1)).reshape(expected.shape[2:]) if expected.ndim == 4 else None,
        by_channel=spread.max(axis=(0, 2)),
    )


def _measure_in_blocks(expected: Array, reading: Reading, tolerance: Tolerance) -> Difference:
    """Measuring takes some 70 bytes for each wrong value, and a dump with no model is one long array."""
    parts, worst, first = [], [], None
    for start in range(0, expected.size, _BLOCK):
        block = expected[:, start : start + _BLOCK]
        part = measure(block, Reading(reading.observed.part(start, start + block.size), block), tolerance)
        if first is None and part.first:
            first = replace(part.first, index=start + part.first.index, position=(start + part.first.index,))
        worst.append(0 if part.by_channel is None else part.by_channel.max())
        parts.append(replace(part, by_channel=None))
    return Difference(
        values=expected.size,
        found=reading.found,
        has_right_length=not (reading.is_short or reading.is_long),
        mismatches=sum(part.mismatches for part in parts),
        first=first,
        max_abs_error=max(part.max_abs_error for part in parts),
        max_ulp_error=max(part.max_ulp_error for part in parts),
        rms_error=math.sqrt(sum(part.rms_error**2 * part.values for part in parts) / expected.size),
        in_codes=parts[0].in_codes,
        by_channel=np.array(worst, np.float32) if any(worst) else None,
    )


def wrong_value(index: int, expected: Array, reading: Reading) -> WrongValue:
    where = np.array([index])
    right = expected.ravel()[where]
    said = None if reading.at(index) is None else reading.values[where]
    is_fixed = reading.encoding is not None
    return WrongValue(
        index,
        position_of(index, expected.shape),
        expected=reading.real(right, where).item(),
        actual=None if said is None else reading.real(said, where).item(),
        expected_code=right.item() if is_fixed else None,
        actual_code=said.item() if is_fixed and said is not None else None,
    )
