"""The .m9 file: a ZIP archive of ``network.json`` and one .npy member for each array."""

import dataclasses
import io
import json
import struct
import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import Macc9Error, errors_at, shorten
from ...files import StrPath, atomic_path
from ...network import Array, Network
from .integrity import check_network
from .records import pack, unpack
from .version_1 import read_network

__all__ = ["is_quantized_file", "load_quantized", "save_quantized"]

MAGIC = "macc9 model"
VERSION = 2
MANIFEST = "network.json"
MAX_MANIFEST_BYTES = 16 << 20
MAX_ARRAY_BYTES = 2 << 30
# Ours are not compressed, but a user's archiver may have packed one again.
MAX_COMPRESSION = 100
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, struct.error, tokenize.TokenError, ArithmeticError, AttributeError,
    EOFError, LookupError, MemoryError, OSError, RuntimeError, SyntaxError, TypeError, ValueError,
)  # fmt: skip


def save_quantized(network: Network, path: StrPath) -> None:
    """Write ``network`` as one self-contained file. The same network gives the same bytes."""
    arrays: list[Array] = []
    portable = dataclasses.replace(network, source=Path(network.source).name)
    manifest = {"format": MAGIC, "version": VERSION, "network": pack(portable, arrays)}
    text = json.dumps(manifest, separators=(",", ":"))
    _check_size(len(text), sum(array.nbytes for array in arrays))
    with errors_at(f"{path}: cannot store this network"):
        try:
            _network(json.loads(text), {f"{number}.npy": array for number, array in enumerate(arrays)})
        except _DAMAGE as error:
            raise Macc9Error(f"found {error}") from None
    with atomic_path(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(zipfile.ZipInfo(MANIFEST), text)
        for number, array in enumerate(arrays):
            member = io.BytesIO()
            np.save(member, np.asarray(array, order="C"), allow_pickle=False)
            archive.writestr(zipfile.ZipInfo(f"{number}.npy"), member.getbuffer())


def is_quantized_file(path: StrPath) -> bool:
    """Whether ``path`` is meant as a quantised model, by its name or by its first bytes."""
    if Path(path).suffix.lower() == ".m9":
        return True
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return file.read(4) == b"PK\x03\x04"


def load_quantized(path: StrPath) -> Network:
    """Read a file that :func:`save_quantized` wrote."""
    with Path(path).open("rb") as file, errors_at(path):
        if file.read(2) != b"PK":
            raise Macc9Error("this is another kind of file. Give a model written by 'macc9 quantize'")
        try:
            with zipfile.ZipFile(file) as archive:
                network = _read(archive, Path(path).stat().st_size)
        except _DAMAGE as error:
            reason = shorten(str(error) or type(error).__name__, 80)
            raise Macc9Error(
                f"this .m9 file is damaged ({reason}). Copy it again, or quantise the model again"
            ) from None
    return dataclasses.replace(network, source=str(path))


def _read(archive: zipfile.ZipFile, file_size: int) -> Network:
    if MANIFEST not in archive.namelist():
        raise Macc9Error(f"this archive has no {MANIFEST}. Give a model written by 'macc9 quantize'")
    members = archive.infolist()
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise ValueError("unknown compression")
    unpacked, manifest_size = sum(member.file_size for member in members), archive.getinfo(MANIFEST).file_size
    if unpacked > MAX_COMPRESSION * file_size:
        raise ValueError("members of absurd size")
    _check_size(manifest_size, unpacked - manifest_size)
    manifest = json.loads(_member(archive, archive.getinfo(MANIFEST)))
    if manifest["format"] != MAGIC or manifest["version"] < 1:
        raise ValueError("no format mark")
    if manifest["version"] not in (1, VERSION):
        raise Macc9Error(
            f"a newer macc9 wrote this file, in .m9 version {shorten(str(manifest['version']))}. This one "
            f"reads versions 1 to {VERSION}, so upgrade, or quantise the model again"
        )
    arrays = {
        member.filename: np.lib.format.read_array(io.BytesIO(_member(archive, member)), allow_pickle=False)
        for member in members
        if member.filename != MANIFEST
    }
    return _network(manifest, arrays)


def _network(manifest: dict[str, Any], arrays: dict[str, Array]) -> Network:
    network = (unpack if manifest["version"] == VERSION else read_network)(manifest["network"], arrays)
    if not isinstance(network, Network):
        raise TypeError("no network")
    if network.arithmetic == str(network.numerics):
        network = dataclasses.replace(network, arithmetic="")
    check_network(network)
    return network


def _member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    # Asked for everything, zipfile would first inflate all there is, whatever size the member declares.
    with archive.open(member) as file:
        return file.read(member.file_size)


def _check_size(manifest: int, arrays: int) -> None:
    for what, size, limit in (
        ("description", manifest, MAX_MANIFEST_BYTES),
        ("weights", arrays, MAX_ARRAY_BYTES),
    ):
        if size > limit:
            raise Macc9Error(
                f"expected a model with at most {limit >> 20} MB of {what}, found {size >> 20} MB"
            )
