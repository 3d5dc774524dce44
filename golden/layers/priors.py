"""SSD's prior boxes."""

import math
from dataclasses import dataclass

import numpy as np

from ..errors import Macc9Error
from ..network import Array, Operation, Shape, format_shape
from ..network.operation import Gradients

Size = tuple[float, float]


@dataclass(frozen=True, eq=False)
class PriorBox(Operation):
    """(1, 2, 4P) at any batch size: the corners of P boxes as fractions of the image, then their variances.

    The inputs are a feature map and the image, and only their sizes matter. Each cell of the map has
    a box of each of ``sizes``. Pairs are (width, height), in pixels. ``image_size`` defaults to the
    image's, and ``step`` to the image's size over the map's.
    """

    sizes: tuple[Size, ...]
    variances: tuple[float, ...] = (0.1, 0.1, 0.1, 0.1)
    offset: float = 0.5
    clip: bool = False
    image_size: Size | None = None
    step: Size | None = None

    @property
    def kind(self) -> str:
        return "priorbox"

    @property
    def reads_values(self) -> bool:
        return False

    def output_shape(self, *shapes: Shape) -> Shape:
        for shape in shapes[: 1 if self.image_size else 2]:
            if len(shape) != 4:
                raise Macc9Error(f"expected a feature map and an image, found {format_shape(shape)}")
        return 1, 2, 4 * len(self.sizes) * math.prod(shapes[0][2:])

    def reference(self, *inputs: Array) -> Array:
        rows, columns = inputs[0].shape[2:]
        image = np.array(self.image_size or inputs[1].shape[:1:-1], np.float32)
        step = np.array(self.step or image / np.array([columns, rows], np.float32), np.float32)
        cells = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), axis=-1).astype(np.float32)
        centres = ((cells + np.float32(self.offset)) * step)[:, :, None]
        halves = np.array(self.sizes, np.float32).astype(np.float64) / 2
        corners = np.concatenate([(centres - halves) / image, (centres + halves) / image], axis=-1)
        if self.clip:
            corners = corners.clip(0, 1)
        return np.array([corners, np.broadcast_to(self.variances, corners.shape)], np.float32).reshape(
            1, 2, -1
        )

    def backward(self, gradient: Array, output: Array, *inputs: Array) -> Gradients:
        return Gradients((None,) * len(inputs))

    def describe(self) -> str:
        return f"{len(self.sizes)} in each cell"
