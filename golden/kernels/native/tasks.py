"""The compiled kernel of every convolution: take a task, then lower, sum and finish it block by block."""

from typing import Any

from numba import types

from ...network import Array
from ..plan import STRIP_FILTERS, Block, Layout
from .generating import Registers, address, generated, loop, take_task
from .lowering import lower
from .rows import write_row
from .rules import Ending, Rule
from .strips import strips_to_rows, sum_strips
from .target import TILE_FILTERS
from .tiles import sum_tiles
from .values import I32, Pointer, Value, constants


@generated(types.boolean)
def _finish_row(ending: Ending, output: Pointer, sums: Pointer, pair: Pointer, pixels: Value) -> Value:
    """Turn one filter's sums into outputs, with its ``pair`` of constants. Returns whether any is NaN."""
    lanes, first, second = sums.lanes, pair[0], pair[1]
    numbers = constants(range(lanes))
    nans = Registers([numbers < 0])
    for form in ending.forms():
        for pixel in loop(0, pixels, lanes):
            results = form.finish((sums + pixel).load(lanes), first, second).to(output.element)
            write_row(output + pixel, results, pixels - pixel)
            if results.is_real:
                nans.write([nans.read()[0] | results.is_nan() & (numbers < (pixels - pixel).to(I32))])
    return nans.read()[0].any()


def run_tasks(
    rule: Rule,
    ending: Ending,
    layout: Layout,
    x: Array,
    fill: Any,
    weights: Array,
    starts: Array,
    pairs: Array,
    output: Array,
    counter: Array,
    lowered: Array,
    sums: Array,
    turned: Array,
) -> bool:
    """Work until no task is left. Returns whether any output was NaN."""
    plan, found_nan = layout.plan, False
    tile_filters = STRIP_FILTERS if plan.in_strips else TILE_FILTERS
    while True:
        task = take_task(counter)
        if task >= plan.parts * plan.bands * plan.runs:
            return found_nan
        part, band, run = task // (plan.bands * plan.runs), task // plan.runs % plan.bands, task % plan.runs
        first_row, first_filter = band * plan.band_rows, run * plan.task_filters
        rows = min(plan.band_rows, plan.rows - first_row)
        stop_filter = min(first_filter + plan.task_filters, plan.filters)
        for channel in range(0, plan.depth, plan.block_depth):
            block = Block(part, first_row, rows, channel, min(plan.block_depth, plan.depth - channel))
            lower(rule, lowered, x, fill, layout, block)
            for f in range(first_filter, stop_filter, tile_filters):
                filters, number = min(tile_filters, stop_filter - f), part % plan.groups * plan.filters + f
                # Sums that are finished at once reuse the same rows, which stay in the cache.
                totals = address(
                    sums, 0 if block.depth == plan.depth else (f - first_filter) * plan.sums_pitch
                )
                start, factors = (
                    address(starts, number),
                    address(weights, (number * plan.depth + channel) * plan.taps),
                )
                if plan.in_strips:
                    sum_strips(rule, totals, start, lowered, factors, filters, plan, block, turned)
                else:
                    sum_tiles(rule, totals, start, lowered, factors, filters, layout, block)
                if channel + block.depth < plan.depth:
                    continue
                if plan.in_strips:
                    totals = strips_to_rows(totals, turned, rows, plan)
                for i in range(filters):
                    target = address(
                        output, ((part * plan.filters + f + i) * plan.rows + first_row) * plan.columns
                    )
                    source, pair = address(totals, i * plan.sums_pitch), address(pairs, 2 * (number + i))
                    found_nan |= _finish_row(ending, target, source, pair, rows * plan.columns)
