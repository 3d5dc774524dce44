"""Repeatable random weights and inputs, for trying a network before it is trained."""

import math

import numpy as np

from .network import Array, Network
from .network.parameters import parameters, with_weights

RANGES = {"bias": (-0.3, 0.3), "mean": (-0.3, 0.3), "scale": (0.75, 1.25), "variance": (0.5, 1.5)}


def _uniform(bits: np.random.PCG64, shape: tuple[int, ...], low: float, high: float) -> Array:
    # NumPy promises a stable stream only for a bit generator's raw output.
    fractions = (bits.random_raw(math.prod(shape)) >> np.uint64(40)).astype(np.float32) / np.float32(1 << 24)
    return (np.float32(low) + np.float32(high - low) * fractions).reshape(shape)


def seeded_weights(network: Network, seed: int) -> Network:
    """``network`` with random weights, scaled so that values neither die out nor blow up with depth."""
    bits = np.random.PCG64([seed, 0])
    arrays: dict[str, dict[str, Array]] = {}
    for layer in network.layers:
        arrays[layer.name] = own = {}
        for path, array in parameters(layer.operation).items():
            role = path.rpartition(".")[2]
            if role == "weights":
                bound = math.sqrt(4 / max(1, network.macs(layer) // math.prod(layer.shape)))
                own[path] = _uniform(bits, array.shape, -bound, bound)
            elif role in RANGES:
                own[path] = _uniform(bits, array.shape, *RANGES[role])
    return with_weights(network, arrays)


def seeded_inputs(network: Network, seed: int) -> dict[str, Array]:
    """Noise from 0 to 1 for each input."""
    bits = np.random.PCG64([seed, 1])
    return {tensor.name: _uniform(bits, tensor.file_shape, 0, 1) for tensor in network.inputs}
