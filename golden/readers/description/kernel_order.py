"""The order in which a file holds a layer's weights: any order of the axes, with any of them in tiles."""

import itertools
import math
import re
from dataclasses import dataclass

import numpy as np

from ...errors import Macc9Error, shorten
from ...geometry import Array, Shape, format_shape

AXES = "oihw"
MAX_TILE = 4096
MAX_PADDED_WEIGHTS = 1 << 29
_EXAMPLES = "such as 'oihw', 'hwio' or, in tiles of 8 filters by 4 channels, 'o i o8 i4 h w'"


@dataclass(frozen=True)
class KernelOrder:
    """``parts`` run from slowest to fastest. Each is an axis and its tile's size, or 0 to count its tiles."""

    parts: tuple[tuple[int, int], ...]

    @classmethod
    def parse(cls, text: str) -> "KernelOrder":
        # As in the layout of a dump, a number at the end of one word is a tile of input channels.
        name = re.sub(r"^([oihw]+)(\d+)$", r"\1 i\2", text.strip().lower())
        name = {"oi": "oihw", "io": "ihwo"}.get(name, name)
        found = (
            re.findall(r"([oihw])(\d{0,4})", name) if re.fullmatch(r"([oihw]\d{0,4} *){1,8}", name) else []
        )
        parts = [(AXES.index(letter), int(size or 0)) for letter, size in found]
        whole, tiled = ([axis for axis, size in parts if bool(size) == is_tile] for is_tile in (False, True))
        is_sound = (
            len(set(whole)) == len(whole) and len(set(tiled)) == len(tiled) and set(tiled) <= set(whole)
        )
        if not (whole and is_sound and all(size <= MAX_TILE for _, size in parts)):
            raise Macc9Error(f"expected an order of the axes {_EXAMPLES}; found {shorten(text)}")
        return cls(tuple(parts))

    @property
    def has_tiles(self) -> bool:
        return any(size for _, size in self.parts)

    def shape_of(self, stored: Shape) -> Shape | None:
        """The OIHW shape that an array with one axis for each part stands for."""
        if self.has_tiles or len(stored) != len(self.parts):
            return None
        sides = {axis: side for (axis, _), side in zip(self.parts, stored, strict=True)}
        return tuple(sides.get(axis, 1) for axis in range(4))

    def places(self, shape: Shape) -> Array:
        """In the file's order, each weight's flat place in OIHW; -1 where it pads a tile."""
        for axis in set(range(4)) - {axis for axis, _ in self.parts}:
            if shape[axis] > 1:
                raise Macc9Error(
                    f"layout: the axis {AXES[axis]} has {shape[axis]} values, so it must be listed"
                )
        tiles = [max(size for own, size in ((axis, 1), *self.parts) if own == axis) for axis in range(4)]
        counts = [-(-side // tile) for side, tile in zip(shape, tiles, strict=True)]
        if math.prod(counts + tiles) > MAX_PADDED_WEIGHTS:
            raise Macc9Error(
                f"expected at most {MAX_PADDED_WEIGHTS:,} weights, found {format_shape(shape)} in its tiles"
            )
        places = np.full(np.multiply(counts, tiles), -1, np.int32)
        places[tuple(map(slice, shape))] = np.arange(math.prod(shape), dtype=np.int32).reshape(shape)
        order = [2 * axis + bool(size) for axis, size in self.parts]
        split = places.reshape([side for pair in zip(counts, tiles, strict=True) for side in pair])
        return split.transpose([*order, *(axis for axis in range(8) if axis not in order)]).ravel()

    def check_shape(self, stored: Shape, shape: Shape) -> None:
        """A file that records its shape must agree. It may join neighbouring axes."""
        if self.has_tiles or _can_join([shape[axis] for axis, _ in self.parts], stored):
            return
        orders = ("oihw", "ohwi", "hwio", "hwoi", "iohw", "ihwo")
        fitting = [name for name in orders if _can_join([shape[AXES.index(axis)] for axis in name], stored)]
        advice = (
            f"Its shape fits layout = {' or '.join(map(repr, fitting))}"
            if fitting
            else "Check the layer's sizes"
        )
        raise Macc9Error(
            f"the file has the shape {format_shape(stored)}, but this layer's weights in this layout are "
            f"{format_shape([shape[axis] for axis, _ in self.parts])}. {advice}"
        )


def _can_join(sides: list[int], stored: Shape) -> bool:
    return set(itertools.accumulate(stored, int.__mul__)) <= {1, *itertools.accumulate(sides, int.__mul__)}
