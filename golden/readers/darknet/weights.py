"""The .weights file: a header, then every layer's float32 arrays with no names or shapes."""

import struct
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...errors import Macc9Error, warn
from ...files import StrPath, atomic_path
from ...network import Array, Layer, Network, Operation
from ...network.parameters import parameters, with_weights

FILE_ORDER = {
    "convolutional": ("bias", "scale", "mean", "variance", "weights"),
    "connected": ("bias", "weights", "scale", "mean", "variance"),
    "local": ("bias", "weights"),
    "batchnorm": ("bias", "scale", "mean", "variance"),
}
OLD_HEADER, NEW_HEADER = struct.Struct("<iiiI"), struct.Struct("<iiiQ")
LARGEST_VERSION = 9999


class Header(NamedTuple):
    """``transposed`` marks the old files whose connected weights are stored as [in][out]."""

    size: int
    seen: int
    transposed: bool


def file_arrays(operation: Operation) -> dict[str, Array]:
    """A layer's parameters by path, in the order of the file."""
    arrays = parameters(operation)
    paths = {path.rpartition(".")[2]: path for path in arrays}
    return {paths[role]: arrays[paths[role]] for role in FILE_ORDER.get(operation.kind, ()) if role in paths}


def parameter_count(operation: Operation) -> int:
    return sum(array.size for array in file_arrays(operation).values())


def layer_bytes(layer: Layer) -> int:
    return 4 * parameter_count(layer.operation)


def weights_bytes(network: Network, header_size: int = NEW_HEADER.size) -> int:
    return header_size + sum(map(layer_bytes, network.layers))


def read_header(path: StrPath) -> Header:
    with Path(path).open("rb") as file:
        start = file.read(NEW_HEADER.size)
    if len(start) < OLD_HEADER.size:
        raise Macc9Error(
            f"{path} has only {len(start)} bytes, so it is not a Darknet weights file. Copy or download it "
            "again"
        )
    major, minor, revision, _ = OLD_HEADER.unpack_from(start)
    if not all(0 <= number <= LARGEST_VERSION for number in (major, minor, revision)):
        raise Macc9Error(
            f"{path} is not a Darknet weights file: it starts with the bytes {start[:12]!r}, and not with a "
            "version such as 0.2.0. Check the name, or download it again"
        )
    layout = NEW_HEADER if 10 * major + minor >= 2 and max(major, minor) < 1000 else OLD_HEADER
    seen = layout.unpack_from(start.ljust(layout.size, b"\0"))[3]
    return Header(layout.size, seen, transposed=max(major, minor) > 1000)


def fitting_header(path: StrPath, network: Network, *, partial: bool = False) -> Header | None:
    """The file's header, if what follows it has the length of the network's parameters.

    Some converters write an 8-byte counter under a version that has one of 4. The file is then 4 bytes
    longer, and those bytes, the counter's upper half, are zero.
    """
    header, size = read_header(path), Path(path).stat().st_size
    lengths = list(accumulate(map(layer_bytes, network.layers)))[0 if partial else -1 :]
    if size - header.size in lengths:
        return header
    if size - NEW_HEADER.size in lengths and not np.fromfile(path, "<u4", 1, offset=OLD_HEADER.size).any():
        return header._replace(size=NEW_HEADER.size)
    return None


def _length_error(path: StrPath, network: Network, header: Header, found: int) -> Macc9Error:
    expected, end = weights_bytes(network, header.size), header.size
    where = f"{found - expected:,} bytes are left over after the last layer"
    for layer in network.layers:
        start, end = end, end + layer_bytes(layer)
        if start < end > found:
            where = f"it ends {'before' if found <= start else 'inside'} layer {layer.index} ({layer.origin})"
            break
    other = OLD_HEADER.size + NEW_HEADER.size - header.size
    if found == weights_bytes(network, other):
        counter = "has an 8-byte counter" if other == NEW_HEADER.size else "has a 4-byte counter"
        version = "0.2.0" if other == NEW_HEADER.size else "0.1.0"
        where += (
            f". It fits if its header {counter}, though the version in the header says otherwise. "
            f"If the file is for this cfg, set that version (its first three int32) to {version}"
        )
    return Macc9Error(f"{path}: expected {expected:,} bytes for {network.source}, found {found:,}: {where}")


def read_weights(path: StrPath, network: Network, *, partial: bool = False) -> Network:
    """``network`` with the file's parameters.

    With ``partial`` the file may stop between two layers, and the later ones keep what they have.
    """
    stated, size = read_header(path), Path(path).stat().st_size
    header = fitting_header(path, network, partial=partial)
    if header is None:
        raise _length_error(path, network, stated, size)
    if header != stated:
        warn(
            f"{path}: reading an 8-byte counter in the header, although its version says 4 bytes. Darknet "
            "would read every weight from the wrong place; for it, set the first three int32 to 0, 2, 0"
        )
    ends = header.size + np.cumsum([layer_bytes(layer) for layer in network.layers])
    values = np.fromfile(path, "<f4", offset=header.size)
    arrays: dict[str, dict[str, Array]] = {}
    for layer in network.layers[: np.count_nonzero(ends <= size)]:
        arrays[layer.name] = own = {}
        for name, blank in file_arrays(layer.operation).items():
            run, values = values[: blank.size], values[blank.size :]
            if header.transposed and layer.kind == "connected" and name == "weights":
                run = run.reshape(-1, len(blank)).T.copy()
            own[name] = run.reshape(blank.shape)
    damaged = (name for name, own in arrays.items() if not all(np.isfinite(a).all() for a in own.values()))
    if first := next(damaged, None):
        warn(f"{path}: {first} has parameters that are NaN or infinite")
    return with_weights(network, arrays)


def write_weights(path: StrPath, network: Network, seen: int = 0) -> None:
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        file.write(NEW_HEADER.pack(0, 2, 0, seen))
        for layer in network.layers:
            for array in file_arrays(layer.operation).values():
                file.write(array.astype("<f4").tobytes())
