"""The simplest straight line that maps the right values to the dump's, before the activation."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from ..network import Array
from .evidence import Evidence

Kind = Literal["gain", "negative gain", "offsets", "sum gain", "gains"]

_MOST_VALUES = 1 << 18
_LEAST_SPARE_VALUES = 12
_LEFT_OF_ERROR = 0.1
_LEFT_OF_ERROR_AT_NOISE = 0.4
_AS_GOOD = 2


@dataclass(frozen=True, eq=False)
class Line:
    """``dump = gain * right + offset``, where each is one number or one for each channel."""

    kind: Kind
    gain: Array
    offset: Array


@lru_cache(maxsize=1)
def fit_line(evidence: Evidence) -> Line | None:
    """``None`` unless a line leaves little of the error, on many more values than it has parameters."""
    if evidence.is_only_rounding or evidence.output.ndim < 2 or not np.isfinite(evidence.actual).all():
        return None
    channels = evidence.output.shape[1]
    stride = max(1, evidence.output.size // _MOST_VALUES) | 1

    def by_channel(values: Array) -> Array:
        return np.moveaxis(values.reshape(evidence.output.shape), 1, 0).reshape(channels, -1)[:, ::stride]

    zero, format, datapath = evidence.site.zero, evidence.site.format, evidence.site.datapath
    right, said = by_channel(evidence.expected) - zero, by_channel(evidence.actual) - zero
    usable = np.isfinite(right) & by_channel(np.arange(evidence.output.size) < evidence.common)
    if format is not None:
        usable &= (said + zero != format.lowest) & (said + zero != format.highest)
    right = np.where(usable, right, 0)
    error = said - right
    if np.count_nonzero(by_channel(evidence.wrong) & usable) < _LEAST_SPARE_VALUES:
        return None

    # Each point counts by how much of an error before the activation shows after it.
    if datapath is not None and datapath.slope is not None and datapath.layer.flatten_axis in (None, 1):
        before = np.nan_to_num(by_channel(datapath.before_activation()))
        weight = np.where(said > 0, 1.0, np.abs(datapath.slope[:, None])) * usable
        undone = said / np.where((said > 0) | (datapath.slope[:, None] == 0), 1, datapath.slope[:, None])
    else:
        before, undone = right, said
        weight = ((right > 0) & (said > 0) & usable).astype(np.float64)

    plain, negative = usable.astype(np.float64), (before < 0) & usable
    fits: dict[Kind, Callable[[], tuple[Array, Array, Array, Array]]] = {
        "gain": lambda: _through_zero(right, said, plain),
        "negative gain": lambda: _below_zero(before, said, negative, error * usable, plain),
        "offsets": lambda: _per_channel(before, undone, weight, "none"),
        "sum gain": lambda: _per_channel(before, undone, weight, "shared"),
        "gains": lambda: _per_channel(before, undone, weight, "each"),
    }
    noise = evidence.largest_noise / 2 + evidence.printing
    candidates = []
    for kind, fit in fits.items():
        gain, offset, residual, counted = fit()
        # A channel with hardly more values than parameters fits any line, and so shows nothing.
        parameters = (offset.size > 1) + (gain.size > 1)
        counted = counted * (np.count_nonzero(counted, axis=1, keepdims=True) > parameters) > 0
        spare = np.count_nonzero(counted) - parameters * np.count_nonzero(counted.any(axis=1))
        covered = np.count_nonzero(by_channel(evidence.wrong) & counted)
        if spare < _LEAST_SPARE_VALUES or covered < max(_LEAST_SPARE_VALUES, 0.15 * by_channel(evidence.wrong).sum()):
            continue
        left = math.sqrt(np.square(residual[counted]).sum() / spare)
        start = math.sqrt(np.square(error[counted]).mean())
        if left <= _LEFT_OF_ERROR * start or (left <= noise and left <= _LEFT_OF_ERROR_AT_NOISE * start):
            candidates.append((left, Line(kind, gain, offset)))
    best = min((left for left, _ in candidates), default=0)
    return next((line for left, line in candidates if left <= _AS_GOOD * best + noise / 4), None)


def _through_zero(x: Array, y: Array, weight: Array) -> tuple[Array, Array, Array, Array]:
    gain = np.sum(weight * x * y) / (np.sum(weight * x * x) or 1)
    return np.array(gain), np.zeros(()), y - gain * x, weight


def _below_zero(x: Array, y: Array, negative: Array, error: Array, weight: Array) -> tuple[Array, Array, Array, Array]:
    gain, offset, residual, _ = _through_zero(x, y, negative)
    return gain, offset, np.where(negative, residual, error), weight


def _per_channel(x: Array, y: Array, weight: Array, gains: str) -> tuple[Array, Array, Array, Array]:
    square = np.square(weight)

    def total(values: Array) -> Array:
        return np.sum(square * values, axis=1, keepdims=True)

    count = np.maximum(total(np.ones(1)), 1e-300)
    mean_x, mean_y = total(x) / count, total(y) / count
    together, spread = total((x - mean_x) * (y - mean_y)), total(np.square(x - mean_x))
    if gains == "each":
        gain = np.where(spread > 0, together / spread, 1)
    else:
        gain = np.array(together.sum() / spread.sum() if gains == "shared" and spread.sum() else 1.0)
    offset = mean_y - gain * mean_x
    return gain, offset, weight * (y - gain * x - offset), weight


def span(values: Array) -> str:
    low, high = f"{values.min():.4g}", f"{values.max():.4g}"
    return low if low == high else f"{low} to {high}"
