"""Class names, from Darknet's .names and .data files and SSD's label maps."""

import re
from pathlib import Path

from ..errors import Macc9Error
from ..files import StrPath, read_text

NAMES_KEY = re.compile(r"^\s*names\s*=\s*(.*?)\s*(?:\s#.*)?$", re.IGNORECASE | re.MULTILINE)


def _names_file(data: Path) -> Path:
    match = NAMES_KEY.search(read_text(data, "a .data file"))
    if not match:
        raise Macc9Error(f"{data}: expected a line such as 'names = data/coco.names', found none")
    named = Path(match[1].strip("\"'").replace("\\", "/"))
    # Darknet resolves it from where it is run, which is usually the folder above cfg/.
    folder = data.absolute().parent
    for path in (named, folder / named, folder.parent / named, folder / named.name):
        if path.is_file():
            return path
    raise Macc9Error(f"{data}: expected the names file {named} here or beside the .data file, found none")


def read_names(path: StrPath, classes: int) -> tuple[str, ...]:
    """One name for each of ``classes``, from a list, a .data file that points to one, or SSD's label map."""
    if Path(path).suffix.lower() == ".prototxt":
        from ..caffe import read_label_map

        return read_label_map(path, classes)
    file = _names_file(Path(path)) if Path(path).suffix.lower() == ".data" else Path(path)
    names = tuple(filter(None, map(str.strip, read_text(file, "class names").split("\n"))))
    if len(names) != classes:
        raise Macc9Error(f"{file}: expected {classes} names, one a line with no title, found {len(names)}")
    return names


def names_beside(model: StrPath) -> Path | None:
    """The model's own list of names, if one lies beside it."""
    candidates = (Path(model).with_suffix(".names"), Path(model).with_name("names.txt"))
    return next((path for path in candidates if path.is_file()), None)
