"""Layers that move values about: upsample, reorg, crop, and those that only pass them on."""

from dataclasses import dataclass, replace

import numpy as np

from ..errors import Macc9Error
from ..network import Action, Array, Operation, Shape, format_shape
from ..network.operation import Gradients, Trace, Training


def _image(shape: Shape) -> tuple[int, int, int, int]:
    if len(shape) != 4:
        raise Macc9Error(f"expected an image as input, found a tensor of {format_shape(shape[1:])}")
    return shape[0], shape[1], shape[2], shape[3]


@dataclass(frozen=True, eq=False)
class Identity(Operation):
    """A layer that only matters in training, such as ``cost``."""

    action = Action.COPY

    name: str = "identity"

    @property
    def kind(self) -> str:
        return self.name

    @property
    def moves_values(self) -> bool:
        return True

    def reference(self, *inputs: Array) -> Array:
        return inputs[0]

    def backward(self, gradient: Array, output: Array, *inputs: Array) -> Gradients:
        return Gradients((gradient,))


@dataclass(frozen=True, eq=False)
class Dropout(Identity):
    name: str = "dropout"
    probability: float = 0.5

    def trace(self, training: Training, *inputs: Array) -> Trace:
        (x,) = inputs
        if not 0 <= self.probability < 1:
            raise Macc9Error(f"expected a dropout probability from 0 to under 1, found {self.probability:g}")
        kept = training.random.random(x.shape, np.float32) >= self.probability
        gains = kept * np.float32(1 / (1 - self.probability))
        return Trace(x * gains, lambda gradient: Gradients((gradient * gains,)))

    def for_inference(self) -> Operation:
        return replace(self, probability=0)

    def describe(self) -> str:
        return f"p = {self.probability:g}"


@dataclass(frozen=True, eq=False)
class Upsample(Operation):
    """Nearest neighbour, times ``scale``."""

    action = Action.UPSAMPLE

    stride: int = 2
    scale: float = 1.0

    @property
    def kind(self) -> str:
        return "upsample"

    @property
    def moves_values(self) -> bool:
        return self.scale == 1

    def output_shape(self, *shapes: Shape) -> Shape:
        batch, channels, rows, columns = _image(*shapes)
        return batch, channels, rows * self.stride, columns * self.stride

    def reference(self, *inputs: Array) -> Array:
        (x,) = inputs
        scaled = x if self.scale == 1 else np.float32(self.scale) * x
        return scaled.repeat(self.stride, axis=3).repeat(self.stride, axis=2)

    def backward(self, gradient: Array, output: Array, *inputs: Array) -> Gradients:
        s, total = self.stride, np.zeros(inputs[0].shape, np.float32)
        for row, column in np.ndindex(s, s):
            total += gradient[:, :, row::s, column::s]
        return Gradients((total * np.float32(self.scale),))

    def describe(self) -> str:
        return f"{self.stride}x"


@dataclass(frozen=True, eq=False)
class Reorg(Operation):
    """Space to depth. If ``reinterpreted``, the input buffer is first read as (C/s², H·s, W·s)."""

    stride: int = 2
    reinterpreted: bool = False

    @property
    def kind(self) -> str:
        return "reorg"

    @property
    def moves_values(self) -> bool:
        return True

    def output_shape(self, *shapes: Shape) -> Shape:
        batch, channels, rows, columns = _image(*shapes)
        s = self.stride
        if rows % s or columns % s:
            raise Macc9Error(f"expected rows and columns that divide by {s}, found {rows}x{columns}")
        if self.reinterpreted and channels % (s * s):
            raise Macc9Error(f"expected channels that divide by {s * s}, found {channels}")
        return batch, channels * s * s, rows // s, columns // s

    def reference(self, *inputs: Array) -> Array:
        (x,) = inputs
        batch, channels, rows, columns = x.shape
        s = self.stride
        if self.reinterpreted:
            channels, rows, columns = channels // (s * s), rows * s, columns * s
        blocks = x.reshape(batch, channels, rows // s, s, columns // s, s)
        return blocks.transpose(0, 3, 5, 1, 2, 4).reshape(self.output_shape(x.shape))

    def backward(self, gradient: Array, output: Array, *inputs: Array) -> Gradients:
        (x,) = inputs
        sources = self.reference(np.arange(x[0].size).reshape(1, *x.shape[1:])).ravel()
        result = np.empty((len(x), len(sources)), np.float32)
        result[:, sources] = gradient.reshape(result.shape)
        return Gradients((result.reshape(x.shape),))

    def describe(self) -> str:
        return f"/{self.stride}"


@dataclass(frozen=True, eq=False)
class Crop(Operation):
    """The centre ``rows`` x ``columns``, mapped from 0..1 to -1..1 if ``adjust``."""

    rows: int
    columns: int
    adjust: bool = True

    @property
    def kind(self) -> str:
        return "crop"

    @property
    def moves_values(self) -> bool:
        return not self.adjust

    def output_shape(self, *shapes: Shape) -> Shape:
        batch, channels, rows, columns = _image(*shapes)
        if self.rows > rows or self.columns > columns:
            raise Macc9Error(f"expected a crop of at most {rows}x{columns}, found {self.rows}x{self.columns}")
        return batch, channels, self.rows, self.columns

    def centre(self, x: Array) -> Array:
        top, left = (x.shape[2] - self.rows) // 2, (x.shape[3] - self.columns) // 2
        return x[:, :, top : top + self.rows, left : left + self.columns]

    def reference(self, *inputs: Array) -> Array:
        centre = self.centre(*inputs)
        return centre * 2 - 1 if self.adjust else centre.copy()

    def backward(self, gradient: Array, output: Array, *inputs: Array) -> Gradients:
        result = np.zeros(inputs[0].shape, np.float32)
        self.centre(result)[...] = gradient * 2 if self.adjust else gradient
        return Gradients((result,))
