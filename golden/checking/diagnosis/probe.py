"""Trying a fault on a few filters and a sample of values, before trying it on the whole layer."""

import numpy as np

from ...network import Array
from ..replay.fault import Fault
from ..replay.segment import Segment
from ..replay.site import Site
from .evidence import Evidence, Fit, other_axes

_VALUES = 4096
_FEWEST_FILTERS = 2
_MOST_FILTERS = 8


def spread(indices: Array, count: int) -> Array:
    """At most ``count`` of ``indices``, with the first among them, in no regular pattern."""
    if len(indices) <= count:
        return indices
    return np.append(indices[np.random.default_rng(0).integers(len(indices), size=count - 1)], indices[0])


class Probe:
    """``sample`` holds flat positions in the layer, half of them wrong, all in the worst ``filters``."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        faulty, datapath = evidence.faulty, evidence.site.datapath
        positions = np.arange(faulty.size).reshape(faulty.shape)
        self.filters: Array | None = None
        if datapath and datapath.can_narrow and faulty.shape[1] == len(datapath.filters):
            counts = np.moveaxis(faulty, 1, 0).reshape(faulty.shape[1], -1).sum(axis=1)
            wanted = np.clip(_VALUES * len(counts) // faulty.size, _FEWEST_FILTERS, _MOST_FILTERS)
            if 2 * wanted <= len(counts):
                self.filters = np.sort(np.argsort(-counts, kind="stable")[:wanted])
                faulty, positions = faulty[:, self.filters], positions[:, self.filters]
        self.narrow_size = positions.size
        # A fault may be in some channels alone, so the others say nothing against it.
        in_faulty_channels = np.broadcast_to(faulty.any(axis=other_axes(faulty), keepdims=True), faulty.shape)
        anywhere = spread(np.flatnonzero(in_faulty_channels), _VALUES // 2)
        self.narrow_sample = np.union1d(spread(np.flatnonzero(faulty), _VALUES // 2), anywhere)
        self.narrow_sample = self.narrow_sample[positions.ravel()[self.narrow_sample] < evidence.common]
        self.sample = positions.ravel()[self.narrow_sample]

    @property
    def share(self) -> float:
        """The part of the layer that is computed."""
        return self.narrow_size / self.evidence.output.size

    def fit(self, segment: Segment, fault: Fault, places: tuple[Site, ...]) -> Fit | None:
        """``None`` if ``fault`` cannot occur in ``places``."""
        evidence = self.evidence
        output = segment.run(fault, places, self.filters)
        if output is None:
            return None
        is_whole = self.filters is None or (fault.kind == "layer" and places == (segment.last,))
        if not is_whole and output.size == self.narrow_size:
            return self._judged(output.ravel()[self.narrow_sample], self.sample)
        if not is_whole:
            # The fault has changed the size of the map, and with it the place of every filter in the dump.
            output = segment.run(fault, places)
            assert output is not None
        where = self.sample[self.sample < output.size]
        if len(where) < len(self.sample):
            where = np.union1d(where, spread(np.arange(min(output.size, evidence.common)), _VALUES))
        return self._judged(evidence.reading.as_read(output)[np.unravel_index(where, output.shape)], where)

    def _judged(self, values: Array, where: Array) -> Fit:
        is_stated = ~np.ma.getmaskarray(values)
        return self.evidence.judge_at(np.ma.getdata(values)[is_stated], where[is_stated])
