"""The inner loop for any convolution: one output pixel in each lane, and a few filters in registers."""

from collections.abc import Callable
from typing import NamedTuple

from ..plan import Block, Layout
from .generating import Registers, branches, generated, loop
from .linking import call_linked
from .rules import FloatSum, LinkedSum, PairSum, Rule
from .target import TILE_FILTERS, TILE_VECTORS
from .values import Pointer, Value, alike, choose

Operands = Callable[[Value], list[tuple[Value, Value]]]

# A tile as filters by vectors of pixels. Narrower tiles take what is left of a band.
DENSE_TILES = [(TILE_FILTERS, vectors) for vectors in range(TILE_VECTORS, 0, -1)]
DEPTHWISE_TILES = [(1, 4), (1, 1)]


class Tiles(NamedTuple):
    """A block of ``depth`` channels to add to ``sums[filter, pixel]``, which has room for whole tiles.

    Step k multiplies ``weights[filter, k]`` by ``lowered[offsets[k] + pixel]``.
    """

    sums: Pointer
    starts: Pointer
    lowered: Pointer
    weights: Pointer
    offsets: Pointer
    filters: Value
    pixels: Value
    first_channel: Value
    depth: Value
    taps: Value
    weights_pitch: Value
    sums_pitch: Value


@generated()
def sum_tiles(
    rule: Rule,
    sums: Pointer,
    starts: Pointer,
    lowered: Pointer,
    weights: Pointer,
    filters: Value,
    layout: Layout,
    block: Block,
) -> None:
    plan = layout.plan
    sizes = (block.rows * plan.columns, block.first_channel, block.depth, plan.taps, plan.depth * plan.taps)
    numbers = map(Value, alike(*sizes, plan.sums_pitch))
    tiles = Tiles(sums, starts, lowered, weights, layout.offsets, filters, *numbers)
    if isinstance(rule, LinkedSum):
        call_linked(rule.address, *tiles)
    else:
        add_tiles(tiles, lambda *work: _add_products(rule, plan.window_taps, *work))


def add_tiles(tiles: Tiles, add_products: Callable[[Registers, Operands, Tiles], None]) -> None:
    sums, lanes = tiles.sums, tiles.sums.lanes

    def tile(height: int, width: int, pixel: Value) -> None:
        # Rows past the last filter repeat the first.
        rows = [choose(tiles.filters > f, f, 0) for f in range(height)]
        weight_rows = [tiles.weights + row * tiles.weights_pitch for row in rows]
        places = [
            sums + pixel + f * tiles.sums_pitch + v * lanes for f in range(height) for v in range(width)
        ]

        def operands(step: Value) -> list[tuple[Value, Value]]:
            source = tiles.lowered + pixel + tiles.offsets[step]
            xs = [(source + v * lanes).load(lanes) for v in range(width)]
            return [(x, w) for w in [row[step].spread(lanes) for row in weight_rows] for x in xs]

        totals = Registers([tiles.starts[row].spread(lanes) for row in rows for _ in range(width)])
        for is_resumed in branches(tiles.first_channel > 0):
            if is_resumed:
                totals.write([place.load(lanes) for place in places])
        add_products(totals, operands, tiles)
        for place, total in zip(places, totals.read(), strict=True):
            place[0] = total

    vectors = (tiles.pixels + (lanes - 1)) // lanes
    for is_dense in branches(tiles.filters > 1):
        left = vectors
        for height, width in DENSE_TILES if is_dense else DEPTHWISE_TILES:
            done, left = vectors - left, left - left // width * width
            for vector in loop(done, vectors - left, width):
                tile(height, width, vector * lanes)


def _add_products(
    rule: FloatSum | PairSum, window_taps: int, totals: Registers, operands: Operands, tiles: Tiles
) -> None:
    def chain(sums: Registers, first: Value | int, stop: Value | int) -> None:
        for step in loop(first, stop):
            sums.write(
                [rule.add(so_far, *pair) for so_far, pair in zip(sums.read(), operands(step), strict=True)]
            )

    steps = tiles.depth * tiles.taps
    for in_windows in branches(window_taps > 1) if isinstance(rule, FloatSum) else [False]:
        if not in_windows:
            chain(totals, 0, steps)
            continue
        for first in loop(0, steps, window_taps):
            # Starting from the first product, not from +0, can only turn a window sum of +0 into -0.
            # The total is never -0, so it comes out the same.
            window = Registers([x * w for x, w in operands(first)])
            chain(window, first + 1, first + window_taps)
            totals.add(window.read())
