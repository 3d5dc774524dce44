"""Caffe's Eltwise, Power and AbsVal."""

from dataclasses import dataclass
from functools import reduce
from typing import Literal

import numpy as np

from ..errors import Macc9Error
from ..network import Array, Operation, Shape, format_shape
from ..network.operation import Gradients
from .activation import wide


@dataclass(frozen=True, eq=False)
class Eltwise(Operation):
    """Equal tensors, combined from left to right. A sum weighs each by its coefficient, if there are any."""

    operation: Literal["sum", "prod", "max"] = "sum"
    coefficients: tuple[float, ...] = ()

    @property
    def kind(self) -> str:
        return "eltwise"

    def output_shape(self, *shapes: Shape) -> Shape:
        if len(set(shapes)) > 1:
            raise Macc9Error(f"expected inputs of one shape, found {' and '.join(map(format_shape, shapes))}")
        return shapes[0]

    def _weighted(self, tensors: tuple[Array, ...]) -> tuple[Array, ...]:
        if not self.coefficients:
            return tensors
        return tuple(np.float32(weight) * x for weight, x in zip(self.coefficients, tensors, strict=True))

    def reference(self, *inputs: Array) -> Array:
        combine = {"sum": np.add, "prod": np.multiply, "max": np.maximum}[self.operation]
        return reduce(combine, self._weighted(inputs))

    def backward(self, gradient: Array, output: Array, *inputs: Array) -> Gradients:
        positions = range(len(inputs))
        if self.operation == "sum":
            return Gradients(self._weighted((gradient,) * len(inputs)))
        if self.operation == "prod":
            others = (inputs[:i] + inputs[i + 1 :] for i in positions)
            return Gradients(tuple(reduce(np.multiply, factors, gradient) for factors in others))
        # In Caffe the second input wins a tie with the first, and a later one must be greater.
        order = np.array([1, 0, *positions[2:]])
        winner = order[np.argmax([inputs[i] for i in order], axis=0)]
        return Gradients(tuple(gradient * (winner == i) for i in positions))

    def describe(self) -> str:
        return self.operation


@dataclass(frozen=True, eq=False)
class Power(Operation):
    """``(x * gain + shift) ** power``."""

    power: float = 1.0
    gain: float = 1.0
    shift: float = 0.0

    @property
    def kind(self) -> str:
        return "power"

    def _raised(self, x: Array, power: float) -> Array:
        base = x * np.float32(self.gain) + np.float32(self.shift)
        return base if power == 1 else (wide(base) ** power).astype(np.float32)

    def reference(self, *inputs: Array) -> Array:
        return self._raised(inputs[0], self.power)

    def backward(self, gradient: Array, output: Array, *inputs: Array) -> Gradients:
        if self.power * self.gain == 0:
            return Gradients((np.zeros_like(gradient),))
        slope = np.float32(self.power * self.gain) * self._raised(inputs[0], self.power - 1)
        return Gradients((gradient * slope,))

    def describe(self) -> str:
        return f"({self.gain:g} x {self.shift:+g}) ^ {self.power:g}"


@dataclass(frozen=True, eq=False)
class Absolute(Operation):
    @property
    def kind(self) -> str:
        return "absval"

    def reference(self, *inputs: Array) -> Array:
        return np.abs(inputs[0])

    def backward(self, gradient: Array, output: Array, *inputs: Array) -> Gradients:
        return Gradients((gradient * np.sign(inputs[0]),))
