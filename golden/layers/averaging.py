"""Average pooling over a window."""

from dataclasses import astuple, dataclass

import numpy as np

from ..geometry import Window
from ..network import Action, Array, Operation, Shape
from ..network.operation import Gradients


def window_sums(x: Array, window: Window) -> Array:
    """Each window's chain sum in row order, leaving out taps outside the image."""
    total = np.zeros((*x.shape[:2], *window.output_size(x.shape)), x.dtype)
    for tap in window.taps(x.shape):
        total[tap.outputs] += x[tap.pixels]
    return total


def _one_axis(window: Window, axis: int) -> Window:
    pairs = zip(astuple(window), astuple(Window()), strict=True)
    return Window(*((plain[0], own[1]) if axis else (own[0], plain[1]) for own, plain in pairs))


@dataclass(frozen=True, eq=False)
class AveragePool(Operation):
    """A window's sum, divided by the number of its taps that lie in the padded image.

    That padding is ``counted``: (above, left, below, right). By default it is Caffe's, ``pad_before`` on
    both sides. What rounding the size up adds does not count. With ``by_columns``, each of the window's
    columns is summed first.
    """

    action = Action.AVERAGE

    window: Window
    counted: tuple[int, int, int, int] | None = None
    by_columns: bool = False

    @property
    def kind(self) -> str:
        return "avgpool"

    def output_shape(self, *shapes: Shape) -> Shape:
        (shape,) = shapes
        return *shape[:2], *self.window.output_size(shape)

    def divisors(self, shape: Shape) -> Array:
        window, extents = self.window, []
        counted = self.counted or window.pad_before * 2
        for axis, outputs in enumerate(window.output_size(shape)):
            start = np.arange(outputs) * window.stride[axis] - window.pad_before[axis]
            taps = start + np.arange(window.size[axis])[:, None] * window.dilation[axis]
            extents.append(((taps >= -counted[axis]) & (taps < shape[2 + axis] + counted[2 + axis])).sum(0))
        return np.outer(*extents).astype(np.float32)

    def reference(self, *inputs: Array) -> Array:
        (x,) = inputs
        sums = x
        for window in (
            (_one_axis(self.window, 0), _one_axis(self.window, 1)) if self.by_columns else (self.window,)
        ):
            sums = window_sums(sums, window)
        return sums / self.divisors(x.shape)

    def backward(self, gradient: Array, output: Array, *inputs: Array) -> Gradients:
        (x,) = inputs
        shares, total = gradient / self.divisors(x.shape), np.zeros_like(x)
        for tap in self.window.taps(x.shape):
            total[tap.pixels] += shares[tap.outputs]
        return Gradients((total,))

    def describe(self) -> str:
        return self.window.describe()
