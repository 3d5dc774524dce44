"""The inside of a convolution, float or fixed point, with every step open to tampering.

A datapath can be narrowed to a few filters, which makes trying a fault cheap.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...formats import FixedFormat, Overflow, wrap
from ...layers import Activation, Convolution, Window
from ...layers.activation import per_channel
from ...network import Array, Operation
from ...network.operation import Wrapper
from ...quantization import FixedConvolution


@dataclass(frozen=True, eq=False)
class Datapath(ABC):
    """``finish(accumulate())`` is the layer's output, for the filters numbered in ``filters``.

    ``x`` is (N, C, H, W). Accumulators include the bias. ``after`` is a step beyond the convolution.
    """

    layer: Any
    x: Array
    filters: Array
    after: Callable[[Array], Array] | None = None
    parent: "Datapath | None" = None

    @property
    def whole(self) -> "Datapath":
        """The same with all filters."""
        return self.parent or self

    @property
    def can_narrow(self) -> bool:
        return self.layer.groups == 1 and self.after is None

    def narrowed(self, filters: Array) -> "Datapath":
        key = filters.tobytes()
        if key not in self._narrowings:
            self._narrowings[key] = replace(
                self, layer=self._with_filters(filters), filters=filters, parent=self
            )
        return self._narrowings[key]

    @cached_property
    def _narrowings(self) -> dict[bytes, "Datapath"]:
        return {}

    @property
    def window(self) -> Window:
        return self.layer.window

    @property
    def slope(self) -> Array | None:
        """The activation's gain below zero, for each filter, if it is two straight lines."""
        slope = self.layer.activation.negative_slope
        return None if slope is None or self.after else np.broadcast_to(slope, len(self.filters))

    @cached_property
    def sums(self) -> Array:
        return self.accumulate()

    def run(self, **changes: Any) -> Array:
        """The output with another ``x``, ``weights``, ``bias`` or ``window``."""
        return self.finish(self.accumulate(**changes))

    def padded(self, mode: Any = "constant", fill: float | None = None) -> Array:
        """``x`` with its margins, for :attr:`bare_window`. ``mode`` is that of ``np.pad``."""
        margins = [
            (0, 0),
            (0, 0),
            *zip(self.window.pad_before, np.maximum(self.window.pad_after, 0), strict=True),
        ]
        if mode != "constant":
            return np.pad(self.x, margins, mode)
        return np.pad(self.x, margins, constant_values=self.zero if fill is None else fill)

    def windows_at(self, outputs: tuple[Array, ...], x: Array, fill: int) -> Array:
        """The (channel, ky, kx) taps of ``x`` for each of some (image, filter, row, column) outputs."""
        window, (images, _, *position) = self.window, outputs
        rows, columns = (
            at[:, None] * window.stride[axis]
            - window.pad_before[axis]
            + np.arange(window.size[axis]) * window.dilation[axis]
            for axis, at in enumerate(position)
        )
        rows, columns = rows[:, :, None], columns[:, None, :]
        inside = (rows >= 0) & (rows < x.shape[2]) & (columns >= 0) & (columns < x.shape[3])
        taps = x[images[:, None, None], :, rows * inside, columns * inside].astype(np.float64)
        return np.moveaxis(np.where(inside[..., None], taps, fill), 3, 1)

    @property
    def bare_window(self) -> Window:
        rows, columns = self.window.pad_after
        return replace(self.window, pad_before=(0, 0), pad_after=(min(rows, 0), min(columns, 0)))

    @property
    def is_padded(self) -> bool:
        return max(*self.window.pad_before, *self.window.pad_after) > 0

    def _narrow_activation(self, filters: Array) -> Activation:
        activation = self.layer.activation
        return (
            replace(activation, slope=activation.slope[filters])
            if np.size(activation.slope) > 1
            else activation
        )

    @property
    @abstractmethod
    def weights(self) -> Array: ...

    @property
    @abstractmethod
    def bias(self) -> Array: ...

    @property
    @abstractmethod
    def zero(self) -> int:
        """The input that stands for 0."""

    @abstractmethod
    def accumulate(self, x: Array | None = None, **changes: Any) -> Array: ...

    @abstractmethod
    def add(self, sums: Array, extra: Array) -> Array:
        """Add as the accumulator would."""

    @abstractmethod
    def finish(self, sums: Array) -> Array: ...

    @abstractmethod
    def before_activation(self) -> Array:
        """The sums in units of the output, unrounded and without its zero point."""

    @abstractmethod
    def _with_filters(self, filters: Array) -> Any: ...

    def with_bias(self, bias: Array) -> Array:
        """The output with another bias, without summing again."""
        return self.finish(self.add(self.products, per_channel(bias, self.sums)))

    @cached_property
    def products(self) -> Array:
        """The accumulators without the bias."""
        return self.accumulate(bias=np.zeros_like(self.bias))


