"""The compiled kernel of any convolution: take a task, then lower, sum and finish it block by block."""

from typing import Any

from ...geometry import Array
from ..plan import Block, Layout
from .finishing import Band, finish
from .generating import address, take_task
from .lowering import lower
from .rules import Ending, Rule
from .strips import LANES, strips_to_rows, sum_strips
from .target import TILE_FILTERS
from .tiles import sum_tiles


def run_tasks(
    rule: Rule,
    ending: Ending,
    layout: Layout,
    x: Array,
    fill: Any,
    weights: Array,
    starts: Array,
    operands: Array,
    output: Array,
    counter: Array,
    lowered: Array,
    sums: Array,
    turned: Array,
) -> bool:
    """Work until no task is left. Returns whether any output was NaN."""
    plan, found_nan = layout.plan, False
    tile_filters, area = LANES if plan.in_strips else TILE_FILTERS, plan.rows * plan.columns
    while True:
        task = take_task(counter)
        if task >= plan.parts * plan.bands * plan.runs:
            return found_nan
        part, band, run = task // (plan.bands * plan.runs), task // plan.runs % plan.bands, task % plan.runs
        first_row, first_filter = band * plan.band_rows, run * plan.task_filters
        rows = min(plan.band_rows, plan.rows - first_row)
        stop_filter = min(first_filter + plan.task_filters, plan.filters)
        group_start = part % plan.groups * plan.filters
        for channel in range(0, plan.depth, plan.block_depth):
            block = Block(part, first_row, rows, channel, min(plan.block_depth, plan.depth - channel))
            lower(rule, lowered, x, fill, layout, block)
            for f in range(first_filter, stop_filter, tile_filters):
                filters, number = min(tile_filters, stop_filter - f), group_start + f
                # Sums that are finished at once reuse the same rows, which stay in the cache.
                sum_row = 0 if block.depth == plan.depth else f - first_filter
                totals, start = address(sums, sum_row * plan.sums_pitch), address(starts, number)
                factors = address(weights, (number * plan.depth + channel) * plan.taps)
                if plan.in_strips:
                    sum_strips(rule, totals, start, lowered, factors, filters, plan, block, turned)
                else:
                    sum_tiles(rule, totals, start, lowered, factors, filters, layout, block)
                if channel + block.depth == plan.depth:
                    totals = strips_to_rows(totals, turned, rows, plan) if plan.in_strips else totals
                    place = (part * plan.filters + f) * area + first_row * plan.columns
                    done = Band(number, filters, rows * plan.columns, plan.sums_pitch, place, area)
                    found_nan |= finish(ending, output, totals, operands, done)
