"""``manifest.json``: what each file of a folder holds, and how it stores it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ..errors import Macc9Error
from ..files import read_text
from ..network import Shape
from .options import DumpOptions
from .storage import Storage

MANIFEST = "manifest.json"
MANIFEST_VERSION = 1
MAX_MANIFEST_LENGTH = 64 << 20

_FORMAT = "macc9-folder"
_STORAGE_KEYS = (*Storage.__dataclass_fields__, "form", "radix")


@dataclass(frozen=True)
class Entry:
    """One file. ``role`` is ``output`` for the layer's result, or ``input``, ``weights``, ``bias``..."""

    file: str
    layer: str
    role: str
    options: DumpOptions


def describe_file(
    file: str, layer: str, role: str, shape: Shape, form: str, radix: int, storage: Storage
) -> dict[str, Any]:
    stored = asdict(storage) | {"layout": str(storage.layout), "words": storage.words(shape)}
    return {
        "file": file,
        "layer": layer,
        "role": role,
        "shape": shape,
        "form": form,
        "radix": radix,
        **stored,
    }


def write_manifest(folder: Path, files: Sequence[Mapping[str, Any]], details: Mapping[str, Any]) -> None:
    document = {"format": _FORMAT, "version": MANIFEST_VERSION, **details, "files": files}
    (folder / MANIFEST).write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8", newline="\n")


def read_manifest(folder: Path) -> list[Entry] | None:
    """The folder's entries, or ``None`` if it has no manifest of ours."""
    path = folder / MANIFEST
    if not path.is_file():
        return None
    text = read_text(path, "a manifest", MAX_MANIFEST_LENGTH)
    if _FORMAT not in text:
        return None
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Macc9Error(f"{path}: expected JSON, found an error: {error}") from None
    if not isinstance(document, dict) or not isinstance(document.get("files"), list):
        raise Macc9Error(f"{path}: expected an object with a list of files")
    if (version := document.get("version")) != MANIFEST_VERSION:
        raise Macc9Error(f"{path}: expected version {MANIFEST_VERSION}, found {version!r:.40}. Update macc9")
    entries = []
    for number, item in enumerate(document["files"], 1):
        try:
            entries.append(_entry(item))
        except Macc9Error as error:
            raise Macc9Error(f"{path}, file {number}: {error}") from None
    return entries


def _entry(item: Any) -> Entry:
    if not isinstance(item, dict):
        raise Macc9Error(f"expected an object, found {item!r:.80}")
    for key in ("file", "layer", "role", "form", "type", "layout"):
        if not isinstance(item.get(key), str):
            raise Macc9Error(f"expected text as its {key}, found {item.get(key)!r:.80}")
    file = item["file"]
    if (
        not file
        or file.startswith(".")
        or len(file) > 255
        or not file.isprintable()
        or set(file) & set("/\\:")
    ):
        raise Macc9Error(f"expected the name of a file in the same folder, found {file!r:.80}")
    return Entry(
        file, item["layer"], item["role"], DumpOptions.parse(**{key: item.get(key) for key in _STORAGE_KEYS})
    )
