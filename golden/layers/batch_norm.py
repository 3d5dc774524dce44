"""Batch normalisation: applied after a sum, or fused into the weights before it."""

from dataclasses import dataclass

import numpy as np

from ..network import Array
from .activation import per_channel, wide


@dataclass(frozen=True, eq=False)
class BatchNorm:
    """``(x - mean) / deviation * scale`` for each channel. The shift is the owning layer's bias.

    The deviation is ``sqrt(variance + epsilon)`` if ``inside_root``, else ``sqrt(variance) + epsilon``.
    """

    scale: Array
    mean: Array
    variance: Array
    epsilon: float = 1e-6
    inside_root: bool = False

    def apply(self, x: Array) -> Array:
        epsilon = np.float32(self.epsilon)
        if self.inside_root:
            deviation = np.sqrt(wide(self.variance + epsilon))
        else:
            deviation = np.sqrt(wide(self.variance)) + epsilon
        normalised = (x - per_channel(self.mean, x)) / per_channel(deviation, x)
        return normalised.astype(np.float32) * per_channel(self.scale, x)

    def fuse(self, weights: Array, bias: Array) -> tuple[Array, Array]:
        """Weights (filters first) and bias that include the normalisation."""
        per_filter = (slice(None), *[None] * (weights.ndim - 1))
        fused = np.empty(weights.shape, np.float32)
        if self.inside_root:
            root = np.sqrt(wide(self.variance) + self.epsilon)
            np.multiply(weights, (self.scale / root)[per_filter], out=fused, casting="same_kind")
            return fused, (bias - wide(self.scale) * self.mean / root).astype(np.float32)
        deviation = np.sqrt(self.variance) + np.float32(self.epsilon)
        np.multiply(weights, self.scale[per_filter], out=fused)
        fused /= deviation[per_filter]
        return fused, bias - self.scale * self.mean / deviation
