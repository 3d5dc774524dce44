"""Layers that change a tensor's axes and keep its values: flatten, reshape, permute and slice."""

import math
from dataclasses import dataclass

import numpy as np

from ..errors import Macc9Error
from ..network import Array, Operation, Shape, format_shape
from ..network.operation import Gradients

MAX_AXES = 32


@dataclass(frozen=True, eq=False)
class Reshape(Operation):
    """The axes from ``start`` up to ``stop`` become ``sizes``, where 0 copies an axis and -1 is the rest."""

    sizes: tuple[int, ...]
    start: int
    stop: int
    name: str = "reshape"

    @property
    def kind(self) -> str:
        return self.name

    @property
    def moves_values(self) -> bool:
        return True

    def output_shape(self, *shapes: Shape) -> Shape:
        (shape,) = shapes
        replaced = shape[self.start :]
        sizes = [
            replaced[i] if size == 0 and i < len(replaced) else size for i, size in enumerate(self.sizes)
        ]
        result = [*shape[: self.start], *sizes, *shape[self.stop :]]
        if len(result) > MAX_AXES:
            raise Macc9Error(f"expected at most {MAX_AXES} axes, found {len(result)}")
        if result.count(-1) == 1 and 0 not in result:
            result[result.index(-1)] = math.prod(shape) // -math.prod(result)
        if min(result, default=1) < 1 or math.prod(result) != math.prod(shape):
            raise Macc9Error(
                f"expected a shape that holds the {math.prod(shape):,} values of {format_shape(shape)}, "
                f"found {list(self.sizes)}"
            )
        return tuple(result)

    def reference(self, *inputs: Array) -> Array:
        (x,) = inputs
        return x.reshape(self.output_shape(x.shape))

    def backward(self, gradient: Array, output: Array, *inputs: Array) -> Gradients:
        return Gradients((gradient.reshape(inputs[0].shape),))


@dataclass(frozen=True, eq=False)
class Permute(Operation):
    """Axis i of the output is axis ``order[i]`` of the input."""

    order: tuple[int, ...]

    @property
    def kind(self) -> str:
        return "permute"

    @property
    def moves_values(self) -> bool:
        return True

    def output_shape(self, *shapes: Shape) -> Shape:
        return tuple(shapes[0][axis] for axis in self.order)

    def reference(self, *inputs: Array) -> Array:
        return inputs[0].transpose(self.order).copy()

    def backward(self, gradient: Array, output: Array, *inputs: Array) -> Gradients:
        return Gradients((gradient.transpose(np.argsort(self.order)).copy(),))

    def describe(self) -> str:
        return ", ".join(map(str, self.order))


@dataclass(frozen=True, eq=False)
class Slice(Operation):
    """Piece ``part`` of ``parts`` along ``axis``, cut at ``points`` or, with none, evenly."""

    axis: int
    part: int
    parts: int
    points: tuple[int, ...] = ()

    @property
    def kind(self) -> str:
        return "slice"

    @property
    def moves_values(self) -> bool:
        return True

    def _span(self, shape: Shape) -> slice:
        length = shape[self.axis]
        if not self.points:
            if length % self.parts:
                raise Macc9Error(f"expected an axis that divides into {self.parts} parts, found {length}")
            return slice(self.part * length // self.parts, (self.part + 1) * length // self.parts)
        start = self.points[self.part - 1] if self.part else 0
        stop = self.points[self.part] if self.part < len(self.points) else length
        if not start < stop <= length:
            raise Macc9Error(
                f"expected slice points that rise from 1 to {length - 1}, found {list(self.points)}"
            )
        return slice(start, stop)

    def _index(self, shape: Shape) -> tuple[slice, ...]:
        return *[slice(None)] * self.axis, self._span(shape)

    def output_shape(self, *shapes: Shape) -> Shape:
        (shape,) = shapes
        span = self._span(shape)
        return *shape[: self.axis], span.stop - span.start, *shape[self.axis + 1 :]

    def reference(self, *inputs: Array) -> Array:
        (x,) = inputs
        return x[self._index(x.shape)].copy()

    def backward(self, gradient: Array, output: Array, *inputs: Array) -> Gradients:
        whole = np.zeros_like(inputs[0])
        whole[self._index(whole.shape)] = gradient
        return Gradients((whole,))

    def describe(self) -> str:
        return f"part {self.part} of {self.parts} on axis {self.axis}"
