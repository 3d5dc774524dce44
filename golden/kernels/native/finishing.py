"""Turning sums into outputs while they are still in the cache."""

from typing import Any, NamedTuple

from numba import types

from .generating import Registers, branches, generated, loop
from .linking import call_linked
from .rules import Ending, LinkedEnding
from .values import Pointer, Value, choose, constants


class Band(NamedTuple):
    """The sums of so many ``pixels`` for each of some ``filters``, and their ``place`` in the output.

    From one filter to the next, the sums lie ``pitch`` apart, and the outputs ``area``.
    """

    first_filter: Any
    filters: Any
    pixels: Any
    pitch: Any
    place: Any
    area: Any


@generated(types.boolean)
def finish(ending: Ending, output: Pointer, sums: Pointer, operands: Pointer, band: Band) -> Value:
    """Returns whether any output is NaN."""
    nans = Registers([constants(range(sums.lanes)) < 0])
    if isinstance(ending, LinkedEnding):
        pointers = output + band.place * ending.itemsize, operands + band.first_filter * ending.columns, sums
        call_linked(ending.address, *pointers, band.filters, band.filters, band.area, band.pitch, band.pixels)
        return nans.read()[0].any()

    def finish_row(target: Pointer, source: Pointer, lanes: int, bias: Value, slope: Value | None) -> None:
        for start in loop(0, band.pixels, lanes):
            # The last vector steps back to stay inside the row.
            pixel = choose(start > band.pixels - lanes, band.pixels - lanes, start)
            target[pixel] = results = ending.finish((source + pixel).load(lanes), bias, slope)
            nans.write([nans.read()[0] | results.is_nan().pick(n % lanes for n in range(sums.lanes))])

    for f in loop(0, band.filters):
        rows, pair = (output + band.place + f * band.area, sums + f * band.pitch), 2 * (band.first_filter + f)
        bias, slope = operands[pair], operands[pair + 1]
        for is_long in branches(band.pixels >= sums.lanes):
            for is_linear in branches(slope.equals(1)) if is_long else [False]:
                finish_row(*rows, sums.lanes if is_long else 1, bias, None if is_linear else slope)
    return nans.read()[0].any()
