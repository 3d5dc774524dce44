"""Folders and lists of images, and their labels, laid out as Darknet users keep them."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..errors import Macc9Error, shorten, warn
from ..files import StrPath, read_text
from ..images.inputs import PICTURE_SUFFIXES
from ..network import Array, format_shape

__all__ = [
    "LabelledImage",
    "find_images",
    "read_boxes",
    "read_classified_images",
    "read_labelled_images",
    "read_packed_images",
]

IMAGE_SUFFIXES = tuple(sorted(PICTURE_SUFFIXES))
MAX_LIST_LENGTH = 256 << 20
MAX_PACKED_BYTES = 2 << 30
# Boxes that cross the edge of the picture are common; coordinates in pixels must still be caught.
_EDGE_ALLOWANCE = 0.5
_ROW = "class, centre x, centre y, width, height"


@dataclass(frozen=True, eq=False)
class LabelledImage:
    """``boxes`` has a row for each object: class, centre x, centre y, width, height, as fractions."""

    path: Path
    boxes: NDArray[np.float32]


def find_images(source: StrPath, suffixes: Sequence[str] = IMAGE_SUFFIXES) -> list[Path]:
    """The images in a folder and below it, those named by a list file, or the one image given."""
    path = Path(source)
    if path.is_dir():
        images = sorted(
            file
            for file in path.rglob("*")
            if file.suffix.lower() in suffixes
            and file.is_file()
            and not any(part.startswith(".") for part in file.relative_to(path).parts)
        )
    elif not path.exists():
        raise Macc9Error(f"{path}: expected a folder of images or a list of them, found no such file")
    elif path.suffix.lower() in suffixes:
        images = [path]
    else:
        images = [_listed_image(path, number, line) for number, line in _lines(path, "a list of images")]
    if not images:
        raise Macc9Error(f"{path}: expected images ({', '.join(suffixes)}), found none")
    return images


def read_labelled_images(source: StrPath, classes: int) -> list[LabelledImage]:
    """Images with their boxes. ``a.jpg`` has them in ``a.txt``, beside it or in a twin folder ``labels``."""
    label_files = {image: _label_file(image) for image in find_images(source)}
    unlabelled = [image for image, labels in label_files.items() if labels is None]
    if len(unlabelled) == len(label_files):
        raise Macc9Error(
            f"{source}: expected a label file for each image, such as {unlabelled[0].stem}.txt, found none"
        )
    if unlabelled:
        warn(
            f"{len(unlabelled)} of {len(label_files)} images have no label file and count as empty scenes; "
            f"the first is {unlabelled[0]}"
        )
    return [
        LabelledImage(image, read_boxes(labels, classes) if labels else np.empty((0, 5), np.float32))
        for image, labels in label_files.items()
    ]


def read_boxes(path: StrPath, classes: int) -> NDArray[np.float32]:
    """Read one Darknet label file into rows of class, centre x, centre y, width, height."""
    rows = []
    for position, (number, line) in enumerate(_lines(Path(path), "labels")):
        fields = [field.strip('"') for field in re.split(r"[\s,;]+", line) if field]
        is_title = position == 0 and fields and fields[0].lower().startswith(("class", "label"))
        if fields and not is_title:
            rows.append(_box(fields, classes, f"{path}, line {number}"))
    return np.array(rows, np.float32).reshape(-1, 5)


def read_classified_images(source: StrPath, names: Sequence[str], classes: int) -> list[tuple[Path, int]]:
    """Images with their class: the name or number of their folder, or else a name within the file's."""
    by_name = {str(index): index for index in range(classes)}
    by_name |= {name.casefold(): index for index, name in enumerate(names)}
    words = [name.casefold() for name in names if name and not name.isdecimal()]

    def class_of(image: Path) -> int:
        folder = image.absolute().parent.name.casefold()
        if (key := str(int(folder)) if folder.isdecimal() and folder not in by_name else folder) in by_name:
            return by_name[key]
        stem = image.stem.casefold()
        found = {word for word in words if word in stem}
        whole = sorted(word for word in found if not any(word in other for other in found - {word}))
        if len(whole) != 1:
            raise Macc9Error(
                f"{image}: expected a class name or a number below {classes} as its folder's name, or one "
                f"class name within its own, found {' and '.join(whole) or 'none'}"
            )
        return by_name[whole[0]]

    return [(image, class_of(image)) for image in find_images(source)]


def read_packed_images(path: StrPath, channels: int) -> tuple[Array, Array | None]:
    """``images`` of an .npz as (N, C, H, W), and its ``labels`` if any.

    Bytes are pictures, still to be prepared. Other numbers are inputs as they are.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_PACKED_BYTES:
                raise Macc9Error(f"{path}: expected at most {MAX_PACKED_BYTES >> 30} GB of arrays")
        with np.load(path) as arrays:
            if "images" not in arrays:
                raise Macc9Error(
                    f"{path}: expected an array named images, found {shorten(', '.join(arrays))}"
                )
            images, labels = arrays["images"], arrays.get("labels")
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError) as error:
        raise Macc9Error(
            f"{path}: expected a whole .npz file of numbers, found otherwise ({error})"
        ) from None
    if images.ndim == 3:
        images = images[:, None]
    if images.ndim < 2 or images.shape[1] != channels or images.size == 0:
        raise Macc9Error(
            f"{path}: expected images as N x {channels} x rows x columns, found {format_shape(images.shape)}"
        )
    return images, labels


def _lines(path: Path, what: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(read_text(path, what, MAX_LIST_LENGTH).split("\n"), 1):
        if (stripped := line.strip()) and not stripped.startswith("#"):
            yield number, stripped


def _listed_image(listing: Path, number: int, line: str) -> Path:
    name = line.strip('"').replace("\\", "/")
    # Darknet resolves names from the working folder; most other tools, from the list's own.
    for image in (listing.parent / name, Path(name)):
        if len(name) < 4096 and image.is_file():
            return image
    raise Macc9Error(f"{listing}, line {number}: expected the path of an image, found {shorten(line, 200)}")


def _label_file(image: Path) -> Path | None:
    parts = image.absolute().with_suffix(".txt").parts
    twins = [
        Path(*parts[:depth], "labels", *parts[depth + 1 :])
        for depth in reversed(range(len(parts) - 1))
        if parts[depth].lower() in ("images", "jpegimages")
    ]
    beside = [image.with_suffix(".txt"), image.with_suffix(".TXT")]
    return next((file for file in beside + twins if file.is_file()), None)


def _box(fields: list[str], classes: int, place: str) -> list[float]:
    try:
        label, x, y, width, height = map(float, fields)
    except ValueError:
        raise Macc9Error(
            f"{place}: expected five numbers ({_ROW}), found {shorten(' '.join(fields))}"
        ) from None
    if not (label.is_integer() and 0 <= label < classes):
        raise Macc9Error(f"{place}: expected a class from 0 to {classes - 1}, found {fields[0]}")
    low, high = -_EDGE_ALLOWANCE, 1 + _EDGE_ALLOWANCE
    if not (low <= x <= high and low <= y <= high and 0 <= width <= high and 0 <= height <= high):
        raise Macc9Error(
            f"{place}: expected a centre and size as fractions of the image, from 0 to 1, "
            f"found {' '.join(fields[1:])}"
        )
    return [label, x, y, width, height]
