"""Small images packed into one .npz, as ``images`` and ``labels``."""

import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError

import numpy as np

from ..errors import Macc9Error, shorten
from ..files import StrPath
from ..network import Array, Network, format_shape
from .inputs import prepare_picture, read_input

__all__ = ["as_input", "is_packed", "read_packed_images", "read_packed_labels"]

MAX_PACKED_BYTES = 1 << 30
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, TokenError, EOFError, MemoryError, OSError, OverflowError, RuntimeError,
    SyntaxError, TypeError, ValueError,
)  # fmt: skip


def is_packed(path: StrPath) -> bool:
    return Path(path).suffix.lower() == ".npz"


def read_packed_images(path: StrPath, network: Network) -> Array:
    """Pictures as (N, C, H, W) bytes of any size, or other numbers in the shape of the network's input."""
    images, shape = _member(path, "images"), network.inputs[0].shape[1:]
    if images.ndim == len(shape) == 3:
        images = images[:, None]
    are_pictures = images.dtype == np.uint8 and images.ndim == 4 and len(shape) == 3
    if images.size == 0 or not (images.shape[1] == shape[0] if are_pictures else images.shape[1:] == shape):
        raise Macc9Error(
            f"{path}: expected images as Nx{format_shape(shape)}, found {format_shape(images.shape)}"
        )
    return images


def read_packed_labels(path: StrPath, count: int, classes: int) -> list[int]:
    labels = _member(path, "labels").ravel()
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
    return prepare_picture(source, network.inputs[0]) if is_picture else source


def _member(path: StrPath, name: str) -> Array:
    try:
        with zipfile.ZipFile(path) as archive:
            if f"{name}.npy" not in archive.namelist():
                found = ", ".join(member.removesuffix(".npy") for member in archive.namelist())
                raise Macc9Error(f"{path}: expected an array named {name}, found {shorten(found)}")
            if archive.getinfo(f"{name}.npy").file_size > MAX_PACKED_BYTES:
                raise Macc9Error(
                    f"{path}: expected {name} of at most {MAX_PACKED_BYTES >> 30} GB, found more"
                )
            with archive.open(f"{name}.npy") as member:
                values = np.lib.format.read_array(member, allow_pickle=False)
    except _DAMAGE as error:
        reason = shorten(str(error), 80)
        raise Macc9Error(
            f"{path}: expected a whole .npz file of numbers, found otherwise ({reason})"
        ) from None
    if values.dtype.kind not in "fiub":
        raise Macc9Error(f"{path}: expected {name} as numbers, found {values.dtype}")
    return values
