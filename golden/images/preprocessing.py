"""Changing how a network takes pictures."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..errors import Macc9Error, errors_at, shorten
from ..files import StrPath
from ..network import Array, Network, format_shape
from ..network.preprocessing import fit_mean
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
        values = _mean_values(mean)
        with errors_at(mean):
            changes["mean"] = fit_mean(values, first.shape[1:])
    changed = replace(first, preprocessing=replace(first.preprocessing, **changes))
    return replace(network, inputs=(changed, *others))
