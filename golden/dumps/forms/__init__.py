"""File forms. A reader gives :class:`Contents`, and knows nothing of networks."""

import codecs
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO

from ...errors import Macc9Error, shorten
from ..options import DumpOptions
from .c_arrays import OPENING, read_c_arrays, write_c_array
from .coe import read_coe, write_coe
from .form import Form, StoredArray
from .listing import HEXDUMP_LINE, TEXT_LINE
from .mif import read_mif, write_mif
from .numpy_files import read_npy, read_npz, write_npy
from .plain import write_plain
from .raw import read_raw, write_raw
from .text_file import read_text
from .waveform import is_waveform, read_waveform

_read_words = partial(read_text, expects_words=True)

FORMS = {
    "bin": Form((".bin", ".raw"), read_raw, write_raw),
    "hex": Form((".hex", ".mem", ".memh", ".memb", ".vmem"), _read_words, write_plain, (16, 2, 8, 10)),
    "text": Form((".dat", ".txt", ".csv", ".tsv", ".out", ".log"), read_text, write_plain, (10,)),
    "coe": Form((".coe",), read_coe, write_coe, (16, 2, 10)),
    "mif": Form((".mif",), read_mif, write_mif, (16, 2, 8, 10)),
    "c": Form((".h", ".hpp", ".c", ".cpp"), read_c_arrays, write_c_array),
    "npy": Form((".npy",), read_npy, write_npy),
    "npz": Form((".npz",), read_npz, write_npy),
    "waveform": Form((), read_waveform),
}
SUFFIXES = {suffix: name for name, form in FORMS.items() for suffix in form.suffixes}

_HEAD_BYTES = 1 << 16
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f\x7f]")


def find_form(name: str) -> Form:
    if name not in FORMS:
        raise Macc9Error(f"form: expected one of {', '.join(FORMS)}, found {shorten(name)}")
    return FORMS[name]


def find_writer(name: str) -> Callable[[IO[bytes], StoredArray], None]:
    if write := find_form(name).write:
        return write
    raise Macc9Error(f"the form {name} can be read, but not written")


def written_radix(form: str, asked: int | None) -> int:
    """Decimal for a form that has no choice."""
    find_writer(form)
    radixes = find_form(form).radixes
    if len(radixes) < 2:
        return 10
    if asked not in (None, *radixes):
        raise Macc9Error(f"expected a radix among {sorted(radixes)} for the form {form}, found {asked}")
    return asked or radixes[0]


def form_of(path: Path, options: DumpOptions | None = None) -> str:
    """By the file's first bytes, since a ``check.txt`` is binary and a ``.mif`` may be bare digits."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    named = SUFFIXES.get(path.suffix.lower())
    if head.startswith(b"\x93NUMPY") or (head and named == "npy"):
        return "npy"
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")) or (head and named == "npz"):
        return "npz"
    if is_waveform(head) or path.suffix.lower() in (".vcd", ".fst"):
        return "waveform"
    if named != "bin" and re.match(rb"%b(?:[\t-~]\0){2}" % codecs.BOM_UTF16_LE, head):
        raise Macc9Error(f"{path}: expected UTF-8 or ASCII text, found UTF-16. Save it again as UTF-8")
    if not _is_text(head, named):
        return "bin"
    has_fields = options is not None and (options.line is not None or options.names_columns)
    is_listing = TEXT_LINE.search(head.replace(b"\r", b"")) or HEXDUMP_LINE.search(head)
    if is_listing or (has_fields and named in (None, "text")):
        return "text"
    if named == "coe" or re.search(rb"memory_initialization_|coefdata\s*=", head, re.I):
        return "coe"
    if re.search(rb"\bCONTENT\s+BEGIN\b", head, re.I) or (named == "mif" and b"=" in head):
        return "mif"
    if OPENING.search(re.sub(rb"(?m)^#.*", b"", head)):
        return "c"
    return "hex" if named in ("hex", "mif") else "text"


def _is_text(head: bytes, named: str | None) -> bool:
    if named in ("hex", "coe", "mif", "c"):
        return bool(head)
    if named == "bin":
        return len(head) > 32 and b"\n" in head and bool(re.fullmatch(rb"[0-9a-fxzXZ@_/\s]+", head))
    # A stray control byte is an error on its line, not a sign of a binary file.
    controls, head = len(_CONTROL.findall(head)), head.removeprefix(codecs.BOM_UTF8)
    if head.count(b"\n") > 2 and "\ufffd" not in head.decode(errors="replace")[:-1]:
        return controls <= len(head) // 50
    mostly_ascii = len(re.findall(rb"[\x80-\xff]", head)) <= len(head) / 3
    return (
        mostly_ascii and bool(re.search(rb"[\s,;]|^[\w.+-]{1,30}$", head)) and controls <= len(head) // 1000
    )
