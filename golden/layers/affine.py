"""Caffe's Scale, Bias and BatchNorm, where they follow nothing that they can be fused into."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ..errors import Macc9Error
from ..network import Action, Array, Operation, Shape, format_shape
from ..network.operation import Gradients, Trace, Training
from .activation import per_channel, wide


@dataclass(frozen=True, eq=False)
class Affine(Operation):
    """``x * scale + bias``, each optional, and each lined up with the axes of ``x`` from ``axis`` on.

    ``second_input`` says which of the two, if either, is another tensor.
    """

    action = Action.SCALE

    scale: Array | None = None
    bias: Array | None = None
    axis: int = 1
    second_input: Literal["scale", "bias"] | None = None

    @property
    def kind(self) -> str:
        return "scale" if self.scale is not None or self.second_input == "scale" else "bias"

    def output_shape(self, *shapes: Shape) -> Shape:
        first, *others = shapes
        for shape in (*others, *(term.shape for term in (self.scale, self.bias) if term is not None)):
            if first[self.axis : self.axis + len(shape)] != shape:
                raise Macc9Error(
                    f"expected a {self.kind} that lines up with {format_shape(first)} "
                    f"from axis {self.axis}, found {format_shape(shape)}"
                )
        return first

    def _terms(self, inputs: tuple[Array, ...]) -> dict[str, Array]:
        terms = {"scale": self.scale, "bias": self.bias}
        if self.second_input:
            terms[self.second_input] = inputs[1]
        return {role: term for role, term in terms.items() if term is not None}

    def _aligned(self, term: Array, x: Array) -> Array:
        return term.reshape(term.shape + (1,) * (x.ndim - self.axis - term.ndim))

    def reference(self, *inputs: Array) -> Array:
        x, terms = inputs[0], self._terms(inputs)
        self.output_shape(*(tensor.shape for tensor in inputs))
        if "scale" in terms:
            x = x * self._aligned(terms["scale"], x)
        return x + self._aligned(terms["bias"], x) if "bias" in terms else x

    def backward(self, gradient: Array, output: Array, *inputs: Array) -> Gradients:
        x, terms = inputs[0], self._terms(inputs)
        found = {}
        for role, term in terms.items():
            shared_along = (*range(self.axis), *range(self.axis + term.ndim, x.ndim))
            found[role] = np.asarray((gradient * x if role == "scale" else gradient).sum(shared_along))
        first = gradient * self._aligned(terms["scale"], x) if "scale" in terms else gradient
        return Gradients((first, found.pop(self.second_input)) if self.second_input else (first,), found)


@dataclass(frozen=True, eq=False)
class Standardize(Operation):
    """``(x - mean) / sqrt(variance + epsilon)`` for each channel: Caffe's BatchNorm.

    ``mean`` and ``variance`` are running sums, and ``factor`` is their total weight, of which each
    training pass keeps the share ``memory``. With ``use_batch`` the batch's own statistics apply.
    """

    action = Action.NORMALIZE

    mean: Array
    variance: Array
    factor: Array
    epsilon: float = 1e-5
    memory: float = 0.999
    use_batch: bool = False

    @property
    def kind(self) -> str:
        return "batchnorm"

    def stored_statistics(self) -> tuple[Array, Array]:
        factor = self.factor.flat[0]
        share = np.float32(0) if factor == 0 else 1 / factor
        return self.mean * share, self.variance * share

    def _statistics(self, x: Array) -> tuple[Array, Array]:
        if not self.use_batch:
            return self.stored_statistics()
        values, axes = wide(x), _all_but_channels(x)
        return values.mean(axes).astype(np.float32), values.var(axes).astype(np.float32)

    def _deviation(self, variance: Array, like: Array) -> Array:
        return per_channel(np.sqrt(variance + np.float32(self.epsilon)), like)

    def reference(self, *inputs: Array) -> Array:
        (x,) = inputs
        mean, variance = self._statistics(x)
        return (x - per_channel(mean, x)) / self._deviation(variance, x)

    def backward(self, gradient: Array, output: Array, *inputs: Array) -> Gradients:
        return self._backward(gradient, output, self._statistics(*inputs)[1])

    def _backward(self, gradient: Array, output: Array, variance: Array) -> Gradients:
        if self.use_batch:
            axes = _all_but_channels(output)
            along_output = (gradient * output).mean(axes, keepdims=True)
            gradient = gradient - gradient.mean(axes, keepdims=True) - output * along_output
        return Gradients((gradient / self._deviation(variance, output),))

    def for_inference(self) -> Operation:
        return replace(self, use_batch=False)

    def trace(self, training: Training, *inputs: Array) -> Trace:
        if not self.use_batch:
            return super().trace(training, *inputs)
        (x,) = inputs
        mean, variance = self._statistics(x)
        output = (x - per_channel(mean, x)) / self._deviation(variance, x)
        count, memory = len(x) * math.prod(x.shape[2:]), np.float32(self.memory)
        statistics: dict[str, Array] = {
            "mean": memory * self.mean + mean,
            "variance": memory * self.variance + variance * np.float32(count / max(count - 1, 1)),
            "factor": memory * self.factor + 1,
        }
        return Trace(output, lambda gradient: self._backward(gradient, output, variance), statistics)

    def describe(self) -> str:
        return "the batch's statistics" if self.use_batch else ""


def _all_but_channels(x: Array) -> tuple[int, ...]:
    return tuple(axis for axis in range(x.ndim) if axis != 1)
