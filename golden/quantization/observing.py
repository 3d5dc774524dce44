"""Watching a float network run on calibration inputs."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from ..errors import Macc9Error
from ..network import Array, Inputs, Network, Tensor, run_layers
from ..network.running import encode_inputs
from .structure import channel_count

__all__ = ["Observed", "Progress", "every_tensor", "no_progress", "observe"]

Progress = Callable[[Collection[Inputs], str], Iterable[Inputs]]
"""Wraps one pass over the inputs, given its title."""


def no_progress(samples: Collection[Inputs], title: str) -> Iterable[Inputs]:
    return samples


@dataclass(eq=False)
class Observed:
    """For each channel of one tensor: the extremes (zero included) and the mean of ``count`` values."""

    low: Array
    high: Array
    mean: Array
    count: int = 0


def every_tensor(network: Network, sample: Inputs) -> Iterator[tuple[Tensor, Array]]:
    """The inputs, then each layer's output."""
    for name, values in encode_inputs(network, sample).items():
        yield network.tensors[name], values
    yield from run_layers(network, sample)


def observe(network: Network, names: Collection[str], samples: Iterable[Inputs]) -> dict[str, Observed]:
    seen = {name: Observed(*np.zeros((3, channel_count(network.tensors[name].shape)))) for name in names}
    count = 0
    for count, sample in enumerate(samples, 1):
        for tensor, values in every_tensor(network, sample):
            if tensor.name not in seen:
                continue
            record, axes = seen[tensor.name], (0, 2, 3) if values.ndim == 4 else None
            record.low = np.minimum(record.low, values.min(axes))
            record.high = np.maximum(record.high, values.max(axes))
            if not np.isfinite(record.high - record.low).all():
                raise Macc9Error(
                    f"{network.source}: {tensor.name} has NaN or infinity on calibration input {count}. "
                    "Check that input and the weights"
                )
            record.count += values.size // len(record.mean)
            record.mean += (values.mean(axes, np.float64) - record.mean) / count
    if not count:
        raise Macc9Error(
            "an intN format needs sample inputs to set its ranges. Give at least one calibration input"
        )
    return seen
