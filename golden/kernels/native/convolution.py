"""One threaded convolution for every number format. ``plan`` describes its tasks and planes."""

from typing import Any

import numpy as np

from ...network import Array
from ..plan import CACHE_LINE, Layout, Plan
from ..threads import run_together
from .compiling import call, helper, read_only
from .rules import Ending, Sum
from .target import TILE_FILTERS
from .tiles import finish_row, read_lane, sum_rows
from .vectors import address, take_task

Pointer = Any


@helper
def _inside(origin: int, stride: int, side: int, count: int) -> tuple[int, int]:
    """The range of i below ``count`` for which ``origin + i * stride`` is within ``side``."""
    first, stop = -origin, side - origin
    if stride > 1:
        first, stop = (first + stride - 1) // stride, (stop + stride - 1) // stride
    first = min(max(first, 0), count)
    return first, min(max(stop, first), count)


@helper
def _lower(
    rule: Sum,
    plane: Pointer,
    image: Pointer,
    partner: int,
    top: int,
    left: int,
    rows: int,
    fill: Any,
    plan: Plan,
) -> None:
    """Fill ``rows`` rows of a plane whose first value is the pixel at (``top``, ``left``)."""
    columns, stride = plan.columns, plan.column_stride
    first_row, stop_row = _inside(top, plan.row_stride, plan.height, rows)
    first, stop = _inside(left, stride, plan.width, columns)
    runs, length = stop_row - first_row, stop - first
    if runs > 0 and length > 0 and stride == 1 and plan.row_stride == 1 and columns == plan.width:
        # One long run. What it carries round the edges is overwritten below.
        runs, length = 1, (runs - 1) * columns + length
    for row in range(first_row, first_row + runs):
        source = address(image, (top + row * plan.row_stride) * plan.width + left + first * stride)
        target = address(plane, row * columns + first)
        if stride == 2:
            for i in range(length):
                target[i] = read_lane(rule, source, 2 * i, partner)
        else:
            for i in range(length):
                target[i] = read_lane(rule, source, stride * i, partner)
    for i in range(first_row * columns):
        plane[i] = fill
    for i in range(stop_row * columns, rows * columns):
        plane[i] = fill
    for edge in range(columns - (stop - first)):
        column = edge if edge < first else edge + stop - first
        for row in range(first_row, stop_row):
            plane[row * columns + column] = fill


def _run_tasks(
    rule: Sum,
    ending: Ending,
    plan: Plan,
    origins: Array,
    offsets: Array,
    x: Array,
    fill: Any,
    weights: Array,
    starts: Array,
    constants: Array,
    window_taps: int,
    output: Array,
    lowered: Array,
    sums: Array,
    counter: Array,
) -> bool:
    bands = (plan.rows + plan.band_rows - 1) // plan.band_rows
    runs = (plan.filters + plan.task_filters - 1) // plan.task_filters
    area, planes, row_length = plan.height * plan.width, len(origins), plan.depth * plan.taps
    lane_channels = 2 if plan.depth < plan.channels else 1
    found_nan = False
    while True:
        task = take_task(counter)
        if task >= plan.images * plan.groups * bands * runs:
            return found_nan
        part = task // (bands * runs)
        first_row = task // runs % bands * plan.band_rows
        rows = min(plan.band_rows, plan.rows - first_row)
        first_filter = task % runs * plan.task_filters
        stop_filter = min(first_filter + plan.task_filters, plan.filters)
        group_start = part % plan.groups * plan.filters
        pixels = rows * plan.columns
        for block in range(0, plan.depth, plan.block_depth):
            depth = min(plan.block_depth, plan.depth - block)
            for lane in range(depth):
                channel = (block + lane) * lane_channels
                image = address(x, (part * plan.channels + channel) * area)
                partner = area if channel + 1 < plan.channels else 0
                for p in range(planes):
                    plane = address(lowered, (lane * planes + p) * plan.plane_pitch)
                    top, left = origins[p, 0] + first_row * plan.row_stride, origins[p, 1]
                    _lower(rule, plane, image, partner, top, left, rows + plan.extra_rows, fill, plan)
            for f in range(first_filter, stop_filter, TILE_FILTERS):
                filters = min(TILE_FILTERS, stop_filter - f)
                # Sums that are finished at once reuse the same rows, which stay in the L1 cache.
                totals = address(sums, 0 if depth == plan.depth else (f - first_filter) * plan.sums_pitch)
                sum_rows(
                    rule,
                    totals,
                    address(starts, group_start + f),
                    address(lowered, 0),
                    address(offsets, 0),
                    address(weights, (group_start + f) * row_length + block * plan.taps),
                    (
                        filters,
                        pixels,
                        depth * plan.taps,
                        window_taps,
                        plan.sums_pitch,
                        row_length,
                        int(block == 0),
                    ),
                )
                for i in range(filters if block + depth == plan.depth else 0):
                    row = (part * plan.filters + f + i) * plan.rows + first_row
                    found_nan |= finish_row(
                        ending,
                        address(output, row * plan.columns),
                        address(totals, i * plan.sums_pitch),
                        address(constants, 2 * (group_start + f + i)),
                        pixels,
                    )


def _scratch(size: int, dtype: Any) -> Array:
    """Zeros that start on a cache line, with room for a vector that reads past the end."""
    memory = np.zeros(size + 2 * CACHE_LINE, dtype)
    return memory[-memory.ctypes.data % 64 // memory.itemsize :]


def convolve(
    rule: Sum,
    ending: Ending,
    layout: Layout,
    x: Array,
    output: Array,
    *,
    fill: int,
    weights: Array,
    starts: Array,
    constants: Array,
    window_taps: int = 1,
    threads: int,
) -> bool:
    """Fill ``output``, and return whether it holds a NaN.

    ``weights`` are 32-bit lanes, and ``fill`` is the lane that pads. Each filter's total begins at
    ``starts``, whose type it keeps, and ``ending`` finishes it with that filter's two ``constants``.
    """
    plan, origins, offsets = layout
    inputs = (read_only(x), weights.dtype.type(fill), *map(read_only, (weights, starts, constants)))
    arguments = (rule, ending, plan, origins, offsets, *inputs, window_taps, output.reshape(-1))
    sum_count = TILE_FILTERS if plan.block_depth == plan.depth else plan.task_filters
    counter = np.zeros(1, np.int64)

    def work() -> bool:
        lowered = _scratch(plan.block_depth * len(origins) * plan.plane_pitch, weights.dtype)
        return call(
            _run_tasks, *arguments, lowered, _scratch(sum_count * plan.sums_pitch, starts.dtype), counter
        )

    return any(run_together(work, threads))
