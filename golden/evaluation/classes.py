"""How many classes a network tells apart, and what they are called."""

import math
from dataclasses import replace

from ..detection.layouts import OutputLayout
from ..detection.names import names_beside, read_names
from ..detection.objects import heads
from ..errors import Macc9Error, warn
from ..files import StrPath
from ..network import Network

__all__ = ["class_count", "with_class_names"]


def class_count(network: Network) -> int:
    """The classes of a detector's head, or else the values in the last layer."""
    found = heads(network)
    return found[-1][1].classes if found else math.prod(network.layers[-1].shape[1:])


def with_class_names(network: Network, path: StrPath | None = None) -> Network:
    """``network`` with the names in ``path``; by default its own, or else those that lie beside it."""
    if path is not None:
        is_open = any(
            isinstance(head, OutputLayout) and head.name in ("end2end", "pose") for _, head in heads(network)
        )
        return replace(network, class_names=read_names(path, class_count(network), any_count=is_open))
    if not network.class_names and (beside := names_beside(network.source)):
        try:
            return with_class_names(network, beside)
        except Macc9Error as error:
            warn(f"{error}; classes keep their numbers")
    return network
