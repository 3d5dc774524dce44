"""``missing-channel``: the sum lacks a term, or holds one too many."""

import numpy as np

from ...network import Array
from ..cause import Cause
from ..datapath import Datapath
from ..evidence import Evidence
from ..result import Finding

cause = Cause("missing-channel")

_MOST_POINTS = 512


def _without(datapath: Datapath, terms: object) -> Array:
    weights = datapath.weights.copy()
    weights[terms] = 0  # type: ignore[index]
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


@cause.in_convolution("The {which} input channel is left out.", which=("last", "first"), as_zeros=(False, True))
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
    return _without(datapath, np.s_[:, :, ky, kx]) if ky < rows and kx < columns and rows * columns > 1 else None


@cause.in_convolution(
    "The accumulator is not cleared: it {amount} the previous {walk}.",
    walk={"plane": "pixel", "row": "pixel in the row", "chw": "pixel, from filter to filter", "filter": "filter", "hwc": "filter, from pixel to pixel"},
    amount={"all": "runs on from", "last": "starts from the sum of"},
    with_bias=(False, True),
)
def not_cleared(datapath: Datapath, walk: str, amount: str, with_bias: bool) -> Array:
    source = datapath if walk in ("plane", "row") else datapath.whole
    sums = source.sums if with_bias else source.products
    ordered = sums.transpose(0, 2, 3, 1) if walk in ("filter", "hwc") else sums
    length = {"plane": sums[0, 0].size, "chw": sums[0].size, "hwc": sums[0].size}.get(walk, ordered.shape[-1])
    chains = ordered.reshape(-1, length)
    earlier = np.zeros_like(chains)
    earlier[:, 1:] = chains[:, :-1] if amount == "last" else np.cumsum(chains[:, :-1], axis=1)
    earlier = earlier.reshape(ordered.shape)
    if walk in ("filter", "hwc"):
        earlier = earlier.transpose(0, 3, 1, 2)
    return datapath.finish(datapath.add(datapath.sums, earlier if source is datapath else earlier[:, datapath.filters]))


@cause.mark
def any_one_channel(evidence: Evidence) -> Finding | None:
    """Finds the input channel whose contribution is most like the error, and tries it."""
    datapath = evidence.site.datapath
    if datapath is None or datapath.layer.groups > 1 or evidence.output.shape != datapath.sums.shape:
        return None
    points = np.flatnonzero(evidence.wrong & np.isfinite(evidence.actual))
    if points.size < 8:
        return None
    points = points[np.random.default_rng(0).integers(points.size, size=_MOST_POINTS)]
    image, filter, y, x = np.unravel_index(points, evidence.output.shape)
    padded, window = datapath.padded(), datapath.window
    parts = np.zeros((points.size, padded.shape[1]))
    for ky, kx in np.ndindex(*window.size):
        rows, columns = y * window.stride[0] + ky * window.dilation[0], x * window.stride[1] + kx * window.dilation[1]
        parts += padded[image, :, rows, columns].astype(np.float64) * datapath.weights[filter, :, ky, kx]
    votes = np.sign((evidence.actual - evidence.expected).ravel()[points]) @ np.sign(parts)
    channel = int(np.abs(votes).argmax())
    if abs(votes[channel]) < 0.8 * points.size:
        return None
    weights = datapath.weights.copy()
    weights[:, np.arange(weights.shape[1]) != channel] = 0
    part = datapath.accumulate(weights=weights, bias=np.zeros_like(datapath.bias))
    is_twice = votes[channel] > 0
    confidence = evidence.confidence_in(datapath.finish(datapath.add(datapath.sums, part if is_twice else -part)))
    return confidence and cause.finding(f"Input channel {channel} is {'added twice' if is_twice else 'left out'}.", confidence)
