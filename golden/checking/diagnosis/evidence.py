"""A wrong layer beside what it should have been, and how well a prediction accounts for it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np

from ...network import Array
from ..measuring.reading import Reading, Selection
from ..replay.fault import LISTED_SIZE
from ..replay.segment import Segment
from ..replay.site import Site
from .noise import inherited_noise, own_noise, rms
from .sizes import choice_size
from .surroundings import Surroundings

Value = TypeVar("Value")

_FAR = 1e30
# What a prediction may leave of the error, as an rms or as a count, and still be taken for its cause.
_CLOSE_SHARE = 0.3
_NEAR_RMS_SHARE = 0.1
_NEAR_COUNT_SHARE = 0.25
_NEAR_SIGNAL_SHARE = 0.5
_LONG_SUM_SLACK = 2e-5
_MOST_BITS_OF_AN_ERROR = 16
_LARGE_LSB = 3
# To name an explanation, and to confirm it, the errors must have so many times its size.
_LARGER = 1.5
_FAR_LARGER = 3


def other_axes(values: Array, axis: int = 1) -> tuple[int, ...]:
    return tuple(other for other in range(values.ndim) if other != axis)


class Level(IntEnum):
    NONE = 0
    NEAR = 1
    """It accounts for most of the error."""
    CLOSE = 2
    """All that is left is rounding."""
    EXACT = 3


@dataclass(frozen=True, order=True)
class Fit:
    """``explained`` is the share of the error that the prediction removes."""

    level: Level
    explained: float = 0.0


class Evidence:
    """The dump's ``reading`` of the last layer of ``segment``.

    ``expected`` and ``actual`` are float64 arrays in the layer's shape, in codes if it is fixed point.
    Where the dump has ended, ``actual`` repeats ``expected``.
    Slow methods are used only if it ``is_thorough``.
    """

    def __init__(self, segment: Segment, reading: Reading, surroundings: Surroundings | None = None) -> None:
        self.segment, self.reading, self.surroundings = segment, reading, surroundings or Surroundings()
        self.is_thorough = True
        self._remembered: dict[Any, Any] = {}
        self.site: Site = segment.last
        self.output = self.site.output
        self.common = min(self.output.size, reading.size)
        self.is_present = (
            np.ones(self.common, bool) if reading.missing is None else ~reading.missing[: self.common]
        )
        self.unequal = self._shaped(self.is_present & ~reading.agrees(self.output.ravel()[: self.common]))

    def remember(self, method: Callable[["Evidence"], Value]) -> Value:
        """Several causes ask for the result of one method, so it is worked out once."""
        if method not in self._remembered:
            self._remembered[method] = method(self)
        return cast(Value, self._remembered[method])

    @property
    def layers(self) -> list[Site]:
        """Every layer since the last ones in the dump."""
        return [site for site in self.segment.sites if not site.is_input]

    @property
    def labels(self) -> tuple[int | str, ...]:
        return tuple(site.label for site in self.layers)

    def _shaped(self, flat: Array) -> Array:
        return np.pad(flat, (0, self.output.size - self.common)).reshape(self.output.shape)

    @property
    def in_codes(self) -> bool:
        return self.output.dtype.kind != "f"

    @property
    def has_right_size(self) -> bool:
        """A layer that inherits another size from the one before has that size here too."""
        reading = self.reading
        if self.output.size != reading.expected_size:
            return reading.found == self.output.size
        return not (reading.is_short or reading.is_long)

    @cached_property
    def expected(self) -> Array:
        return self.output.astype(np.float64)

    @cached_property
    def actual(self) -> Array:
        actual = self.expected.flatten()
        np.copyto(actual[: self.common], self.reading.values[: self.common], where=self.is_present)
        return actual.reshape(self.output.shape)

    @cached_property
    def errors(self) -> Array:
        """Absolute errors: 0 where the dump agrees, and huge for NaN."""
        return self._shaped(self._residuals(self.output.ravel()[: self.common], slice(self.common))[0])

    @cached_property
    def error_rms(self) -> float:
        return rms(self.errors)

    @cached_property
    def signal_rms(self) -> float:
        return rms(self.expected - self.site.zero)

    @cached_property
    def _dump_rms(self) -> float:
        return rms(self.actual - self.site.zero)

    @cached_property
    def inherited_noise(self) -> float:
        return inherited_noise(self.segment)

    @property
    def is_exactly_known(self) -> bool:
        """Whether the layer's steps and every bit of its inputs are known, so that a rule can be tried."""
        return self.site.sum_steps is not None and not self.inherited_noise and not self.printing

    @cached_property
    def noise(self) -> Array:
        """The error that rounding alone may cause, for each value."""
        bound = np.nan_to_num(own_noise(self.site), posinf=0) + self.inherited_noise
        return np.broadcast_to(bound, self.output.shape)

    @cached_property
    def largest_noise(self) -> float:
        return float(self.noise.max())

    @cached_property
    def wrong(self) -> Array:
        """The values whose error is more than rounding."""
        return self.errors > self.noise

    @cached_property
    def is_only_rounding(self) -> bool:
        return not self.wrong.any()

    @cached_property
    def faulty(self) -> Array:
        """The values that a cause has to explain. Small errors count, unless rounding differs as well."""
        if self.is_only_rounding or np.count_nonzero(self.unequal) <= 1.25 * np.count_nonzero(self.wrong):
            return self.unequal
        is_one_kind = self.in_codes and np.median(self.errors[self.wrong]) <= _LARGE_LSB * self.largest_noise
        return self.unequal if is_one_kind else self.wrong

    @cached_property
    def faulty_channels(self) -> Array:
        return np.atleast_1d(self.faulty.any(axis=other_axes(self.faulty)))

    def sign_of_errors(self, share: float, least: int = 12) -> int:
        """1 or -1 if at least that ``share`` of the errors has that sign, and there are so many. Else 0."""
        signs = np.nan_to_num(np.sign(self.actual[self.faulty] - self.expected[self.faulty]))
        return int(np.sign(signs.sum())) if signs.size >= least and abs(signs.mean()) >= 2 * share - 1 else 0

    def _size_of_values(self, where: Array) -> float:
        unit = 1.0 if self.in_codes else self.noise[where]
        return float(np.clip(np.log2(1 + 2 * self.errors[where] / unit), 1, _MOST_BITS_OF_AN_ERROR).sum())

    @cached_property
    def size_of_errors(self) -> float:
        """The bits that it takes to list the errors: their places and their values."""
        count = int(np.count_nonzero(self.faulty))
        return choice_size(count, max(self.common, count)) + self._size_of_values(self.faulty)

    def size_of_open_values(self, prediction: Array) -> float:
        """The bits that it takes to list the errors where ``prediction`` is masked."""
        if not np.ma.is_masked(prediction):
            return 0.0
        is_open = np.ma.getmaskarray(prediction).ravel()[: self.common]
        is_open = self._shaped(np.pad(is_open, (0, self.common - is_open.size)))
        count = int(np.count_nonzero(is_open & self.faulty))
        return choice_size(count, int(is_open.sum())) + self._size_of_values(is_open & self.faulty)

    def is_worth(self, size: float) -> bool:
        """Whether an explanation of ``size`` bits says more than a list of the errors would."""
        return size <= LISTED_SIZE or self.size_of_errors >= _LARGER * size

    def is_far_larger_than(self, size: float) -> bool:
        return self.size_of_errors >= _FAR_LARGER * size

    def confirms(self, size: float) -> bool:
        """Many faults drive a layer to one value, such as its limit, so only that value's places count."""
        values, counts = np.unique(self.actual[self.faulty], return_counts=True)
        if not self.is_far_larger_than(size) or not counts.size:
            return False
        count, others = int(counts.sum()), self.faulty & (self.actual != values[counts.argmax()])
        places = choice_size(count, max(self.common, count)) + choice_size(int(counts.max()), count)
        return places + self._size_of_values(others) >= _LARGER * size

    def left_by(self, prediction: Array) -> Array:
        """The values that ``prediction`` does not give. One of another size counts as far as it goes."""
        flat = self.reading.as_read(prediction).ravel()[: self.common]
        after = self._residuals(np.ma.getdata(flat), slice(flat.size))[0]
        is_left = np.ones(self.common, bool)
        is_left[: flat.size] = after > (0 if self.in_codes else self.largest_noise)
        is_left[: flat.size] |= np.ma.getmaskarray(flat) & self.faulty.ravel()[: flat.size]
        is_left[: flat.size] &= ~np.ma.getmaskarray(flat) | self.faulty.ravel()[: flat.size]
        return self._shaped(is_left)

    def channels_helped_by(self, prediction: Array) -> Array:
        """A fault may be in a channel where its errors are too small to stand out from rounding."""
        after = np.nan_to_num(np.ma.filled(np.abs(self.actual - prediction), 0), nan=_FAR)
        return np.asarray(2 * after.sum(axis=other_axes(after)) < self.errors.sum(axis=other_axes(after)))

    def share_explained(self, prediction: Array) -> float:
        return 1 - np.count_nonzero(self.left_by(prediction) & self.faulty) / np.count_nonzero(self.faulty)

    def resembles(self, a: Array, b: Array) -> Array:
        """Where a value of the dump is another value but for rounding and printing."""
        return np.abs(a - b) <= self.largest_noise + self.printing

    @cached_property
    def printing(self) -> float:
        """The largest error that printing may have added."""
        resolution = self.reading.resolution
        return 0.0 if resolution is None else float(resolution[np.isfinite(resolution)].max(initial=0))

    def _residuals(self, values: Array, where: Selection) -> tuple[Array, bool]:
        agrees = self.reading.agrees(values, where)
        if self.reading.missing is not None:
            agrees |= self.reading.missing[where]
        distance = np.abs(self.reading.values[where].astype(np.float64) - values)
        if self.reading.resolution is not None:
            distance = np.maximum(distance - self.reading.resolution[where], 0)
        return np.where(agrees, 0, np.fmin(distance, _FAR)), bool(agrees.all())

    def judge(self, prediction: Array) -> Fit:
        """How well ``prediction``, of any shape and perhaps masked, reproduces the dump in row order."""
        flat = self.reading.as_read(prediction).ravel()[: self.reading.size]
        if np.ma.is_masked(flat):
            where = np.flatnonzero(~np.ma.getmaskarray(flat))
            return self.judge_at(np.ma.getdata(flat)[where], where)
        return self.judge_at(np.ma.getdata(flat), slice(flat.size))

    def judge_at(self, values: Array, where: Selection) -> Fit:
        """The same for the predicted ``values`` at some flat positions."""
        inside = where if isinstance(where, slice) else where[where < self.output.size]
        before = self.errors.ravel()[inside]
        if not self.unequal.ravel()[inside].any():
            return Fit(Level.NONE)
        after, is_exact = self._residuals(values, where)
        if is_exact:
            return Fit(Level.EXACT, 1.0)
        left = math.sqrt(np.square(after).sum() / max(np.square(before).sum(), 1e-300))
        noise = self.largest_noise
        if not self.in_codes:
            size = float(np.abs(values[np.isfinite(values)]).max(initial=0))
            noise = max(noise, _LONG_SUM_SLACK * min(size, 1e6 * self.signal_rms))
        if left <= _CLOSE_SHARE and after.max() <= noise:
            return Fit(Level.CLOSE, 1 - left)
        was_wrong = np.count_nonzero(before > noise)
        count_left = np.count_nonzero(after > noise) / was_wrong if was_wrong else 1.0
        # Beside far larger values, any fault that shrinks them removes most of the error.
        is_near = left <= _NEAR_RMS_SHARE and rms(after) <= _NEAR_SIGNAL_SHARE * self._dump_rms
        if is_near or count_left <= _NEAR_COUNT_SHARE:
            return Fit(Level.NEAR, 1 - (min(left, 1) + min(count_left, 1)) / 2)
        return Fit(Level.NONE)

    def reproduces(self, fit: Fit) -> bool:
        """Exactly in fixed point, where a least significant bit is a real error; to rounding in float."""
        return fit.level is Level.EXACT or (fit.level is Level.CLOSE and not self.in_codes)
