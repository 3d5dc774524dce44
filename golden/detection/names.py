"""Class names, from Darknet's .names and .data files and SSD's label maps."""

import re
from pathlib import Path

from ..errors import Macc9Error
from ..files import StrPath, read_text


def _data_value(data: Path, key: str) -> str | None:
    line = rf"^[ \t]*{key}[ \t]*=(.*)"
    match = re.search(line, read_text(data, "a .data file"), re.IGNORECASE | re.MULTILINE)
    return re.split(r"\s#", match[1])[0].strip().strip("\"'") if match else None


def data_entry(data: Path, key: str) -> Path:
    """The file that a .data file gives for ``key``, such as ``names`` or ``valid``."""
    if (value := _data_value(data, key)) is None:
        raise Macc9Error(f"{data} names no {key} file. Add a line '{key} = FILE'")
    named = Path(value.replace("\\", "/"))
    # Darknet resolves it from where it is run, which is usually the folder above cfg/.
    folder = data.absolute().parent
    for path in (named, folder / named, folder.parent / named, folder / named.name):
        if path.is_file():
            return path
    raise Macc9Error(
        f"{data}: its {key} file {named} is not in this folder or beside the .data file. Correct the path"
    )


def read_names(path: StrPath, classes: int, *, any_count: bool = False) -> tuple[str, ...]:
    """One name for each of ``classes``, from a list, a .data file that points to one, or SSD's label map."""
    if Path(path).suffix.lower() == ".prototxt":
        from ..readers.caffe import read_label_map

        return read_label_map(path, classes)
    is_data = Path(path).suffix.lower() == ".data"
    file = data_entry(Path(path), "names") if is_data else Path(path)
    names = tuple(filter(None, map(str.strip, read_text(file, "class names").split("\n"))))
    # Darknet's imagenet1k.data takes the start of a far longer list. One name too many is rather a title.
    if is_data and len(names) > classes + 1 and _data_value(Path(path), "classes") == str(classes):
        return names[:classes]
    if len(names) != classes and not (any_count and names):
        raise Macc9Error(
            f"{file} has {len(names)} names, but the model needs {classes}. Write one name on each "
            "line, with no title"
        )
    return names


def names_beside(model: StrPath) -> Path | None:
    """The model's own list of names, if one lies beside it."""
    candidates = (Path(model).with_suffix(".names"), Path(model).with_name("names.txt"))
    return next((path for path in candidates if path.is_file()), None)
