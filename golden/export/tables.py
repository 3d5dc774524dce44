"""The arrays and constants that hardware needs for one layer."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..formats import FixedFormat, steps
from ..integer import as_integer
from ..network import Action, Array, Layer, Network, Tensor

Settings = dict[str, int | float | str]


class Table(NamedTuple):
    """``values`` are codes of that ``format``, or floats. A kernel has its filters first."""

    role: str
    values: Array
    format: FixedFormat | None = None
    is_kernel: bool = False
    is_map: bool = False


def tables(layer: Layer, arguments: Sequence[Array]) -> Iterator[Table]:
    operation = layer.operation
    for name, table in operation.tables().items():
        values = table.values.ravel() if name == "activation_table" else table.values
        yield Table(
            name,
            values,
            _format(table),
            is_kernel=name == "weights" and operation.core.action is Action.CONVOLVE,
        )
    for name, table in operation.inner_tensors(*arguments).items():
        yield Table(name, table.values, _format(table), is_map=True)
    if layer.encoding is not None:
        yield Table("scales", np.array(layer.encoding.scales, np.float32))


def _format(table: steps.Table) -> FixedFormat | None:
    if table.values.dtype.kind == "f":
        return None
    return table.format or FixedFormat(max(steps.signed_bits(*table.bounds), 2))


def settings(network: Network, layer: Layer) -> Settings:
    """Shapes, the window, and the numbers that belong to the layer as a whole."""
    found: Settings = {"kind": layer.kind}
    if layer.inputs:
        found |= tensor_settings(network.tensors[layer.inputs[0]], "in_")
    return found | tensor_settings(layer, "out_") | layer.operation.constants()


def spelled_steps(layer: Layer) -> dict[str, dict[str, list[str]]]:
    """An integer layer's steps, place by place. Their names are the roles of its tables."""
    if integer := as_integer(layer.operation.core):
        return {
            "steps": {place: list(map(str, listed)) for place, listed in integer.places.items() if listed}
        }
    return {}


def tensor_settings(tensor: Tensor, prefix: str) -> Settings:
    found: Settings = {"size": int(np.prod(tensor.shape[1:]))}
    if len(tensor.shape) in (2, 4):
        found |= dict(zip(("channels", "height", "width"), (*tensor.shape[1:], 1, 1), strict=False))
    if encoding := tensor.encoding:
        found |= {
            "format": str(encoding.format),
            "bits": encoding.format.bits,
            "zero_point": encoding.zero_point,
        }
        if encoding.format.is_ap_fixed:
            found["fraction_bits"] = encoding.format.fraction_bits
    return {prefix + key: value for key, value in found.items()}
