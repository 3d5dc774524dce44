"""``missing-channel``: the sum lacks a term, or holds one too many."""

from typing import Any

import numpy as np

from ...network import Array
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..replay.datapath import Datapath
from ..result import Finding

cause = Cause("missing-channel")

_POINTS, _LEAST_POINTS = 512, 8
_MAJORITY = 0.7


def _without(datapath: Datapath, terms: Any) -> Array:
    weights = datapath.weights.copy()
    weights[terms] = 0
    return datapath.run(weights=weights)


def _without_real_values(datapath: Datapath, channels: slice) -> Array:
    """The same, but the bias no longer cancels a zero point that is not there."""
    x = datapath.x.copy()
    x[:, channels] = datapath.zero
    return datapath.run(x=x)


def _dropped(datapath: Datapath, channels: slice, as_zeros: bool) -> Array | None:
    if as_zeros:
        return _without_real_values(datapath, channels) if datapath.zero else None
    return _without(datapath, np.s_[:, channels])


@cause.in_convolution(
    "The {which} input channel is left out.", which=("last", "first"), as_zeros=(False, True)
)
def one_end(datapath: Datapath, which: str, as_zeros: bool) -> Array | None:
    return _dropped(datapath, np.s_[-1:] if which == "last" else np.s_[:1], as_zeros)


@cause.in_convolution(
    "The last {block} input channels, or what remains after whole blocks of {block}, are left out.",
    block=(2, 4, 8, 16, 32, 64),
)
def last_block(datapath: Datapath, block: int) -> Array | None:
    depth = datapath.weights.shape[1]
    return _without(datapath, np.s_[:, (depth - 1) // block * block :]) if depth > block else None


@cause.in_convolution("The accumulator is cleared for every input channel, so only the last one counts.")
def only_the_last(datapath: Datapath) -> Array | None:
    return _without(datapath, np.s_[:, :-1]) if datapath.weights.shape[1] > 1 else None


@cause.in_convolution("Tap (ky, kx) = ({ky}, {kx}) of every window is left out.", ky=range(3), kx=range(3))
def one_tap(datapath: Datapath, ky: int, kx: int) -> Array | None:
    rows, columns = datapath.window.size
    return (
        _without(datapath, np.s_[:, :, ky, kx]) if ky < rows and kx < columns and rows * columns > 1 else None
    )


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


@cause.mark
def any_one_channel(evidence: Evidence) -> Finding | None:
    """Finds the input channel whose contribution is most like the error, and tries it."""
    datapath, points = evidence.site.datapath, np.flatnonzero(evidence.wrong & np.isfinite(evidence.actual))
    if datapath is None or evidence.output.shape != datapath.sums.shape or points.size < _LEAST_POINTS:
        return None
    points = points[np.random.default_rng(0).integers(points.size, size=_POINTS)]
    _, filters, *_ = index = np.unravel_index(points, evidence.output.shape)
    weights, groups = datapath.weights, datapath.layer.groups
    taps = datapath.windows_at((index[0], *index[2:]), datapath.x, datapath.zero).reshape(
        _POINTS, groups, *weights.shape[1:]
    )
    taps = taps[np.arange(_POINTS), filters // (len(weights) // groups)]
    signs = np.sign(evidence.actual[index] - evidence.expected[index])
    findings = (
        _one_channel(evidence, datapath, signs, taps - zero, weights[filters], zero)
        for zero in {0, datapath.zero}
    )
    return min(filter(None, findings), key=lambda finding: finding.confidence != "confirmed", default=None)


def _one_channel(
    evidence: Evidence, datapath: Datapath, signs: Array, taps: Array, weights: Array, zero: int
) -> Finding | None:
    """``taps`` are less ``zero``: a channel may be lost with or without its share of the zero point."""
    votes = signs @ np.sign((taps * weights).sum(axis=(2, 3)))
    channel = int(np.abs(votes).argmax())
    if abs(votes[channel]) < _MAJORITY * _POINTS:
        return None
    kernels = datapath.weights * (np.arange(weights.shape[1]) == channel)[:, None, None]
    part = datapath.accumulate(
        weights=kernels, bias=-zero * kernels.sum(axis=(1, 2, 3), dtype=datapath.bias.dtype)
    )
    is_twice = votes[channel] > 0
    confidence = evidence.confidence_in(
        datapath.finish(datapath.add(datapath.sums, part if is_twice else -part))
    )
    text = f"Input channel {channel} is {'added twice' if is_twice else 'left out'}."
    return confidence and cause.finding(text, confidence)
