"""The .m9 file: a ZIP archive of ``network.json`` and one .npy member for each array.

Any frozen dataclass of the packages below is stored field by field, so a new operation needs no
code here. Nothing is unpickled, and no other class can be named.
"""

import dataclasses
import importlib
import io
import json
import pkgutil
import struct
import tokenize
import zipfile
from collections.abc import Mapping
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import Macc9Error, errors_at, shorten
from ..files import StrPath, atomic_path
from ..network import Array, Network, NetworkBuilder, format_shape

__all__ = ["is_quantized_file", "load_quantized", "save_quantized"]

MAGIC = "macc9 model"
VERSION = 1
MANIFEST = "network.json"
MAX_MANIFEST_BYTES = 256 << 20
PACKAGES = ("network", "layers", "detection", "formats", "quantization")
_DAMAGE = (
    zipfile.BadZipFile, struct.error, tokenize.TokenError, ArithmeticError, AttributeError, EOFError,
    LookupError, MemoryError, OSError, RuntimeError, SyntaxError, TypeError, ValueError,
)  # fmt: skip


def save_quantized(network: Network, path: StrPath) -> None:
    """Write ``network`` as one self-contained file. The same network gives the same bytes."""
    arrays: list[Array] = []
    layers = tuple(dataclasses.replace(layer, origin="") for layer in network.layers)
    portable = dataclasses.replace(network, layers=layers, source=Path(network.source).name)
    manifest = {"format": MAGIC, "version": VERSION, "network": _pack(portable, arrays)}
    with atomic_path(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(manifest, separators=(",", ":")))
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
            raise Macc9Error("expected a model written by 'macc9 quantize', found another kind of file")
        try:
            with zipfile.ZipFile(file) as archive:
                network = _read(archive, Path(path).stat().st_size)
        except _DAMAGE as error:
            reason = shorten(str(error) or type(error).__name__, 80)
            raise Macc9Error(f"expected a whole .m9 file, found a damaged one ({reason})") from None
    return dataclasses.replace(network, source=str(path))


def _read(archive: zipfile.ZipFile, file_size: int) -> Network:
    if MANIFEST not in archive.namelist():
        raise Macc9Error(f"expected a model written by 'macc9 quantize', found an archive with no {MANIFEST}")
    members = archive.infolist()
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise ValueError("unknown compression")
    unpacked = sum(member.file_size for member in members)
    if archive.getinfo(MANIFEST).file_size > MAX_MANIFEST_BYTES or unpacked > 100 * file_size:
        raise ValueError("members of absurd size")
    manifest = json.loads(archive.read(MANIFEST))
    if manifest["format"] != MAGIC:
        raise ValueError("no format mark")
    if manifest["version"] != VERSION:
        raise Macc9Error(
            f"expected .m9 version {VERSION}, found version {shorten(str(manifest['version']))}; "
            f"a newer macc9 wrote it, so upgrade, or quantise the model again"
        )
    arrays = {
        member.filename: np.lib.format.read_array(io.BytesIO(archive.read(member)), allow_pickle=False)
        for member in members
        if member.filename != MANIFEST
    }
    network = _unpack(manifest["network"], arrays)
    _check_graph(network)
    return network


def _check_graph(network: Network) -> None:
    if not (isinstance(network, Network) and network.inputs and network.layers):
        raise ValueError("no layers")
    builder = NetworkBuilder(network.inputs)
    for layer in network.layers:
        with errors_at(f"layer {layer.label}"):
            rebuilt = builder.add(layer.name, layer.operation, layer.inputs)
            if (rebuilt.shape, rebuilt.index) != (layer.shape, layer.index):
                raise Macc9Error(
                    f"expected number {rebuilt.index} and shape {format_shape(rebuilt.shape)}, "
                    f"found {layer.index} and {format_shape(layer.shape)}"
                )
        scales = len(layer.encoding.scales) if layer.encoding else 1
        if scales > 1 and (len(layer.shape), layer.shape[1]) != (4, scales):
            raise ValueError(f"{scales} scales in {layer.name}")


@cache
def _known_classes() -> dict[str, type]:
    known = {}
    for name in PACKAGES:
        package = importlib.import_module(f"..{name}", __package__)
        for entry in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            for value in vars(importlib.import_module(entry.name)).values():
                own = isinstance(value, type) and value.__module__ == entry.name
                if own and (dataclasses.is_dataclass(value) or issubclass(value, Enum)):
                    known[value.__name__] = value
    return known


def _pack(value: Any, arrays: list[Array]) -> Any:
    if isinstance(value, Enum) or dataclasses.is_dataclass(value):
        name = type(value).__name__
        if _known_classes().get(name) is not type(value):
            raise Macc9Error(f"expected only macc9's own operations in a model to save, found {name}")
        if isinstance(value, Enum):
            return {"class": name, "value": value.value}
        own = [field.name for field in dataclasses.fields(value) if field.init]
        return {"class": name, "fields": {field: _pack(getattr(value, field), arrays) for field in own}}
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": f"{len(arrays) - 1}.npy"}
    if isinstance(value, tuple | list):
        return [_pack(item, arrays) for item in value]
    if isinstance(value, np.float32):
        return {"float32": value.item()}
    return value.item() if isinstance(value, np.generic) else value


def _unpack(value: Any, arrays: Mapping[str, Array]) -> Any:
    match value:
        case list():
            return tuple(_unpack(item, arrays) for item in value)
        case {"array": name}:
            return arrays[name]
        case {"float32": number}:
            return np.float32(number)
        case {"class": name} if name not in _known_classes():
            raise Macc9Error(
                f"expected operations that this macc9 knows, found {shorten(str(name))}; upgrade it"
            )
        case {"class": name, "value": member} if issubclass(_known_classes()[name], Enum):
            return _known_classes()[name](member)
        case {"class": name, "fields": fields}:
            return _known_classes()[name](**{key: _unpack(item, arrays) for key, item in fields.items()})
        case dict():
            raise ValueError("an entry of no known kind")
    return value
