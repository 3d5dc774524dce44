"""Resizing a tensor: nearest neighbour, linear or cubic."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..errors import Macc9Error
from ..network import Array, Operation, Shape, format_shape
from .activation import wide
from .rearranging import Upsample

# A position this near to the middle of two inputs is a tie that float32 has missed.
TIE_TOLERANCE = 1e-6

Mode = Literal["nearest", "linear", "cubic"]
Grid = Literal[
    "asymmetric",
    "align_corners",
    "half_pixel",
    "pytorch_half_pixel",
    "half_pixel_symmetric",
    "tf_half_pixel_for_nn",
]
Nearest = Literal["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]


def _cubic_weights(distance: Array, a: float) -> Array:
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    return np.where(distance <= 1, near, a * (((distance - 5) * distance + 8) * distance - 4))


@dataclass(frozen=True, eq=False)
class Resize(Operation):
    """Each of ``axes`` gets its entry of ``sizes``, one axis after the other.

    ``grid`` says where an output lies among the inputs, and ``nearest`` which input is then taken. They
    have ONNX's names. ``scales`` are the factors that the grid uses, if not the ratios of the sizes.
    """

    axes: tuple[int, ...]
    sizes: tuple[int, ...]
    mode: Mode = "nearest"
    grid: Grid = "asymmetric"
    nearest: Nearest = "floor"
    scales: tuple[float, ...] = ()
    cubic_coefficient: float = -0.75
    excludes_outside: bool = False

    @property
    def kind(self) -> str:
        return "resize"

    @property
    def moves_values(self) -> bool:
        return self.mode == "nearest"

    def output_shape(self, *shapes: Shape) -> Shape:
        (shape,), sizes = shapes, dict(zip(self.axes, self.sizes, strict=True))
        if not set(sizes) <= set(range(len(shape))):
            raise Macc9Error(f"a tensor of {format_shape(shape)} has no axis {max(sizes)}")
        return tuple(sizes.get(axis, size) for axis, size in enumerate(shape))

    def _positions(self, number: int, length: int) -> Array:
        size = self.sizes[number]
        scale = np.float32(self.scales[number]) if self.scales else np.float32(size) / np.float32(length)
        outputs = np.arange(size, dtype=np.float32)
        match self.grid:
            case "asymmetric":
                return outputs / scale
            case "align_corners":
                return outputs * (length - 1) / max(size - 1, 1)
            case "tf_half_pixel_for_nn":
                return (outputs + 0.5) / scale
            case "pytorch_half_pixel" if size == 1:
                return outputs
            case "half_pixel_symmetric":
                return length / 2 * (1 - size / (scale * length)) + (wide(outputs) + 0.5) / scale - 0.5
        return (outputs + 0.5) / scale - 0.5

    def sources(self, number: int, length: int) -> Array:
        """For nearest neighbour: the input of each output, along ``axes[number]`` of that ``length``."""
        positions = wide(self._positions(number, length).astype(np.float32))
        offset = 0.5 + TIE_TOLERANCE if self.nearest.startswith("round") else 0
        goes_up = self.nearest in ("ceil", "round_prefer_floor")
        whole = np.ceil(positions - offset) if goes_up else np.floor(positions + offset)
        return np.clip(whole, 0, length - 1).astype(np.intp)

    def _blend(self, x: Array, number: int) -> Array:
        axis = self.axes[number]
        length, positions = x.shape[axis], self._positions(number, x.shape[axis])
        taps = np.floor(positions) + np.array([0, 1] if self.mode == "linear" else [-1, 0, 1, 2])[:, None]
        distance = np.abs(taps - positions)
        weights = 1 - distance if self.mode == "linear" else _cubic_weights(distance, self.cubic_coefficient)
        if self.excludes_outside and self.mode == "cubic":
            weights = weights * ((taps >= 0) & (taps < length))
            weights /= weights.sum(axis=0)
        shares = weights.astype(np.float32).reshape(*weights.shape, *[1] * (x.ndim - axis - 1))
        places = np.clip(taps, 0, length - 1).astype(np.intp)
        first, *others = (x.take(place, axis) * share for place, share in zip(places, shares, strict=True))
        return sum(others, first)

    def reference(self, *inputs: Array) -> Array:
        (x,) = inputs
        # Axes that shrink go first, so that nothing on the way is larger than the input or the output.
        for number in np.argsort(np.divide(self.sizes, np.take(x.shape, self.axes)), kind="stable"):
            axis = self.axes[number]
            x = (
                x.take(self.sources(number, x.shape[axis]), axis)
                if self.moves_values
                else self._blend(x, number)
            )
        return x

    def simplified(self, shape: Shape) -> Operation:
        """An :class:`Upsample`, which hardware has, if that does the same to an input of ``shape``."""
        if not self.moves_values or len(shape) != 4 or self.axes != (2, 3):
            return self
        stride = max(self.sizes[0] // shape[2], 1)
        same = (
            np.array_equal(self.sources(number, length), np.arange(length).repeat(stride))
            for number, length in enumerate(shape[2:])
        )
        return Upsample(stride) if all(same) else self

    def describe(self) -> str:
        return self.mode
