"""Collecting the pieces of a text file in one array that grows in place."""

import numpy as np

from ....errors import Macc9Error
from ....network import Array
from ...contents import Contents, printed_precision
from ..form import DumpFile
from .tokens import Piece

# What skipped addresses and short words beside long ones may add to the size of the file itself.
MAX_FILLED_BYTES = 128 << 20


def max_filled_bytes(file: DumpFile) -> int:
    return MAX_FILLED_BYTES + 8 * file.size


def check_filled_size(file: DumpFile, line: int, words: int, bits: int) -> None:
    if words * -(-bits // 8) > max_filled_bytes(file):
        raise Macc9Error(
            f"{file.path}, line {line}: expected words that fill at most {max_filled_bytes(file):,} bytes, "
            f"found {words:,} addresses of {bits} bits"
        )


class Memory:
    """Values in the order of the file."""

    def __init__(self, file: DumpFile) -> None:
        self.file = file
        self.length = 0
        self._last_line: int | None = None
        self._data: Array | None = None
        self._unknown: Array | None = None
        self._places: Array | None = None
        self.bits: int | None = None

    def append(self, piece: Piece) -> None:
        if not len(piece.data):
            return
        start, end = self.length, self.length + len(piece.data)
        data = self._data = self._widened(piece, end)
        if self._unknown is None and piece.unknown is not None:
            self._unknown = np.zeros(data.shape, piece.unknown.dtype)
        if self._places is None and piece.places is not None:
            self._places = np.zeros(len(data), np.int8)
        if end > len(data):
            self._resize(end + end // 8)
        data[start:end] = _padded(piece.data, data, "constant")
        if self._unknown is not None and piece.unknown is not None:
            self._unknown[start:end] = _padded(piece.unknown, data, "edge")
        if self._places is not None and piece.places is not None:
            self._places[start:end] = piece.places
        self.length, self._last_line = end, piece.last_line

    def _widened(self, piece: Piece, end: int) -> Array:
        data = piece.data[:0].copy() if self._data is None else self._data
        if piece.bits is None:
            types = (data.dtype, piece.data.dtype)
            both_integers = np.uint64 in types and all(type.kind != "f" for type in types)
            return data.astype(np.uint64 if both_integers else np.result_type(*types), copy=False)
        self.bits = max(self.bits or 0, piece.bits)
        check_filled_size(self.file, piece.last_line, end, self.bits)
        if self._unknown is not None:
            self._unknown = _padded(self._unknown, piece.data, "edge")
        return _padded(data, piece.data, "constant")

    def _resize(self, length: int) -> None:
        for array in (self._data, self._unknown, self._places):
            if array is not None:
                array.resize((length, *array.shape[1:]), refcheck=False)

    def contents(self, name: str, notes: tuple[str, ...] = ()) -> Contents:
        self._resize(self.length)
        data, places = np.empty(0, np.float32) if self._data is None else self._data, self._places
        return Contents(
            name=name,
            source=str(self.file.path),
            kind="numbers" if self.bits is None else "words",
            data=data,
            unknown=self._unknown,
            bits=self.bits,
            precision=None if places is None else printed_precision(data, places),
            places=None if places is None or places.min() == places.max() else places,
            notes=notes,
            last_line=self._last_line,
        )


def _padded(rows: Array, like: Array, mode: str) -> Array:
    missing = like.shape[1] - rows.shape[1] if rows.ndim == 2 else 0
    return np.pad(rows, ((0, 0), (0, missing)), mode) if missing > 0 else rows  # type: ignore[call-overload]
