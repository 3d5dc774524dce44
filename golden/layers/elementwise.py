"""Arithmetic on the values at each place: of several tensors, or of one and a constant."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Literal

import numpy as np

from ..errors import Macc9Error
from ..network import Array, Operation, Shape, format_shape
from ..network.operation import Gradients
from .activation import wide

Combination = Literal["sum", "prod", "max", "min", "sub", "div", "pow", "mod", "fmod", "quotient", "rectify"]
COMBINATIONS: dict[Combination, Callable[[Array, Array], Array]] = {
    "sum": np.add,
    "prod": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
    "sub": np.subtract,
    "div": np.divide,
    "pow": lambda base, power: (wide(base) ** power).astype(base.dtype),
    "mod": np.mod,
    "fmod": np.fmod,
    "rectify": lambda x, slope: np.where(x < 0, x * slope, x),
    "quotient": lambda a, b: (a - np.fmod(a, b)) // b,
}


def broadcast(*shapes: Shape) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise Macc9Error(
            f"the shapes {' and '.join(map(format_shape, shapes))} do not fit together"
        ) from None


@dataclass(frozen=True, eq=False)
class Eltwise(Operation):
    """Tensors, combined from left to right. A sum weighs each by its coefficient, if there are any.

    They have one shape, unless it ``broadcasts`` as NumPy does. A ``constant`` is the last operand, or
    with ``constant_first`` the first. A quotient is whole, and rounded toward zero.
    """

    operation: Combination = "sum"
    coefficients: tuple[float, ...] = ()
    broadcasts: bool = False
    constant: Array | None = None
    constant_first: bool = False

    @property
    def kind(self) -> str:
        return "eltwise"

    def output_shape(self, *shapes: Shape) -> Shape:
        shapes += () if self.constant is None else (self.constant.shape,)
        if self.broadcasts:
            return broadcast(*shapes)
        if len(set(shapes)) > 1:
            raise Macc9Error(f"expected inputs of one shape, found {' and '.join(map(format_shape, shapes))}")
        return shapes[0]

    def _weighted(self, tensors: tuple[Array, ...]) -> tuple[Array, ...]:
        if not self.coefficients:
            return tensors
        return tuple(np.float32(weight) * x for weight, x in zip(self.coefficients, tensors, strict=True))

    def reference(self, *inputs: Array) -> Array:
        if self.constant is not None:
            inputs = (self.constant, *inputs) if self.constant_first else (*inputs, self.constant)
        return np.asarray(reduce(COMBINATIONS[self.operation], self._weighted(inputs)))

    def backward(self, gradient: Array, output: Array, *inputs: Array) -> Gradients:
        if self.broadcasts or self.constant is not None or self.operation not in ("sum", "prod", "max"):
            return super().backward(gradient, output, *inputs)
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
