"""One threaded convolution for every number format. ``plan`` describes its tasks and planes."""

import math
import threading
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...layers.window import Window
from ...network import Array
from ..plan import CACHE_LINE, STRIP_FILTERS, Layout, Plan, lay_out
from ..threads import run_together, threads_for
from .compiling import call, helper, read_only
from .rules import Ending, Sum
from .strips import HAS_STRIPS, strips_to_rows, sum_strips
from .target import TILE_FILTERS
from .tiles import finish_row, read_lane, sum_rows
from .vectors import Pointer, address, take_task

MAX_KEPT_BYTES = 4 << 20

_per_thread = threading.local()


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
    columns, stride = plan.plane_columns, plan.column_stride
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
    layout: Layout,
    x: Array,
    fill: Any,
    weights: Array,
    starts: Array,
    constants: Array,
    window_taps: int,
    output: Array,
    counter: Array,
    lowered: Array,
    sums: Array,
    turned: Array,
) -> bool:
    plan, origins, offsets = layout
    bands = (plan.rows + plan.band_rows - 1) // plan.band_rows
    runs = (plan.filters + plan.task_filters - 1) // plan.task_filters
    area, planes, row_length = plan.height * plan.width, len(origins), plan.depth * plan.taps
    in_strips = plan.in_strips
    tile_filters = STRIP_FILTERS if in_strips else TILE_FILTERS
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
            steps, is_first, is_last = depth * plan.taps, int(block == 0), block + depth == plan.depth
            for lane in range(depth):
                channel = block + lane
                image = address(x, (part * plan.channels + channel) * area)
                # Where a lane holds two channels, the second is from the latter half of the group.
                partner = plan.depth * area if channel + plan.depth < plan.channels else 0
                for p in range(planes):
                    plane = address(lowered, (lane * planes + p) * plan.plane_pitch)
                    if in_strips:
                        plane[0] = fill
                        plane = address(plane, 1)
                    top, left = origins[p, 0] + first_row * plan.row_stride, origins[p, 1]
                    _lower(rule, plane, image, partner, top, left, rows + plan.extra_rows, fill, plan)
            for f in range(first_filter, stop_filter, tile_filters):
                filters = min(tile_filters, stop_filter - f)
                # Sums that are finished at once reuse the same rows, which stay in the cache.
                totals = address(sums, 0 if depth == plan.depth else (f - first_filter) * plan.sums_pitch)
                factors = address(weights, (group_start + f) * row_length + block * plan.taps)
                start, planes_at = address(starts, group_start + f), address(lowered, 0)
                if in_strips:
                    band = (filters, first_row, rows, block, depth, window_taps)
                    sum_strips(rule, totals, start, planes_at, factors, turned, plan, band)
                    if is_last:
                        totals = strips_to_rows(totals, turned, rows, plan)
                else:
                    sizes = (filters, pixels, steps, window_taps, plan.sums_pitch, row_length, is_first)
                    sum_rows(rule, totals, start, planes_at, address(offsets, 0), factors, sizes)
                for i in range(filters if is_last else 0):
                    row = (part * plan.filters + f + i) * plan.rows + first_row
                    found_nan |= finish_row(
                        ending,
                        address(output, row * plan.columns),
                        address(totals, i * plan.sums_pitch),
                        address(constants, 2 * (group_start + f + i)),
                        pixels,
                    )


def _scratch(name: str, size: int, dtype: Any) -> Array:
    """This thread's memory of that name, kept because fresh pages cost more than a small layer.

    It starts on a cache line, and has room for a vector that reads past the end.
    """
    kept = vars(_per_thread)
    if len(kept.get((name, dtype), ())) >= size + CACHE_LINE:
        return kept[name, dtype]
    memory = np.zeros(size + 2 * CACHE_LINE, dtype)
    memory = memory[-memory.ctypes.data % 64 // memory.itemsize :]
    if memory.nbytes <= MAX_KEPT_BYTES:
        kept[name, dtype] = memory
    return memory


def convolve(
    rule: Sum,
    ending: Ending,
    x: Array,
    weights: Array,
    window: Window,
    groups: int,
    *,
    starts: Array,
    constants: Array,
    dtype: DTypeLike,
    fill: int = 0,
    window_sums: bool = False,
) -> Array | None:
    """The output; or None if it holds a NaN, or if the planes would be huge.

    ``weights`` are 32-bit lanes, and ``fill`` is the lane that pads. Each filter's total begins at
    ``starts``, whose type it keeps, and ``ending`` finishes it with that filter's two ``constants``.
    """
    filters, depth = weights.shape[:2]
    shape = (len(x), filters, *window.output_size(x.shape))
    if x.shape[2:] == shape[2:] == window.size == (1, 1) and window.pad_before == (0, 0) and len(x) > 1:
        # A connected layer has one pixel, so its batch fills the lanes instead.
        batch = x.reshape(len(x), -1).T[None, :, :, None]
        row = convolve(
            rule, ending, batch, weights, Window(), groups, starts=starts, constants=constants, dtype=dtype
        )
        return None if row is None else np.ascontiguousarray(row.reshape(filters, -1).T).reshape(shape)
    threads = threads_for(math.prod(shape) * weights[0].size)
    layout = lay_out(x.shape, filters, window, groups, depth, threads, HAS_STRIPS and starts.itemsize == 4)
    if layout is None:
        return None
    plan, output = layout.plan, np.empty(shape, dtype)
    window_taps = plan.taps if window_sums else 1
    # The last strip reads a whole vector of starts.
    starts = np.concatenate([starts, np.zeros(STRIP_FILTERS, starts.dtype)])
    inputs = (read_only(x), weights.dtype.type(fill), *map(read_only, (weights, starts, constants)))
    arguments = (rule, ending, layout, *inputs, window_taps, output.reshape(-1), np.zeros(1, np.int64))
    sum_count = STRIP_FILTERS if plan.block_depth == plan.depth else plan.task_filters

    def work() -> bool:
        lowered = _scratch(
            "lowered", plan.block_depth * len(layout.origins) * plan.plane_pitch, weights.dtype
        )
        sums = _scratch("sums", sum_count * plan.sums_pitch, starts.dtype)
        turned = _scratch(
            "turned",
            STRIP_FILTERS * max(plan.sums_pitch, plan.block_depth * plan.taps + 2 * CACHE_LINE),
            starts.dtype,
        )
        return call(_run_tasks, *arguments, lowered, sums, turned)

    return None if any(run_together(work, threads)) else output
