"""The order in which a tensor's values lie in a memory."""

import math
import re
from dataclasses import dataclass

import numpy as np

from ..errors import Macc9Error
from ..network import Array, Network, Shape

MAX_BLOCK = 4096
MAX_ROW = 1 << 14
_NAME = re.compile(
    r"(?:(?P<order>[nchw]{3,4}|[oihw]{4})(?P<block>\d{0,9})|blocks?[:=]?(?P<size>\d{1,9}))"
    r"(?:-row(?P<row>\d{1,9}))?"
)


@dataclass(frozen=True)
class Layout:
    """``order`` lists the axes from slowest to fastest. ``block`` pads the channels to a multiple of it.

    ``chw32`` is [C/32][H][W][32], and so ``hwc8`` is [H][W][C padded to 8]. The first axis of a tensor
    (its batch, or the filters of a kernel) is the slowest, unless ``order`` has an ``n`` for it. An (N, C)
    tensor is one pixel, and tensors of other ranks keep their order. ``row`` pads each row of a map to a
    multiple of that many pixels.
    """

    order: str = "chw"
    block: int = 1
    row: int = 1

    def __post_init__(self) -> None:
        if sorted(self._full_order) != ["c", "h", "n", "w"] or not 1 <= self.block <= MAX_BLOCK:
            raise Macc9Error(
                f"expected a layout with each of c, h and w, and blocks of 1 to {MAX_BLOCK}, "
                f"found {self.order}{self.block}"
            )
        if not 1 <= self.row <= MAX_ROW:
            raise Macc9Error(f"row length: expected 1 to {MAX_ROW}, found {self.row}")

    @classmethod
    def parse(cls, text: str) -> "Layout":
        found = _NAME.fullmatch(text.strip().lower())
        if found is None:
            raise Macc9Error(
                f"expected a layout such as chw, hwc or chw32 (channels in blocks of 32), found {text!r:.40}"
            )
        order = (found["order"] or "chw").translate(str.maketrans("oi", "nc")).removeprefix("n")
        return cls(order, int(found["block"] or found["size"] or 1), int(found["row"] or 1))

    @classmethod
    def of_file(cls, network: Network) -> "Layout":
        """The order of the maps in the model's own file."""
        axes = next((one.axes for one in network.tensors.values() if len(one.axes) == 4), (0, 1, 2, 3))
        return cls("".join("nchw"[axis] for axis in axes[1:]))

    def __str__(self) -> str:
        block, row = str(self.block) * (self.block > 1), f"-row{self.row}" * (self.row > 1)
        return self.order + block + row

    def stored_shape(self, shape: Shape) -> Shape:
        """The shape of :meth:`store`'s result."""
        if len(shape) == 2:
            return shape[0], self._blocks(shape) * self.block
        if len(shape) != 4:
            return shape
        blocked = self._blocked_shape(shape)
        *outer, block = (blocked[axis] for axis in self._axes)
        if self.order.endswith("c") or block == 1:
            return *outer[:-1], outer[-1] * block
        return *outer, block

    def size(self, shape: Shape) -> int:
        """Values in memory, padding included."""
        return math.prod(self.stored_shape(shape))

    def store(self, tensor: Array) -> Array:
        """``tensor`` in memory order, with zeros in the padding."""
        shape = tensor.shape
        if len(shape) not in (2, 4):
            return tensor
        if (padded := self._padded_shape(shape)) != shape:
            tensor = np.pad(tensor, [(0, whole - side) for whole, side in zip(padded, shape, strict=True)])
        blocked = tensor.reshape(self._blocked_shape(shape))
        return blocked.transpose(self._axes).reshape(self.stored_shape(shape))

    def load(self, stored: Array, shape: Shape) -> Array:
        """Undo :meth:`store` for a tensor of ``shape``."""
        if len(shape) not in (2, 4):
            return stored.reshape(shape)
        blocked = self._blocked_shape(shape)
        tensor = stored.reshape([blocked[axis] for axis in self._axes]).transpose(np.argsort(self._axes))
        return np.ascontiguousarray(tensor.reshape(self._padded_shape(shape))[tuple(map(slice, shape))])

    def _blocks(self, shape: Shape) -> int:
        return -(-shape[1] // self.block)

    def _padded_shape(self, shape: Shape) -> Shape:
        pixels = (shape[2], shape[3] + -shape[3] % self.row) if len(shape) == 4 else ()
        return shape[0], self._blocks(shape) * self.block, *pixels

    def _blocked_shape(self, shape: Shape) -> Shape:
        return shape[0], self._blocks(shape), self.block, *(self._padded_shape(shape)[2:] or (1, 1))

    @property
    def _axes(self) -> tuple[int, ...]:
        return *({"n": 0, "c": 1, "h": 3, "w": 4}[axis] for axis in self._full_order), 2

    @property
    def _full_order(self) -> str:
        return self.order if "n" in self.order else f"n{self.order}"
