"""Where in the weight memory the weights that the hardware used came from.

Each rule for the addresses is a candidate. A candidate is scored on a few sums, so thousands can be.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...integer import as_integer_convolution
from ...layers.convolution import as_float_convolution
from ...network import Array, Layer
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..replay.datapath import Datapath, FloatDatapath
from ..replay.fault import Fault
from .kernels import kernel_figure
from .sums import Inversion, SumSample

_FILTERS, _PLACES = 6, 48
_LONG_FILTER = 1000
_BATCH = 1_000_000
# After a candidate of at most so many bits that leaves nothing, no further batch is scored.
_SIMPLE = 8
_MOST_LEFT = 0.4
_MOST_KEPT = 6
_OTHER_LAYERS = 4
_MOST_SEARCHED = 4_000_000


class Candidate(NamedTuple):
    """Other weights. ``weights`` gives those of some filters, of any shape that has the filters first.

    ``bias_of`` names the filter whose bias each one takes with its kernels. If it ``keeps_zero_point``,
    the term that cancels the input's zero point is that of the new weights.
    """

    words: str | Callable[[], str]
    size: float
    weights: Callable[[Array], Array]
    bias_of: Array | None = None
    keeps_zero_point: bool = False

    def output(self, datapath: Datapath) -> Array:
        weights = self.weights(datapath.filters).reshape(datapath.weights.shape)
        is_float = isinstance(datapath, FloatDatapath)
        sums = datapath.accumulate(weights=weights if is_float else np.rint(weights).astype(np.int64))
        extra = (
            self.offsets(datapath.whole, datapath.filters, weights)[:, None, None]
            * datapath.product_gain[:, None, None]
        )
        return datapath.finish(
            datapath.add(sums, extra if is_float else np.rint(extra).astype(np.int64))
            if extra.any()
            else sums
        )

    def offsets(self, whole: Datapath, filters: Array, weights: Array) -> Array:
        """What else changes in the sums of those ``filters``, in units of one product."""
        offsets = np.zeros(len(filters))
        if self.bias_of is not None:
            bias = whole.bias_in_sums.ravel() / whole.product_gain
            offsets += bias[self.bias_of[filters]] - bias[filters]
        if self.keeps_zero_point:
            change = weights.reshape(len(filters), -1) - whole.weights[filters].reshape(
                len(filters), -1
            ).astype(np.float64)
            offsets -= whole.zero * change.sum(axis=1)
        return offsets


def _has_long_filters(inversion: Inversion) -> bool:
    """Each candidate then costs so much that fewer sums and fewer layers are looked at."""
    return inversion.datapath.weights[0].size >= _LONG_FILTER


def _places(inversion: Inversion) -> int:
    return _PLACES // 2 if _has_long_filters(inversion) else _PLACES


def scoring_sample(inversion: Inversion) -> SumSample:
    return inversion.faulty_sample(2 if _has_long_filters(inversion) else _FILTERS, _places(inversion))


def best_fitting(sample: SumSample, candidates: Iterable[Candidate]) -> list[Candidate]:
    """The few that leave least of the error, if they leave little."""
    scored: list[tuple[float, Candidate]] = []
    whole, waiting = sample.datapath, iter(candidates)
    while batch := list(itertools.islice(waiting, max(_BATCH // sample.weights.size, 1))):
        if any(left == 0 and one.size <= _SIMPLE for left, one in scored):
            break
        change = (
            np.stack([one.weights(sample.filters).reshape(sample.weights.shape) for one in batch])
            - sample.weights
        )
        sums = sample.products(np.nan_to_num(change, nan=1e30, posinf=1e30, neginf=-1e30))
        for row, one in enumerate(batch):
            if one.bias_of is not None:
                sums[row] += one.offsets(whole, sample.filters, sample.weights)[:, None]
        scored += zip(sample.left(sums), batch, strict=True)
        if whole.zero:
            left = sample.left(sums - whole.zero * change.sum(axis=(2, 3))[..., None])
            scored += [
                (share, one._replace(keeps_zero_point=True))
                for share, one in zip(left, batch, strict=True)
                if share <= _MOST_LEFT
            ]
    good = sorted(
        (pair for pair in scored if pair[0] <= _MOST_LEFT), key=lambda pair: (round(pair[0], 3), pair[1].size)
    )
    return [one for _, one in good[:_MOST_KEPT]]


@dataclass(frozen=True, eq=False)
class Memory:
    """Weights as one list, for a layer of ``shape``. ``owner`` says whose they are, if another layer's.

    With ``channels_last`` the order is [filter][ky][kx][channel]. Each filter multiplies what it reads by
    one of ``gains``: that is batch norm, where it is not fused into the memory.
    """

    values: Array
    shape: tuple[int, ...]
    channels_last: bool = False
    gains: Array | None = None
    owner: str = ""

    @property
    def filter_size(self) -> int:
        return math.prod(self.shape[1:])

    @cached_property
    def _within_a_filter(self) -> Array:
        depth, taps = self.shape[1], self.filter_size // self.shape[1]
        own = np.arange(self.filter_size)
        return own.reshape(taps, depth).T.ravel() if self.channels_last else own

    @property
    def words(self) -> str:
        return " (in [filter][ky][kx][channel] order)" * self.channels_last

    def addresses(self, filters: Array) -> Array:
        """The right ones, as (filter, weight)."""
        return filters[:, None] * self.filter_size + self._within_a_filter

    def read(self, filters: Array, addresses: Array, wraps: bool = True) -> Array:
        """Addresses outside the memory wrap round, or read 0."""
        values = self.values.take(addresses, mode="wrap").astype(np.float64)
        if not wraps:
            values *= (addresses >= 0) & (addresses < len(self.values))
        return values if self.gains is None else values * self.gains[filters, None]

    def reader(self, rule: Callable[[Array], Array], wraps: bool = True) -> Callable[[Array], Array]:
        return lambda filters: self.read(filters, rule(self.addresses(filters)), wraps)


def memories(evidence: Evidence, inversion: Inversion) -> tuple[list[Memory], list[Memory]]:
    """The ways in which the layer's own weights may be stored, and the weights of the layers near it."""
    datapath, shape = inversion.datapath, inversion.datapath.weights.shape
    unfused, gains = inversion.stored_weights[-1]

    def stored(fused: Array, unfused: Array, owner: str = "") -> Iterator[Memory]:
        forms = [(fused, None)] + [(unfused, gains)] * (gains is not None or unfused is not fused)
        for weights, factors in forms:
            yield Memory(weights.ravel(), shape, False, factors, owner)
            if min(shape[1], shape[2] * shape[3]) > 1 and weights.size <= _MOST_SEARCHED:
                yield Memory(weights.transpose(0, 2, 3, 1).ravel(), shape, True, factors, owner)

    near = (
        (layer, _weights_of(layer, datapath))
        for layer in evidence.surroundings.layers_near(inversion.site.name)
    )
    count = _OTHER_LAYERS // 2 if _has_long_filters(inversion) else _OTHER_LAYERS
    others = itertools.islice(((layer, weights) for layer, weights in near if weights), count)
    return list(stored(datapath.weights, unfused)), [
        memory for layer, weights in others for memory in stored(*weights, f"layer {layer.label}")
    ]


