"""Writing a folder with a file for each tensor, and a manifest."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...errors import Macc9Error, warn
from ...network import Array
from ..forms import find_form, find_writer, written_radix
from ..forms.form import StoredArray
from ..manifest import MANIFEST, describe_file, read_manifest, write_manifest
from ..storage import Storage


@dataclass
class Folder:
    """Files go to ``scratch`` until all are written. ``details`` go into the manifest."""

    scratch: Path
    files: list[dict[str, Any]] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)

    def add(
        self, stem: str, layer: str, role: str, tensor: Array, form: str, radix: int | None, storage: Storage
    ) -> None:
        name, radix = f"{stem}_{role}", written_radix(form, radix)
        file = name + find_form(form).suffixes[0]
        if (self.scratch / file).exists():
            raise Macc9Error(
                f"expected a file name for each array, found two that want {file}. Rename a layer"
            )
        with (self.scratch / file).open("wb") as opened:
            find_writer(form)(opened, StoredArray(name, storage.layout.store(tensor), storage, radix))
        self.files.append(describe_file(file, layer, role, tensor.shape, form, radix, storage))


@contextmanager
def open_folder(path: Path) -> Iterator[Folder]:
    """If the block fails, ``path`` stays as it was. Other files in it are left alone."""
    if path.exists() and not path.is_dir():
        raise Macc9Error(f"{path}: expected a folder to write to, found a file")
    earlier = read_manifest(path)
    if (path / MANIFEST).exists() and earlier is None:
        raise Macc9Error(f"{path / MANIFEST}: expected a manifest of macc9's to replace, found another file")
    existed = path.exists()
    path.mkdir(parents=True, exist_ok=True)
    folder = Folder(Path(tempfile.mkdtemp(prefix=".partial-", dir=path)))
    try:
        yield folder
        write_manifest(folder.scratch, folder.files, folder.details)
        for file in sorted(folder.scratch.iterdir(), key=lambda file: file.name == MANIFEST):
            file.replace(path / file.name)
        unlisted = {entry.file for entry in earlier or ()} - {file["file"] for file in folder.files}
        if stale := sorted(name for name in unlisted if (path / name).exists()):
            warn(f"{path} still has files of an earlier run, such as {stale[0]} ({len(stale)} in all)")
    finally:
        shutil.rmtree(folder.scratch)
        if not existed and not any(path.iterdir()):
            path.rmdir()
