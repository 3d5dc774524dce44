"""Solving for a constant in each filter's sum, however much smaller than a step of the output it is."""

import numpy as np

from ...network import Array
from ..diagnosis.evidence import Evidence
from ..diagnosis.probe import spread
from ..replay.datapath import Datapath, IntegerDatapath
from .sums import SumSample, inversion_of

_ROUNDS = 4
_NEW_PLACES = 256
_FEWEST_PLACES = 8
_MOST_LEFT = 0.02


def with_offsets(offsets: Array, datapath: Datapath) -> Array:
    return datapath.finish(datapath.add(datapath.sums, offsets[datapath.filters, None, None]))


def sum_offsets(evidence: Evidence) -> Array | None:
    """In units of the sum. Each dumped value allows a range, and the offset lies in all of a filter's."""
    if (inversion := inversion_of(evidence)) is None or len(inversion.sample.places) < _FEWEST_PLACES:
        return None
    sample, datapath, site = inversion.sample, inversion.datapath, inversion.site
    is_faulty = np.isin(datapath.filters, inversion.faulty_filters)
    for _ in range(_ROUNDS):
        offsets = _within_every_range(sample) * is_faulty
        if sample.left(np.broadcast_to(offsets[:, None], (len(offsets), sample.sums[0].size))) > _MOST_LEFT:
            return None
        offsets = offsets * datapath.product_gain
        offsets = np.rint(offsets).astype(np.int64) if isinstance(datapath, IntegerDatapath) else offsets
        places = np.setdiff1d(inversion.places_left_by(with_offsets(offsets, datapath)), sample.places)
        if not places.size or site.format is None:
            break
        sample = inversion.sample_at(np.union1d(sample.places, spread(places, _NEW_PLACES)))
    return offsets


def _within_every_range(sample: SumSample) -> Array:
    sums = sample.sums.max(axis=2)
    least, most = (sample.low - sums).max(axis=1), (sample.high - sums).min(axis=1)
    middle = (least + most) / 2
    return np.where(np.isfinite(middle), middle, np.clip(0, least + 0.5, most - 0.5))
