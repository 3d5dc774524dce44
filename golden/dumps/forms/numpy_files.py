"""``.npy`` and ``.npz``. Nothing is unpickled, and no header decides how much memory is taken."""

import io
import math
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from ...errors import Macc9Error
from ...network import Shape, format_shape
from ..contents import MAX_RANK, Contents, printable
from .form import DumpFile, StoredArray

NPZ_VERSION = 1
MAX_MEMBERS = 10_000
MAX_MISSING_VALUES = 1 << 26
MAX_EXPANSION = 50
FREE_EXPANSION_BYTES = 512 << 20

_HEADER_BYTES = 1 << 14
_COMMENT = b"macc9 dump, version "


def read_npy(file: DumpFile) -> list[Contents]:
    with file.path.open("rb") as opened:
        return [_read_array(opened, file.size, file.path.stem, str(file.path))]


def read_npz(file: DumpFile) -> list[Contents]:
    path = file.path
    try:
        with zipfile.ZipFile(path) as archive:
            _check_archive(archive, path)
            arrays = []
            for member in archive.infolist():
                if member.filename.endswith(".npy"):
                    name = printable(member.filename.removesuffix(".npy"))
                    with archive.open(member) as opened:
                        arrays.append(
                            _read_array(opened, member.file_size, name, f"{path}, array {name[:80]!r}")
                        )
            return arrays
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise Macc9Error(
            f"{path}: expected an .npz archive, found a damaged or cut one ({error!s:.80})"
        ) from None


def is_own_npz(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return archive.comment.startswith(_COMMENT)


def _check_archive(archive: zipfile.ZipFile, path: Path) -> None:
    version = archive.comment.removeprefix(_COMMENT)
    if archive.comment.startswith(_COMMENT) and version != b"%d" % NPZ_VERSION:
        raise Macc9Error(f"{path}: expected version {NPZ_VERSION}, found {version[:20]!r}. Update macc9")
    members = archive.infolist()
    if len(members) > MAX_MEMBERS:
        raise Macc9Error(f"{path}: expected at most {MAX_MEMBERS:,} arrays, found {len(members):,}")
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise Macc9Error(f"{path}: expected arrays that are stored or deflated, as NumPy writes them")
    size, limit = (
        sum(m.file_size for m in members),
        FREE_EXPANSION_BYTES + MAX_EXPANSION * path.stat().st_size,
    )
    if size > limit:
        raise Macc9Error(
            f"{path}: expected an archive that unpacks to at most {limit:,} bytes, found {size:,}"
        )


def _read_array(file: IO[bytes], size: int, name: str, source: str) -> Contents:
    """Unlike ``np.load``, this gives what there is of an array that was cut short."""
    shape, fortran_order, dtype = _read_header(file, source)
    raw = file.read(min(size, math.prod(shape) * dtype.itemsize))
    if file.read(1):
        raise Macc9Error(f"{source}: expected the {format_shape(shape)} values of its header, found more")
    data = np.frombuffer(raw, dtype, len(raw) // dtype.itemsize)
    if math.prod(filter(None, shape)) - len(data) > (
        0 if fortran_order and all(shape) else MAX_MISSING_VALUES
    ):
        raise Macc9Error(
            f"{source}: expected the {format_shape(shape)} values of its header, found {len(data):,}"
        )
    data = data.astype(np.uint8 if dtype.kind == "b" else dtype.newbyteorder("="), copy=False)
    if fortran_order:
        data = data.reshape(shape, order="F").reshape(-1)
    return Contents(name=name, source=source, kind="numbers", data=data, shape=shape, typed=True)


def _read_header(file: IO[bytes], source: str) -> tuple[Shape, bool, np.dtype[Any]]:
    head = io.BytesIO(file.read(_HEADER_BYTES))
    try:
        header = npy.read_array_header_1_0 if npy.read_magic(head) == (1, 0) else npy.read_array_header_2_0
        shape, fortran_order, dtype = header(head)
    except (ValueError, TypeError, TokenError, SyntaxError, RecursionError):
        raise Macc9Error(f"{source}: expected an .npy header, found something else") from None
    if dtype.kind not in "fiub" or dtype.itemsize > 8:
        raise Macc9Error(f"{source}: expected an array of numbers, found one of {dtype!s:.40}")
    if len(shape) > MAX_RANK or min(shape, default=0) < 0:
        raise Macc9Error(f"{source}: expected a shape of at most {MAX_RANK} sizes, found {shape!s:.40}")
    file.seek(head.tell())
    return shape, fortran_order, dtype


def open_npz(file: IO[bytes]) -> zipfile.ZipFile:
    """An archive to write to. Its version is the zip comment, where ``np.load`` does not list it."""
    archive = zipfile.ZipFile(file, "w")
    archive.comment = _COMMENT + b"%d" % NPZ_VERSION
    return archive


def add_to_npz(archive: zipfile.ZipFile, array: StoredArray) -> None:
    member = zipfile.ZipInfo(f"{array.name}.npy")  # Dated 1980, so that every run writes the same bytes.
    with archive.open(member, "w", force_zip64=True) as file:
        write_npy(file, array)


def write_npy(file: IO[bytes], array: StoredArray) -> None:
    values = array.values if array.storage.is_plain else array.storage.to_numbers(array.values.reshape(-1))
    npy.write_array(file, np.ascontiguousarray(values), allow_pickle=False)
