"""``padding``: taps outside the image are not zero."""

from dataclasses import replace

import numpy as np

from ...layers import Window
from ...network import Array
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..diagnosis.symptom import border_of
from ..replay.datapath import Datapath, IntegerDatapath
from ..result import Finding

cause = Cause("padding")

_NOT_ZEROED = "Taps outside the image are not zeroed"
_CHANCE = 1e-4


@cause.in_convolution(
    _NOT_ZEROED + ": {mode}.",
    mode={
        "edge": "they repeat the edge",
        "reflect": "they mirror the image",
        "wrap": "they wrap round to the opposite edge",
    },
)
def filled_from_the_image(datapath: Datapath, mode: str) -> Array | None:
    return datapath.run(x=datapath.padded(mode), window=datapath.bare_window) if datapath.is_padded else None


@cause.in_convolution(
    "Taps outside the image read the code 0, and should read the input's zero point.", IntegerDatapath
)
def code_zero(datapath: IntegerDatapath) -> Array | None:
    if not datapath.is_padded or datapath.zero == 0:
        return None
    return datapath.run(x=datapath.padded(fill=0), window=datapath.bare_window)


@cause.in_convolution(
    _NOT_ZEROED + ": they wrap in from the {reach}.",
    reach={
        "right": "next row",
        "row": "next or previous row",
        "plane": "next or previous row, and in the corners too",
        "memory": "next or previous row and channel, as flat addresses do",
    },
)
def flat_addresses(datapath: Datapath, reach: str) -> Array | None:
    if not datapath.is_padded:
        return None
    x, (top, left) = datapath.x, datapath.window.pad_before
    channel, row, column = np.ogrid[tuple(map(slice, datapath.padded().shape[1:]))]
    rows, columns = x.shape[2:]
    offset = (row - top) * columns + column - left
    address = channel * rows * columns + offset
    inside = (
        (address >= 0) & (address < x[0].size)
        if reach == "memory"
        else (offset >= 0) & (offset < rows * columns)
    )
    if reach in ("row", "right"):
        inside = inside & (row >= top) & (row < top + rows) & (column >= (left if reach == "right" else 0))
    padded = np.where(
        inside, x.reshape(len(x), -1).take(address, axis=1, mode="clip"), x.dtype.type(datapath.zero)
    )
    return datapath.run(x=padded, window=datapath.bare_window)


@cause.in_convolution(
    _NOT_ZEROED + ": their buffer slots keep the {kept}.",
    kept={
        "products": "pixel and weight of an earlier window",
        "pixels": "pixel of an earlier window",
        "own pixels": "pixel of an earlier window in the same channel",
    },
)
def stale(datapath: Datapath, kept: str) -> Array | None:
    """The nine-product loop nest (filter, channel, y, x) that skips outside taps instead of clearing them."""
    if not datapath.is_padded or datapath.layer.groups > 1:
        return None
    x, window, sums = datapath.x, datapath.window, datapath.sums.copy()
    addresses = np.full((*window.size, 1, 1, *sums.shape[2:]), -1)
    pixels = np.arange(x[0, 0].size).reshape(1, 1, *x.shape[2:])
    for tap in window.taps(x.shape):
        addresses[tap.ky, tap.kx][tap.outputs] = pixels[tap.pixels]
    addresses = addresses.reshape(*window.size, -1)
    latest = np.maximum.accumulate(np.where(addresses >= 0, np.arange(addresses.shape[-1]), -1), axis=-1)
    # Before a slot's first use in a channel, it holds what the channel before left there.
    is_carried, is_ever_used = latest < 0, latest[..., -1:] >= 0
    sources = np.take_along_axis(addresses, np.where(is_carried, latest[..., -1:], latest), axis=-1)
    border = np.flatnonzero((addresses < 0).any(axis=(0, 1)))
    patterns, pattern_of = np.unique(is_carried[..., border], axis=-1, return_inverse=True)
    for number in range(patterns.shape[-1]):
        carried, places = patterns[..., number], border[pattern_of.ravel() == number]
        taps = x.reshape(*x.shape[:2], -1)[:, :, sources[..., places]]
        taps = np.where(carried[..., None], np.roll(taps, 1, axis=1), taps)
        is_zero = ~is_ever_used | (carried[..., None] & (kept == "own pixels"))
        taps = np.where(is_zero, x.dtype.type(datapath.zero), taps)
        weights = datapath.weights.copy()
        if kept == "products":
            weights[:, :, carried] = np.roll(weights, 1, axis=1)[:, :, carried]
            weights[:, 0, carried] = datapath.whole.weights[datapath.filters - 1, -1][:, carried]
        if kept != "own pixels" and datapath.filters[0] == 0:
            weights[0, 0, carried] = 0
        side_by_side = taps.transpose(0, 1, 2, 4, 3).reshape(*x.shape[:2], window.size[0], -1)
        redone = datapath.accumulate(side_by_side, weights=weights, window=Window(window.size, window.size))
        sums.reshape(*sums.shape[:2], -1)[:, :, places] = redone[:, :, 0]
    return datapath.finish(sums)


@cause.in_convolution(
    "The image is not padded, so {border}.",
    border={
        "": "the output is smaller",
        "value": "the border of the output stays 0",
        "code": "the border of the output stays at the code 0",
    },
)
def unpadded(datapath: Datapath, border: str) -> Array | None:
    if not datapath.is_padded or (border and datapath.window.stride != (1, 1)):
        return None
    window = datapath.window
    inner = datapath.run(window=replace(window, pad_before=(0, 0), pad_after=(0, 0)))
    if not border:
        return inner
    zero = datapath.output_zero if isinstance(datapath, IntegerDatapath) else 0
    if border == "code" and not zero:
        return None
    margins = [(0, 0), (0, 0), *zip(window.pad_before, window.pad_after, strict=True)]
    return np.pad(inner, margins, constant_values=zero if border == "value" else 0)


@cause.mark
def only_the_border(evidence: Evidence) -> Finding | None:
    border = border_of(evidence)
    if border is None or evidence.is_only_rounding or (evidence.wrong & ~border).any():
        return None
    positions = np.count_nonzero(evidence.wrong.any(axis=(0, 1)))
    if positions < min(border.shape) - 1 or border.mean() ** np.count_nonzero(evidence.wrong) > _CHANCE:
        return None
    if evidence.site.datapath is None and evidence.site.sources:
        return Finding("pool", "The pool counts something for taps outside the image.")
    # A row that was never written lies on the border too, but a padding fault leaves no zeros there.
    if np.isin(evidence.actual[evidence.wrong], (0, evidence.site.zero)).all():
        return None
    return cause.finding(_NOT_ZEROED + ".")
