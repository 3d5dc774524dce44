"""The transpose of a convolution."""

import math
from dataclasses import dataclass, field

import numpy as np

from ..errors import Macc9Error
from ..geometry import Window
from ..network import Array, Operation, Shape, format_shape
from ..network.operation import Gradients
from .activation import per_channel


@dataclass(frozen=True, eq=False)
class Deconvolution(Operation):
    """Each input pixel adds a kernel, times its value, to the output; then the bias is added.

    ``weights`` is (channels, filters / groups, rows, columns). ``window`` slides over the output.
    """

    weights: Array
    bias: Array
    window: Window = field(default_factory=Window)
    groups: int = 1

    @property
    def kind(self) -> str:
        return "deconvolutional"

    def output_shape(self, *shapes: Shape) -> Shape:
        (shape,) = shapes
        if len(shape) != 4:
            raise Macc9Error(f"expected an image as input, found a tensor of {format_shape(shape[1:])}")
        w = self.window
        rows, columns = (
            w.stride[i] * (side - 1) + w.dilation[i] * (w.size[i] - 1) + 1 - w.pad_before[i] - w.pad_after[i]
            for i, side in enumerate(shape[2:])
        )
        return shape[0], len(self.bias), rows, columns

    def macs(self, *shapes: Shape) -> int:
        return math.prod(shapes[0]) * math.prod(self.weights.shape[1:])

    def reference(self, *inputs: Array) -> Array:
        (x,) = inputs
        total = np.zeros(self.output_shape(x.shape), np.float32)
        depth, taps = len(self.weights) // self.groups, list(self.window.taps(total.shape))
        for channel in range(depth):
            planes = x[:, channel::depth].repeat(self.weights.shape[1], axis=1)
            kernels = self.weights[channel::depth].reshape(-1, *self.window.size)
            for tap in taps:
                total[tap.pixels] += planes[tap.outputs] * kernels[:, tap.ky, tap.kx, None, None]
        return total + per_channel(self.bias, total)

    def backward(self, gradient: Array, output: Array, *inputs: Array) -> Gradients:
        from .patches import sums, weight_gradient

        by_weights = weight_gradient(inputs[0], gradient, self.window, self.groups)
        return Gradients(
            (sums(gradient, self.weights, self.window, self.groups),),
            {"weights": by_weights, "bias": gradient.sum(axis=(0, 2, 3))},
        )

    def describe(self) -> str:
        groups = f" groups {self.groups}" if self.groups > 1 else ""
        return f"{len(self.bias)} {self.window.describe()}{groups}"
