"""How a convolution is cut into tasks, and how a task lays out its input.

A task is one band of output rows, for one run of filters. It *lowers* its input, a block of channels
at a time, into planes as wide as the output: one for each kernel column and row phase. Padding, stride
and dilation are then gone, and each tap reads consecutive values at a fixed offset.
"""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..network import Array, Shape

if TYPE_CHECKING:
    from ..layers.window import Window

# Sizes are in 32-bit lanes. A block of planes and a task's sums share the L2 cache.
CACHE_LINE = 16
BLOCK_LANES = 48 * 1024
SUM_LANES = 64 * 1024
BAND_PIXELS = 1024
TASKS_PER_THREAD = 4
MAX_CHANNEL_LANES = 1 << 25


class Plan(NamedTuple):
    """``channels``, ``depth`` and ``filters`` count within a group; ``depth`` is in lanes, not channels."""

    images: int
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
    band_rows: int
    extra_rows: int
    plane_pitch: int
    block_depth: int
    task_filters: int
    sums_pitch: int


class Layout(NamedTuple):
    """``origins``: the input row and column of each plane's first value. ``offsets``: each tap's place."""

    plan: Plan
    origins: Array
    offsets: Array


def _ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def _even_share(total: int, most: int) -> int:
    return _ceil_div(total, _ceil_div(total, max(1, most)))


def _pitch(lanes: int) -> int:
    """An odd number of cache lines, so that rows spread over the cache's sets."""
    return (_ceil_div(lanes, CACHE_LINE) | 1) * CACHE_LINE


@lru_cache(maxsize=512)
def lay_out(
    shape: Shape, filters: int, window: Window, groups: int, depth: int, threads: int
) -> Layout | None:
    """The layout for an (N, C, H, W) input, or None if one channel's planes would be huge."""
    images, channels, height, width = shape
    rows, columns = window.output_size(shape)
    filters //= groups
    row_stride = window.stride[0]
    reaches = [k * window.dilation[0] for k in range(window.size[0])]
    band_rows = _even_share(rows, max(BAND_PIXELS // columns, min(4, BLOCK_LANES // columns)))

    # Kernel rows a whole number of strides apart share a plane, unless they are too far apart to gain.
    starts = [reach % row_stride for reach in reaches]
    extra_rows = reaches[-1] // row_stride
    if len(set(starts)) * (band_rows + extra_rows) > len(reaches) * band_rows:
        starts, extra_rows = reaches, 0
    phases = sorted(set(starts))
    plane_pitch = _pitch((band_rows + extra_rows) * columns)
    channel_lanes = len(phases) * window.size[1] * plane_pitch
    if channel_lanes > MAX_CHANNEL_LANES:
        return None
    block_depth = _even_share(depth, BLOCK_LANES // channel_lanes)

    kernel_columns = np.arange(window.size[1])
    origins = [
        (phase - window.pad_before[0], k * window.dilation[1] - window.pad_before[1])
        for phase in phases
        for k in range(window.size[1])
    ]
    row_offsets = [
        phases.index(start) * window.size[1] * plane_pitch + (reach - start) // row_stride * columns
        for reach, start in zip(reaches, starts, strict=True)
    ]
    tap_offsets = np.add.outer(row_offsets, kernel_columns * plane_pitch)
    offsets = np.add.outer(np.arange(block_depth) * channel_lanes, tap_offsets)

    sums_pitch = _pitch(band_rows * columns)
    bands = images * groups * _ceil_div(rows, band_rows)
    task_filters = filters if block_depth == depth else max(64, SUM_LANES // sums_pitch)
    if threads > 1:
        task_filters = min(task_filters, max(16, filters // _ceil_div(TASKS_PER_THREAD * threads, bands)))
    task_filters = 4 * _ceil_div(_even_share(filters, task_filters), 4)

    plan = Plan(
        *map(int, (images, groups, channels // groups, depth, filters, height, width, rows, columns)),
        *map(int, (*window.stride, tap_offsets.size, band_rows, extra_rows, plane_pitch, block_depth)),
        *map(int, (task_filters, sums_pitch)),
    )
    return Layout(plan, np.array(origins, np.int64), offsets.astype(np.int64).ravel())


def fits(x: Array, weights: Array, window: Window, groups: int) -> bool:
    """Whether the shapes agree. Kernels check no index, so anything else is NumPy's to refuse."""
    return (
        x.ndim == weights.ndim == 4
        and min(x.size, weights.size) > 0
        and weights.shape[2:] == window.size
        and x.shape[1] == weights.shape[1] * groups
        and len(weights) % groups == 0
    )
