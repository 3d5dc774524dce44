"""The locally connected layer: a convolution with other weights at each output pixel."""

from dataclasses import dataclass

import numpy as np

from ..geometry import Window
from ..network import Array, Operation, Shape
from ..network.operation import Gradients, Trace, Training
from .activation import Activation


@dataclass(frozen=True, eq=False)
class Local(Operation):
    """One chain for each output, which starts from the bias.

    ``bias`` is (filters, rows, columns); ``weights`` is (rows, columns, filters, channels, k, k).
    """

    weights: Array
    bias: Array
    window: Window
    activation: Activation

    @property
    def kind(self) -> str:
        return "local"

    def output_shape(self, *shapes: Shape) -> Shape:
        return shapes[0][0], *self.bias.shape

    def macs(self, *shapes: Shape) -> int:
        return shapes[0][0] * self.weights.size

    def reference(self, *inputs: Array) -> Array:
        (x,) = inputs
        total = self.bias[None].repeat(len(x), axis=0)
        taps = list(self.window.taps(x.shape))
        for channel in range(x.shape[1]):
            plane = x[:, channel : channel + 1]
            kernels = self.weights[None, :, :, :, channel].transpose(4, 5, 0, 3, 1, 2)
            for tap in taps:
                total[tap.outputs] += plane[tap.pixels] * kernels[tap.ky, tap.kx][tap.outputs]
        return self.activation.reference(total)

    def trace(self, training: Training, *inputs: Array) -> Trace:
        (x,) = inputs
        taps, (rows, columns, filters) = list(self.window.taps(x.shape)), self.weights.shape[:3]
        gathered = np.zeros((*self.window.size, *x.shape[:2], rows, columns), np.float32)
        for tap in taps:
            gathered[tap.ky, tap.kx][tap.outputs] = x[tap.pixels]
        # One matrix product for each output pixel: (image, channel x tap) by (channel x tap, filter).
        patches = gathered.transpose(4, 5, 2, 3, 0, 1).reshape(rows, columns, len(x), -1)
        kernels = self.weights.reshape(rows, columns, filters, -1)
        sums = np.ascontiguousarray((patches @ kernels.swapaxes(2, 3)).transpose(2, 3, 0, 1))
        activated = self.activation.trace(training, sums + self.bias)

        def backward(gradient: Array) -> Gradients:
            gradient = activated.backward(gradient).first
            by_pixel = np.ascontiguousarray(gradient.transpose(2, 3, 0, 1))
            spread = (by_pixel @ kernels).reshape(rows, columns, *x.shape[:2], *self.window.size)
            result = np.zeros(x.shape, np.float32)
            for tap in taps:
                result[tap.pixels] += spread[..., tap.ky, tap.kx].transpose(2, 3, 0, 1)[tap.outputs]
            weights = (by_pixel.swapaxes(2, 3) @ patches).reshape(self.weights.shape)
            return Gradients((result,), {"weights": weights, "bias": gradient.sum(0)})

        return Trace(activated.output, backward)

    def describe(self) -> str:
        return f"{len(self.bias)} {self.window.describe()} {self.activation.name}"
