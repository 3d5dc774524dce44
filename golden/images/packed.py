"""Small images packed into one .npz, as ``images`` and ``labels``."""

import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError

import numpy as np

from ..errors import Macc9Error, shorten
from ..files import StrPath
from ..network import Array, Network, format_shape
from .inputs import picture_input, read_input

__all__ = ["as_input", "is_packed", "read_packed_images", "read_packed_labels"]

MAX_PACKED_BYTES = 1 << 30
IMAGE_KEYS = ("images", "x", "x_test")
LABEL_KEYS = ("labels", "label", "y", "y_test")
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, TokenError, EOFError, MemoryError, OSError, OverflowError, RuntimeError,
    SyntaxError, TypeError, ValueError,
)  # fmt: skip


def is_packed(path: StrPath) -> bool:
    return Path(path).suffix.lower() == ".npz"


def read_packed_images(path: StrPath, network: Network) -> Array:
    """Pictures as bytes of any size, or other numbers in the input's shape. Both are laid out as it is."""
    tensor = network.inputs[0]
    images, shape = _member(path, IMAGE_KEYS), tensor.file_shape[1:]
    channel_axis = tensor.axes.index(1) if tensor.axes else 1
    if images.ndim == len(shape) == 3:
        images = np.expand_dims(images, channel_axis)
    are_pictures = images.dtype == np.uint8 and images.ndim == 4 and len(shape) == 3
    fits = images.shape[channel_axis] == tensor.shape[1] if are_pictures else images.shape[1:] == shape
    if images.size == 0 or not fits:
        raise Macc9Error(
            f"{path}: expected images as Nx{format_shape(shape)}, found {format_shape(images.shape)}"
        )
    return images


def read_packed_labels(path: StrPath, count: int, classes: int) -> list[int]:
    labels = _member(path, LABEL_KEYS).ravel()
    if len(labels) != count:
        raise Macc9Error(f"{path}: expected a label for each of {count} images, found {len(labels)}")
    if (wrong := np.flatnonzero(~np.isin(labels, np.arange(classes)))).size:
        raise Macc9Error(
            f"{path}: labels[{wrong[0]}]: expected a class from 0 to {classes - 1}, found {labels[wrong[0]]}"
        )
    return list(map(int, labels))


def as_input(source: Path | Array, network: Network) -> Array:
    """A file, or one of :func:`read_packed_images`, as the network takes it."""
    if isinstance(source, Path):
        return read_input(source, network)
    is_picture = source.dtype == np.uint8 and source.ndim == 3
    tensor = network.inputs[0]
    return picture_input(tensor.from_file_layout(source[None])[0], tensor)[0] if is_picture else source


def _member(path: StrPath, names: tuple[str, ...]) -> Array:
    """The array with the first of these names that is there."""
    try:
        with zipfile.ZipFile(path) as archive:
            name = next((one for one in names if f"{one}.npy" in archive.namelist()), names[0])
            if f"{name}.npy" not in archive.namelist():
                found = ", ".join(member.removesuffix(".npy") for member in archive.namelist())
                raise Macc9Error(f"{path}: expected an array named {name}, found {shorten(found)}")
            if archive.getinfo(f"{name}.npy").file_size > MAX_PACKED_BYTES:
                raise Macc9Error(
                    f"{path}: {name} is too large. Split it into files of at most {MAX_PACKED_BYTES >> 30} GB"
                )
            with archive.open(f"{name}.npy") as member:
                values = np.lib.format.read_array(member, allow_pickle=False)
    except _DAMAGE as error:
        reason = shorten(str(error), 80)
        raise Macc9Error(
            f"{path} is not a whole .npz file of numbers ({reason}). Save it again with numpy.savez"
        ) from None
    if values.dtype.kind not in "fiub":
        raise Macc9Error(f"{path}: expected {name} as numbers, found {values.dtype}")
    return values
