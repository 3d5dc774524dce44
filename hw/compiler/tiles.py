"""Cutting an output plane into tiles whose input lines fit the line buffers."""

from bisect import bisect_right
from functools import lru_cache
from typing import NamedTuple

from ...golden.errors import Macc9Error
from ...golden.layers import Window
from ..spec.engine import EngineConfig


class Tile(NamedTuple):
    """A run of output ``pixels`` in row order, and the run of input ``beats`` that its windows touch."""

    pixels: range
    beats: range


@lru_cache(maxsize=256)
def cut_tiles(
    window: Window, height: int, width: int, config: EngineConfig, *, sets: int = 1, most: int | None = None
) -> tuple[Tile, ...]:
    """The largest tiles that start on a beat and fit, for an input plane of ``height`` by ``width``.

    The lines of so many ``sets`` share one half of a buffer, and no tile has more than ``most`` pixels.
    """
    rows, columns = window.output_size((1, 1, height, width))
    reach_y, reach_x = (step * (size - 1) for step, size in zip(window.dilation, window.size, strict=True))

    def corner(pixel: int, down: int, right: int) -> int:
        """Where in the plane a corner of the pixel's window lies, moved to the nearest real pixel."""
        y = pixel // columns * window.stride[0] - window.pad_before[0] + down
        x = pixel % columns * window.stride[1] - window.pad_before[1] + right
        return min(max(y * width + min(max(x, 0), width - 1), 0), height * width - 1)

    def tile(first: int, count: int) -> Tile:
        pixels = range(first, min(first + count, rows * columns))
        lowest, highest = corner(first, 0, 0), corner(pixels[-1], reach_y, reach_x)
        return Tile(pixels, range(lowest // config.beat_values, highest // config.beat_values + 1))

    sizes = range(config.beat_values, (most or config.tile) + 1, config.beat_values)
    room = config.beats(config.line) // sets
    tiles: list[Tile] = []
    while (first := tiles[-1].pixels.stop if tiles else 0) < rows * columns:
        fitting = bisect_right(sizes, room, key=lambda size: len(tile(first, size).beats))
        if not fitting:
            needed = len(tile(first, sizes[0]).beats) * config.beat_values
            raise Macc9Error(
                f"its {window.describe()} windows on rows of {width:,} pixels span {needed:,} values, "
                f"and the line buffers hold {room * config.beat_values:,}"
            )
        tiles.append(tile(first, sizes[fitting - 1]))
    return tuple(tiles)
