"""The integers in one of a user's files, such as the weights of a design. No network is needed."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from ..errors import Macc9Error, warn
from ..files import StrPath
from ..network import Array
from .contents import Contents
from .forms import find_form, form_of
from .forms.form import DumpFile
from .options import FLOAT_BITS, MAX_WIDTH, DumpOptions
from .storage import Storage

_MAX_WORDS = 1 << 28


def read_integers(
    path: StrPath, options: DumpOptions | None = None, *, array: str | None = None, count: int | None = None
) -> Array:
    """The values in the file's order, with the shape that the file records, or else flat.

    They are int64, or uint64 if the type is. Raw bytes and words need a type in ``options``. A value that
    does not fit the type is refused, and so is an X. ``array`` names one of a file's several arrays.
    ``count`` is the number of values that there must be. It tells whether wide words are packed, and drops
    the spare lanes of the last word, or with ``options.deep`` all zeros and X after the values.
    """
    options = options or DumpOptions()
    contents = _as_integers(find_array(Path(path), options, array))
    storage = _storage(contents, options, count)
    if storage.pack == 1:
        _check_range(contents, storage)
    values, unknown = storage.from_contents(contents)
    if contents.kind == "bytes" and len(contents) % storage.word_bytes:
        raise Macc9Error(
            f"{contents.source}: expected whole words of {storage.word_bytes} bytes, "
            f"found {len(contents):,} bytes"
        )
    if count is not None:
        is_unused = len(values) - count < storage.pack or (options.deep and not values[count:].any())
        if len(values) < count or not is_unused:
            raise Macc9Error(f"{contents.source}: expected {count:,} values, found {len(values):,}")
        values = values[:count]
    if unknown is not None and unknown[: len(values)].any():
        raise Macc9Error(
            f"{contents.source}: value {int(unknown.argmax()):,} is X, or its address is missing"
        )
    digits = contents.bits if contents.kind == "words" else None
    if digits and digits < storage.width and storage.signed and values.max(initial=0) >> digits - 1:
        warn(
            f"{contents.source}: its words have {digits} bits, so as {storage.type_name} none is negative. "
            f"If they are signed, give the type int{digits}"
        )
    values = values.astype(np.uint64 if storage.dtype == np.uint64 else np.int64)
    return (
        values.reshape(contents.shape)
        if contents.shape and np.prod(contents.shape) == values.size
        else values
    )


@contextmanager
def options_as_keys() -> Iterator[None]:
    """For a file whose options are keys of a description, and not flags."""
    try:
        yield
    except Macc9Error as error:
        if flag := re.search(r" --(radix|pack|line|column|word-bits|deep)\b", str(error)):
            raise Macc9Error(
                f"{error}. For this file, that is the key {flag[1].replace('-', '_')} in the description"
            ) from None
        raise


def read_reals(path: StrPath, options: DumpOptions | None = None, *, array: str | None = None) -> Array:
    """Printed numbers, those of a NumPy file, or raw float32, as float64."""
    contents = find_array(Path(path), options or DumpOptions(), array)
    values, unknown = contents.data, contents.unknown
    if contents.kind != "numbers":
        values, unknown = Storage().from_contents(contents)
    if (unknown is not None and unknown.any()) or not np.isfinite(values).all():
        raise Macc9Error(f"{contents.source}: expected finite numbers, found X, NaN or infinity")
    return values.astype(np.float64).reshape(contents.shape or -1)


@lru_cache(maxsize=1)
def _arrays(path: Path, version: tuple[int, ...], options: DumpOptions) -> Sequence[Contents]:
    """One file often holds the arrays of many layers, which are asked for one at a time."""
    file = DumpFile(path, options, _MAX_WORDS, lambda done, total: None)
    return find_form(options.form or form_of(path, options)).read(file)


def find_array(path: Path, options: DumpOptions, name: str | None) -> Contents:
    if not path.is_file():
        raise Macc9Error(f"{path}: expected a file, found {'a folder' if path.is_dir() else 'no such file'}")
    status, is_npz = path.stat(), path.suffix.lower() == ".npz" and not options.form
    arrays = _arrays(
        path, (status.st_ino, status.st_mtime_ns, status.st_size), DumpOptions() if is_npz else options
    )
    wanted = [contents for contents in arrays if name in (None, contents.name)]
    if len(wanted) != 1:
        expected = "one array, or the name of the one to read" if name is None else f"one array named {name}"
        found = ", ".join(contents.name for contents in arrays[:10]) or "none"
        raise Macc9Error(f"{path}: expected {expected}, found {found}")
    return wanted[0]


def _as_integers(contents: Contents) -> Contents:
    """``savetxt`` prints integers as reals."""
    if not contents.holds_reals:
        return contents
    data = contents.data
    if (broken := (data != np.rint(data)) | ~(np.abs(data, dtype=np.float64) <= 2.0**53)).any():
        place = int(broken.argmax())
        raise Macc9Error(f"{contents.source}: expected integers, found {data[place]:g} as value {place:,}")
    return replace(contents, data=data.astype(np.int64), typed=False)


def _storage(contents: Contents, options: DumpOptions, count: int | None) -> Storage:
    if options.type in FLOAT_BITS:
        raise Macc9Error(f"{contents.source}: expected an integer type, found {options.type}")
    if options.width is None:
        if contents.kind != "numbers":
            raise Macc9Error(f"{contents.source}: the file does not record its type. Give one, such as int8")
        options = options.over(DumpOptions(width=MAX_WIDTH, signed=contents.data.dtype != np.uint64))
    width = options.width or MAX_WIDTH
    word_bits = options.word_bits or contents.bits or (8 if contents.kind == "bytes" else 0)
    if options.pack is None and options.word_bits is None:
        lanes = max(1, word_bits // width)
        options = replace(options, pack=lanes if count and len(contents) == -(-count // lanes) < count else 1)
    if contents.kind == "words":
        options = replace(options, word_bits=max(word_bits, width * (options.pack or 1)))
    return Storage.of(replace(options, type="int"), None, binary=contents.kind == "bytes")


def _check_range(contents: Contents, storage: Storage) -> None:
    """A signed value may also be written as its bit pattern, in its own width or in that of its word."""
    if storage.word_bits > MAX_WIDTH:
        raise Macc9Error(
            f"{contents.source}: its words have {storage.word_bits} bits. Say how many values each holds"
        )
    words, _ = replace(storage, width=storage.word_bits).from_contents(contents)
    if contents.kind == "numbers" and (contents.typed or not storage.signed):
        words = contents.data
    low, high = -(1 << storage.width - 1) * storage.signed, (1 << storage.width) - 1
    if contents.kind == "numbers" and storage.signed and contents.data.min(initial=0) < 0:
        high >>= 1
    if (outside := (words < low) | (words > high)).any():
        place = int(outside.argmax())
        raise Macc9Error(
            f"{contents.source}: expected values that fit {storage.type_name}, "
            f"found {words[place]} as value {place:,}"
        )
