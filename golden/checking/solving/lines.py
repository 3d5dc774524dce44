"""The simplest straight line that maps the right values to the dump's."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...network import Array
from ..diagnosis.evidence import Evidence
from ..diagnosis.noise import UNIT, rms

Kind = Literal["gain", "negative gain", "offsets", "output offsets", "sum gain", "gains"]

_MOST_VALUES = 1 << 18
_LEAST_SPARE_VALUES = 12
_LEAST_COVERED_SHARE = 0.15
_LEFT_OF_ERROR = 0.1
_LEFT_OF_ERROR_AT_NOISE = 0.4
_LEFT_OF_SIGNAL = 0.5
_AS_GOOD = 2
# Shares of a float layer's rms: what its own rounding leaves, and an error that stands clear of that.
_ONE_LAYERS_ROUNDING = 8 * UNIT
_FINEST_ERROR = 24 * UNIT


@dataclass(frozen=True, eq=False)
class Line:
    """``dump = gain * right + offset``, where each is one number or one for each channel.

    ``residual`` is what it leaves of each value, and ``weight`` is 0 for values that play no part.
    """

    kind: Kind
    gain: Array
    offset: Array
    residual: Array
    weight: Array


class _Sample:
    """Values of the layer as (channel, value), less the zero point. Saturated ones are not ``usable``."""

    def __init__(self, evidence: Evidence) -> None:
        site, self._shape = evidence.site, evidence.output.shape
        self.right, self.found = (
            self._by_channel(values) - site.zero for values in (evidence.expected, evidence.actual)
        )
        self.wrong = self._by_channel(evidence.faulty)
        self.usable = np.isfinite(self.right) & self._by_channel(
            np.arange(evidence.output.size) < evidence.common
        )
        if site.format is not None:
            self.usable &= ~np.isin(self.found + site.zero, (site.format.lowest, site.format.highest))
        elif not site.sources:
            self.usable &= ~np.isin(self.found, (self.found.min(), self.found.max())) | (self.found == 0)
        self.right = np.where(self.usable, self.right, 0)

        # Both sides before the activation. Each point weighs as much as an error there shows after it.
        datapath = site.datapath
        if datapath and datapath.slope is not None and datapath.layer.flatten_axis in (None, 1):
            slopes = np.where(self.found > 0, 1.0, datapath.slope[:, None])
            self.right_sum = np.nan_to_num(self._by_channel(datapath.before_activation()))
            self.found_sum, self.weight = (
                self.found / np.where(slopes, slopes, 1),
                np.abs(slopes) * self.usable,
            )
        else:
            self.right_sum, self.found_sum = self.right, self.found
            self.weight = 1.0 * ((self.right > 0) & (self.found > 0) & self.usable)

    def _by_channel(self, values: Array) -> Array:
        stride = max(1, values.size // _MOST_VALUES) | 1
        return np.moveaxis(values.reshape(self._shape), 1, 0).reshape(self._shape[1], -1)[:, ::stride]

    def lines(self) -> Iterator[Line]:
        """The simplest first."""
        plain, none, negative = 1.0 * self.usable, np.zeros(()), (self.right_sum < 0) & self.usable
        gain = _ratio(self.right, self.found, plain)
        yield Line("gain", gain, none, self.found - gain * self.right, plain)
        gain = _ratio(self.right_sum, self.found, negative)
        yield Line(
            "negative gain",
            gain,
            none,
            self.found - np.where(negative, gain * self.right_sum, self.right),
            plain,
        )
        yield _by_channel("offsets", self.right_sum, self.found_sum, self.weight)
        yield _by_channel("output offsets", self.right, self.found, plain)
        yield _by_channel("sum gain", self.right_sum, self.found_sum, self.weight)
        yield _by_channel("gains", self.right_sum, self.found_sum, self.weight)

    def rms_left(self, line: Line, noise: float) -> float | None:
        """``None`` unless ``line`` leaves little of the error, on many more values than it has parameters."""
        # A channel with no more values than parameters fits any line, and so shows nothing.
        parameters = (line.offset.size > 1) + (line.gain.size > 1)
        counted = (line.weight > 0) & (np.count_nonzero(line.weight, axis=1, keepdims=True) > parameters)
        spare = np.count_nonzero(counted) - parameters * np.count_nonzero(counted.any(axis=1))
        covered = np.count_nonzero(self.wrong & counted)
        if min(spare, covered) < _LEAST_SPARE_VALUES or covered < _LEAST_COVERED_SHARE * self.wrong.sum():
            return None
        left = math.sqrt(np.square(line.residual[counted]).sum() / spare)
        start = math.sqrt(np.square(self.found - self.right)[counted].mean())
        signal = self.found
        if line.kind in ("sum gain", "gains"):
            # A gain near 0 fits anything through its offsets, so it must account for what they do not.
            count = np.maximum(np.count_nonzero(counted, axis=1, keepdims=True), 1)
            signal = signal - np.sum(signal, axis=1, where=counted, keepdims=True) / count
        if left > _LEFT_OF_SIGNAL * rms(signal[counted]):
            return None
        return (
            left if left <= (_LEFT_OF_ERROR_AT_NOISE if left <= noise else _LEFT_OF_ERROR) * start else None
        )


def fit_line(evidence: Evidence) -> Line | None:
    return evidence.remember(_simplest_line)


def _simplest_line(evidence: Evidence) -> Line | None:
    noise = _noise(evidence)
    if noise is None or evidence.output.ndim < 2 or not np.isfinite(evidence.actual).all():
        return None
    sample = _Sample(evidence)
    fits = [(left, line) for line in sample.lines() if (left := sample.rms_left(line, noise)) is not None]
    best = min((left for left, _ in fits), default=0)
    return next((line for left, line in fits if left <= _AS_GOOD * best + noise / 4), None)


def _noise(evidence: Evidence) -> float | None:
    """What a line may leave. An epsilon hides in the rounding allowed to a layer of unknown history."""
    if not evidence.is_only_rounding:
        return evidence.largest_noise / 2 + evidence.printing
    if evidence.site.sources or evidence.in_codes or evidence.printing:
        return None
    signal = evidence.signal_rms
    return _ONE_LAYERS_ROUNDING * signal if evidence.error_rms > _FINEST_ERROR * signal else None


def _ratio(x: Array, y: Array, weight: Array) -> Array:
    return np.array(np.sum(weight * x * y) / (np.sum(weight * x * x) or 1))


def _by_channel(kind: Kind, x: Array, y: Array, weight: Array) -> Line:
    def total(values: Array) -> Array:
        return np.sum(np.square(weight) * values, axis=1, keepdims=True)

    count = np.maximum(total(np.ones(1)), np.finfo(float).tiny)
    mean_x, mean_y = total(x) / count, total(y) / count
    together, spread = total((x - mean_x) * (y - mean_y)), total(np.square(x - mean_x))
    if kind == "gains":
        gain = np.where(spread > 0, together / spread, 1)
    else:
        gain = np.array(together.sum() / spread.sum() if kind == "sum gain" and spread.sum() else 1.0)
    offset = mean_y - gain * mean_x
    return Line(kind, gain, offset, weight * (y - gain * x - offset), weight)
