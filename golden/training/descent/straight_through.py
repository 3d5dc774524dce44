"""A layer that computes as the hardware does, and has the gradients of its float original."""

from dataclasses import dataclass, replace

import numpy as np

from ...formats import Encoding
from ...integer import as_integer_convolution
from ...network import Array, Layer, Network, Operation, Tensor
from ...network.operation import Gradients, Trace, Training


def _not_pushing_out(gradient: Array, values: Array, encoding: Encoding) -> Array:
    """``gradient``, but 0 where a value that the format cannot hold would move further out."""
    ends = (encoding.format.lowest, encoding.format.highest)
    low, high = (np.float32((end - encoding.zero_point) * encoding.step) for end in ends)
    return gradient * np.where(gradient > 0, values >= low, values <= high)


@dataclass(frozen=True, eq=False)
class StraightThrough(Operation):
    """``layer`` is the quantised one, and ``sources`` are the tensors that it reads."""

    original: Operation
    layer: Layer
    sources: tuple[Tensor, ...]

    @property
    def kind(self) -> str:
        return self.layer.kind

    def reference(self, *inputs: Array) -> Array:
        return self.layer.operation.reference(*inputs)

    def unrounded(self, *inputs: Array) -> Array | None:
        """A convolution's output from its exact integer sums, before the cast to its format."""
        operation = as_integer_convolution(self.layer.operation)
        if operation is None or operation.linear_encoding:
            return None
        return operation.activation.reference(operation.stages(*inputs)["biased"])

    def trace(self, training: Training, *inputs: Array) -> Trace:
        def backward(gradient: Array) -> Gradients:
            reals = (
                np.asarray(tensor.decode(x), np.float32)
                for tensor, x in zip(self.sources, inputs, strict=True)
            )
            original = self.original.trace(training, *reals)
            if self.layer.encoding is not None and not self.original.moves_values:
                gradient = _not_pushing_out(gradient, original.output, self.layer.encoding)
            return original.backward(gradient)

        return Trace(self.layer.operation.forward(*inputs), backward)


def straight_through(original: Network, quantized: Network) -> Network:
    layers = []
    for real, layer in zip(original.layers, quantized.layers, strict=True):
        sources = tuple(quantized.tensors[name] for name in layer.inputs)
        layers.append(replace(layer, operation=StraightThrough(real.operation, layer, sources)))
    return replace(quantized, layers=tuple(layers))
