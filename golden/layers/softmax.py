"""Softmax."""

import math
from dataclasses import dataclass

import numpy as np

from ..errors import Macc9Error
from ..network import Action, Array, Operation, Shape
from ..network.operation import Gradients
from .activation import wide
from .pooling import chain_sum


def softmax(x: Array, axis: int = -1, temperature: float = 1.0) -> Array:
    t = np.float32(temperature)
    powers = np.exp(wide(x / t - x.max(axis, keepdims=True) / t)).astype(np.float32)
    return powers / chain_sum(powers, axis)


@dataclass(frozen=True, eq=False)
class Softmax(Operation):
    """Along ``axis``; with no axis, over each of ``groups`` equal runs of the flattened input."""

    action = Action.SOFTMAX

    axis: int | None = None
    groups: int = 1
    temperature: float = 1.0

    @property
    def kind(self) -> str:
        return "softmax"

    def output_shape(self, *shapes: Shape) -> Shape:
        (shape,) = shapes
        if self.axis is not None:
            return shape
        values = math.prod(shape[1:])
        if values % self.groups:
            raise Macc9Error(f"expected inputs that divide into {self.groups} groups, found {values}")
        return shape[0], values

    def reference(self, *inputs: Array) -> Array:
        (x,) = inputs
        if self.axis is not None:
            return softmax(x, self.axis, self.temperature)
        return softmax(x.reshape(len(x), self.groups, -1), -1, self.temperature).reshape(len(x), -1)

    def backward(self, gradient: Array, output: Array, *inputs: Array) -> Gradients:
        axis, shape = (-1, (len(output), self.groups, -1)) if self.axis is None else (self.axis, output.shape)
        shares, gradient = output.reshape(shape), gradient.reshape(shape)
        result = shares * (gradient - (gradient * shares).sum(axis, keepdims=True))
        return Gradients((result.reshape(inputs[0].shape) / np.float32(self.temperature),))
