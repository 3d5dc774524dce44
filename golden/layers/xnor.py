"""Convolution of signs: Darknet's ``xnor=1``."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..kernels.pieces import in_pieces
from ..network import Array, Operation, Shape
from ..network.operation import Gradients, Trace, Training
from .activation import per_channel
from .convolution import Convolution
from .pooling import chain_sum


def signs(x: Array) -> Array:
    return np.where(x > 0, np.float32(1), np.float32(-1))


def mean_magnitude(weights: Array) -> Array:
    """One value for each filter, shaped to multiply the weights."""
    rows = np.abs(weights).reshape(len(weights), -1)
    return (chain_sum(rows) / np.float32(rows.shape[1])).reshape(-1, 1, 1, 1)


@dataclass(frozen=True, eq=False)
class Xnor(Operation):
    """``convolution`` with inputs of ±1, and weights of ± their filter's mean magnitude.

    The ``packed`` form counts bits: it binarises the fused weights, pads with -1, and multiplies
    the whole-number sum by the magnitude. The other convolves as usual, padding with 0; it binarises
    the weights as the file holds them, unless it ``fuses_first``.
    """

    convolution: Convolution
    packed: bool = False
    fuses_first: bool = False

    @property
    def kind(self) -> str:
        return "convolutional"

    def output_shape(self, *shapes: Shape) -> Shape:
        return self.convolution.output_shape(*shapes)

    def macs(self, *shapes: Shape) -> int:
        return self.convolution.macs(*shapes)

    @cached_property
    def core(self) -> Convolution:
        """The ordinary convolution between :meth:`prepare` and :meth:`finish`."""
        real = self.convolution
        if not self.packed:
            if self.fuses_first:
                real = replace(real, weights=real.fused[0], bias=real.fused[1], norm=None)
            return replace(real, weights=signs(real.weights) * mean_magnitude(real.weights))
        below, right = real.window.pad_after
        unpadded = replace(real.window, pad_before=(0, 0), pad_after=(min(below, 0), min(right, 0)))
        return Convolution(signs(real.fused[0]), np.zeros_like(real.bias), unpadded, real.groups)

    def prepare(self, x: Array) -> Array:
        if not self.packed:
            return signs(x)
        window = self.convolution.window
        margins = zip(window.pad_before, np.maximum(window.pad_after, 0), strict=True)
        return np.pad(signs(x), [(0, 0), (0, 0), *margins], constant_values=-1)

    def finish(self, result: Array) -> Array:
        if not self.packed:
            return result
        return self.convolution.activation.reference(self.convolution.add_bias(self._scaled(result)))

    @cached_property
    def _magnitudes(self) -> Array:
        return mean_magnitude(self.convolution.fused[0])

    def _scaled(self, counts: Array) -> Array:
        return counts * per_channel(self._magnitudes, counts)

    def reference(self, *inputs: Array) -> Array:
        return self.finish(self.core.reference(self.prepare(*inputs)))

    def forward(self, *inputs: Array) -> Array:
        result = self.core.forward(self.prepare(*inputs))
        return in_pieces(self.finish, result) if self.packed else result

    def trace(self, training: Training, *inputs: Array) -> Trace:
        """Gradients pass straight through the signs; for inputs, only between -1 and 1."""
        (x,) = inputs
        real, window = self.convolution, self.core.window
        binary = replace(real, weights=signs(real.weights) * mean_magnitude(real.weights), window=window)
        inner = binary.trace(replace(training, needs_input_gradient=True), self.prepare(x))
        top, left = real.window.pad_before if self.packed else (0, 0)

        def nested(arrays: Mapping[str, Array]) -> dict[str, Array]:
            return {f"convolution.{path}": array for path, array in arrays.items()}

        def backward(gradient: Array) -> Gradients:
            found = inner.backward(gradient)
            unpadded = found.first[:, :, top : top + x.shape[2], left : left + x.shape[3]]
            return Gradients((unpadded * (np.abs(x) < 1),), nested(found.parameters))

        return Trace(inner.output, backward, nested(inner.statistics))

    def stages(self, *inputs: Array) -> dict[str, Array]:
        stages = self.core.stages(self.prepare(*inputs))
        if self.packed:
            stages["biased"] = self.convolution.add_bias(self._scaled(stages["sum"]))
        return stages

    def describe(self) -> str:
        return f"{self.convolution.describe()} xnor"
