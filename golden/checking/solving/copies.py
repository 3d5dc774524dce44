"""Channels, rows or columns of the dump that are right, but for another channel, row or column."""

import numpy as np

from ...network import Array
from ..diagnosis.evidence import Evidence, other_axes
from ..diagnosis.probe import spread

_SAMPLE = 512
_MOST_SLICES = 4096


def has_own_filters(evidence: Evidence) -> bool:
    """Whether the layer's channels differ only by their weights, so that a repeated one repeats those."""
    return evidence.site.datapath is not None and evidence.site.datapath.layer.groups == 1


def copied_channels(evidence: Evidence) -> Array | None:
    return evidence.remember(_copied_channels)


def _copied_channels(evidence: Evidence) -> Array | None:
    return copied_from(evidence, 1)


def copied_from(evidence: Evidence, axis: int) -> Array | None:
    """For each slice along ``axis``, the right slice that it holds. ``None`` unless every one holds some."""
    shape = evidence.output.shape
    if len(shape) <= axis or not 1 < shape[axis] <= _MOST_SLICES or evidence.is_only_rounding:
        return None
    is_faulty, others = evidence.faulty.any(axis=other_axes(evidence.faulty, axis)), np.delete(shape, axis)
    where = np.unravel_index(spread(np.flatnonzero(evidence.faulty.any(axis=axis)), _SAMPLE), others)
    right, found = (np.moveaxis(values, axis, -1)[where].T for values in (evidence.expected, evidence.actual))
    distance = np.square(right).sum(axis=1) - 2 * np.nan_to_num(found[is_faulty]) @ right.T
    sources = np.arange(shape[axis])
    # Of equal slices, one that has left its own place.
    is_nearest = distance <= distance.min(axis=1, keepdims=True) + 1e-12 * np.abs(distance).max()
    sources[is_faulty] = np.argmax(is_nearest * (1 + is_faulty), axis=1)
    is_informative = np.ptp(found[is_faulty]) > 0 and (sources != np.arange(shape[axis])).any()
    return sources if is_informative and evidence.resembles(found, right[sources]).all() else None
