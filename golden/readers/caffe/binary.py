"""Caffe's binary files: caffemodels, mean pictures and solver states."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError

from ...errors import Macc9Error, errors_at, shorten
from ...files import StrPath, atomic_path
from ...network import Array, format_shape
from .schema import Message, messages

Arrays = Mapping[str, Sequence[Array]]

MAX_FILE_SIZE = (1 << 31) - 1
MAX_BLOB_AXES = 32
OLD_DIMENSIONS = ("num", "channels", "height", "width")
# For each field of a net that holds layers, the field of the layer that holds its name.
NAME_FIELDS = {100: 1, 2: 4}
VARINT, LENGTH_DELIMITED = 0, 2
FIXED_SIZES = {1: 8, 5: 4}
MAX_FIELDS_SEARCHED = 100_000
OTHER_FILES = {
    b"\x89HDF": "an HDF5 file",
    b"version https://git-lfs": "a Git LFS pointer",
    b"PK\3\4": "a zip file",
}


def _read_bytes(path: StrPath, what: str) -> bytes:
    if Path(path).stat().st_size > MAX_FILE_SIZE:
        raise Macc9Error(f"{path} is too large: {what} must be under 2 GiB, which is protobuf's limit")
    data = Path(path).read_bytes()
    for magic, found in OTHER_FILES.items():
        if data.startswith(magic):
            raise Macc9Error(f"{path}: expected {what} in protobuf's binary form, found {found}")
    return data


def read_binary_message(path: StrPath, kind: str) -> Message:
    try:
        return getattr(messages, kind).FromString(_read_bytes(path, f"a {kind}"))
    except DecodeError:
        raise Macc9Error(
            f"{path} is not a whole {kind}, but a damaged or different file. Check the name, or copy it again"
        ) from None


def blob_values(blob: Message) -> Array:
    """A blob as float32, with four axes if it has the old kind of shape."""
    old = any(map(blob.HasField, OLD_DIMENSIONS))
    shape = tuple(getattr(blob, name) for name in OLD_DIMENSIONS) if old else tuple(blob.shape.dim)
    if blob.double_data:
        with np.errstate(over="ignore"):
            values = np.array(blob.double_data, np.float64).astype(np.float32)
    elif isinstance(blob, messages.BlobProto):
        values = np.array(blob.data, np.float32)
    elif packed := b"".join(blob.data):
        values = np.frombuffer(packed, "<f4", len(packed) // 4).astype(np.float32)
    else:
        # Floats that were written one by one wait among the unknown fields.
        return blob_values(messages.BlobProto.FromString(blob.SerializeToString()))
    if len(shape) > MAX_BLOB_AXES or min(shape, default=1) < 1:
        raise Macc9Error(f"expected a blob's shape, found {shorten(format_shape(shape))}")
    if values.size != math.prod(shape):
        raise Macc9Error(f"expected the values of a blob of {format_shape(shape)}, found {values.size:,}")
    return values.reshape(shape)


def blob_message(values: Array) -> Message:
    shape = {"dim": values.shape} if values.ndim else None
    stored = messages.StoredBlob(shape=shape, data=[values.astype("<f4").tobytes()])
    return messages.BlobProto.FromString(stored.SerializeToString())


def read_mean(path: StrPath) -> Array:
    """The mean picture in a ``.binaryproto``."""
    blob = read_binary_message(path, "BlobProto")
    with errors_at(path):
        return blob_values(blob)


def _varint(data: memoryview, position: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(data[position : position + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, position + count + 1
    raise DecodeError


def _records(data: memoryview) -> Iterator[tuple[int, memoryview, int]]:
    """Each length-delimited field of a damaged message: its number, its bytes, and how many are missing."""
    position = 0
    with suppress(DecodeError):
        for _ in range(MAX_FIELDS_SEARCHED):
            tag, position = _varint(data, position)
            if tag & 7 == VARINT:
                position = _varint(data, position)[1]
            elif tag & 7 == LENGTH_DELIMITED:
                length, start = _varint(data, position)
                position = start + length
                yield tag >> 3, data[start:position], max(0, position - len(data))
            elif tag & 7 in FIXED_SIZES:
                position += FIXED_SIZES[tag & 7]
            else:
                return


def _describe_damage(data: bytes) -> str:
    """Protobuf says only that a file is bad. This finds the layer."""
    last = None
    for number, body, missing in _records(memoryview(data)):
        if number not in NAME_FIELDS:
            continue
        names = (name for field, name, cut in _records(body) if field == NAME_FIELDS[number] and not cut)
        if (found := next(names, None)) is None:
            continue
        last = shorten(bytes(found).decode(errors="replace"), 80)
        if missing:
            return f"one that is truncated in layer {last}, which lacks {missing:,} bytes"
        try:
            (messages.StoredLayer if number == 100 else messages.StoredV1Layer).FromString(bytes(body))
        except DecodeError:
            return f"one that is damaged in layer {last}"
    return f"one that is truncated or damaged after layer {last}" if last else "no whole layer in it"


def read_caffemodel(path: StrPath) -> dict[str, list[Array]]:
    """The blobs of each layer that has any, by the layer's name."""
    arrays = {}
    try:
        net = messages.StoredNet.FromString(_read_bytes(path, "a caffemodel"))
        for layer in (*net.layers, *net.layer):
            if layer.blobs:
                name = layer.name.decode(errors="replace")
                with errors_at(f"{path}: layer {shorten(name, 80)}"):
                    arrays[name] = [blob_values(blob) for blob in layer.blobs]
    except DecodeError:
        damage = _describe_damage(Path(path).read_bytes())
        raise Macc9Error(
            f"{path}: expected a whole caffemodel, found {damage}. Copy or download it again"
        ) from None
    return arrays


def write_caffemodel(path: StrPath, net: Message, arrays: Arrays) -> None:
    """The layers of ``net``, a ``NetParameter``, with these blobs, as Caffe saves them."""
    saved = messages.NetParameter(name=net.name, layer=net.layer)
    for layer in saved.layer:
        del layer.blobs[:]
        layer.blobs.extend(map(blob_message, arrays.get(layer.name, ())))
    with atomic_path(path) as scratch:
        scratch.write_bytes(saved.SerializeToString())
