"""File forms. A reader gives :class:`Contents`, and knows nothing of networks."""

import codecs
import re
from pathlib import Path

import numpy as np

from ...errors import Macc9Error
from ...network import Array
from ..contents import Contents
from ..options import DumpOptions
from ..storage import Storage
from .c_arrays import has_arrays, read_c_arrays, write_c_array
from .coe import read_coe, write_coe
from .mif import read_mif, write_mif
from .numpy_files import read_npy, read_npz, write_npy
from .plain import read_plain, write_plain

_SUFFIXES_OF = {
    "npz": ".npz",
    "npy": ".npy",
    "bin": ".bin .raw",
    "hex": ".hex .mem .memh .vmem",
    "coe": ".coe",
    "mif": ".mif",
    "c": ".h .hpp .c .cpp",
    "text": ".dat .txt .csv .tsv .out",
}
SUFFIXES = {suffix: form for form, suffixes in _SUFFIXES_OF.items() for suffix in suffixes.split()}
WRITTEN_SUFFIX = {form: suffixes.split()[0] for form, suffixes in _SUFFIXES_OF.items()}

_HEAD_BYTES = 1 << 16
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f\x7f]")


def form_of(path: Path) -> str:
    """By the file's first bytes, since a ``check.txt`` is binary and a ``.mif`` may be bare digits."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    named = SUFFIXES.get(path.suffix.lower())
    if head.startswith(b"\x93NUMPY") or (head and named == "npy"):
        return "npy"
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")) or (head and named == "npz"):
        return "npz"
    if head[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) and re.fullmatch(
        rb"\0?(?:[\t-~]\0)+.?", head[2:66], re.S
    ):
        raise Macc9Error(f"{path}: expected UTF-8 or ASCII text, found UTF-16. Save it again as UTF-8")
    if not _is_text(head, named):
        return "bin"
    if named == "coe" or re.search(rb"memory_initialization_|coefdata\s*=", head, re.I):
        return "coe"
    if re.search(rb"\bCONTENT\s+BEGIN\b", head, re.I) or (named == "mif" and b"=" in head):
        return "mif"
    if has_arrays(head):
        return "c"
    return "hex" if named in ("hex", "mif") else "text"


def _is_text(head: bytes, named: str | None) -> bool:
    if named in ("hex", "coe", "mif", "c"):
        return bool(head)
    if named == "bin":
        return len(head) > 32 and b"\n" in head and bool(re.fullmatch(rb"[0-9a-fxzXZ@_/\s]+", head))
    # A stray control byte far down is an error on its line, not a sign of a binary file.
    mostly_ascii = sum(byte > 127 for byte in head) < len(head) / 3
    return (
        mostly_ascii
        and len(_CONTROL.findall(head)) <= len(head) // 1000
        and bool(re.search(rb"[\s,;]|^[\w.+-]{1,30}$", head))
    )


def read_file(path: Path, form: str, options: DumpOptions, max_words: int) -> list[Contents]:
    """``max_words`` bounds addresses, so that a small file cannot ask for a huge memory."""
    match form:
        case "bin":
            return [
                Contents(name=path.stem, source=str(path), kind="bytes", data=np.fromfile(path, np.uint8))
            ]
        case "npz":
            return read_npz(path)
        case "npy":
            return read_npy(path)
        case "coe":
            return read_coe(path)
        case "mif":
            return read_mif(path, max_words)
        case "c":
            return read_c_arrays(path)
    return read_plain(path, options, max_words, expects_words=form == "hex")


def default_radix(form: str, radix: int | None) -> int | None:
    """The radix that a form is written in, if it has one."""
    return {"hex": radix or 16, "coe": radix or 16, "mif": radix or 16, "text": 10}.get(form)


def write_file(path: Path, form: str, name: str, stored: Array, storage: Storage, radix: int | None) -> None:
    """Write values that are already in memory order. ``name`` is for forms that hold one."""
    with path.open("wb") as file:
        if form == "bin":
            file.write(np.ascontiguousarray(storage.to_words(stored.reshape(-1))).data)
        elif form == "npy":
            write_npy(file, stored if storage.is_plain else storage.to_numbers(stored.reshape(-1)))
        elif form == "c":
            write_c_array(file, name, stored, storage)
        else:
            assert radix is not None
            {"coe": write_coe, "mif": write_mif}.get(form, write_plain)(file, stored, storage, radix)
