"""Which rule each runtime uses for each kind of operator. docs/imported.md has the same table."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ...errors import Macc9Error, shorten
from .scaling import Scaling, in_256ths, in_float32, in_float64, once, twice, twice_in_blocks, twice_ties_up


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """``other`` scales in every operator that has no field of its own.

    ``ratio_type`` is the type in which the scales of a convolution or a product become one ratio.
    """

    name: str
    other_names: tuple[str, ...]
    convolution: Scaling = twice
    depthwise: Scaling = twice
    connected: Scaling = twice
    product: Scaling = twice
    requantize: Scaling = twice
    leaky: Scaling = twice
    other: Scaling = twice
    ratio_type: Literal["float32", "float64"] = "float64"
    add: Literal["widened", "one shift"] = "widened"
    mean: Literal["divided multiplier", "rounded offset", "float32"] = "divided multiplier"
    softmax: Literal["fixed point", "float32"] = "fixed point"
    sigmoid: Literal["fixed point", "float32"] = "fixed point"
    quantize: Literal["divide", "multiply"] = "divide"
    fallback: "Dialect | None" = None

    def unless(self, declines: bool | np.bool_) -> "Dialect":
        """XNNPACK leaves the layers that it ``declines`` to LiteRT's own kernels."""
        return self.fallback if declines and self.fallback else self


MICRO = Dialect(name="tflite-micro", other_names=("micro", "tflm"))
REFERENCE = Dialect(
    name="litert-reference", other_names=("ref", "reference"), connected=in_float64, sigmoid="float32"
)
OPTIMIZED = replace(
    REFERENCE,
    name="litert-optimized",
    other_names=("opt", "optimized", "optimised", "litert-optimised", "litert-builtin"),
    convolution=twice_ties_up,
    depthwise=twice_in_blocks,
    connected=twice_ties_up,
    requantize=twice_ties_up,
    mean="rounded offset",
    softmax="float32",
    quantize="multiply",
)
XNNPACK = replace(
    OPTIMIZED,
    name="xnnpack",
    other_names=("xnn", "litert-xnnpack"),
    convolution=in_float32,
    depthwise=in_float32,
    connected=in_float32,
    product=in_float32,
    requantize=in_256ths,
    leaky=in_256ths,
    ratio_type="float32",
    add="one shift",
    mean="float32",
    fallback=OPTIMIZED,
)
SINGLE_ROUNDING = Dialect(
    name="single-rounding",
    other_names=("single",),
    convolution=once,
    depthwise=once,
    connected=once,
    product=once,
    requantize=once,
    leaky=once,
    other=once,
)
DIALECTS = (MICRO, REFERENCE, OPTIMIZED, XNNPACK, SINGLE_ROUNDING)


def find_dialect(name: str | None) -> Dialect:
    if name is None:
        return MICRO
    for dialect in DIALECTS:
        if name.strip().lower().replace("_", "-") in (dialect.name, *dialect.other_names):
            return dialect
    names = ", ".join(dialect.name for dialect in DIALECTS)
    raise Macc9Error(f"{shorten(name)} is not a dialect of TFLite. Choose one of {names}")
