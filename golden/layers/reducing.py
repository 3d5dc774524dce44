"""Layers that sum or search along some axes: reductions, top-k, normalisation and matrix products."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..errors import Macc9Error
from ..network import Action, Array, Operation, Shape, format_shape
from .activation import wide
from .elementwise import broadcast
from .pooling import chain_sum

Reduction = Literal["sum", "mean", "max", "min", "prod", "l1", "l2", "sum_square", "argmax", "argmin"]


def _check_axes(axes: tuple[int, ...], shape: Shape) -> None:
    if len(set(axes)) < len(axes) or not set(axes) <= set(range(len(shape))):
        raise Macc9Error(f"the axes {list(axes)} do not fit a tensor of {format_shape(shape)}")


@dataclass(frozen=True, eq=False)
class Reduce(Operation):
    """One value for all that lie along ``axes``. Sums are chains in row order, and an index is a float."""

    function: Reduction
    axes: tuple[int, ...]
    keeps_axes: bool = True

    @property
    def kind(self) -> str:
        return "reduce"

    @property
    def moves_values(self) -> bool:
        return self.function in ("max", "min")

    def output_shape(self, *shapes: Shape) -> Shape:
        (shape,) = shapes
        _check_axes(self.axes, shape)
        if self.keeps_axes:
            return tuple(1 if axis in self.axes else size for axis, size in enumerate(shape))
        return tuple(size for axis, size in enumerate(shape) if axis not in self.axes)

    def _of_rows(self, rows: Array) -> Array:
        match self.function:
            case "max" | "min" | "prod":
                return getattr(rows, self.function)(axis=1)
            case "argmax" | "argmin":
                return getattr(rows, self.function)(axis=1).astype(np.float32)
            case "mean":
                return chain_sum(rows) / np.float32(rows.shape[1])
            case "l1":
                return chain_sum(np.abs(rows))
            case "l2":
                return np.sqrt(chain_sum(rows * rows))
        return chain_sum(rows * rows if self.function == "sum_square" else rows)

    def reference(self, *inputs: Array) -> Array:
        (x,) = inputs
        shape = self.output_shape(x.shape)
        last = np.moveaxis(x, sorted(self.axes), range(x.ndim - len(self.axes), x.ndim))
        return self._of_rows(last.reshape(math.prod(shape), -1)).reshape(shape)

    def describe(self) -> str:
        return f"{self.function} of axis {', '.join(map(str, self.axes))}"


@dataclass(frozen=True, eq=False)
class TopK(Operation):
    """The ``count`` largest or smallest values along ``axis``, or their indices. Ties keep their order."""

    count: int
    axis: int
    largest: bool = True
    gives_indices: bool = False

    @property
    def kind(self) -> str:
        return "top_k"

    def output_shape(self, *shapes: Shape) -> Shape:
        (shape,) = shapes
        if self.count > shape[self.axis]:
            raise Macc9Error(f"axis {self.axis} of {format_shape(shape)} has fewer than {self.count} values")
        return *shape[: self.axis], self.count, *shape[self.axis + 1 :]

    def reference(self, *inputs: Array) -> Array:
        (x,) = inputs
        order = np.argsort(-x if self.largest else x, self.axis, kind="stable")
        best = order.take(np.arange(self.count), self.axis)
        return best.astype(np.float32) if self.gives_indices else np.take_along_axis(x, best, self.axis)

    def describe(self) -> str:
        return f"{self.count} {'indices' if self.gives_indices else 'values'}"


@dataclass(frozen=True, eq=False)
class LayerNorm(Operation):
    """``(x - mean) / sqrt(variance + epsilon) * scale + bias``, with the statistics of the input itself.

    They are taken over the axes from ``axis`` on, in ``groups`` equal runs, in float64. So this is also
    instance and group normalisation. ``scale`` and ``bias`` broadcast against the input.
    """

    scale: Array
    bias: Array
    axis: int
    epsilon: float = 1e-5
    groups: int = 1

    @property
    def kind(self) -> str:
        return "layer_norm"

    def output_shape(self, *shapes: Shape) -> Shape:
        (shape,) = shapes
        fits = broadcast(shape, self.scale.shape, self.bias.shape) == shape
        if not fits or self.groups < 1 or shape[self.axis] % self.groups:
            raise Macc9Error(f"the scale, bias or groups do not fit a tensor of {format_shape(shape)}")
        return shape

    def reference(self, *inputs: Array) -> Array:
        (x,) = inputs
        rows = wide(x).reshape(math.prod(x.shape[: self.axis]) * self.groups, -1)
        centred = rows - chain_sum(rows) / rows.shape[1]
        deviation = np.sqrt(chain_sum(centred * centred) / rows.shape[1] + self.epsilon)
        return (centred / deviation).astype(np.float32).reshape(x.shape) * self.scale + self.bias


@dataclass(frozen=True, eq=False)
class MatMul(Operation):
    """The matrix product of two tensors, over their last two axes. Each sum is one chain from +0."""

    @property
    def kind(self) -> str:
        return "matmul"

    def output_shape(self, *shapes: Shape) -> Shape:
        left, right = shapes
        if min(len(left), len(right)) < 2 or left[-1] != right[-2]:
            raise Macc9Error(
                f"matrices of {format_shape(left)} and {format_shape(right)} cannot be multiplied"
            )
        return *broadcast(left[:-2], right[:-2]), left[-2], right[-1]

    def macs(self, *shapes: Shape) -> int:
        return math.prod(self.output_shape(*shapes)) * shapes[0][-1]

    def result_bounds(self, inputs: list[tuple[int, int]], *shapes: Shape) -> tuple[int, int]:
        reach = math.prod(max(-low, high, 1) for low, high in inputs) * shapes[0][-1]
        return -reach, reach

    def reference(self, *inputs: Array) -> Array:
        left, right = inputs
        total = np.zeros(self.output_shape(left.shape, right.shape), left.dtype)
        for k in range(left.shape[-1]):
            total += left[..., k, None] * right[..., k, None, :]
        return total


@dataclass(frozen=True, eq=False)
class LogSoftmax(Operation):
    """The logarithm of the softmax along ``axis``, worked out in float64."""

    axis: int

    @property
    def kind(self) -> str:
        return "log_softmax"

    def reference(self, *inputs: Array) -> Array:
        below = wide(inputs[0]) - inputs[0].max(self.axis, keepdims=True)
        return (below - np.log(chain_sum(np.exp(below), self.axis))).astype(np.float32)


@dataclass(frozen=True, eq=False)
class TableSoftmax(Operation):
    """``gain`` times the softmax of codes along ``axis``, in float32.

    The last of ``powers`` is the exponential of the largest code, and each before it that of one code less.
    """

    action = Action.SOFTMAX

    axis: int
    powers: Array
    gain: float

    @property
    def kind(self) -> str:
        return "softmax"

    def reference(self, *inputs: Array) -> Array:
        (codes,) = inputs
        powers = self.powers[codes.astype(np.intp) - codes.max(self.axis, keepdims=True) - 1]
        return powers * np.float32(self.gain) / chain_sum(powers, self.axis)
