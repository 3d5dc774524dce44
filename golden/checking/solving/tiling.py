"""The orders in which a core may hold weights that it takes in tiles of some filters and channels."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ...network import Array

_TILES = (2, 3, 4, 8, 16, 32, 64)
_MOST_SORTED = 20_000
_AXES = "FCfck"
_AXIS_WORDS = {
    "F": "filter / {0}",
    "C": "channel / {1}",
    "f": "filter % {0}",
    "c": "channel % {1}",
    "k": "tap",
}


def tile_orders(shape: tuple[int, ...]) -> Iterator[tuple[tuple[int, int], str]]:
    """Tiles of so many filters and channels, with the order of the five axes from the slowest."""
    filters, depth, taps = shape[0], shape[1], shape[2] * shape[3]
    seen = set()
    for tile in itertools.product(
        *([1] + [size for size in _TILES if size < side] for side in (filters, depth))
    ):
        is_gone = {"f": tile[0] == 1, "c": tile[1] == 1, "k": taps == 1, "F": filters == 1, "C": depth == 1}
        for outer, inner, place in itertools.product(("FC", "CF"), ("fc", "cf"), range(5)):
            order = "".join(
                axis for axis in (outer + inner)[:place] + "k" + (outer + inner)[place:] if not is_gone[axis]
            )
            is_untiled = "Ff" in order or "Cc" in order or tile == (1, 1)
            if not is_untiled and (tile, order) not in seen:
                seen.add((tile, order))
                yield (tile[0], tile[1]), order


def tile_words(tile: tuple[int, int], order: str) -> str:
    def words(axis: str) -> str:
        is_whole = axis in "FC" and axis.lower() not in order
        return _AXIS_WORDS[axis].split()[0] if is_whole else _AXIS_WORDS[axis].format(*tile)

    return "".join(f"[{words(axis)}]" for axis in order)


def tile_rules(
    shape: tuple[int, ...], tile: tuple[int, int], order: str
) -> Iterator[tuple[bool, Callable[[Array], Array], bool]]:
    """Rules from plain addresses: whether it is the hardware that tiles, what it reads, and if past the end.

    Tiles at the edge are padded. In a small layer, they may also be cut short.
    """
    depth, taps, total = shape[1], shape[2] * shape[3], math.prod(shape)
    sizes = {"F": -(-shape[0] // tile[0]), "C": -(-depth // tile[1]), "f": tile[0], "c": tile[1], "k": taps}
    lengths = [sizes[axis] for axis in order]

    def tiled(addresses: Array) -> Array:
        filter, rest = np.divmod(addresses, depth * taps)
        channel, tap = np.divmod(rest, taps)
        digits = dict(
            zip("FfCck", (*np.divmod(filter, tile[0]), *np.divmod(channel, tile[1]), tap), strict=True)
        )
        return np.ravel_multi_index([digits[axis] for axis in order], lengths)

    def plain(addresses: Array) -> Array:
        digits = dict.fromkeys(_AXES, 0) | dict(zip(order, np.unravel_index(addresses, lengths), strict=True))
        filter, channel = digits["F"] * tile[0] + digits["f"], digits["C"] * tile[1] + digits["c"]
        return np.where(
            (filter < shape[0]) & (channel < depth), (filter * depth + channel) * taps + digits["k"], -1
        )

    is_padded = math.prod(lengths) > total
    yield from ((True, tiled, is_padded), (False, plain, False))
    if is_padded and total <= _MOST_SORTED:
        stored = np.argsort(tiled(np.arange(total)))
        yield from (
            (True, partial(np.take, np.argsort(stored)), False),
            (False, partial(np.take, stored), False),
        )
