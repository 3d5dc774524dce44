"""Convolution, and the connected layer that is a 1x1 convolution of a flattened input."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, cast

import numpy as np

from ..errors import Macc9Error
from ..formats.steps import Table
from ..geometry import Window
from ..kernels.floating import Kept, convolve_floats
from ..kernels.pieces import in_pieces
from ..network import Action, Array, Operation, Shape, format_shape
from ..network.operation import Constants, Gradients, Trace, Training
from . import patches
from .activation import Activation, per_channel
from .batch_norm import BatchNorm
from .finishing import trace_finish

Order = Literal["direct", "gemm"]


def convolve(x: Array, weights: Array, window: Window, groups: int = 1, order: Order = "direct") -> Array:
    """Sums of products, with one rounding for each multiplication and each addition.

    ``direct`` sums each channel's window from +0 and adds that to the total, as the PE does.
    ``gemm`` is one chain through all channels. Taps outside the image are left out.
    """
    filters, depth = weights.shape[:2]
    total = np.zeros((len(x), filters, *window.output_size(x.shape)), np.result_type(x, weights))
    taps = list(window.taps(x.shape))
    for channel in range(depth):
        planes = x[:, channel::depth]
        if groups > 1:
            planes = planes.repeat(filters // groups, axis=1)
        chain = np.zeros_like(total) if order == "direct" else total
        for tap in taps:
            chain[tap.outputs] += planes[tap.pixels] * weights[:, channel, tap.ky, tap.kx, None, None]
        if order == "direct":
            total += chain
    return total


@dataclass(frozen=True, eq=False)
class Convolution(Operation):
    """Sum, batch norm, bias, activation.

    ``weights`` (filters, channels / groups, rows, columns) and ``bias`` are as the file holds them.
    With ``fuse_norm`` the batch norm is folded into both, as hardware needs; see :attr:`fused`.
    A connected layer has a ``flatten_axis``: the axes from there on become the channels of one pixel.
    """

    action = Action.CONVOLVE

    weights: Array
    bias: Array
    window: Window = field(default_factory=Window)
    groups: int = 1
    activation: Activation = field(default_factory=Activation)
    norm: BatchNorm | None = None
    fuse_norm: bool = True
    order: Order = "direct"
    flatten_axis: int | None = None

    @property
    def kind(self) -> str:
        return "convolutional" if self.flatten_axis is None else "connected"

    @property
    def filters(self) -> int:
        return len(self.weights)

    @property
    def separate_norm(self) -> BatchNorm | None:
        """The batch norm that stands between the sum and the bias, if any."""
        return None if self.fuse_norm else self.norm

    @cached_property
    def fused(self) -> tuple[Array, Array]:
        """The weights that multiply the pixels, and the bias that is added last."""
        if self.norm is None or not self.fuse_norm:
            return self.weights, self.bias
        return self.norm.fuse(self.weights, self.bias)

    def image_shape(self, shape: Shape) -> Shape:
        """The input's shape as the window sees it: (N, C, H, W)."""
        if self.flatten_axis is None:
            return shape
        return math.prod(shape[: self.flatten_axis]), math.prod(shape[self.flatten_axis :]), 1, 1

    def output_shape(self, *shapes: Shape) -> Shape:
        (shape,) = shapes
        image = self.image_shape(shape)
        size = self.window.output_size(image)
        channels = self.weights.shape[1] * self.groups
        if image[1] != channels:
            raise Macc9Error(f"expected {channels} input channels, found {format_shape(shape[1:])}")
        if self.flatten_axis is None:
            return shape[0], self.filters, *size
        return *shape[: self.flatten_axis], self.filters

    def macs(self, *shapes: Shape) -> int:
        return math.prod(self.output_shape(*shapes)) * math.prod(self.weights.shape[1:])

    def accumulate(self, x: Array) -> Array:
        """The raw sums, as (N, filters, rows, columns)."""
        image = x.reshape(self.image_shape(x.shape))
        sums = self._run_kernel(image)
        return convolve(image, self.fused[0], self.window, self.groups, self.order) if sums is None else sums

    @cached_property
    def _kept(self) -> Kept:
        return Kept()

    def _run_kernel(
        self, image: Array, bias: Array | None = None, slope: float | Array = 1.0, *, silu: bool = False
    ) -> Array | None:
        return convolve_floats(
            image,
            self.fused[0],
            self.window,
            self.groups,
            window_sums=self.order == "direct",
            bias=bias,
            slope=slope,
            silu=silu,
            kept=self._kept,
        )

    def add_bias(self, sums: Array) -> Array:
        if self.separate_norm is not None:
            sums = self.separate_norm.apply(sums)
        return sums + per_channel(self.fused[1], sums)

    def _finish(self, sums: Array) -> Array:
        return self.activation.reference(self.add_bias(sums))

    def reference(self, *inputs: Array) -> Array:
        (x,) = inputs
        image = x.reshape(self.image_shape(x.shape))
        sums = convolve(image, self.fused[0], self.window, self.groups, self.order)
        return self._finish(sums).reshape(self.output_shape(x.shape))

    def forward(self, *inputs: Array) -> Array:
        (x,) = inputs
        shape, slope = self.output_shape(x.shape), self.activation.negative_slope
        is_silu = self.activation.name == "silu"
        if self.separate_norm is not None:
            return in_pieces(self._finish, self.accumulate(x)).reshape(shape)
        image = x.reshape(self.image_shape(x.shape))
        if (
            output := self._run_kernel(image, self.fused[1], 1.0 if slope is None else slope, silu=is_silu)
        ) is None:
            return self.reference(x)
        return (self.activation.forward(output) if slope is None and not is_silu else output).reshape(shape)

    def trace(self, training: Training, *inputs: Array) -> Trace:
        (x,) = inputs
        sums = patches.sums(x.reshape(self.image_shape(x.shape)), self.weights, self.window, self.groups)
        finish = trace_finish(training, sums, self.norm, self.bias, self.activation)

        def backward(gradient: Array) -> Gradients:
            finished = finish.backward(gradient.reshape(sums.shape))
            summed = self.backward_from_sums(training, finished.first, x)
            return Gradients(summed.inputs, {**finished.parameters, **summed.parameters})

        return Trace(finish.output.reshape(self.output_shape(x.shape)), backward, finish.statistics)

    def backward_from_sums(self, training: Training, gradient: Array, x: Array) -> Gradients:
        """The gradients of ``x`` and ``weights``, given that of the (N, filters, rows, columns) sums."""
        image = x.reshape(self.image_shape(x.shape))
        found = {"weights": patches.weight_gradient(gradient, image, self.window, self.groups)}
        if not training.needs_input_gradient:
            return Gradients((None,), found)
        result = patches.input_gradient(gradient, self.weights, self.window, self.groups, image.shape)
        return Gradients((result.reshape(x.shape),), found)

    def for_inference(self) -> "Convolution":
        if self.norm is None:
            return self
        weights, bias = self.fused if self.fuse_norm else self.norm.fuse(self.weights, self.bias)
        return replace(self, weights=weights, bias=bias, norm=None)

    def stages(self, *inputs: Array) -> dict[str, Array]:
        (x,) = inputs
        sums, shape = self.accumulate(x), self.output_shape(x.shape)
        return {"sum": sums.reshape(shape), "biased": self.add_bias(sums).reshape(shape)}

    def tables(self) -> dict[str, Table]:
        arrays, norm = {"weights": self.fused[0]}, self.separate_norm
        if norm:
            arrays |= {"norm_mean": norm.mean, "norm_variance": norm.variance, "norm_scale": norm.scale}
        arrays["bias"] = self.fused[1]
        if isinstance(slopes := self.activation.slope, np.ndarray):
            arrays["slopes"] = slopes.astype(np.float32)
        return {name: Table(name, values) for name, values in arrays.items()}

    def constants(self) -> Constants:
        found = self.window.constants() | {"groups": self.groups}
        if norm := self.separate_norm:
            found |= {"norm_epsilon": norm.epsilon, "norm_epsilon_inside_root": int(norm.inside_root)}
        return found | self.activation.constants()

    def describe(self) -> str:
        window = self.window.describe() if self.flatten_axis is None else ""
        groups = f"groups {self.groups}" if self.groups > 1 else ""
        return " ".join(filter(None, (str(self.filters), window, groups, self.activation.name)))


def as_float_convolution(operation: Operation) -> Convolution | None:
    is_one = operation.action is Action.CONVOLVE and not operation.is_integer
    return cast(Convolution, operation) if is_one else None
