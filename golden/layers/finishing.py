"""What follows a convolution's sums in training: batch norm, bias and activation, in few passes."""

import math

import numpy as np

from ..errors import Macc9Error
from ..network.operation import Array, Gradients, Trace, Training
from .activation import Activation
from .batch_norm import BatchNorm

KEPT_STATISTICS = 0.99
BACKWARD_EPSILON = 1e-5


def trace_finish(
    training: Training, sums: Array, norm: BatchNorm | None, bias: Array, activation: Activation
) -> Trace:
    """Paths are those of a convolution. The backward pass overwrites ``sums``.

    Batch norm follows Darknet: the variance divides by N - 1, yet the backward pass assumes N and
    has an epsilon of its own, so it is not quite the derivative.
    """
    from ..kernels.native import training as loops
    from ..kernels.native.compiling import call, read_only

    channels, area, flat = sums.shape[1], math.prod(sums.shape[2:]), sums.reshape(-1)
    count = sums.size // channels
    mean = np.zeros(channels, np.float32)
    gain: Array = np.ones(channels, np.float32)
    factors, statistics = np.stack([gain, mean, mean]), {}
    if norm is not None:
        if count < 2:
            raise Macc9Error(
                "this batch norm cannot train on one image at a time. Make batch / subdivisions at least 2"
            )
        variance = np.empty_like(mean)
        call(loops.measure, flat, area, mean, variance)
        variance /= count - 1
        deviation = np.sqrt(variance + norm.epsilon) if norm.inside_root else np.sqrt(variance) + norm.epsilon
        gain = norm.scale / deviation
        softened = variance + BACKWARD_EPSILON
        direct = norm.scale / np.sqrt(softened)
        factors = np.stack([direct, direct / count, direct / (count * softened)])
        statistics = {
            "norm.mean": KEPT_STATISTICS * norm.mean + (1 - KEPT_STATISTICS) * mean,
            "norm.variance": KEPT_STATISTICS * norm.variance + (1 - KEPT_STATISTICS) * variance,
        }

    slope = activation.negative_slope
    fused = isinstance(slope, float | int)
    constants = area, mean, gain, read_only(bias), float(slope) if isinstance(slope, float | int) else 1.0
    output = np.empty_like(sums)
    call(loops.rectify, output.reshape(-1), flat, *constants)
    activated = None if fused else activation.trace(training, output)

    def backward(gradient: Array) -> Gradients:
        found: dict[str, Array] = {}
        if activated is not None:
            inner = activated.backward(gradient)
            gradient = inner.first
            found = {f"activation.{path}": value for path, value in inner.parameters.items()}
        totals = np.empty((2, channels), np.float32)
        call(loops.unrectify, flat, read_only(gradient), *constants, factors.reshape(-1), totals.reshape(-1))
        found["bias"] = totals[0]
        if norm is not None:
            found["norm.scale"] = totals[1] / deviation
        return Gradients((sums,), found)

    return Trace(output if activated is None else activated.output, backward, statistics)
