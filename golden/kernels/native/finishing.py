"""Turning sums into outputs while they are still in the cache."""

from numba import types

from ..plan import Block, Plan
from .generating import Registers, generated, loop
from .rows import write_row
from .rules import Ending
from .values import I32, Pointer, Value, constants


@generated(types.boolean)
def finish(
    ending: Ending, output: Pointer, sums: Pointer, pairs: Pointer, filters: Value, plan: Plan, block: Block
) -> Value:
    """From ``sums[filter, pixel]`` into a band of each filter's ``output``. Returns whether any is NaN."""
    pixels, lanes = block.rows * plan.columns, constants(range(sums.lanes))
    nans = Registers([lanes < 0])
    for form in ending.forms():
        for f in loop(0, filters):
            source, pair = sums + f * plan.sums_pitch, (pairs[2 * f], pairs[2 * f + 1])
            target = output + (f * plan.rows + block.first_row) * plan.columns
            for pixel in loop(0, pixels, sums.lanes):
                results = form.finish((source + pixel).load(sums.lanes), *pair).to(output.element)
                room = pixels - pixel
                write_row(target + pixel, results, room)
                if results.is_real:
                    nans.write([nans.read()[0] | results.is_nan() & (lanes < room.to(I32))])
    return nans.read()[0].any()
