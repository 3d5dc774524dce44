"""How a convolution is cut into tasks, and how a task lays out its input.

A task is one band of output rows, for one run of filters. It *lowers* its input, a block of channels
at a time, into planes as wide as the output: one for each kernel column and row phase. Padding, stride
and dilation are then gone, and each tap reads consecutive values at a fixed offset.

A plan ``in_strips`` is for the usual 3x3 window. A channel then has one plane: a padding value, then
rows with one padding value between them, or with none if a row is exactly one strip.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..geometry import Array, Shape, Window

# Sizes are in 32-bit lanes. A block of planes and a task's sums share the L2 cache.
CACHE_LINE = 16
BLOCK_LANES = 24 * 1024
SUM_LANES = 64 * 1024
BAND_PIXELS = 512
TASKS_PER_THREAD = 4
MAX_CHANNEL_LANES = 1 << 25

# The largest tile of native/strips.py, which takes 28 of the 32 AVX-512 registers.
STRIP_FILTERS = 16
STRIP_PIXELS = 13
# Weights are transposed 16 at a time, so a filter needs at least that many.
MIN_STRIP_DEPTH = 2

# For native/depthwise.py, whose sums stay in the L1 cache. The padding row is longer than any one read.
PLANE_LANES = 3 * 1024
PADDING_ROW = 64


class Plan(NamedTuple):
    """A *part* is one group of one image, and has ``bands`` by ``runs`` tasks.

    ``channels``, ``depth`` and ``filters`` count within a group, and ``depth`` is in lanes of channels.
    The input is ``height`` by ``width``, and the output ``rows`` by ``columns``.
    """

    parts: int
    groups: int
    channels: int
    depth: int
    filters: int
    height: int
    width: int
    rows: int
    columns: int
    row_stride: int
    column_stride: int
    taps: int
    window_taps: int
    bands: int
    band_rows: int
    runs: int
    task_filters: int
    block_depth: int
    planes: int
    extra_rows: int
    plane_columns: int
    plane_pitch: int
    sums_pitch: int
    in_strips: int


class Block(NamedTuple):
    """The channels that are lowered together, for one band of rows."""

    part: int
    first_row: int
    rows: int
    first_channel: int
    depth: int


class Layout(NamedTuple):
    """``origins``: the input row and column at which each plane starts. ``offsets``: each tap's place.

    The rest are the sizes of each thread's scratch memory.
    """

    plan: Plan
    origins: Any
    offsets: Any
    lowered_lanes: int
    sum_lanes: int
    turned_lanes: int


class Planes(NamedTuple):
    """A depthwise convolution. A task is one of the ``bands`` of rows, for one of the ``runs`` of channels.

    ``top`` and ``left`` are the padding. A band reads at most ``reach`` consecutive values of the input.
    """

    images: int
    channels: int
    height: int
    width: int
    rows: int
    columns: int
    size: int
    stride: int
    top: int
    left: int
    bands: int
    band_rows: int
    runs: int
    task_channels: int
    sums_pitch: int
    reach: int


def plan_planes(shape: Shape, weights: Shape, window: Window, groups: int) -> Planes | None:
    """None unless each channel has one filter of its own, 3x3 or 5x5, with a stride of 1 or 2."""
    if (
        not groups == shape[1] == weights[0]  # Packed weights hide their depth: two channels share a lane.
        or window.size not in ((3, 3), (5, 5))
        or window.stride not in ((1, 1), (2, 2))
        or window.dilation != (1, 1)
    ):
        return None
    (rows, columns), size, stride = window.output_size(shape), window.size[0], window.stride[0]
    band_rows = _even_share(rows, max(PLANE_LANES // columns, 8))
    sums_pitch = _round_up(band_rows * columns + CACHE_LINE, CACHE_LINE)
    task_channels = _even_share(shape[1], PLANE_LANES // sums_pitch)
    tasks = _ceil_div(rows, band_rows), band_rows, _ceil_div(shape[1], task_channels), task_channels
    reach = (band_rows * stride + size) * shape[3] + columns * stride + PADDING_ROW
    return Planes(
        *map(int, (*shape, rows, columns, size, stride, *window.pad_before, *tasks, sums_pitch, reach))
    )


def fits(x: Array, weights: Array, window: Window, groups: int) -> bool:
    """Whether the shapes agree. Kernels check no index, so anything else is left to NumPy."""
    return (
        x.ndim == weights.ndim == 4
        and min(x.size, weights.size) > 0
        and weights.shape[2:] == window.size
        and x.shape[1] == weights.shape[1] * groups
        and len(weights) % groups == 0
    )


@lru_cache(maxsize=512)
def lay_out(
    shape: Shape,
    weights: Shape,
    window: Window,
    groups: int,
    in_windows: bool,
    threads: int,
    has_strips: bool,
    depth_unit: int = 1,
) -> Layout | None:
    """The layout for an input and weights of these shapes, or None if one channel's planes would be huge."""
    if window == Window() and shape[2] * shape[3] <= BAND_PIXELS:
        shape = (*shape[:2], 1, shape[2] * shape[3])  # One long row fills more lanes than many short ones.
    (images, channels, height, width), (rows, columns) = shape, window.output_size(shape)
    filters, depth, taps = weights[0] // groups, weights[1], math.prod(window.size)
    in_strips = has_strips and _suits_strips(window, filters, depth, rows * columns)
    band_rows = _even_share(rows, max(BAND_PIXELS // columns, min(4, BLOCK_LANES // columns)))
    bands = _ceil_div(rows, band_rows)

    tops, top_of_row, rows_down = _row_phases(window, band_rows)
    lefts = [0] if in_strips else np.arange(window.size[1]) * window.dilation[1] - window.pad_before[1]
    plane_columns = columns + (in_strips and columns != STRIP_PIXELS)
    plane_pitch = _pitch((band_rows + rows_down[-1]) * plane_columns + in_strips)
    channel_lanes = len(tops) * len(lefts) * plane_pitch
    if channel_lanes * min(depth_unit, depth) > MAX_CHANNEL_LANES:
        return None
    block_depth = min(_round_up(_even_share(depth, BLOCK_LANES // channel_lanes), depth_unit), depth)
    row_offsets = top_of_row * len(lefts) * plane_pitch + rows_down * plane_columns
    tap_offsets = np.add.outer(row_offsets, np.arange(len(lefts)) * plane_pitch)
    offsets = np.add.outer(np.arange(block_depth) * channel_lanes, tap_offsets)

    sums_pitch = _pitch(band_rows * plane_columns + in_strips * CACHE_LINE)
    most_filters = filters if block_depth == depth else max(64, SUM_LANES // sums_pitch)
    least_runs = _ceil_div(TASKS_PER_THREAD * threads, images * groups * bands) if threads > 1 else 1
    task_filters = _round_up(_even_share(filters, min(most_filters, filters // least_runs)), STRIP_FILTERS)

    tensors = (images * groups, groups, channels // groups, depth, filters, height, width, rows, columns)
    windows = (*window.stride, taps, taps if in_windows else 1)
    tasks = (bands, band_rows, _ceil_div(filters, task_filters), task_filters, block_depth)
    memory = (len(tops) * len(lefts), rows_down[-1], plane_columns, plane_pitch, sums_pitch, in_strips)
    return Layout(
        Plan(*map(int, (*tensors, *windows, *tasks, *memory))),
        origins=np.array([(top, left) for top in tops for left in lefts], np.int64),
        offsets=offsets.astype(np.int64).ravel(),
        lowered_lanes=int(block_depth * channel_lanes),
        sum_lanes=int((STRIP_FILTERS if block_depth == depth else task_filters) * sums_pitch),
        turned_lanes=int(in_strips * STRIP_FILTERS * max(sums_pitch, block_depth * taps + 2 * CACHE_LINE)),
    )


def _row_phases(window: Window, band_rows: int) -> tuple[Array, Array, Array]:
    """The input rows at which planes start; and for each kernel row, which of those and how far down.

    Kernel rows a whole number of strides apart share a plane, unless they are too far apart to gain.
    """
    reaches = np.arange(window.size[0]) * window.dilation[0]
    rows_down, starts = np.divmod(reaches, window.stride[0])
    if len(set(starts)) * (band_rows + rows_down[-1]) > len(reaches) * band_rows:
        rows_down, starts = np.zeros_like(reaches), reaches
    phases, phase_of_row = np.unique(starts, return_inverse=True)
    return phases - window.pad_before[0], phase_of_row, rows_down


def _suits_strips(window: Window, filters: int, depth: int, pixels: int) -> bool:
    lanes_are_full = filters >= 0.8 * _round_up(filters, STRIP_FILTERS)
    return (
        window == window.square(3, 1, 1)
        and lanes_are_full
        and depth >= MIN_STRIP_DEPTH
        and pixels >= 3 * STRIP_PIXELS
    )


def _ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def _round_up(count: int, unit: int) -> int:
    return _ceil_div(count, unit) * unit


def _even_share(total: int, most: int) -> int:
    return _ceil_div(total, _ceil_div(total, max(1, most)))


def _pitch(lanes: int) -> int:
    """An odd number of cache lines, so that rows spread over the cache's sets."""
    return (_ceil_div(lanes, CACHE_LINE) | 1) * CACHE_LINE
