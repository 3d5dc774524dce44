"""The inside of a convolution, float or integer, with every part open to change.

A datapath can be narrowed to a few filters, which makes trying a fault cheap.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ...formats import FixedFormat
from ...formats.accumulation import Accumulation
from ...formats.steps import Lookup, bounds_of, run_steps, signed_bits
from ...integer import IntegerConvolution, as_integer_convolution
from ...layers import Activation, Convolution, Window
from ...layers.activation import per_channel
from ...layers.convolution import as_float_convolution
from ...network import Array, Operation
from .editing import without_limits, word_of
from .sum_steps import LARGE, SumSteps
from .windows import margins, side_by_side, tap_places

_FEW_MACS, _FEW_TAPS = 4_000_000, 300


@dataclass(frozen=True, eq=False)
class Datapath(ABC):
    """``finish(accumulate())`` is the layer's output, for the filters numbered in ``filters``.

    ``x`` is (N, C, H, W). ``after`` is work on the host that follows the convolution.
    """

    layer: Any
    x: Array
    filters: Array
    after: Callable[[Array], Array] | None = None
    parent: Any = None

    @property
    def whole(self) -> Self:
        """The same with all filters."""
        return self.parent or self

    @property
    def can_narrow(self) -> bool:
        return self.layer.groups == 1 and self.after is None

    def narrowed(self, filters: Array) -> Self:
        key = filters.tobytes()
        if key not in self._narrowings:
            self._narrowings[key] = replace(
                self, layer=self._with_filters(filters), filters=filters, parent=self
            )
        return self._narrowings[key]

    @cached_property
    def _narrowings(self) -> dict[bytes, Self]:
        return {}

    @property
    def window(self) -> Window:
        return self.layer.window

    @property
    def group_of_filters(self) -> Array:
        return np.arange(len(self.filters)) // (len(self.filters) // self.layer.groups)

    @cached_property
    def sums(self) -> Array:
        return self.accumulate()

    def run(self, **changes: Any) -> Array:
        """The output with another ``x``, ``weights``, ``bias`` or ``window``."""
        return self.finish(self.accumulate(**changes))

    def run_on_taps(self, addresses: Array, fill: float | None = None, **changes: Any) -> Array:
        """The output if the taps read these ``addresses``; see :func:`side_by_side`."""
        x = side_by_side(self.x, addresses, self.zero if fill is None else fill)
        return self.run(x=x, window=Window(self.window.size, self.window.size), **changes)

    def padded(self, mode: Any = "constant", fill: float | None = None) -> Array:
        """``x`` with its margins, for :attr:`bare_window`. ``mode`` is that of ``np.pad``."""
        if mode != "constant":
            return np.pad(self.x, margins(self.window), mode)
        return np.pad(self.x, margins(self.window), constant_values=self.zero if fill is None else fill)

    def windows_at(
        self, pixels: tuple[Array, ...], x: Array, fill: float, reach: tuple[int, int] = (0, 0)
    ) -> Array:
        """The (channel, ky, kx) taps of ``x`` for each of some (image, row, column) outputs.

        With a ``reach``, they are all the pixels under the window, and so many more on each side.
        """
        images, *position = pixels
        rows, columns = (tap_places(self.window, axis, at, reach) for axis, at in enumerate(position))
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

    @property
    @abstractmethod
    def slope(self) -> Array | None:
        """The activation's gain below zero, for each filter, if it is two straight lines."""

    @property
    @abstractmethod
    def product_gain(self) -> Array:
        """What a product of 1 adds to the sum of each filter."""

    @abstractmethod
    def accumulate(self, x: Array | None = None, **changes: Any) -> Array: ...

    @abstractmethod
    def add(self, sums: Array, extra: Array) -> Array:
        """Add as the accumulator would."""

    @abstractmethod
    def finish(self, sums: Array) -> Array: ...

    @abstractmethod
    def with_bias(self, bias: Array) -> Array:
        """The output with another bias, without summing again."""

    @abstractmethod
    def before_activation(self) -> Array:
        """The sums in units of the output, with the bias, unrounded and without the zero point."""

    @abstractmethod
    def _with_filters(self, filters: Array) -> Any: ...

    @cached_property
    def products(self) -> Array:
        """The sums without the bias."""
        return self.accumulate(bias=np.zeros_like(self.bias))

    @property
    def bias_in_sums(self) -> Array:
        """What the bias adds to :attr:`sums`, shaped to broadcast against them."""
        return per_channel(self.bias, self.x)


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

    @property
    def slope(self) -> Array | None:
        slope = self.layer.activation.negative_slope
        return None if slope is None or self.after else np.broadcast_to(slope, len(self.filters))

    @property
    def product_gain(self) -> Array:
        return np.ones(len(self.filters))

    def accumulate(self, x: Array | None = None, **changes: Any) -> Array:
        if "weights" in changes:
            changes["weights"] = np.ascontiguousarray(changes["weights"], np.float32)
        layer = replace(self._fused, **changes) if changes else self._fused
        return layer.add_bias(layer.accumulate(self.x if x is None else x.astype(np.float32, copy=False)))

    def add(self, sums: Array, extra: Array) -> Array:
        return (sums + extra).astype(np.float32, copy=False)

    def finish(self, sums: Array, activation: Activation | None = None) -> Array:
        output = (activation or self.layer.activation).forward(sums)
        return self.after(output) if self.after else output

    def with_bias(self, bias: Array) -> Array:
        return self.finish(self.add(self.products, per_channel(bias, self.x)))

    def run_layer(self, layer: Convolution) -> Array:
        """The output of the same filters in another ``layer``."""
        if self.parent:
            layer = FloatDatapath(layer, self.x, self.filters)._with_filters(self.filters)
        output = replace(layer, flatten_axis=None).forward(self.x)
        return self.after(output) if self.after else output

    def before_activation(self) -> Array:
        return self.sums.astype(np.float64)

    def _with_filters(self, filters: Array) -> Convolution:
        layer, norm, activation = self.layer, self.layer.norm, self.layer.activation
        if np.size(np.asarray(activation.slope)) > 1:
            activation = replace(activation, slope=np.asarray(activation.slope)[filters])
        return replace(
            layer,
            weights=layer.weights[filters],
            bias=layer.bias[filters],
            activation=activation,
            norm=norm
            and replace(
                norm, scale=norm.scale[filters], mean=norm.mean[filters], variance=norm.variance[filters]
            ),
        )


