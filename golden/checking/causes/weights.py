"""``weights``: the layer is computed rightly, with the wrong weights."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from ...errors import format_count
from ...network import Array
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..diagnosis.shape import shape_of
from ..diagnosis.sizes import choice_size
from ..replay.datapath import Datapath, IntegerDatapath
from ..replay.fault import Fault
from ..result import Finding
from ..solving.addresses import address_rules
from ..solving.copies import copied_channels, has_own_filters
from ..solving.kernels import kernel_figure, kernel_sources, no_weights_fit, solved_filters
from ..solving.maps import format_map, is_permutation, map_size, rule_of, sentence
from ..solving.memory import (
    Candidate,
    Memory,
    memories,
    weight_faults,
)
from ..solving.sums import Inversion, inversion_of
from ..solving.taps import tap_maps
from ..wording import format_list, format_number, format_numbered

cause = Cause("weights")

_MOST_NAMED = 3
_MOST_KERNELS = 1 << 14
_MOST_SINGLE_WEIGHTS = 16


def _other_kernels(
    evidence: Evidence, inversion: Inversion, own: Memory, others: list[Memory]
) -> Iterator[Candidate]:
    """Each solved kernel is taken for the nearest one of this layer or a layer near it, or for zeros."""
    right, taps = inversion.sample.weights, own.shape[2] * own.shape[3]
    alike = [
        one
        for one in others
        if not one.channels_last
        and (one.gains is None) == (own.gains is None)
        and len(one.values) % taps == 0
    ]
    banks = [one for one in (own, *alike) if len(one.values) <= _MOST_KERNELS * taps]
    if taps < 4 or own not in banks or own.gains is not None:
        return
    kernels = np.concatenate([*(one.values.reshape(-1, taps) for one in banks), np.zeros((1, taps))])
    if not (sources := kernel_sources(evidence, kernels)) or set(sources.values()) == {len(kernels) - 1}:
        return
    weights, clauses = right.copy(), []
    for (number, channel), source in sources.items():
        weights[number, channel] = kernels[source]
        clauses.append(
            f"filter {number}, channel {channel} uses {_kernel_words(source, banks, taps, own.shape[1])}"
        )
    unnamed = len(clauses) - _MOST_NAMED
    more = [f"other places give {format_count(unnamed, 'more kernel')}"] * (unnamed > 0)
    size = choice_size(len(sources), right[:, :, 0].size) + len(sources) * math.log2(len(kernels))
    yield Candidate(
        sentence("; ".join(clauses[:_MOST_NAMED] + more)), size, partial(np.take, weights, axis=0)
    )


def _kernel_words(source: int, banks: list[Memory], taps: int, depth: int) -> str:
    for bank in banks:
        if source < len(bank.values) // taps:
            own = "the kernel of filter {}, channel {}".format(*divmod(source, depth))
            return f"kernel {source:,} of {bank.owner}" if bank.owner else own
        source -= len(bank.values) // taps
    return "zeros"


def _single_weights(evidence: Evidence, inversion: Inversion) -> Iterator[Candidate]:
    solved, datapath = solved_filters(evidence), inversion.datapath
    count, weights, clauses = sum(int(one.free.sum()) for one in solved), inversion.sample.weights.copy(), []
    if (
        len(solved) < len(inversion.faulty_filters)
        or count > _MOST_SINGLE_WEIGHTS
        or not all(one.fits for one in solved)
    ):
        return
    is_integer = isinstance(datapath, IntegerDatapath)
    for one in solved:
        found = np.rint(one.weights) if is_integer else one.weights
        for channel, tap in np.argwhere(found != weights[one.number]):
            place = (one.number, int(channel), *map(int, divmod(tap, datapath.window.size[1])))
            value = format_number(found[channel, tap]) if is_integer else f"{found[channel, tap]:.4g}"
            about, right = "about " * (count > 2 or not is_integer), weights[one.number, channel, tap]
            clauses.append(f"{place} is {about}{value} and should be {right:.6g}")
        weights[one.number] = found
    if clauses:
        more = [f"{len(clauses) - _MOST_NAMED} more differ"] * (len(clauses) > _MOST_NAMED)
        words = f"The weight at (filter, channel, ky, kx) = {'; '.join(clauses[:_MOST_NAMED] + more)}."
        size = choice_size(len(clauses), weights.size) + len(clauses) * (
            datapath.layer.weight_format.bits if is_integer else 24
        )
        yield Candidate(words, size + 20, partial(np.take, weights, axis=0))


def _candidates(evidence: Evidence, inversion: Inversion) -> Iterator[Candidate]:
    own, others = memories(evidence, inversion)
    yield from address_rules(evidence, inversion, own, others)
    yield from _other_kernels(evidence, inversion, own[0], others)
    yield from _single_weights(evidence, inversion)


@cause.slow_solver
def from_other_addresses(evidence: Evidence) -> Iterator[Fault]:
    if (inversion := inversion_of(evidence)) and not no_weights_fit(evidence):
        yield from weight_faults(cause, inversion, _candidates(evidence, inversion))


@cause.solver
def whole_filters_repeated(evidence: Evidence) -> Iterator[Fault]:
    sources = copied_channels(evidence)
    if sources is not None and not is_permutation(sources) and has_own_filters(evidence):
        text = sentence(format_map(sources, "filter", "use{s} the kernels and biases of"), rule_of(sources))
        yield cause.solved_output(text, evidence.site, evidence.output[:, sources], map_size(sources) + 2)


@cause.slow_solver
def weight_of_another_tap(evidence: Evidence) -> Iterator[Fault]:
    for taps in tap_maps(evidence):
        if (
            taps.is_reweighted.any()
            and not taps.is_moved.any()
            and taps.order is None
            and (inversion := inversion_of(evidence))
        ):
            changed = np.flatnonzero(taps.is_reweighted)
            clauses = [
                f"tap (ky, kx) = {taps.name(int(tap))} uses the weight of tap {taps.name(taps.weights[tap])}"
                for tap in changed
            ]
            text = f"In every kernel, {format_list(clauses)}."
            yield cause.solved(
                text, inversion.site, taps.output, 7 * len(changed), figure=kernel_figure(evidence)
            )


def _in_region(candidate: Candidate, region: Array, datapath: Datapath) -> Array:
    return np.where(region[:, datapath.filters], candidate.output(datapath), datapath.finish(datapath.sums))


@cause.slow_solver
def left_from_another_layer(evidence: Evidence) -> Iterator[Fault]:
    """The first pixels are computed before the new weights have arrived."""
    inversion, shape = inversion_of(evidence), shape_of(evidence)
    if inversion is None or inversion.followers or inversion.faulty.any(axis=1).mean() > 0.5:
        return
    region = inversion.as_image(shape.region() if shape else evidence.faulty)
    size = shape.size if shape else choice_size(int(region.sum()), region.size) - 6
    where = shape.words if shape else "that are wrong"
    for memory in memories(evidence, inversion)[1]:
        text = f"The values {where} are computed with weights left from {memory.owner}."
        candidate = Candidate(text, 0, memory.reader(lambda addresses: addresses))
        yield cause.solved(text, inversion.site, partial(_in_region, candidate, region), size + 2)


@cause.weak_mark
def unknown_weights(evidence: Evidence) -> Finding | None:
    solved, inversion = solved_filters(evidence), inversion_of(evidence)
    fitting = [one for one in solved if one.fits and one.free.any()]
    # Errors of one step leave too much room: nearly any small change of the weights would fit them.
    if evidence.in_codes and evidence.is_only_rounding:
        return None
    if inversion is None or not fitting or 4 * len(fitting) < 3 * sum(one.is_determined for one in solved):
        return None
    right = inversion.sample.weights[[one.number for one in fitting]]
    change = np.stack([one.weights for one in fitting]) - right
    channels = np.flatnonzero(np.any([one.free for one in fitting], axis=(0, 2)))
    part = f", in {format_numbered('channel', channels)}," * (len(channels) < right.shape[1])
    share, filters = np.linalg.norm(change) / (np.linalg.norm(right) or 1), inversion.faulty_filters
    percent = float(f"{100 * share:.2g}")
    text = (
        f"The dump is a right convolution with other weights in {format_numbered('filter', filters)}. "
        f"Solved from the dump, they differ{part} by {percent:g}% of their size, and match no other "
        "place in the weights. Look for another file, or another order."
    )
    layer = None if inversion.site is evidence.site else inversion.site.label
    return cause.finding(text, layer=layer, figures=tuple(filter(None, [kernel_figure(evidence)])))
