"""Layers whose every output is a copy of an input, or a constant: slices, gathers, padding and shuffles."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..errors import Macc9Error
from ..geometry import Window
from ..network import Array, Operation, Shape, format_shape


def along(x: Array, axis: int, indices: Array) -> Array:
    """``np.take``, but a view where the indices are evenly spaced."""
    if indices.ndim == 1 and indices.size > 1:
        first, step = int(indices[0]), int(indices[1] - indices[0])
        if step > 0 and (np.diff(indices) == step).all():
            return x[(*[slice(None)] * axis, slice(first, int(indices[-1]) + 1, step))]
    return np.take(x, indices, axis)


@dataclass(frozen=True, eq=False)
class Take(Operation):
    """Along each of ``axes`` in turn, the entries at its ``indices``, whose shape replaces that axis."""

    axes: tuple[int, ...]
    indices: tuple[Array, ...]
    name: str = "slice"

    @property
    def kind(self) -> str:
        return self.name

    @property
    def moves_values(self) -> bool:
        return True

    def output_shape(self, *shapes: Shape) -> Shape:
        (shape,) = shapes
        for axis, indices in zip(self.axes, self.indices, strict=True):
            if indices.size and not 0 <= indices.min() <= indices.max() < shape[axis]:
                raise Macc9Error(f"an index lies outside axis {axis} of {format_shape(shape)}")
            shape = (*shape[:axis], *indices.shape, *shape[axis + 1 :])
        return shape

    def reference(self, *inputs: Array) -> Array:
        (x,) = inputs
        for axis, indices in zip(self.axes, self.indices, strict=True):
            x = along(x, axis, indices)
        return np.asarray(x, order="C")

    def describe(self) -> str:
        return f"axis {', '.join(map(str, self.axes))}" if self.axes else ""


@dataclass(frozen=True, eq=False)
class TakeAlong(Operation):
    """Each output is the first input's value at the index, along ``axis``, that the second holds there.

    The indices are whole numbers in a float tensor. Negative ones count from the end. If it ``takes_slices``,
    each index stands for the whole slice there, as in :class:`Take`.
    """

    axis: int
    takes_slices: bool = False

    @property
    def kind(self) -> str:
        return "gather"

    def output_shape(self, *shapes: Shape) -> Shape:
        data, indices = shapes
        if self.takes_slices:
            return *data[: self.axis], *indices, *data[self.axis + 1 :]
        others = (axis for axis in range(len(data)) if axis != self.axis)
        if len(data) != len(indices) or any(indices[axis] > data[axis] for axis in others):
            raise Macc9Error(f"indices of {format_shape(indices)} do not fit data of {format_shape(data)}")
        return indices

    def reference(self, *inputs: Array) -> Array:
        x, indices = inputs
        length = x.shape[self.axis]
        if not ((indices >= -length) & (indices < length)).all():
            raise Macc9Error(f"a computed index lies outside axis {self.axis} of {format_shape(x.shape)}")
        if self.takes_slices:
            return np.asarray(x.take(indices.astype(np.intp), self.axis))
        used = tuple(slice(None if axis == self.axis else size) for axis, size in enumerate(indices.shape))
        return np.take_along_axis(x[used], indices.astype(np.intp), self.axis)


@dataclass(frozen=True, eq=False)
class Overwrite(Operation):
    """The first input, with the second written at ``places``. Their last axis is one index."""

    places: Array

    @property
    def kind(self) -> str:
        return "scatter"

    @property
    def moves_values(self) -> bool:
        return True

    def output_shape(self, *shapes: Shape) -> Shape:
        (data, updates), (*count, depth) = shapes, self.places.shape
        if not 0 < depth <= len(data) or updates != (*count, *data[depth:]):
            raise Macc9Error(
                f"values of {format_shape(updates)} do not fit their places in {format_shape(data)}"
            )
        if not ((self.places >= np.negative(data[:depth])) & (self.places < data[:depth])).all():
            raise Macc9Error(f"an index lies outside {format_shape(data)}")
        return data

    def reference(self, *inputs: Array) -> Array:
        data, updates = inputs
        self.output_shape(data.shape, updates.shape)
        result = data.copy()
        result[tuple(np.moveaxis(self.places, -1, 0))] = updates
        return result


@dataclass(frozen=True, eq=False)
class Pad(Operation):
    """``widths`` has a (before, after) pair for each axis. On integer codes, ``value`` is a code."""

    widths: tuple[tuple[int, int], ...]
    value: float = 0.0
    mode: Literal["constant", "reflect", "symmetric", "edge", "wrap"] = "constant"

    @property
    def kind(self) -> str:
        return "pad"

    @property
    def moves_values(self) -> bool:
        return self.mode != "constant"

    def output_shape(self, *shapes: Shape) -> Shape:
        (shape,) = shapes
        if len(self.widths) != len(shape) or min(map(min, self.widths), default=0) < 0:
            raise Macc9Error(
                f"the padding {list(self.widths)} does not fit a tensor of {format_shape(shape)}"
            )
        return tuple(size + sum(pair) for size, pair in zip(shape, self.widths, strict=True))

    def result_bounds(self, inputs: list[tuple[int, int]], *shapes: Shape) -> tuple[int, int]:
        ((low, high),) = inputs
        return min(low, int(self.value)), max(high, int(self.value))

    def reference(self, *inputs: Array) -> Array:
        if self.mode == "constant":
            return np.pad(inputs[0], self.widths, constant_values=self.value)
        return np.pad(inputs[0], self.widths, self.mode)

    def describe(self) -> str:
        return self.mode


@dataclass(frozen=True, eq=False)
class DepthToSpace(Operation):
    """Channels become blocks of ``stride`` x ``stride`` pixels.

    A block's values come from neighbouring channels if ``channels_first``, as in PyTorch's PixelShuffle.
    """

    stride: int = 2
    channels_first: bool = False

    @property
    def kind(self) -> str:
        return "depth_to_space"

    @property
    def moves_values(self) -> bool:
        return True

    def output_shape(self, *shapes: Shape) -> Shape:
        (shape,), s = shapes, self.stride
        if len(shape) != 4 or s < 1 or shape[1] % (s * s):
            raise Macc9Error(
                f"a tensor of {format_shape(shape)} cannot be cut into blocks of {s}x{s} channels"
            )
        return shape[0], shape[1] // (s * s), shape[2] * s, shape[3] * s

    def reference(self, *inputs: Array) -> Array:
        (x,), s = inputs, self.stride
        if self.channels_first:
            blocks = x.reshape(len(x), -1, s, s, *x.shape[2:]).transpose(0, 1, 4, 2, 5, 3)
        else:
            blocks = x.reshape(len(x), s, s, -1, *x.shape[2:]).transpose(0, 3, 4, 1, 5, 2)
        return blocks.reshape(self.output_shape(x.shape))

    def describe(self) -> str:
        return f"{self.stride}x"


@dataclass(frozen=True, eq=False)
class Constant(Operation):
    """Fixed ``values``. If they are ``for_each_image``, their first axis follows the input's batch."""

    values: Array
    for_each_image: bool = False

    @property
    def kind(self) -> str:
        return "constant"

    @property
    def reads_values(self) -> bool:
        return False

    def output_shape(self, *shapes: Shape) -> Shape:
        return (shapes[0][0], *self.values.shape[1:]) if self.for_each_image else self.values.shape

    def reference(self, *inputs: Array) -> Array:
        return np.broadcast_to(self.values, self.output_shape(inputs[0].shape)).copy()


