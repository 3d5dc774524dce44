"""Collecting the pieces of a text file at their addresses, in one array that grows in place."""

import numpy as np

from ....errors import Macc9Error
from ....network import Array
from ...contents import Contents, Precision
from ..form import DumpFile
from .tokens import Piece, finest

# What skipped addresses and short words beside long ones may add to the size of the file itself.
MAX_FILLED_BYTES = 128 << 20


class Memory:
    """``address`` is where the next word goes. Words that are never written end up unknown."""

    def __init__(self, file: DumpFile) -> None:
        self.path = file.path
        self.address = 0
        self.max_bytes = MAX_FILLED_BYTES + 8 * file.size
        self._length = 0
        self._last_line: int | None = None
        self._data: Array | None = None
        self._unknown: Array | None = None
        self._bits: int | None = None
        self._precision: Precision | None = None

    def append(self, piece: Piece) -> None:
        self._write(
            piece, slice(self.address, self.address + len(piece.data)), self.address + len(piece.data)
        )

    def place(self, piece: Piece, is_address: Array, addresses: Array) -> None:
        """``piece`` holds the tokens that are not addresses. Each follows the last address before it."""
        words_before = np.flatnonzero(is_address) - np.arange(len(addresses))
        offsets = np.concatenate([[self.address], addresses - words_before])
        positions = offsets[np.cumsum(is_address)[~is_address]] + np.arange(len(piece.data))
        if (offsets == self.address).all():
            self.append(piece)
        else:
            self._write(piece, positions, int(positions.max(initial=-1)) + 1)
        self.address = int(offsets[-1]) + len(piece.data)

    def _write(self, piece: Piece, positions: slice | Array, end: int) -> None:
        if not len(piece.data):
            return
        self._widen(piece, end)
        assert self._data is not None
        in_order = isinstance(positions, slice) and positions.start <= self._length
        if self._unknown is None and (piece.unknown is not None or not in_order):
            self._unknown = np.zeros(self._data.shape, bool if piece.bits is None else np.uint8)
        self._grow(end)
        self._data[positions] = self._padded(piece.data, "constant")
        if self._unknown is not None:
            self._unknown[positions] = 0 if piece.unknown is None else self._padded(piece.unknown, "edge")
        self._precision = finest(self._precision, piece.precision)
        self.address, self._last_line = end, piece.last_line

    def _padded(self, rows: Array, mode: str) -> Array:
        assert self._data is not None
        missing = self._data.shape[1] - rows.shape[1] if rows.ndim == 2 else 0
        return np.pad(rows, ((0, 0), (0, missing)), mode) if missing else rows  # type: ignore[call-overload]

    def _widen(self, piece: Piece, end: int) -> None:
        if self._data is None:
            self._data = piece.data[:0].copy()
        if piece.bits is None:
            types = (self._data.dtype, piece.data.dtype)
            both_integers = np.uint64 in types and all(type.kind != "f" for type in types)
            self._data = self._data.astype(np.uint64 if both_integers else np.result_type(*types), copy=False)
            return
        self._bits = max(self._bits or 0, piece.bits)
        size = -(-self._bits // 8)
        if size * max(end, len(self._data)) > self.max_bytes:
            raise Macc9Error(
                f"{self.path}, line {piece.last_line}: expected words that fill at most "
                f"{self.max_bytes:,} bytes, found {max(end, self._length):,} addresses of {self._bits} bits"
            )
        if extra := size - self._data.shape[1]:
            self._data = np.pad(self._data, ((0, 0), (0, extra)))
            if self._unknown is not None:
                self._unknown = np.pad(self._unknown, ((0, 0), (0, extra)), "edge")

    def _grow(self, end: int) -> None:
        assert self._data is not None
        if end > len(self._data):
            self._resize(end + end // 8)
        if self._unknown is not None and end > self._length:
            self._unknown[self._length : end] = 255
        self._length = max(self._length, end)

    def _resize(self, length: int) -> None:
        for array in (self._data, self._unknown):
            if array is not None:
                array.resize((length, *array.shape[1:]), refcheck=False)

    def contents(self, name: str, notes: tuple[str, ...] = ()) -> Contents:
        """Zeros alone are exact: ``0.0`` does not tell how finely another value would be printed."""
        self._resize(self._length)
        return Contents(
            name=name,
            source=str(self.path),
            kind="numbers" if self._bits is None else "words",
            data=np.empty(0, np.float32) if self._data is None else self._data,
            unknown=self._unknown,
            bits=self._bits,
            precision=self._precision if self._data is not None and self._data.any() else None,
            notes=notes,
            last_line=self._last_line,
        )