@dataclass(frozen=True, eq=False)
class FloatDatapath(Datapath):
    """Batch norm is always fused here, as in hardware; ``layer`` still has it apart."""

    layer: Convolution

    @cached_property
    def _fused(self) -> Convolution:
        layer = self.layer if self.layer.fuse_norm else replace(self.layer, fuse_norm=True)
        weights, bias = layer.fused
        return replace(layer, weights=weights, bias=bias, norm=None, flatten_axis=None)

    @property
    def weights(self) -> Array:
        return self._fused.weights

    @property
    def bias(self) -> Array:
        return self._fused.bias

    @property
    def zero(self) -> int:
        return 0

    def accumulate(self, x: Array | None = None, **changes: Any) -> Array:
        layer = replace(self._fused, **changes) if changes else self._fused
        return layer.add_bias(layer.accumulate(self.x if x is None else x))

    def add(self, sums: Array, extra: Array) -> Array:
        return (sums + extra).astype(np.float32, copy=False)

    def finish(self, sums: Array, activation: Activation | None = None) -> Array:
        output = (activation or self.layer.activation).forward(sums)
        return self.after(output) if self.after else output

    def run_layer(self, layer: Convolution) -> Array:
        """The output of the same filters in another ``layer``."""
        if self.parent:
            layer = FloatDatapath(layer, self.x, self.filters)._with_filters(self.filters)
        output = replace(layer, flatten_axis=None).forward(self.x)
        return self.after(output) if self.after else output

    def before_activation(self) -> Array:
        return self.sums.astype(np.float64)

    def _with_filters(self, filters: Array) -> Convolution:
        layer, norm = self.layer, self.layer.norm
        return replace(
            layer,
            weights=layer.weights[filters],
            bias=layer.bias[filters],
            activation=self._narrow_activation(filters),
            norm=norm
            and replace(
                norm, scale=norm.scale[filters], mean=norm.mean[filters], variance=norm.variance[filters]
            ),
        )


@dataclass(frozen=True, eq=False)
class FixedDatapath(Datapath):
    layer: FixedConvolution

    @property
    def weights(self) -> Array:
        return self.layer.weights

    @property
    def bias(self) -> Array:
        return self.layer.bias.astype(np.int64)

    @property
    def zero(self) -> int:
        return self.layer.input_zero_point

    @property
    def format(self) -> FixedFormat:
        """The output's format."""
        return self.layer.requantizer.format

    @property
    def accumulator(self) -> FixedFormat:
        return self.layer.arithmetic.accumulator

    @property
    def zero_point_term(self) -> Array:
        """The part of the bias that cancels the input's zero point."""
        return -self.zero * self.weights.sum(axis=(1, 2, 3), dtype=np.int64)

    @property
    def gain(self) -> Array:
        """Output steps for one unit of a positive accumulator, shaped like it."""
        step = self.layer.requantizer
        return per_channel(step.positive.astype(np.float64), self.x) / 2.0**step.shift

    def accumulate(self, x: Array | None = None, **changes: Any) -> Array:
        layer = replace(self.layer, flatten_axis=None, **changes)
        return layer.accumulate(self.x if x is None else x).astype(np.int64, copy=False)

    def add(self, sums: Array, extra: Array) -> Array:
        return self.accumulator.fit(sums + extra).astype(np.int64)

    def with_bias(self, bias: Array) -> Array:
        bias = wrap(bias, self.accumulator.bits)
        if self.layer.arithmetic.order_matters or self.accumulator.overflow is not Overflow.WRAP:
            return self.run(bias=bias)
        return super().with_bias(bias)

    def finish(self, sums: Array, **changes: Any) -> Array:
        """``changes`` are to the requantizer."""
        output = replace(self.layer.requantizer, **changes)(sums)
        return self.after(output) if self.after else output

    @property
    def multiplied(self) -> Array:
        """The sums times the requantizer's multipliers."""
        sums, step = self.sums, self.layer.requantizer
        return sums * np.where(sums < 0, per_channel(step.negative, sums), per_channel(step.positive, sums))

    def finish_product(self, product: Array) -> Array:
        """The rest of :meth:`finish` after :attr:`multiplied`."""
        return self.finish(product, positive=np.ones(1, np.int64), negative=np.ones(1, np.int64))

    def rescale(self, sums: Array, **changes: Any) -> Array:
        """The output before its overflow step, without the zero point."""
        return replace(self.layer.requantizer, zero_point=0, **changes).rescale(sums)

    def store(self, steps: Array) -> Array:
        """The rest of :meth:`finish` after :meth:`rescale`."""
        output = self.format.fit(steps + self.layer.requantizer.zero_point)
        return self.after(output) if self.after else output

    def before_activation(self) -> Array:
        return self.sums * self.gain

    def _with_filters(self, filters: Array) -> FixedConvolution:
        layer, step = self.layer, self.layer.requantizer
        return replace(
            layer,
            weights=layer.weights[filters],
            bias=layer.bias[filters],
            activation=self._narrow_activation(filters),
            requantizer=replace(step, positive=step.positive[filters], negative=step.negative[filters]),
        )


def open_datapath(operation: Operation, x: Array) -> Datapath | None:
    after = None
    if isinstance(operation, Wrapper):
        x, after, operation = operation.prepare(x), operation.finish, operation.core
    if not isinstance(operation, Convolution | FixedConvolution):
        return None
    image, filters = x.reshape(operation.image_shape(x.shape)), np.arange(operation.filters)
    if isinstance(operation, Convolution):
        return FloatDatapath(operation, image, filters, after)
    return FixedDatapath(operation, image, filters, after)