def _weights_of(layer: Layer, like: Datapath) -> tuple[Array, Array] | None:
    if isinstance(like, FloatDatapath):
        real = as_float_convolution(layer.operation.core)
        return (real.fused[0], real.weights) if real else None
    integer = as_integer_convolution(layer.operation.core)
    return (integer.weights, integer.weights) if integer else None


def _sums_of_rows(sample: SumSample, memory: Memory, rows: Array) -> Iterator[tuple[SumSample, Array]]:
    """For each filter: its sample, and the change of its sums if it read each of ``rows`` of the memory."""
    right, zero = sample.products(sample.weights), sample.datapath.zero
    order = np.argsort(memory.addresses(np.zeros(1, int))[0])
    for members, channels in sample.groups:
        sums = rows @ sample.patches[:, channels].reshape(len(sample.patches), -1)[:, order].T
        totals = rows.sum(axis=1, keepdims=True)
        for member in members:
            gain = 1 if memory.gains is None else memory.gains[sample.filters[member]]
            change = gain * sums - right[member]
            both = [change, change - zero * (totals - sample.weights[member].sum())] if zero else [change]
            yield sample.part(np.array([member]), len(sample.places)), np.stack(both)[:, :, None]


def filter_sources(inversion: Inversion, memory: Memory, with_bias: bool) -> Array | None:
    """For each filter, the filter of ``memory`` whose kernels it used."""
    size, whole = memory.filter_size, inversion.datapath
    rows = memory.values[: len(memory.values) // size * size].reshape(-1, size)[
        : max(_MOST_SEARCHED // size, len(whole.filters))
    ]
    if not len(rows):
        return None
    sources, bias = np.arange(len(whole.filters)), whole.bias_in_sums.ravel() / whole.product_gain
    sample = inversion.sample.part(inversion.faulty_filters, _places(inversion))
    for one, change in _sums_of_rows(sample, memory, rows.astype(np.float64)):
        (number,) = one.filters
        left = one.left(change[:1] + (bias - bias[number])[:, None, None] if with_bias else change).min(
            axis=0
        )
        if one.misses().any():
            if left.min() > _MOST_LEFT:
                return None
            sources[number] = left.argmin()
    return sources


def offsets_of(inversion: Inversion, memory: Memory) -> dict[int, int]:
    """For a few filters: how far from its own place the run of ``memory`` lies that it used."""
    size, found = memory.filter_size, {}
    faulty, count = inversion.faulty_filters, min(len(memory.values), _MOST_SEARCHED // size)
    for number in dict.fromkeys(faulty[[len(faulty) // 2, min(len(faulty) // 2 + 1, len(faulty) - 1), 0]]):
        first = number * size - count // 2
        rows = sliding_window_view(
            memory.values.take(np.arange(first, first + count + size - 1), mode="wrap"), size
        )
        ((one, change),) = _sums_of_rows(
            inversion.sample.part(np.array([number]), _PLACES // 2), memory, rows.astype(np.float64)
        )
        left = one.left(change).min(axis=0)
        if left.min() > _MOST_LEFT:
            break
        best = np.flatnonzero(left <= left.min() + 1e-6) - count // 2
        found[int(number)] = int(best[np.abs(best).argmin()])
    return found


def replaced_range(inversion: Inversion, own: Memory, other: Callable[[Array], Array]) -> tuple[int, int]:
    """The addresses from which, and up to which, the weights were ``other``."""
    size, cuts = own.filter_size, list[int]()
    first, last = inversion.faulty_filters[[0, -1]]
    order = np.argsort(own.addresses(np.zeros(1, int))[0])
    for number, is_start in ((first, True), (last, False)):
        sample = inversion.sample.part(np.array([number]), _places(inversion))
        change = (other(sample.filters).ravel() - sample.weights.ravel())[order]
        if not is_start and first == last:
            change[: cuts[0] - first * size] = 0
        patches = sample.patches[:, sample.groups[0][1]].reshape(len(sample.patches), -1)[:, order]
        left = []
        for zero in {0, sample.datapath.zero}:
            before = np.pad(np.cumsum((patches - zero) * change, axis=1), [(0, 0), (1, 0)]).T
            left.append(sample.left((before[-1] - before if is_start else before)[:, None]))
        places = number * size + np.flatnonzero(np.min(left, axis=0) <= np.min(left) + 1e-9)
        cuts.append(int(places[np.argmax(np.where(places % size, places & -places, 1 << 60))]))
    return cuts[0], cuts[1]


def weight_faults(cause: Cause, inversion: Inversion, candidates: Iterable[Candidate]) -> Iterator[Fault]:
    """The ``candidates`` that fit, as faults of ``cause``."""
    datapath = inversion.datapath
    for one in best_fitting(scoring_sample(inversion), candidates):
        used = partial(_all_weights, one, datapath)
        figure = kernel_figure(inversion.evidence, used)
        yield cause.solved(
            one.words if isinstance(one.words, str) else one.words(),
            inversion.site,
            one.output,
            one.size + one.keeps_zero_point,
            figure=figure,
        )


def _all_weights(candidate: Candidate, datapath: Datapath, filters: Array) -> Array:
    return candidate.weights(filters).reshape(len(filters), *datapath.weights.shape[1:])
