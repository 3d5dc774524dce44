"""The line that tells a user what a quantised network computes."""

import re
from collections.abc import Iterable
from fractions import Fraction

from ..network import Layer, Network
from .convolution import FixedConvolution
from .settings import Settings

__all__ = ["describe", "dialect_name", "with_dialect"]

MAX_LISTED_OVERRIDES = 4


def dialect_name(network: Network) -> str | None:
    """The Darknet program that a network follows, in float or after quantisation."""
    found = re.search(r", dialect (\w+)", network.arithmetic)
    return found[1] if found else None


def with_dialect(words: str, original: Network) -> str:
    """The dialect still decides how batch norm is fused, and reorg, resizing and the head's layout."""
    name = dialect_name(original)
    return f"{words}, dialect {name}" if name else words


def describe(settings: Settings, layers: Iterable[Layer]) -> str:
    words = [str(settings.arithmetic)]
    if settings.needs_calibration and settings.powers_of_two:
        words.append("shifts only")
    slopes = {
        Fraction(int(operation.requantizer.negative[0]), int(operation.requantizer.positive[0]))
        for operation in (layer.operation for layer in layers)
        if isinstance(operation, FixedConvolution) and operation.activation.name == "leaky"
    }
    if len(slopes) == 1:
        words.append(f"leaky slope {slopes.pop()}")
    if settings.overrides:
        few = len(settings.overrides) <= MAX_LISTED_OVERRIDES
        words.append("except layers " + " and ".join(settings.overrides) if few else "with layer overrides")
    return ", ".join(words)
