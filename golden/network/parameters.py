"""The arrays inside an operation, by dotted path such as ``norm.scale``."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

from .graph import Network
from .operation import Array, parameters

__all__ = ["parameters", "with_parameters", "with_weights"]

Holder = TypeVar("Holder")


def with_parameters(holder: Holder, arrays: Mapping[str, Array]) -> Holder:
    """A copy of ``holder`` in which the arrays at these paths are replaced."""
    changes: dict[str, Any] = {}
    for path, array in arrays.items():
        name, _, rest = path.partition(".")
        inner = changes.get(name, getattr(holder, name))
        changes[name] = with_parameters(inner, {rest: array}) if rest else array
    return replace(holder, **changes) if changes else holder  # type: ignore[type-var]


def with_weights(network: Network, arrays: Mapping[str, Mapping[str, Array]]) -> Network:
    """A copy of ``network`` with parameters replaced, by layer name and then by path."""
    layers = tuple(
        replace(layer, operation=with_parameters(layer.operation, arrays.get(layer.name, {})))
        for layer in network.layers
    )
    return replace(network, layers=layers, has_weights=True)
