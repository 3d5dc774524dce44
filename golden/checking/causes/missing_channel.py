"""``missing-channel``: the sum lacks a term, or holds one too many."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ...errors import format_count
from ...network import Array
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..diagnosis.sizes import choice_size, subset_size
from ..replay.datapath import Datapath
from ..replay.fault import Fault
from ..solving.assignment import NOTHING, TWICE, ZEROS
from ..solving.channels import channel_sources, with_channels
from ..solving.kernels import kernel_figure, kernel_sources
from ..solving.maps import sentence
from ..solving.memory import Candidate, weight_faults
from ..solving.sums import inversion_of
from ..solving.taps import tap_maps
from ..wording import format_list, format_numbered

cause = Cause("missing-channel")

_MOST_NAMED = 3


@cause.in_convolution("The last input channel is left out.", how=(NOTHING, ZEROS))
def last_channel(datapath: Datapath, how: int) -> Array | None:
    """The commonest case is listed too, since in an undumped layer nothing can be solved for."""
    if datapath.weights.shape[1] < 2 or (how == ZEROS and not datapath.zero):
        return None
    own, depth = np.arange(datapath.x.shape[1]), datapath.weights.shape[1]
    return with_channels(datapath, np.where(own % depth == depth - 1, how, own))


def _what_happens(special: Array, subject: Callable[[Array], str]) -> str:
    kinds = {"left out": (special == ZEROS) | (special == NOTHING), "added twice": special == TWICE}
    return format_list(
        [
            f"{subject(np.flatnonzero(flags))} {'is' if flags.sum() == 1 else 'are'} {words}"
            for words, flags in kinds.items()
            if flags.any()
        ]
    )


@cause.slow_solver
def any_channels(evidence: Evidence) -> Iterator[Fault]:
    sources, inversion = channel_sources(evidence), inversion_of(evidence)
    if sources is None or inversion is None or ((sources >= 0) & (sources != np.arange(len(sources)))).any():
        return
    if (sources < 0).all():
        return
    text = sentence(_what_happens(sources, partial(format_numbered, "input channel")))
    if (sources[:-1] < 0).all() and len(sources) > 2:
        text += " Perhaps the accumulator is cleared for every channel."
    apply, size = partial(with_channels, sources=sources), subset_size(sources < 0)
    is_zeros = bool((sources[sources < 0] == ZEROS).all())
    yield cause.solved(
        text, inversion.site, apply, size, changes_input=is_zeros, figure=kernel_figure(evidence)
    )


@cause.slow_solver
def any_taps(evidence: Evidence) -> Iterator[Fault]:
    for taps in tap_maps(evidence):
        if (
            0 < np.count_nonzero(taps.special) < len(taps.special)
            and not (taps.is_moved | taps.is_reweighted).any()
            and (inversion := inversion_of(evidence))
        ):
            words = _what_happens(taps.special, taps.names)
            figure = taps.figure(inversion.datapath, inversion.faulty_filters)
            yield cause.solved(
                f"In every window, {words}.",
                inversion.site,
                taps.output,
                subset_size(taps.special < 0),
                figure=figure,
            )


@cause.slow_solver
def single_kernels(evidence: Evidence) -> Iterator[Fault]:
    inversion = inversion_of(evidence)
    if inversion is None or not (lost := kernel_sources(evidence, 0 * inversion.sample.weights[0, :1])):
        return
    weights = inversion.sample.weights.copy()
    weights[tuple(zip(*lost, strict=True))] = 0
    clauses = [f"filter {number} leaves out input channel {channel}" for number, channel in lost]
    unnamed = len(clauses) - _MOST_NAMED
    more = [f"the same holds for {format_count(unnamed, 'more kernel')}"] * (unnamed > 0)
    size = choice_size(len(lost), weights[:, :, 0].size) + 2
    candidate = Candidate(
        sentence(format_list(clauses[:_MOST_NAMED] + more)), size, partial(np.take, weights, axis=0)
    )
    yield from weight_faults(cause, inversion, [candidate])


@cause.in_convolution(
    "The accumulator is not cleared: it {amount} the previous {walk}.",
    walk={
        "plane": "pixel",
        "row": "pixel in the row",
        "chw": "pixel, from filter to filter",
        "filter": "filter",
        "hwc": "filter, from pixel to pixel",
    },
    amount={"all": "runs on from", "last": "starts from the sum of"},
    with_bias=(False, True),
)
def not_cleared(datapath: Datapath, walk: str, amount: str, with_bias: bool) -> Array:
    source = datapath if walk in ("plane", "row") else datapath.whole
    sums = source.sums if with_bias else source.products
    ordered = sums.transpose(0, 2, 3, 1) if walk in ("filter", "hwc") else sums
    length = {"plane": sums[0, 0].size, "chw": sums[0].size, "hwc": sums[0].size}.get(walk)
    chains = ordered.reshape(-1, length or ordered.shape[-1])
    earlier: Array = np.zeros_like(chains)
    earlier[:, 1:] = chains[:, :-1] if amount == "last" else np.cumsum(chains[:, :-1], axis=1)
    earlier = earlier.reshape(ordered.shape)
    if walk in ("filter", "hwc"):
        earlier = earlier.transpose(0, 3, 1, 2)
    return datapath.finish(
        datapath.add(datapath.sums, earlier if source is datapath else earlier[:, datapath.filters])
    )


@cause.in_convolution(
    "The accumulator is not cleared: each output holds the previous {axis}'s too.",
    axis={1: "filter", 2: "pixel"},
)
def previous_output(datapath: Datapath, axis: int) -> Array:
    whole = datapath.whole if axis == 1 else datapath
    output = whole.finish(whole.sums)
    planes = output.reshape(*output.shape[:2], -1).astype(np.result_type(output, np.float32))
    earlier = np.roll(planes, 1, axis)
    earlier.swapaxes(0, axis)[0] = 0
    total = (planes + earlier).reshape(output.shape)
    return total if whole is datapath else total[:, datapath.filters]
