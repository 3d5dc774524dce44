"""How a picture becomes an input."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ..errors import Macc9Error
from ..formats import Encoding
from .operation import Array, Shape, format_shape

Fit = Literal["stretch", "letterbox", "corner", "crop"]


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """How a picture becomes an input: ``(resize(byte / divisor) - mean) / std * scale``.

    ``mean`` and ``std`` broadcast against (C, H, W), in the network's channel order. ``filter`` is whose
    bilinear resizing is followed. Darknet's can only stretch, or letterbox on grey. With the others, the
    byte ``pad_value`` fills the rest of a ``letterbox`` or ``corner``, and a ``crop`` keeps ``crop_share``
    of the shorter side.
    """

    resize: Fit = "stretch"
    divisor: float = 255.0
    mean: Array | None = None
    scale: float = 1.0
    channel_order: Literal["rgb", "bgr"] = "rgb"
    std: Array | None = None
    filter: Literal["darknet", "opencv", "pillow"] = "darknet"
    pad_value: float = 114.0
    crop_share: float = 1.0

    @property
    def gain(self) -> Array:
        """What multiplies a value after the mean has been subtracted."""
        return np.asarray(np.float32(self.scale) / (1 if self.std is None else self.std))

    def __str__(self) -> str:
        def numbers(values: Array) -> str:
            return ",".join(f"{value:g}" for value in values.flat) if values.size <= 4 else "a picture"

        words = [self.resize, self.channel_order.upper(), f"0 to {255 / self.divisor:g}"]
        words += [f"minus {numbers(self.mean)}"] if self.mean is not None and self.mean.any() else []
        words += [f"divided by {numbers(self.std)}"] if self.std is not None else []
        return ", ".join(words + [f"times {self.scale:g}"] * (self.scale != 1))


def _by_channel(*values: float) -> Array:
    return np.array(values, np.float32).reshape(-1, 1, 1)


PRESETS = {
    "bytes": Preprocessing(divisor=1.0, filter="opencv"),
    "ultralytics": Preprocessing("letterbox", filter="opencv"),
    "yolox": Preprocessing("corner", divisor=1.0, channel_order="bgr", filter="opencv"),
    "imagenet": Preprocessing(
        "crop",
        mean=_by_channel(0.485, 0.456, 0.406),
        std=_by_channel(0.229, 0.224, 0.225),
        filter="pillow",
        crop_share=0.875,
    ),
    "inception": Preprocessing(divisor=127.5, mean=_by_channel(1), filter="opencv"),
}


# A model's file does not say how it takes pictures. Using this object for one gives a warning.
UNSTATED = replace(PRESETS["bytes"])


def default_for_imported(encoding: Encoding | None) -> Preprocessing:
    """A float input takes a picture's bytes as they are. For an integer one, they span its codes."""
    if encoding is None or len(encoding.scales) > 1:
        return UNSTATED
    return replace(
        UNSTATED, mean=_by_channel(encoding.zero_point - encoding.format.lowest), scale=encoding.scales[0]
    )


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
