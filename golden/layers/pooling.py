"""Max pooling and global average pooling."""

from dataclasses import dataclass

import numpy as np

from ..errors import Macc9Error
from ..geometry import Window
from ..kernels.pooling import max_pool
from ..network import Action, Array, Operation, Shape, format_shape
from ..network.operation import Gradients
from .patches import window_axes


def chain_sum(x: Array, axis: int = -1) -> Array:
    """A left-to-right sum from +0, kept as an axis of length 1. ``np.sum`` adds in pairs instead."""
    return np.cumsum(x, axis=axis).take([-1], axis=axis) + x.dtype.type(0)


@dataclass(frozen=True, eq=False)
class MaxPool(Operation):
    """The first largest value in each window, of floats or of integer codes.

    The search starts at the lowest finite value and skips outside taps, so NaN never wins.
    """

    action = Action.MAX_POOL

    window: Window

    @property
    def kind(self) -> str:
        return "maxpool"

    @property
    def moves_values(self) -> bool:
        return True

    def output_shape(self, *shapes: Shape) -> Shape:
        (shape,) = shapes
        return *shape[:2], *self.window.output_size(shape)

    def reference(self, *inputs: Array) -> Array:
        (x,) = inputs
        lowest = np.finfo(x.dtype).min if x.dtype.kind == "f" else np.iinfo(x.dtype).min
        best = np.full(self.output_shape(x.shape), lowest, x.dtype)
        for tap in self.window.taps(x.shape):
            pixels, so_far = x[tap.pixels], best[tap.outputs]
            best[tap.outputs] = np.where(pixels > so_far, pixels, so_far)
        return best

    def forward(self, *inputs: Array) -> Array:
        (x,) = inputs
        output = max_pool(x, self.window)
        return self.reference(x) if output is None else output

    def backward(self, gradient: Array, output: Array, *inputs: Array) -> Gradients:
        from ..kernels.native.compiling import call, read_only
        from ..kernels.native.training import unpool, unpool_halves

        (x,) = inputs
        window, (rows, columns) = self.window, output.shape[2:]
        tensors = [read_only(tensor) for tensor in (x, output, gradient)]
        halves = Window((2, 2), (2, 2), pad_after=window.pad_after)
        if window == halves and x.shape[2:] == (2 * rows, 2 * columns):
            result = np.empty(x.size, np.float32)
            call(unpool_halves, result, *tensors, columns)
        else:
            result = np.zeros(x.size, np.float32)
            call(unpool, result, *tensors, *window_axes(window, x.shape))
        return Gradients((result.reshape(x.shape),))

    def describe(self) -> str:
        return self.window.describe()


@dataclass(frozen=True, eq=False)
class GlobalAveragePool(Operation):
    """Each plane's chain sum in row order, divided by its size."""

    action = Action.AVERAGE

    @property
    def kind(self) -> str:
        return "avgpool"

    def output_shape(self, *shapes: Shape) -> Shape:
        (shape,) = shapes
        if len(shape) != 4:
            raise Macc9Error(f"expected an image as input, found a tensor of {format_shape(shape[1:])}")
        return *shape[:2], 1, 1

    def reference(self, *inputs: Array) -> Array:
        (x,) = inputs
        planes = x.reshape(*x.shape[:2], -1)
        return (chain_sum(planes) / np.float32(planes.shape[-1]))[..., None]

    def backward(self, gradient: Array, output: Array, *inputs: Array) -> Gradients:
        shape = inputs[0].shape
        return Gradients((np.broadcast_to(gradient / np.float32(shape[2] * shape[3]), shape),))
