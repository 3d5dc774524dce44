"""Folders and lists of images, and their labels, laid out as Darknet users keep them."""

import io
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..errors import Macc9Error, shorten, warn
from ..files import MAX_TEXT_LENGTH, StrPath, read_text
from .inputs import PICTURE_SUFFIXES

__all__ = [
    "LabelledImage",
    "find_images",
    "read_boxes",
    "read_classified_images",
    "read_labelled_images",
]

IMAGE_SUFFIXES = tuple(sorted(PICTURE_SUFFIXES))
INPUT_SUFFIXES = (*IMAGE_SUFFIXES, ".npy")
MAX_LIST_LENGTH = 64 << 20
MAX_BOXES = 10_000
# Boxes that cross the edge of the picture are common; coordinates in pixels must still be caught.
_CENTRE_ALLOWANCE = 0.05
_LARGEST_SIZE = 1.5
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
        raise Macc9Error(f"{path}: no such file. Give a folder of images or a list of them")
    elif path.suffix.lower() in suffixes:
        images = [path]
    else:
        lines = _lines(path, "a list of images", MAX_LIST_LENGTH)
        images = [_listed_image(path, number, line) for number, line in lines]
    if not images:
        raise Macc9Error(
            f"{path} has no images. Give a folder or a list with files ending in {', '.join(suffixes)}"
        )
    return images


def read_labelled_images(source: StrPath, classes: int) -> list[LabelledImage]:
    """Images with their boxes. ``a.jpg`` has them in ``a.txt``, beside it or in a twin folder ``labels``."""
    label_files = {image: _label_file(image) for image in find_images(source)}
    unlabelled = [image for image, labels in label_files.items() if labels is None]
    if len(unlabelled) == len(label_files):
        raise Macc9Error(
            f"{source} has no labels. Add a label file for each image, such as {unlabelled[0].stem}.txt"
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
    for position, (number, line) in enumerate(_lines(Path(path), "labels", MAX_TEXT_LENGTH)):
        fields = _fields(line)
        is_title = position == 0 and fields and fields[0].lower().startswith(("class", "label"))
        if fields and not is_title:
            rows.append(_box(fields, classes, f"{path}, line {number}"))
        if len(rows) > MAX_BOXES:
            raise Macc9Error(f"{path} has too many labels. One image may have at most {MAX_BOXES:,} objects")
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
                f"{image}: its class is not clear, as its name holds "
                f"{' and '.join(whole) or 'no class name'}. Put it in a folder that is named after its "
                f"class, or after a class number below {classes}"
            )
        return by_name[whole[0]]

    return [(image, class_of(image)) for image in find_images(source)]


def _lines(path: Path, what: str, limit: int) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(io.StringIO(read_text(path, what, limit)), 1):
        if (stripped := line.strip()) and not stripped.startswith("#"):
            yield number, stripped


def _fields(line: str) -> list[str]:
    """Commas are decimal marks where the line has its five fields without them."""
    spaced = re.findall(r'[^\s;"]+', line.partition("#")[0])
    numbers = [field.strip(",").replace(",", ".") for field in spaced if field.strip(",")]
    return numbers if len(numbers) == 5 else re.findall(r"[^ ,]+", " ".join(spaced))


def _listed_image(listing: Path, number: int, line: str) -> Path:
    name = line.strip('"').replace("\\", "/")
    # Darknet resolves names from the working folder; most other tools, from the list's own.
    for image in (listing.parent / name, Path(name)):
        if os.path.isfile(image):  # noqa: PTH113 - Path.is_file raises on a name that is too long.
            return image
    raise Macc9Error(
        f"{listing}, line {number}: {shorten(line, 200)} is not the path of an image. Correct or remove "
        "that line"
    )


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
        raise Macc9Error(f"{place}: expected a class from 0 to {classes - 1}, found {shorten(fields[0])}")
    low, high = -_CENTRE_ALLOWANCE, 1 + _CENTRE_ALLOWANCE
    if not (
        low <= x <= high and low <= y <= high and 0 <= width <= _LARGEST_SIZE and 0 <= height <= _LARGEST_SIZE
    ):
        raise Macc9Error(
            f"{place}: expected a centre and size as fractions of the image, from 0 to 1, "
            f"found {shorten(' '.join(fields[1:]), 80)}"
        )
    return [label, x, y, width, height]
