"""A layer as the engine sees it: one image, a window, and what happens to each sum."""

import math
from dataclasses import dataclass

import numpy as np

from ...golden.formats import Arithmetic
from ...golden.layers import Activation, Convolution, MaxPool, Window
from ...golden.layers.activation import LEAKY_SLOPE
from ...golden.network import Array, Shape
from ...golden.quantization import FixedConvolution
from ..spec.command import LOWEST_FLOAT, FloatActivation
from ..spec.engine import TAPS, EngineConfig

__all__ = ["Task"]


def float_activation(activation: Activation) -> FloatActivation | None:
    """The finisher's setting that gives the activation's bits, if there is one."""
    if activation.slope is None:
        return {"linear": FloatActivation.LINEAR, "relu6": FloatActivation.RELU6}.get(activation.name)
    slope = np.asarray(activation.slope, np.float64)
    if np.all(slope == LEAKY_SLOPE):
        return FloatActivation.LEAKY
    return FloatActivation.SLOPE if np.all(slope == slope.astype(np.float32)) else None


@dataclass(frozen=True, eq=False)
class Task:
    """``operation`` on one image of ``input_shape`` (channels, rows, columns).

    For a connected layer, ``window`` covers the whole image.
    """

    operation: Convolution | FixedConvolution | MaxPool
    input_shape: Shape
    window: Window

    @property
    def is_pool(self) -> bool:
        return isinstance(self.operation, MaxPool)

    @property
    def is_pointwise(self) -> bool:
        """Whether the nine taps are nine channels."""
        return not self.is_pool and self.window.size == (1, 1)

    @property
    def output_shape(self) -> Shape:
        channels = self.input_shape[0] if isinstance(self.operation, MaxPool) else self.operation.filters
        return channels, *self.window.output_size((1, *self.input_shape))

    @property
    def groups(self) -> int:
        return 1 if isinstance(self.operation, MaxPool) else self.operation.groups

    @property
    def kernel_passes(self) -> int:
        """Passes that cover the window once."""
        return -(-math.prod(self.window.size) // TAPS)

    @property
    def host_part(self) -> str:
        """What the engine leaves undone, in words; empty if nothing."""
        if not isinstance(self.operation, Convolution):
            return ""
        if self.operation.separate_norm is not None:
            return "unfused batch norm, bias and activation"
        activation = self.operation.activation
        return f"activation ({activation.name})" if float_activation(activation) is None else ""

    def finish_on_host(self, values: Array) -> Array:
        """Apply :attr:`host_part` to the engine's output, (N, all channels, rows, columns)."""
        if not isinstance(self.operation, Convolution) or not self.host_part:
            return values
        with np.errstate(all="ignore"):
            if self.operation.separate_norm is not None:
                values = self.operation.add_bias(values)
            return self.operation.activation.reference(values)

    def settings(self, config: EngineConfig) -> dict[str, int]:
        """The fields of a command that say how to compute, rather than where."""
        operation = self.operation
        if isinstance(operation, MaxPool):
            formats = config.arithmetic
            lowest = -formats.data.highest - 1 if isinstance(formats, Arithmetic) else LOWEST_FLOAT
            return {"pool": 1, "pad_value": lowest}
        if isinstance(operation, FixedConvolution):
            return {
                "pad_value": int(operation.input_zero_point),
                "shift": int(operation.requantizer.shift),
                "zero_point": int(operation.requantizer.zero_point),
            }
        # A sum of one product adds nothing to it, so for 1x1 both orders are one chain.
        chained = operation.order == "gemm" or math.prod(operation.window.size) == 1
        activation = None if self.host_part else float_activation(operation.activation)
        return {"chained": chained, "activation": activation or FloatActivation.LINEAR}

    def parameters(self) -> tuple[Array, dict[str, Array]]:
        """The weights as (filters, channels / groups, taps), and the fields of the filters' records."""
        operation = self.operation
        assert not isinstance(operation, MaxPool)
        if isinstance(operation, FixedConvolution):
            weights, step = operation.weights, operation.requantizer
            records = {"bias": operation.bias, "positive": step.positive, "negative": step.negative}
        else:
            weights, bias = operation.fused
            slope = operation.activation.slope
            values = {
                "bias": bias if operation.separate_norm is None else 0,
                "slope": 0 if slope is None else slope,
            }
            records = {
                name: np.broadcast_to(np.asarray(value, np.float32).ravel(), len(weights)).view(np.uint32)
                for name, value in values.items()
            }
        return weights.reshape(len(weights), -1, math.prod(self.window.size)), records
