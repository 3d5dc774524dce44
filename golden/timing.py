"""How long the golden model takes, layer by layer."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .kernels.policy import expect_much_work
from .network import Array, Inputs, Layer, Network, run_layers
from .network.running import Compute, forward


@dataclass(frozen=True)
class Timing:
    """Wall-clock seconds: of the ``first`` pass, which fuses weights and loads kernels, then medians."""

    first: float
    forward: float
    layers: dict[str, float]


def time_network(
    network: Network,
    inputs: Inputs,
    *,
    runs: int = 5,
    compute: Compute = forward,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Timing:
    expect_much_work()
    passes: list[float] = []
    by_layer: dict[str, list[float]] = {layer.name: [] for layer in network.layers}

    def timed(layer: Layer, arguments: Sequence[Array]) -> Array:
        start = time.perf_counter()
        output = compute(layer, arguments)
        by_layer[layer.name].append(time.perf_counter() - start)
        return output

    for number in range(runs + 1):
        start = time.perf_counter()
        for _ in run_layers(network, inputs, timed):
            pass
        passes.append(time.perf_counter() - start)
        on_progress(number + 1, runs + 1)
    medians = {name: float(np.median(seconds[1:])) for name, seconds in by_layer.items()}
    return Timing(passes[0], float(np.median(passes[1:])), medians)
