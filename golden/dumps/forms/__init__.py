"""File forms. A reader gives :class:`Contents`, and knows nothing of networks."""

from pathlib import Path

import numpy as np

from ...errors import Macc9Error
from ...network import Array
from ..contents import Contents
from ..options import DumpOptions
from ..storage import Storage
from .numpy_files import read_npy, read_npz

SUFFIXES = {".npz": "npz", ".npy": "npy", ".bin": "bin", ".txt": "text"}
WRITTEN_SUFFIX = {"bin": ".bin", "npy": ".npy"}


def form_of(path: Path) -> str:
    return {".npz": "npz", ".npy": "npy"}.get(path.suffix, "bin")


def default_radix(form: str, radix: int | None) -> int | None:
    return None


def read_file(path: Path, form: str, options: DumpOptions, max_words: int) -> list[Contents]:
    if form == "bin":
        return [Contents(name=path.stem, source=str(path), kind="bytes", data=np.fromfile(path, np.uint8))]
    return read_npz(path) if form == "npz" else read_npy(path)


def write_file(path: Path, form: str, name: str, stored: Array, storage: Storage, radix: int | None) -> None:
    raise Macc9Error(f"{path}: cannot write the form {form}")
