"""How a picture becomes an input."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..errors import Macc9Error
from .operation import Array, Shape, format_shape


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """How a picture becomes an input: ``(resize(byte / divisor) - mean) * scale``.

    ``mean`` broadcasts against (C, H, W), in the network's channel order.
    """

    resize: Literal["stretch", "letterbox"] = "stretch"
    divisor: float = 255.0
    mean: Array | None = None
    scale: float = 1.0
    channel_order: Literal["rgb", "bgr"] = "rgb"


def fit_mean(values: Array, shape: Shape) -> Array:
    """A mean that broadcasts against a picture of ``shape``."""
    channels, rows, columns = shape
    if not np.isfinite(values).all():
        raise Macc9Error("expected a finite mean")
    if values.size in (1, channels):
        return values.reshape(-1, 1, 1)
    if values.ndim >= 2 and values.size == channels * math.prod(values.shape[-2:]):
        # Caffe subtracts the mean and then crops, so a larger mean lends its centre.
        top, left = (values.shape[-2] - rows) // 2, (values.shape[-1] - columns) // 2
        if min(top, left) >= 0:
            return values.reshape(channels, *values.shape[-2:])[:, top : top + rows, left : left + columns]
    raise Macc9Error(
        f"expected a mean of 1 or {channels} values, or a picture of at least {format_shape(shape)}, "
        f"found {format_shape(values.shape)}"
    )
