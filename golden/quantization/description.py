"""The line that tells a user what a quantised network computes."""

from collections.abc import Iterable
from fractions import Fraction

from ..integer import as_integer_convolution
from ..network import Layer, Numerics
from .settings import Settings

__all__ = ["describe"]

MAX_LISTED_OVERRIDES = 4


def describe(settings: Settings, layers: Iterable[Layer], source: Numerics) -> Numerics:
    """The dialect still decides how batch norm is fused, and reorg, resizing and the head's layout."""
    formats, words = settings.arithmetic, []
    if settings.bias_format:
        words.append(f"{settings.bias_type} bias")
    if settings.needs_calibration and settings.powers_of_two:
        words.append("shifts only")
    convolutions = filter(None, (as_integer_convolution(layer.operation) for layer in layers))
    slopes = {
        Fraction(int(tables["negative_multipliers"].values[0]), int(tables["multipliers"].values[0]))
        for tables in (one.tables() for one in convolutions if one.activation.name == "leaky")
    }
    if len(slopes) == 1:
        words.append(f"leaky slope {slopes.pop()}")
    if settings.overrides:
        few = len(settings.overrides) <= MAX_LISTED_OVERRIDES
        words.append("except layers " + " and ".join(settings.overrides) if few else "with layer overrides")
    return Numerics(
        format=str(formats.data),
        weight_format=str(formats.weights),
        acc_format=str(formats.accumulator).removesuffix("<AP_TRN,AP_WRAP>"),
        notes=tuple(words),
        framework=source.framework if source.is_imported else None,
        dialect=source.dialect,
    )
