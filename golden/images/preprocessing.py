"""Changing how a network takes pictures."""

import math
import re
from collections.abc import Container, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..errors import Macc9Error, errors_at, shorten, warn
from ..files import StrPath
from ..network import Array, Network, Preprocessing, format_shape
from ..network.preprocessing import PRESETS, Fit, fit_mean
from .inputs import read_tensor

Mean = StrPath | Sequence[float] | Array
Numbers = str | Sequence[float]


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
        raise Macc9Error(f"{shorten(str(mean))} cannot be read. Give {expected}") from None


def _std_values(std: Numbers, channels: int) -> Array:
    try:
        values = np.array(re.split(r"[,;\s]+", std.strip()) if isinstance(std, str) else std, np.float32)
    except ValueError:
        values = np.zeros(0, np.float32)
    if values.size not in (1, channels) or not ((values > 0) & np.isfinite(values)).all():
        raise Macc9Error(f"--std needs 1 or {channels} positive numbers, such as 0.229,0.224,0.225")
    return values.reshape(-1, 1, 1)


def _starting_point(network: Network, preset: str | None, changes: Container[str]) -> Preprocessing:
    """An imported model's own steps are only a default. Options about values replace all of those."""
    own, channels = network.inputs[0].preprocessing, network.inputs[0].shape[1]
    if preset is None:
        if network.output_names and any(name in changes for name in ("divisor", "mean", "std", "scale")):
            return replace(own, divisor=1.0, mean=None, std=None, scale=1.0)
        return own
    if preset not in PRESETS:
        raise Macc9Error(f"there is no preprocessing {shorten(preset)}. Choose from {', '.join(PRESETS)}")
    if np.size(PRESETS[preset].std) not in (1, channels):  # type: ignore[arg-type]
        raise Macc9Error(f"{network.source}: --preprocess {preset} needs 3 channels, but it has {channels}")
    return PRESETS[preset]


def with_preprocessing(
    network: Network,
    *,
    resize: Fit | None = None,
    mean: Mean | None = None,
    scale: float | None = None,
    channel_order: Literal["rgb", "bgr"] | None = None,
    preprocess: str | None = None,
    divisor: float | None = None,
    std: Numbers | None = None,
    pad_value: float | None = None,
) -> Network:
    """``network`` with these steps changed for its first input. None keeps a step as it is.

    ``preprocess`` names a whole set of steps, which the other options then change.
    """
    first, *others = network.inputs
    given: dict[str, Any] = {"resize": resize, "mean": mean, "scale": scale, "channel_order": channel_order}
    given |= {"divisor": divisor, "std": std, "pad_value": pad_value}
    changes = {name: value for name, value in given.items() if value is not None}
    if not changes and preprocess is None:
        return network
    if len(first.shape) != 4:
        shape = format_shape(first.shape)
        raise Macc9Error(
            f"{network.source}: its input of {shape} is not a picture. Leave out the options that prepare a "
            "picture"
        )
    if scale is not None and not math.isfinite(scale):
        raise Macc9Error(f"expected a finite scale, found {scale}")
    if divisor is not None and not 0 < divisor < math.inf:
        raise Macc9Error(f"--divisor must be a positive number, but is {divisor}")
    if pad_value is not None and not 0 <= pad_value <= 255:
        raise Macc9Error(f"--pad-value must be from 0 to 255, but is {pad_value:g}")
    if mean is not None:
        values = _mean_values(mean)
        with errors_at(mean):
            changes["mean"] = fit_mean(values, first.shape[1:])
    if std is not None:
        changes["std"] = _std_values(std, first.shape[1])
    steps = replace(_starting_point(network, preprocess, changes), **changes)
    if steps.filter == "darknet" and (steps.resize in ("corner", "crop") or pad_value is not None):
        steps = replace(steps, filter="opencv")
    if std is not None and changes["std"].max() < 1 and steps.divisor == steps.scale == 1:
        warn(
            "--std is below 1, but the picture's values run to 255. Add --divisor 255 if they should run to 1"
        )
    return replace(network, inputs=(replace(first, preprocessing=steps), *others))