@dataclass(frozen=True, eq=False)
class IntegerDatapath(Datapath):
    """``output_zero`` is the zero point of the layer's tensor."""

    layer: IntegerConvolution
    output_zero: int = 0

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
    def slope(self) -> Array | None:
        return self.sum_steps.slope

    @property
    def zero_point_term(self) -> Array:
        """What cancels the input's zero point in each filter's sum."""
        return -self.zero * self.weights.sum(axis=(1, 2, 3), dtype=np.int64)

    @property
    def accumulator_bits(self) -> int:
        """The width to which the sum is held, at most 62."""
        steps = (*self.layer.accumulation.running, *self.layer.steps[:1])
        words = (word_of(step, self.layer.output_format) for step in steps)
        return min(62, *(word.bits if word else 62 for word in words), 62)

    @cached_property
    def sum_steps(self) -> SumSteps:
        layer, linear = self.layer, self.whole.layer.linear_encoding
        steps, after = layer.steps, self.after
        if linear and isinstance(steps[-1], Lookup):
            steps, after = steps[:-1], self._through_the_table
        format = linear.format if linear else layer.output_format
        zero = linear.zero_point if linear else 0 if after else self.output_zero
        return SumSteps(steps, format, zero, lambda: self.sums, after)

    def _through_the_table(self, codes: Array) -> Array:
        output = run_steps(self.layer.steps[-1:], codes).astype(self.layer.output_format.dtype)
        return self.after(output) if self.after else output

    @cached_property
    def product_gain(self) -> Array:
        own = self.layer.accumulation
        places: dict[str, Any] = {place: without_limits(steps) for place, steps in own.places.items()}
        plain = replace(replace(own, **places), start=())
        start = np.zeros((1, len(self.filters), 1, 1), np.int64)
        return plain.total(start, [[start + LARGE]]).astype(np.float64).ravel() / LARGE

    def computing(self, layer: IntegerConvolution) -> "IntegerDatapath":
        """The same filters and input in an edited ``layer``."""
        return replace(self, layer=layer)

    def accumulate(self, x: Array | None = None, **changes: Any) -> Array:
        layer = self.layer.with_table("bias", changes.pop("bias")) if "bias" in changes else self.layer
        if "weights" in changes:
            changes["weights"], changes["weight_format"] = _held(changes["weights"], layer.weight_format)
        if x is not None:
            x, changes["input_format"] = _held(x, layer.input_format)
        if changes or layer.flatten_axis is not None:
            layer = replace(layer, flatten_axis=None, **changes)
        x = self.x if x is None else x
        # Steps that are tried once would take longer to compile than to interpret.
        is_one_off = "accumulation" in changes
        is_small = layer.macs(x.shape) <= _FEW_MACS and layer.weights[0].size <= _FEW_TAPS
        sums = layer.reference_sums(x) if is_one_off and is_small else layer.accumulate(x)
        return sums if sums.dtype == object else sums.astype(np.int64, copy=False)

    def run(self, **changes: Any) -> Array:
        if "bias" in changes:
            return self.computing(self.layer.with_table("bias", changes.pop("bias"))).run(**changes)
        return super().run(**changes)

    def add(self, sums: Array, extra: Array) -> Array:
        return run_steps(self.layer.accumulation.running, sums + extra)

    def finish(self, sums: Array) -> Array:
        return self.sum_steps.run(sums=sums)

    def _start(self, accumulation: Accumulation) -> Array:
        return run_steps(accumulation.start, np.zeros((1, len(self.filters), 1, 1), np.int64))

    @cached_property
    def bias_in_sums(self) -> Array:
        """Zeros where the bias joins in a later step."""
        unbiased = self.layer.with_table("bias", np.zeros_like(self.bias))
        return self._start(self.layer.accumulation) - self._start(unbiased.accumulation)

    def with_bias(self, bias: Array) -> Array:
        other = self.computing(self.layer.with_table("bias", bias))
        change = self._start(other.layer.accumulation) - self._start(self.layer.accumulation)
        if change.any() and self.layer.accumulation.order_matters:
            return other.run()
        return other.finish(self.add(self.sums, change))

    def before_activation(self) -> Array:
        steps = self.sum_steps
        return self.sums.astype(np.float64) * per_channel(steps.gain, self.x) + per_channel(
            steps.offset, self.x
        )

    def _with_filters(self, filters: Array) -> IntegerConvolution:
        return self.layer.for_filters(filters)


def _held(codes: Array, format: FixedFormat) -> tuple[Array, FixedFormat]:
    """``codes`` in ``format``, or in a wider one where a fault has made them too large for it."""
    low, high = bounds_of(codes)
    if low < format.limits[0] or high > format.limits[1]:
        format = FixedFormat(min(signed_bits(low, high, *format.limits), 64))
    return np.ascontiguousarray(codes, format.dtype), format


def open_datapath(operation: Operation, inputs: tuple[Array, ...], output_zero: int) -> Datapath | None:
    core = operation.core
    after = None if core is operation else operation.from_core
    real, integer = as_float_convolution(core), as_integer_convolution(core)
    if (layer := real or integer) is None:
        return None
    (x,) = operation.core_inputs(*inputs)
    image, filters = x.reshape(layer.image_shape(x.shape)), np.arange(layer.filters)
    if integer:
        return IntegerDatapath(integer, image, filters, after, output_zero=output_zero)
    return FloatDatapath(real, image, filters, after) if real else None
