"""SSD's class names, in a file such as labelmap_voc.prototxt."""

from ...errors import Macc9Error
from ...files import StrPath
from .text import read_text_message


def read_label_map(path: StrPath, classes: int) -> tuple[str, ...]:
    """One name for each of ``classes``. Several items may share a label, and the first names it."""
    names: dict[int, str] = {}
    for item in read_text_message(path, "LabelMap").message.item:
        if not 0 <= item.label < classes:
            raise Macc9Error(f"{path}: expected labels from 0 to {classes - 1}, found {item.label}")
        names.setdefault(item.label, item.display_name or item.name)
    if len(names) < classes:
        missing = next(label for label in range(classes) if label not in names)
        raise Macc9Error(f"{path} has no item for label {missing}. Add an item for each of {classes} labels")
    return tuple(names[label] for label in range(classes))
