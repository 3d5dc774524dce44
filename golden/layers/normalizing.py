"""Layers that divide a value by the size of its neighbours: LRN, and SSD's Normalize."""

from dataclasses import dataclass

import numpy as np

from ..errors import Macc9Error
from ..geometry import Window
from ..network import Array, Operation, Shape, format_shape
from ..network.operation import Gradients
from .activation import per_channel, wide
from .averaging import window_sums
from .pooling import chain_sum


@dataclass(frozen=True, eq=False)
class LocalResponseNorm(Operation):
    """``x * (k + alpha * mean of x²) ** -beta``. Neighbours outside the tensor count as 0.

    The mean is over ``size`` channels or, ``within_channel``, over ``size`` x ``size`` pixels.
    """

    size: int = 5
    alpha: float = 1.0
    beta: float = 0.75
    k: float = 1.0
    within_channel: bool = False

    @property
    def kind(self) -> str:
        return "lrn"

    @property
    def _window(self) -> Window:
        if self.within_channel:
            return Window.square(self.size, pad=self.size // 2)
        return Window((self.size, 1), pad_before=(self.size // 2, 0), pad_after=(self.size // 2, 0))

    def output_shape(self, *shapes: Shape) -> Shape:
        self._window.output_size(*shapes)
        return shapes[0]

    def _weighted_mean(self, x: Array) -> Array:
        window = self._window
        planes = x if self.within_channel else x.reshape(len(x), 1, x.shape[1], -1)
        weight = np.float32(self.alpha) / np.float32(window.size[0] * window.size[1])
        return weight * window_sums(planes, window).reshape(x.shape)

    def _energy(self, x: Array) -> Array:
        return np.float32(self.k) + self._weighted_mean(x * x)

    def reference(self, *inputs: Array) -> Array:
        (x,) = inputs
        return x * (wide(self._energy(x)) ** -self.beta).astype(np.float32)

    def backward(self, gradient: Array, output: Array, *inputs: Array) -> Gradients:
        (x,) = inputs
        energy, beta = self._energy(x), np.float32(self.beta)
        through_neighbours = 2 * beta * x * self._weighted_mean(gradient * output / energy)
        return Gradients((gradient * energy**-beta - through_neighbours,))

    def describe(self) -> str:
        return f"{self.size}x{self.size} pixels" if self.within_channel else f"{self.size} channels"


@dataclass(frozen=True, eq=False)
class Normalize(Operation):
    """``x / sqrt(sum of x² + epsilon) * scale``, with one scale or one for each channel.

    The sum is over the channels at each pixel or, ``across_spatial``, over the whole image.
    """

    scale: Array
    epsilon: float = 1e-10
    across_spatial: bool = False

    @property
    def kind(self) -> str:
        return "normalize"

    def output_shape(self, *shapes: Shape) -> Shape:
        (shape,) = shapes
        if len(shape) < 2:
            raise Macc9Error(f"expected an input with channels, found {format_shape(shape)}")
        return shape

    def _total(self, x: Array) -> Array:
        if not self.across_spatial:
            return chain_sum(x, axis=1)
        # A float32 chain through a whole image would lose digits that Caffe's BLAS keeps.
        totals = chain_sum(wide(x).reshape(len(x), -1)).astype(np.float32)
        return totals.reshape(-1, *[1] * (x.ndim - 1))

    def _length(self, x: Array) -> Array:
        return np.sqrt(self._total(x * x) + np.float32(self.epsilon))

    def reference(self, *inputs: Array) -> Array:
        (x,) = inputs
        return x / self._length(x) * per_channel(self.scale, x)

    def backward(self, gradient: Array, output: Array, *inputs: Array) -> Gradients:
        (x,) = inputs
        length = self._length(x)
        unit, scaled = x / length, gradient * per_channel(self.scale, x)
        by_scale = np.moveaxis(gradient * unit, 1, 0).reshape(self.scale.size, -1).sum(axis=1)
        return Gradients(
            ((scaled - unit * self._total(scaled * unit)) / length,),
            {"scale": by_scale.reshape(self.scale.shape)},
        )

    def describe(self) -> str:
        return "each image" if self.across_spatial else "each pixel"
