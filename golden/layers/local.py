"""The locally connected layer: a convolution with other weights at each output pixel."""

from dataclasses import dataclass

from ..network import Array, Operation, Shape
from .activation import Activation
from .window import Window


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

    def describe(self) -> str:
        return f"{len(self.bias)} {self.window.describe()} {self.activation.name}"
