"""Which input channel each kernel was applied to."""

import itertools
from collections.abc import Iterator

import numpy as np

from ...network import Array
from ..diagnosis.evidence import Evidence
from ..replay.datapath import Datapath
from .assignment import (
    FILTERS,
    MOST_LEFT,
    MOST_TERMS,
    NOTHING,
    PLACES,
    SPECIAL,
    ZEROS,
    factors_of,
    improved,
    signed,
    with_special,
)
from .maps import usual_maps
from .sums import SumSample, inversion_of

_FAILURES = 3


def with_channels(datapath: Datapath, sources: Array) -> Array:
    """The output if the layer read these ``sources`` for its channels."""
    x, depth = (
        datapath.x[:, np.where(sources < 0, np.arange(len(sources)), sources)],
        datapath.weights.shape[1],
    )
    x[:, sources == ZEROS] = datapath.zero
    factors = factors_of(sources).reshape(-1, depth)[datapath.group_of_filters]
    return datapath.run(x=x, weights=datapath.weights * factors[:, :, None, None])


def channel_sources(evidence: Evidence) -> Array | None:
    """For each input channel, the one that the layer read in its place."""
    return evidence.remember(_channel_sources)


def _channel_sources(evidence: Evidence) -> Array | None:
    if (inversion := inversion_of(evidence)) is None or (count := inversion.datapath.x.shape[1]) < 2:
        return None
    sources = np.arange(count)
    if inversion.datapath.layer.groups == 1:
        sample = inversion.faulty_sample(FILTERS, PLACES)
        found = _in_one_group(sample, sources, list(_usual_sources(count)))
        return None if found is None or np.array_equal(found, sources) else found
    whole, failures = inversion.sample.part(inversion.faulty_filters, PLACES // 2), 0
    for rows, channels in whole.groups:
        sample = whole.part(rows[:FILTERS], PLACES)
        vars(sample)["patches"] = whole.patches
        if (found := _in_one_group(sample, np.arange(count)[channels], [])) is not None:
            sources[channels] = found
        elif (failures := failures + 1) == _FAILURES:
            return None
    # A channel with little in it shows nothing, and follows the rule of the others if they have one.
    is_moved = sources != np.arange(count)
    ruled = [other for other, _ in usual_maps(count) if np.array_equal(other[is_moved], sources[is_moved])]
    is_ruled = ruled and 4 * is_moved.sum() >= 3 * _moved(ruled[0], np.arange(count))
    return ruled[0] if is_ruled else sources if is_moved.any() else None


def _usual_sources(count: int) -> Iterator[Array]:
    own = np.arange(count)
    yield from (sources for sources, _ in usual_maps(count))
    blocks = {count - 1, count // 2, *((count - 1) // (1 << bit) * (1 << bit) for bit in range(8))} - {0}
    for gone, first in itertools.product((ZEROS, NOTHING), blocks):
        yield from (np.where(own >= first, gone, own), np.where(own < first, gone, own))


def _in_one_group(sample: SumSample, own: Array, starts: list[Array]) -> Array | None:
    patches, weights, zero = sample.patches, sample.weights, sample.datapath.zero
    right = np.einsum("fct,pct->cfp", weights, patches[:, own], optimize=True)

    def left(sources: Array) -> float:
        read = np.where(sources[:, None] == ZEROS, zero, patches[:, np.where(sources < 0, own, sources)])
        read = read * factors_of(sources)[:, None]
        return float(
            sample.left(weights.reshape(len(weights), -1) @ read.reshape(len(read), -1).T - right.sum(axis=0))
        )

    # A wide layer has too many pairs, so only the channels whose share is most missed are moved.
    options = patches.shape[1] + SPECIAL
    slots = np.arange(len(own))
    if len(own) * options * right[0].size > MOST_TERMS:
        centred = right - right.mean(axis=2, keepdims=True)
        missed = np.abs(sample.regression(np.concatenate([centred, _offsets(right[0].shape)]))[: len(own)])
        slots = np.sort(
            np.argsort(-missed * centred.std(axis=(1, 2)))[: max(MOST_TERMS // (options * right[0].size), 4)]
        )
    terms = np.einsum("fst,pct->scfp", weights[:, slots], patches, optimize=True)
    terms = with_special(terms, own[slots], zero * weights[:, slots].sum(axis=2).T)
    candidates = [min(starts, key=left)] if starts else []
    for start in [own, *candidates]:
        is_within_reach = np.array_equal(np.delete(start, slots), np.delete(own, slots))
        if is_within_reach and not any(left(one) == 0 and _moved(one, own) < 2 for one in candidates):
            found = start.copy()
            found[slots] = signed(
                improved(sample, terms, own[slots], start[slots] % options), options, bool(zero)
            )
            candidates.append(found)
    best = min(candidates, key=lambda sources: (round(left(sources), 3), _moved(sources, own)))
    return best if left(best) <= MOST_LEFT / 2 else None


def _offsets(shape: tuple[int, ...]) -> Array:
    return np.broadcast_to(np.eye(shape[0])[:, :, None], (shape[0], *shape))


def _moved(sources: Array, own: Array) -> int:
    return int(np.count_nonzero(sources != own))
