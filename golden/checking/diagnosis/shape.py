"""The shape of a layer's errors: the region that is cheapest to state and holds them all."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...network import Array
from ..wording import format_list, format_numbered
from .evidence import Evidence, other_axes
from .orders import StreamOrder, stream_orders
from .sizes import choice_size, subset_size

Kind = Literal["channels", "rows", "columns", "grid", "patch", "pixels", "lanes", "lines", "runs"]

_LEAST_SAVING = 20
_LANES = (2, 3, 4, 8, 16, 32, 64)
_SHORTEST_LINE, _LONGEST_LINE = 4, 4096
_GAPS = (1, 4, 16, 64)
_MOST_NAMED = 4
_LONGEST_PERIOD = 64


@dataclass(frozen=True, eq=False)
class ErrorShape:
    """A ``region`` of so many ``values`` that takes ``size`` bits to state. ``words`` say where it is.

    ``parts`` numbers its rows, lanes, lines or the like. ``period`` is that of lanes, or a line's length.
    """

    kind: Kind
    words: str
    size: float
    values: int
    region: Callable[[], Array]
    parts: Array
    period: int = 0
    order: StreamOrder | None = None

    def cost(self, errors: int) -> float:
        """The bits that it takes to state the places of the errors with its help."""
        return self.size + choice_size(errors, max(self.values, errors))


def shapes_of(evidence: Evidence) -> list[ErrorShape]:
    """All that are much cheaper than a plain list of places, the cheapest first."""
    return evidence.remember(_shapes)


def shape_of(evidence: Evidence, *kinds: Kind) -> ErrorShape | None:
    return next((shape for shape in shapes_of(evidence) if shape.kind in kinds or not kinds), None)


def _shapes(evidence: Evidence) -> list[ErrorShape]:
    faulty = evidence.faulty
    errors = int(np.count_nonzero(faulty))
    if errors == 0 or faulty.ndim < 2 or faulty.size - errors < min(_LEAST_SAVING, faulty.size // 1000):
        return []
    shapes = [_along_an_axis(faulty, 1, "channels", "channel" if faulty.ndim > 2 else "output")]
    if faulty.ndim == 4:
        shapes += _in_the_map(faulty)
    for order in stream_orders(evidence):
        shapes += _in_a_stream(order.flat(faulty), order)
    limit = choice_size(errors, faulty.size) - _LEAST_SAVING
    return sorted(
        (shape for shape in shapes if shape.cost(errors) < limit), key=lambda shape: shape.cost(errors)
    )


def period_of(is_chosen: Array) -> int:
    """The shortest distance at which the flags repeat, leaving out both ends; 0 if there is none."""
    inner = is_chosen[1:-1]
    for period in range(2, min(len(is_chosen) // 2, _LONGEST_PERIOD) + 1):
        repeats = inner[period:] & inner[:-period]
        if repeats.any() and not inner.all() and np.array_equal(inner[period:], inner[:-period]):
            return period
    return 0


def _numbered(noun: str, is_chosen: Array) -> tuple[str, float, int]:
    period, words = period_of(is_chosen), format_numbered(noun, np.flatnonzero(is_chosen))
    if period:
        return f"{words} (a period of {period})", min(subset_size(is_chosen), period + 6), period
    return words, subset_size(is_chosen), 0


def _along_an_axis(faulty: Array, axis: int, kind: Kind, noun: str) -> ErrorShape:
    flags = faulty.any(axis=other_axes(faulty, axis), keepdims=True)
    (words, size, period), parts = _numbered(noun, flags.ravel()), np.flatnonzero(flags)
    values = faulty.size // flags.size * len(parts)
    return ErrorShape(
        kind, f"in {words}", size, values, lambda: np.broadcast_to(flags, faulty.shape), parts, period
    )


def _in_the_map(faulty: Array) -> Iterator[ErrorShape]:
    pixels, depth = np.asarray(faulty.any(axis=(0, 1))), faulty.shape[0] * faulty.shape[1]

    def shape(kind: Kind, words: str, size: float, flags: Array) -> ErrorShape:
        parts = np.flatnonzero(flags)
        return ErrorShape(
            kind, words, size, len(parts) * depth, lambda: np.broadcast_to(flags, faulty.shape), parts
        )

    yield _along_an_axis(faulty, 2, "rows", "row")
    yield _along_an_axis(faulty, 3, "columns", "column")
    rows = pixels.mean(axis=1) > (1 + pixels.mean(axis=1).min()) / 2
    columns = pixels[~rows].any(axis=0)
    if rows.any() and columns.any():
        (down, rows_size, _), (across, columns_size, _) = _numbered("row", rows), _numbered("column", columns)
        yield shape("grid", f"in {down} and in {across}", rows_size + columns_size, rows[:, None] | columns)
    down_span, across_span = (np.flatnonzero(pixels.any(axis=axis)) for axis in (1, 0))
    box = np.zeros_like(pixels)
    box[down_span[0] : down_span[-1] + 1, across_span[0] : across_span[-1] + 1] = True
    sides = [
        format_numbered(noun, np.flatnonzero(box.any(axis=axis)))
        for noun, axis in (("row", 1), ("column", 0))
    ]
    yield shape("patch", f"in one patch: {sides[0]}, {sides[1]}", 2 * math.log2(box.size) + 1, box)
    places = [f"({y}, {x})" for y, x in np.argwhere(pixels)[: _MOST_NAMED + 1]]
    count = int(pixels.sum())
    words = (
        f"at (y, x) = {format_list(places)}"
        if count <= _MOST_NAMED
        else f"at {count:,} pixels, from (y, x) = {places[0]} on"
    )
    if depth > 1:
        as_runs = choice_size(int(np.count_nonzero(np.diff(pixels.ravel()))), pixels.size) + 8
        yield shape("pixels", words, min(subset_size(pixels.ravel()) - 1, as_runs), pixels)


def _in_a_stream(flat: Array, order: StreamOrder) -> Iterator[ErrorShape]:
    places, extra = np.flatnonzero(flat), 2 + 2 * (not order.is_stored)
    common = math.lcm(*_LANES)
    by_lane = np.pad(flat, (0, -flat.size % common)).reshape(-1, common).any(axis=0)
    for period in _LANES:
        is_hit = np.asarray(by_lane.reshape(-1, period).any(axis=0))
        if not is_hit.all() and flat.size >= 4 * period:
            lanes = np.flatnonzero(is_hit)
            yield ErrorShape(
                "lanes",
                f"in {format_numbered('lane', lanes)} of every {period} values{order.words}",
                extra + math.log2(period) + subset_size(is_hit),
                len(lanes) * -(-flat.size // period),
                lambda is_hit=is_hit: order.shaped(np.resize(is_hit, flat.size)),  # type: ignore[misc]
                lanes,
                period,
                order,
            )
    is_hit, length = flat, 1
    while (length := 2 * length) <= min(_LONGEST_LINE, flat.size // 2):
        is_hit = is_hit[::2] | np.pad(is_hit[1::2], (0, len(is_hit) % 2))
        if length >= _SHORTEST_LINE and not is_hit.all():
            lines = np.flatnonzero(is_hit)
            yield ErrorShape(
                "lines",
                _lines_in_words(lines, length, order),
                extra + 3 + subset_size(is_hit),
                min(len(lines) * length, flat.size),
                lambda is_hit=is_hit, length=length: order.shaped(is_hit.repeat(length)[: flat.size]),  # type: ignore[misc]
                lines,
                length,
                order,
            )
    steps = np.diff(places)
    for gap in _GAPS:
        yield _runs(places, np.flatnonzero(steps > gap), order, flat.size, extra)


def _lines_in_words(lines: Array, length: int, order: StreamOrder) -> str:
    if np.ptp(lines) == len(lines) - 1:
        return _one_run(lines[0] * length, (lines[-1] + 1) * length, order)
    return f"in {len(lines):,} aligned runs of {length:,} values{order.words}, {_starts(lines * length)}"


def _one_run(start: int, end: int, order: StreamOrder) -> str:
    return f"in one run{order.words}, from value {start:,} to {end - 1:,}"


def _starts(places: Array) -> str:
    more = [f"{len(places) - _MOST_NAMED:,} more"] * (len(places) > _MOST_NAMED)
    return f"at {format_list([f'{place:,}' for place in places[:_MOST_NAMED]] + more)}"


def _runs(places: Array, breaks: Array, order: StreamOrder, total: int, extra: float) -> ErrorShape:
    starts, ends = places[np.append(0, breaks + 1)], places[np.append(breaks, -1)] + 1

    def region() -> Array:
        edges = np.bincount(starts, minlength=total + 1) - np.bincount(ends, minlength=total + 1)
        return order.shaped(np.cumsum(edges[:total]) > 0)

    if len(starts) == 1:
        words = _one_run(starts[0], ends[0], order)
    else:
        longest = (ends - starts).max()
        words = f"in {len(starts):,} runs of up to {longest:,} values{order.words}, {_starts(starts)}"
    size = extra + choice_size(min(2 * len(starts), total // 2), total) + 4
    return ErrorShape("runs", words, size, int((ends - starts).sum()), region, starts, 0, order)
