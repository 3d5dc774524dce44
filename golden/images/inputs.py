"""From the files that a user names to a network's input tensors."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from ..dumps import DumpOptions
from ..dumps.forms import SUFFIXES
from ..dumps.integers import options_as_keys, read_integers, read_reals
from ..errors import Macc9Error, errors_at, warn
from ..files import StrPath, read_text
from ..formats import FixedFormat
from ..network import Array, Input, Network, format_shape
from ..network.preprocessing import PRESETS, UNSTATED
from ..network.running import fit_input
from .fitting import fitted
from .pictures import read_picture
from .resize import letterbox, stretch

DECIMAL_POINT = re.compile(r"\.[0-9]|[0-9][eE]-")
TEXT_SUFFIXES = (".txt", ".dat", ".csv")
PICTURE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".ppm", ".pgm", ".gif", ".tif", ".tiff", ".webp", ".tga"}


def is_picture(path: StrPath) -> bool:
    """Any file but those whose suffix says that they hold numbers."""
    return Path(path).suffix.lower() not in {*SUFFIXES, *TEXT_SUFFIXES, ".npy"}


def image_paths(folder: StrPath) -> list[Path]:
    """The pictures and .npy tensors directly in ``folder``, by name. There is at least one."""
    paths = sorted(
        path
        for path in Path(folder).iterdir()
        if path.suffix.lower() in {*PICTURE_SUFFIXES, ".npy"} and not path.name.startswith(".")
    )
    if not paths:
        raise Macc9Error(f"{folder} has no pictures (.png, .jpg...) or .npy tensors. Check the folder's name")
    return paths


def prepare_picture(pixels: Array, tensor: Input) -> Array:
    """(C, H, W) bytes of any size, in RGB order, as one float32 input without a batch axis."""
    steps = tensor.preprocessing
    if steps is UNSTATED:
        warn(
            "the model's file does not say how it takes pictures, so it gets RGB values from 0 to 255. "
            f"To choose, add --preprocess with one of {', '.join(PRESETS)}"
        )
    if steps.channel_order == "bgr" and len(pixels) >= 3:
        pixels = pixels[[2, 1, 0, *range(3, len(pixels))]]
    if steps.filter == "darknet":
        levels = (np.arange(256) / steps.divisor).astype(np.float32)
        resize = letterbox if steps.resize == "letterbox" else stretch
        values = resize(levels[pixels], *tensor.shape[2:])
    else:
        values = (fitted(pixels, steps, *tensor.shape[2:]) / steps.divisor).astype(np.float32)
    if steps.mean is not None:
        values = values - steps.mean.astype(np.float32)
    if steps.std is not None:
        values = values / steps.std
    return values * np.float32(steps.scale)


def picture_input(pixels: Array, tensor: Input) -> Array:
    """:func:`prepare_picture` with a batch axis, in the layout of the model's file."""
    return tensor.to_file_layout(prepare_picture(pixels, tensor)[None])


def read_tensor(path: StrPath) -> Array:
    try:
        # Mapped, so that a header's absurd shape is refused before any memory is taken.
        return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError, OverflowError, SyntaxError, TypeError, TokenError) as error:
        raise Macc9Error(
            f"{path} is not a whole .npy file of numbers ({error}). Save it again with numpy.save"
        ) from None


def _read_codes(tensor: Input, format: FixedFormat, path: StrPath) -> Array:
    """From a file in any form that a dump may have."""
    given: dict[str, Any] = dict(tensor.file_options)
    options = DumpOptions.parse(**given).over(
        DumpOptions(type="int", width=format.bits, signed=format.signed)
    )
    with options_as_keys():
        codes = read_integers(path, options, count=math.prod(tensor.shape[1:]))
    return codes if codes.ndim > 1 else codes.reshape(tensor.file_shape[1:])


def _has_fractions(path: StrPath) -> bool:
    """Whether it is a text of real values, which cannot be codes."""
    if Path(path).suffix.lower() not in TEXT_SUFFIXES:
        return False
    try:
        return DECIMAL_POINT.search(read_text(path, "an input")) is not None and bool(
            (read_reals(path) % 1).any()
        )
    except Macc9Error:
        return False


def _read_for(tensor: Input, path: StrPath) -> Array:
    suffix = Path(path).suffix.lower()
    if suffix == ".npy":
        values = read_tensor(path)
    elif (
        tensor.takes_codes and tensor.encoding and suffix not in PICTURE_SUFFIXES and not _has_fractions(path)
    ):
        values = _read_codes(tensor, tensor.encoding.format, path)
    elif suffix in (*TEXT_SUFFIXES, ".bin"):
        values = read_reals(path)
        if values.ndim == 1 and values.size % math.prod(tensor.shape[1:]) == 0:
            values = values.reshape(-1, *tensor.file_shape[1:])
    elif len(tensor.shape) == 4:
        values = picture_input(read_picture(path, tensor.shape[1]), tensor)
    else:
        shape = format_shape(tensor.shape[1:])
        raise Macc9Error(f"{path}: a picture cannot fill an input of shape {shape}. Give a .npy tensor")
    with errors_at(path):
        return np.array(fit_input(tensor, values))


def read_input(path: StrPath, network: Network) -> Array:
    """A picture, prepared as ``network`` expects, or a .npy tensor as it is; with a batch axis."""
    return _read_for(network.inputs[0], path)


def read_inputs(paths: Sequence[StrPath], network: Network) -> dict[str, Array]:
    """One file for each of the network's inputs, in the order in which it declares them."""
    if len(paths) != len(network.inputs):
        names = ", ".join(tensor.name for tensor in network.inputs)
        raise Macc9Error(
            f"{network.source} needs one file for each input ({names}), but got {len(paths)}. Give -i once "
            "for each"
        )
    return {tensor.name: _read_for(tensor, path) for tensor, path in zip(network.inputs, paths, strict=True)}
