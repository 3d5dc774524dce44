"""Convolution of signs: Darknet's ``xnor=1``."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..formats.steps import Table
from ..geometry import Window
from ..network import Array, Operation, Shape
from ..network.operation import Constants, Gradients, Trace, Training
from .activation import per_channel
from .convolution import Convolution, as_float_convolution
from .pooling import chain_sum
from .wrapping import Wrapper


def signs(x: Array) -> Array:
    return np.where(x > 0, np.float32(1), np.float32(-1))


def mean_magnitude(weights: Array) -> Array:
    """One value for each filter, shaped to multiply the weights."""
    rows = np.abs(weights).reshape(len(weights), -1)
    return (chain_sum(rows) / np.float32(rows.shape[1])).reshape(-1, 1, 1, 1)


@dataclass(frozen=True, eq=False)
class _Signs(Operation):
    """Signs, with the padding of ``window`` filled with -1."""

    window: Window

    @property
    def kind(self) -> str:
        return "binarisation"

    @property
    def margins(self) -> list[tuple[int, int]]:
        sides = zip(self.window.pad_before, self.window.pad_after, strict=True)
        return [(0, 0), (0, 0), *((before, max(after, 0)) for before, after in sides)]

    def output_shape(self, *shapes: Shape) -> Shape:
        return tuple(side + sum(margin) for side, margin in zip(shapes[0], self.margins, strict=True))

    def reference(self, *inputs: Array) -> Array:
        return np.pad(signs(inputs[0]), self.margins, constant_values=-1)


@dataclass(frozen=True, eq=False)
class _FromCounts(Operation):
    """From whole-number sums to the output of ``convolution``."""

    convolution: Convolution

    @property
    def kind(self) -> str:
        return "binarisation"

    @cached_property
    def gains(self) -> Array:
        return mean_magnitude(self.convolution.fused[0]).reshape(-1)

    def biased(self, counts: Array) -> Array:
        return self.convolution.add_bias(counts * per_channel(self.gains, counts))

    def reference(self, *inputs: Array) -> Array:
        return self.convolution.activation.reference(self.biased(inputs[0]))

    def tables(self) -> dict[str, Table]:
        rest = {name: table for name, table in self.convolution.tables().items() if name != "weights"}
        return {"gains": Table("gains", self.gains), **rest}


@dataclass(frozen=True, eq=False)
class Xnor(Wrapper):
    """``convolution`` with inputs of ±1, and weights of ± their filter's mean magnitude.

    The ``packed`` form counts bits: it binarises the fused weights, pads with -1, and multiplies
    the whole-number sum by the magnitude. The other convolves as usual, padding with 0; it binarises
    the weights as the file holds them, unless it ``fuses_first``.
    """

    convolution: Convolution
    packed: bool = False
    fuses_first: bool = False

    @cached_property
    def inner(self) -> Convolution:  # type: ignore[override]
        real = self.convolution
        if not self.packed:
            if self.fuses_first:
                real = replace(real, weights=real.fused[0], bias=real.fused[1], norm=None)
            return replace(real, weights=signs(real.weights) * mean_magnitude(real.weights))
        below, right = real.window.pad_after
        unpadded = replace(real.window, pad_before=(0, 0), pad_after=(min(below, 0), min(right, 0)))
        return Convolution(signs(real.fused[0]), np.zeros_like(real.bias), unpadded, real.groups)

    @cached_property
    def before(self) -> tuple[Operation]:  # type: ignore[override]
        return (_Signs(self.convolution.window if self.packed else Window()),)

    @cached_property
    def after(self) -> tuple["_FromCounts", ...]:  # type: ignore[override]
        return (_FromCounts(self.convolution),) if self.packed else ()

    def output_shape(self, *shapes: Shape) -> Shape:
        return self.convolution.output_shape(*shapes)

    def constants(self) -> Constants:
        return (self.convolution if self.packed else self.inner).constants()

    def trace(self, training: Training, *inputs: Array) -> Trace:
        """Gradients pass straight through the signs; for inputs, only between -1 and 1."""
        (x,) = inputs
        real, window = self.convolution, self.inner.window
        binary = replace(real, weights=signs(real.weights) * mean_magnitude(real.weights), window=window)
        inner = binary.trace(replace(training, needs_input_gradient=True), *self.core_inputs(x))
        top, left = real.window.pad_before if self.packed else (0, 0)

        def nested(arrays: Mapping[str, Array]) -> dict[str, Array]:
            return {f"convolution.{path}": array for path, array in arrays.items()}

        def backward(gradient: Array) -> Gradients:
            found = inner.backward(gradient)
            unpadded = found.first[:, :, top : top + x.shape[2], left : left + x.shape[3]]
            return Gradients((unpadded * (np.abs(x) < 1),), nested(found.parameters))

        return Trace(inner.output, backward, nested(inner.statistics))

    def stages(self, *inputs: Array) -> dict[str, Array]:
        stages = super().stages(*inputs)
        for step in self.after:
            stages["biased"] = step.biased(stages["sum"])
        return stages

    def describe(self) -> str:
        return f"{self.convolution.describe()} xnor"


def stored_convolution(operation: Operation) -> Convolution | None:
    """The float convolution as the model's file holds it, before any binarisation."""
    return operation.convolution if isinstance(operation, Xnor) else as_float_convolution(operation)