@dataclass(frozen=True, eq=False)
class Unfold(Operation):
    """The 8-bit codes under each window as channels, so that a 1x1 convolution meets them in another order.

    Within each of ``groups``, that order is row, column, channel. ``fill`` pads. The result is unsigned,
    after adding ``lift``. With no ``window``, only that is done.
    """

    window: Window | None
    groups: int
    fill: int
    lift: int

    @property
    def kind(self) -> str:
        return "unfold"

    def output_shape(self, *shapes: Shape) -> Shape:
        (shape,) = shapes
        if self.window is None:
            return shape
        return shape[0], shape[1] * math.prod(self.window.size), *self.window.output_size(shape)

    def reference(self, *inputs: Array) -> Array:
        (x,) = inputs
        if self.window is not None:
            size = self.window.output_size(x.shape)
            planes = np.full((*self.window.size, *x.shape[:2], *size), self.fill, x.dtype)
            for tap in self.window.taps(x.shape):
                planes[tap.ky, tap.kx][tap.outputs] = x[tap.pixels]
            by_group = planes.reshape(math.prod(self.window.size), len(x), self.groups, -1, *size)
            x = by_group.transpose(1, 2, 0, 3, 4, 5).reshape(len(x), -1, *size)
        return (x.astype(np.int16) + self.lift).astype(np.uint8)
