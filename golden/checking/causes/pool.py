"""``pool``: a pool with another start, padding, window or size."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ...layers import MaxPool, Window
from ...network import Action, Array
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..replay.fault import Fault
from ..replay.site import Site
from ..replay.windows import OUTSIDE, addresses_of, margins, tap_grid
from ..result import Finding
from ..wording import format_move

cause = Cause("pool")

_POOLS = (Action.MAX_POOL, Action.AVERAGE)
_ZEROS = {"real": "0", "code": "the code 0"}
_MOST_TAPS = 16


def _zero(site: Site, zero: str) -> int | None:
    return site.zero if zero == "real" else 0 if site.zero else None


def _pool(site: Site, x: Array, before: tuple[int, int] = (0, 0), after: tuple[int, int] = (0, 0)) -> Array:
    assert site.window is not None
    return site.with_setting("window", replace(site.window, pad_before=before, pad_after=after)).on(x).output


@cause.in_layer("The pool pads with {zero}. Taps outside the image must not count.", *_POOLS, zero=_ZEROS)
def zero_padding(site: Site, zero: str) -> Array | None:
    if site.window is None or (fill := _zero(site, zero)) is None:
        return None
    return _pool(site, np.pad(site.inputs[0], margins(site.window), constant_values=fill))


@cause.in_layer(
    "The maximum starts at {zero}, so a window of negative values gives that.", Action.MAX_POOL, zero=_ZEROS
)
def starts_at_zero(site: Site, zero: str) -> Array | None:
    if (start := _zero(site, zero)) is None:
        return None
    return np.where(site.output > start, site.output, site.output.dtype.type(start))


@cause.in_layer(
    "The pool is not padded, so it drops the last row and column, or rounds an odd size down. {rest}",
    *_POOLS,
    rest={
        None: "",
        "zero": "Zeros stand in their place.",
        "input": "The input's values stand in their place.",
    },
)
def unpadded(site: Site, rest: str | None) -> Array | None:
    if site.window is None:
        return None
    (x,) = site.inputs
    smaller = _pool(site, x)
    if smaller.shape == site.output.shape or (rest == "input" and x.shape != site.output.shape):
        return None
    if rest is None:
        return smaller
    output = x.copy() if rest == "input" else np.full_like(site.output, site.zero)
    output[:, :, : smaller.shape[2], : smaller.shape[3]] = smaller
    return output


@cause.in_layer("The pool rounds its size {way}.", *_POOLS, way=("up", "down"))
def other_size(site: Site, way: str) -> Array | None:
    if (window := site.window) is None:
        return None
    rows, columns = (
        pad + (stride - 1) * (way == "up")
        for pad, stride in zip(window.pad_before, window.stride, strict=True)
    )
    output = _pool(site, site.inputs[0], window.pad_before, (rows, columns))
    return None if output.shape == site.output.shape else output


@cause.in_layer("At the right edge, the pool reads on into the next row.", Action.MAX_POOL)
def wrapped(site: Site) -> Array | None:
    window = site.window
    if window is None or window.pad_after[1] != 1:
        return None
    (x,) = site.inputs
    next_row = np.concatenate([x[:, :, 1:, :1], x[:, :, -1:, -1:]], axis=2)
    return _pool(site, np.concatenate([x, next_row], axis=3), window.pad_before, (window.pad_after[0], 0))


@cause.in_layer(
    "The pool takes the {pick} of each window.",
    *_POOLS,
    pick=("maximum", "minimum", "average", "rounded average"),
)
def other_function(site: Site, pick: str) -> Array | None:
    is_max = site.action is Action.MAX_POOL
    if (window := site.window) is None or (is_max == (pick == "maximum") and pick != "minimum"):
        return None
    x = site.inputs[0].astype(np.float64)
    if pick in ("maximum", "minimum"):
        sign = 1 if pick == "maximum" else -1
        result = sign * MaxPool(window).reference(sign * x)
    else:
        result, count = np.zeros(site.output.shape), np.zeros(site.output.shape[2:])
        for tap in window.taps(x.shape):
            result[tap.outputs] += x[tap.pixels]
            count[tap.outputs[2:]] += 1
        result = result / count
        result = np.floor(result + 0.5 * (pick == "rounded average")) if site.format else result
    result = result.astype(site.inputs[0].dtype)
    return site.after_maximum(result) if is_max else result


@cause.in_layer(
    "The maximum is not cleared, so it runs on {along}.",
    Action.MAX_POOL,
    along={1: "along each row", 2: "through each channel"},
)
def not_cleared(site: Site, along: int) -> Array:
    chains = site.output.reshape(*site.output.shape[:-along], -1)
    return np.maximum.accumulate(chains, axis=-1).reshape(site.output.shape)


def _other_windows(site: Site, window: Window) -> Iterator[tuple[str, Array]]:
    shape = site.inputs[0].shape
    rows, columns = tap_grid(window, shape)
    reach = [range(-max(size // 2, 1), max(size // 2, 1) + 1) for size in window.size]
    for down, right in itertools.product(*reach):
        if (down or right) and (abs(down) == abs(right) or not down * right):
            text = f"Each window of the pool lies {format_move(down, right)} of its place."
            if (down, right) == window.pad_before:
                text = f"The pool ignores its padding above and to the left. {text}"
            yield text, addresses_of(rows + down, columns + right, shape)
    right_taps = addresses_of(rows, columns, shape)
    if site.action is not Action.MAX_POOL:
        return
    for height, width in itertools.product(*({1, max(size - 1, 1), size, size + 1} for size in window.size)):
        if (height, width) != window.size:
            other = addresses_of(
                rows[:, :1] + np.arange(height)[:, None, None], columns[..., :1] + np.arange(width), shape
            )
            yield f"The pool's window is {height}x{width}, from the same corner.", other
    for name, part in (("row", np.s_[:, -1:]), ("column", np.s_[..., -1:]), ("value", np.s_[:, -1:, :, -1:])):
        yield f"The pool takes only the last {name} of each window.", right_taps[part]
    for ky, kx in np.ndindex(*window.size) if window.size[0] * window.size[1] <= _MOST_TAPS else ():
        fewer = right_taps.copy()
        fewer[:, ky, :, kx] = OUTSIDE
        yield f"The pool leaves out tap (ky, kx) = ({ky}, {kx}) of each window.", fewer
    if window.stride != (1, 1):
        rows, columns = tap_grid(replace(window, stride=(1, 1)), shape)
        height, width = site.output.shape[2:]
        yield (
            "The pool moves by one pixel, and not by its stride.",
            addresses_of(rows[:height], columns[:, :, :width], shape),
        )


@cause.slow_solver
def other_windows(evidence: Evidence) -> Iterator[Fault]:
    for site in evidence.layers:
        for text, addresses in (
            _other_windows(site, site.window) if site.action in _POOLS and site.window else ()
        ):
            yield cause.solved(text, site, partial(Site.on_taps, addresses=addresses), kind="layer")
            if site.action is Action.MAX_POOL and (addresses == OUTSIDE).any():
                apply = partial(Site.on_taps, addresses=addresses, fill=site.zero)
                yield cause.solved(f"{text} Taps outside the image count as 0.", site, apply, 1, "layer")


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
