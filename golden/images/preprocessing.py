"""Changing how a network takes pictures."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..errors import Macc9Error, shorten
from ..files import StrPath
from ..network import Array, Network, Shape, format_shape
from .inputs import read_tensor

Mean = StrPath | Sequence[float] | Array


def _mean_values(mean: Mean) -> Array:
    if isinstance(mean, Sequence | np.ndarray) and not isinstance(mean, str):
        return np.asarray(mean, np.float32)
    path = Path(mean)
    if path.suffix.lower() == ".npy":
        return np.array(read_tensor(path), np.float32)
    if path.suffix.lower() == ".binaryproto":
        from ..readers.caffe import read_mean

        return read_mean(path)
    try:
        return np.array([float(item) for item in re.split(r"[,;\s]+", str(mean).strip())], np.float32)
    except ValueError:
        expected = "a mean such as 104,117,123, or a .binaryproto or .npy file"
        raise Macc9Error(f"expected {expected}, found {shorten(str(mean))}") from None


def _fit_mean(mean: Mean, shape: Shape) -> Array:
    values = _mean_values(mean)
    channels, rows, columns = shape
    if not np.isfinite(values).all():
        raise Macc9Error(f"{mean}: expected a finite mean")
    if values.size in (1, channels):
        return values.reshape(-1, 1, 1)
    if values.ndim >= 2 and values.size == channels * math.prod(values.shape[-2:]):
        # Caffe subtracts the mean and then crops, so a larger mean lends its centre.
        top, left = (values.shape[-2] - rows) // 2, (values.shape[-1] - columns) // 2
        if min(top, left) >= 0:
            return values.reshape(channels, *values.shape[-2:])[:, top : top + rows, left : left + columns]
    raise Macc9Error(
        f"{mean}: expected a mean of 1 or {channels} values, or a picture of at least {format_shape(shape)}, "
        f"found {format_shape(values.shape)}"
    )


def with_preprocessing(
    network: Network,
    *,
    resize: Literal["stretch", "letterbox"] | None = None,
    mean: Mean | None = None,
    scale: float | None = None,
    channel_order: Literal["rgb", "bgr"] | None = None,
) -> Network:
    """``network`` with these steps changed for its first input. None keeps a step as it is."""
    first, *others = network.inputs
    given: dict[str, Any] = {"resize": resize, "mean": mean, "scale": scale, "channel_order": channel_order}
    changes = {name: value for name, value in given.items() if value is not None}
    if not changes:
        return network
    if len(first.shape) != 4:
        shape = format_shape(first.shape)
        raise Macc9Error(f"{network.source}: expected an input that is a picture, found one of {shape}")
    if scale is not None and not math.isfinite(scale):
        raise Macc9Error(f"expected a finite scale, found {scale}")
    if mean is not None:
        changes["mean"] = _fit_mean(mean, first.shape[1:])
    changed = replace(first, preprocessing=replace(first.preprocessing, **changes))
    return replace(network, inputs=(changed, *others))
