"""The compiled kernel of depthwise convolution, which reads each plane where it lies.

A vector of output columns slides down the plane. Each input row is read once, and added to the sums of all
the output rows that it belongs to, which wait in registers. Each sum still takes its taps in row order.
"""

from typing import Any

from ...geometry import Array
from ..plan import PADDING_ROW, Planes
from .finishing import Band, finish
from .generating import Registers, address, branches, generated, loop, take_task
from .rules import Ending, FloatSum, PairSum
from .values import I32, Pointer, Value, alike, choose, constants


@generated()
def _sum_plane(
    rule: FloatSum | PairSum,
    sums: Pointer,
    start: Value,
    weights: Pointer,
    source: Pointer,
    padding: Pointer,
    plan: Planes,
    top: Value,
    rows: Value,
) -> None:
    """``source`` is the first window's left edge, in its row ``top`` or else in the image's first row."""
    lanes, fill = sums.lanes, padding[0]
    origin = source + (0 - choose(top > 0, top, 0) * plan.width)

    def slide(size: int, stride: int, column: Value) -> None:
        factors = [[weights[ky * size + kx].spread(lanes) for kx in range(size)] for ky in range(size)]
        lefts = constants(range(0, lanes * stride, stride)) + (column * stride - plan.left).to(I32)
        width = Value(*alike(plan.width)).to(I32)
        inside = [(lefts + kx >= 0) & (lefts + kx < width) for kx in range(size)]

        def taps(y: Value) -> list[Value]:
            row = (origin + (y * plan.width + column * stride)).unless((y < 0) | (y >= plan.height), padding)
            vectors = [
                (row + (kx - kx % stride))
                .load(lanes * stride)
                .pick(range(kx % stride, lanes * stride, stride))
                for kx in range(size)
            ]
            return [choose(mask, _centred(rule, x, fill), 0) for mask, x in zip(inside, vectors, strict=True)]

        def advance(waiting: list[Value], row: Value | int) -> list[Value]:
            """The sums of ``row`` and of the rows below it, after the last input rows that ``row`` needs."""
            totals = [*waiting, start.spread(lanes)]
            for last in range(size - stride, size):
                pixels = taps(top + (row * stride + last))
                for below, ky in enumerate(range(last, -1, -stride)):
                    for x, w in zip(pixels, factors[ky], strict=True):
                        totals[below] = rule.add(totals[below], x, w)
            return totals

        waiting = [start.spread(lanes)] * ((size - 1) // stride)
        for above in range(-len(waiting), 0):
            waiting = advance(waiting, above)[1:]
        kept = Registers(waiting)
        for row in loop(0, rows):
            sums[row * plan.columns + column], *waiting = advance(kept.read(), row)
            kept.write(waiting)

    vectors = (plan.columns + (lanes - 1)) // lanes
    for is_large in branches(plan.size > 3):
        for skips in branches(plan.stride > 1):
            # From right to left, so that what a vector writes past its row is overwritten.
            for done in loop(1, vectors + 1):
                slide(5 if is_large else 3, 2 if skips else 1, (vectors - done) * lanes)


def _centred(rule: FloatSum | PairSum, pixels: Value, fill: Value) -> Value:
    """Codes less the one that pads. Their high halves meet weights of zero."""
    if isinstance(rule, FloatSum):
        return pixels
    mask = rule.mask.to(I32)
    return (pixels.to(I32) & mask) - (fill.to(I32) & mask)


def run_planes(
    rule: FloatSum | PairSum,
    ending: Ending,
    plan: Planes,
    x: Array,
    fill: Any,
    weights: Array,
    starts: Array,
    operands: Array,
    output: Array,
    counter: Array,
    spare: Array,
    sums: Array,
) -> bool:
    """Work until no task is left. Returns whether any output was NaN."""
    found_nan, area = False, plan.rows * plan.columns
    for i in range(PADDING_ROW):
        spare[i] = fill
    while True:
        task = take_task(counter)
        if task >= plan.images * plan.runs * plan.bands:
            return found_nan
        image, run, band = task // (plan.runs * plan.bands), task // plan.bands % plan.runs, task % plan.bands
        first_row, first_channel = band * plan.band_rows, run * plan.task_channels
        rows = min(plan.band_rows, plan.rows - first_row)
        channels = min(plan.task_channels, plan.channels - first_channel)
        first_map, top = image * plan.channels + first_channel, first_row * plan.stride - plan.top
        for n in range(channels):
            begin = ((first_map + n) * plan.height + max(top, 0)) * plan.width - plan.left
            source = address(x, begin)
            if begin < 0 or begin + plan.reach > len(x):
                # Vectors would read past an end of the whole input.
                source = address(spare, PADDING_ROW)
                for i in range(max(-begin, 0), min(plan.reach, len(x) - begin)):
                    source[i] = address(x, begin)[i]
            totals, start = address(sums, n * plan.sums_pitch), starts[first_channel + n]
            factors = address(weights, (first_channel + n) * plan.size * plan.size)
            _sum_plane(rule, totals, start, factors, source, spare, plan, top, rows)
        place = first_map * area + first_row * plan.columns
        done = Band(first_channel, channels, rows * plan.columns, plan.sums_pitch, place, area)
        found_nan |= finish(ending, output, sums, operands, done)
