"""Turning sums into outputs while they are still in the cache."""

from numba import types

from ..plan import Block, Plan
from .generating import Registers, generated, loop
from .linking import call_linked
from .rows import write_row
from .rules import Ending, LinkedEnding
from .values import I32, Pointer, Value, constants


@generated(types.boolean)
def finish(
    ending: Ending,
    output: Pointer,
    sums: Pointer,
    operands: Pointer,
    first_map: Value,
    filters: Value,
    plan: Plan,
    block: Block,
) -> Value:
    """From ``sums[filter, pixel]`` into a band of each filter's ``output``. Returns whether any is NaN."""
    pixels, area, lanes = block.rows * plan.columns, plan.rows * plan.columns, constants(range(sums.lanes))
    start, per_image = first_map * area + block.first_row * plan.columns, plan.groups * plan.filters
    first_filter = first_map - first_map // per_image * per_image
    nans = Registers([lanes < 0])
    if isinstance(ending, LinkedEnding):
        pointers = output + start * ending.itemsize, sums, operands + first_filter * ending.columns
        call_linked(ending.address, *pointers, filters, filters, area, plan.sums_pitch, pixels)
        return nans.read()[0].any()
    for f in loop(0, filters):
        source, target, pair = (
            sums + f * plan.sums_pitch,
            output + start + f * area,
            operands + 2 * (first_filter + f),
        )
        bias, slope = pair[0], pair[1]
        for pixel in loop(0, pixels, sums.lanes):
            results, room = ending.finish((source + pixel).load(sums.lanes), bias, slope), pixels - pixel
            write_row(target + pixel, results, room)
            nans.write([nans.read()[0] | results.is_nan() & (lanes < room.to(I32))])
    return nans.read()[0].any()
