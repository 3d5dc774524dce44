"""``pool``: a max pool with another start, padding or size."""

from dataclasses import replace

import numpy as np

from ...layers import MaxPool, Window
from ...network import Array
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..replay.site import Site
from ..result import Finding

cause = Cause("pool")

_ZEROS = {"real": "0", "code": "the code 0"}


def _window(site: Site) -> Window | None:
    return site.operation.window if isinstance(site.operation, MaxPool) else None


def _zero(site: Site, zero: str) -> int | None:
    return site.zero if zero == "real" else 0 if site.zero else None


def _margins(window: Window) -> list[tuple[int, int]]:
    return [(0, 0), (0, 0), *zip(window.pad_before, np.maximum(window.pad_after, 0), strict=True)]


def _pool(
    x: Array, window: Window, before: tuple[int, int] = (0, 0), after: tuple[int, int] = (0, 0)
) -> Array:
    return MaxPool(replace(window, pad_before=before, pad_after=after)).forward(x)


@cause.in_layer("The pool pads with {zero}. Taps outside the image must not count.", zero=_ZEROS)
def zero_padding(site: Site, zero: str) -> Array | None:
    window, fill = _window(site), _zero(site, zero)
    if window is None or fill is None:
        return None
    return _pool(np.pad(site.inputs[0], _margins(window), constant_values=fill), window)


@cause.in_layer("The maximum starts at {zero}, so a window of negative values gives that.", zero=_ZEROS)
def starts_at_zero(site: Site, zero: str) -> Array | None:
    start = _zero(site, zero)
    if _window(site) is None or start is None:
        return None
    return np.where(site.output > start, site.output, site.output.dtype.type(start))


@cause.in_layer(
    "The pool is not padded, so it drops the last row and column, or rounds an odd size down. {rest}",
    rest={
        None: "",
        "zero": "Zeros stand in their place.",
        "input": "The input's values stand in their place.",
    },
)
def unpadded(site: Site, rest: str | None) -> Array | None:
    if (window := _window(site)) is None:
        return None
    (x,) = site.inputs
    smaller = _pool(x, window)
    if smaller.shape == site.output.shape or (rest == "input" and x.shape != site.output.shape):
        return None
    if rest is None:
        return smaller
    output = x.copy() if rest == "input" else np.full_like(site.output, site.zero)
    output[:, :, : smaller.shape[2], : smaller.shape[3]] = smaller
    return output


@cause.in_layer("The pool rounds its size {way}.", way=("up", "down"))
def other_size(site: Site, way: str) -> Array | None:
    if (window := _window(site)) is None:
        return None
    rows, columns = (
        pad + (stride - 1) * (way == "up")
        for pad, stride in zip(window.pad_before, window.stride, strict=True)
    )
    output = _pool(site.inputs[0], window, window.pad_before, (rows, columns))
    return None if output.shape == site.output.shape else output


@cause.in_layer("The pool is padded above and to the left. It should look right and down.")
def padded_on_the_other_side(site: Site) -> Array | None:
    window = _window(site)
    if window is None or window.pad_before == window.pad_after:
        return None
    return _pool(site.inputs[0], window, window.pad_after, window.pad_before)


@cause.in_layer("At the right edge, the pool reads on into the next row.")
def wrapped(site: Site) -> Array | None:
    window = _window(site)
    if window is None or window.pad_after[1] != 1:
        return None
    (x,) = site.inputs
    next_row = np.concatenate([x[:, :, 1:, :1], x[:, :, -1:, -1:]], axis=2)
    return _pool(np.concatenate([x, next_row], axis=3), window, window.pad_before, (window.pad_after[0], 0))


@cause.in_layer(
    "The pool takes the {pick} of each window.", pick=("first value", "last value", "minimum", "average")
)
def not_a_maximum(site: Site, pick: str) -> Array | None:
    if (window := _window(site)) is None:
        return None
    (x,) = site.inputs
    if pick == "minimum":
        return np.negative(
            site.operation.forward(np.negative(x, dtype=np.float32 if site.format is None else np.int64))
        )
    taps = list(window.taps(x.shape))
    total, count = np.zeros(site.output.shape), np.zeros(site.output.shape[2:])
    for tap in taps[::-1] if pick == "first value" else taps:
        total[tap.outputs] = x[tap.pixels] + (total[tap.outputs] if pick == "average" else 0)
        count[tap.outputs[2:]] += 1
    total = total / count if pick == "average" else total
    return (total if site.format is None else np.floor(total)).astype(x.dtype)


@cause.mark
def last_row_and_column_lost(evidence: Evidence) -> Finding | None:
    shape, right = evidence.reading.given_shape, evidence.expected
    if right.ndim != 4 or len(shape) < 3 or evidence.reading.size >= right.size:
        return None
    kept = right[:, :, : shape[-2], : shape[-1]]
    if kept.size != evidence.reading.size or max(np.subtract(right.shape, kept.shape)) != 1:
        return None
    if not evidence.resembles(evidence.reading.values, kept.ravel()).all():
        return None
    return cause.finding(
        "The last row or column is missing, as after a pool that is not padded or rounds down."
    )
