"""Intel (Altera) ``.mif``: depth, width and radixes, then ``address : data;`` entries."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import numpy as np

from ...errors import Macc9Error
from ...network import Array
from ..contents import Contents
from ..options import MAX_WORD_BITS
from ..storage import Storage
from .chunks import Chunk, read_chunks
from .digits import batches, join_columns, memory_digits, word_digits
from .memory import Memory
from .tokens import Piece, Tokens, parse, parse_addresses

MAX_HEADER_BYTES = 1 << 16
MAX_REFILLS = 4

_RADIXES = {b"BIN": 2, b"OCT": 8, b"UNS": 10, b"DEC": 10, b"HEX": 16}
_BEGIN = re.compile(rb"CONTENT\s+BEGIN", re.I)
_RANGE = re.compile(rb"\[\s*(\w+)\s*\.\.\s*(\w+)\s*\]\s*:([^;]*);?")


@dataclass(frozen=True)
class _Header:
    depth: int
    width: int
    address_radix: int
    data_radix: int

    @classmethod
    def parse(cls, chunk: Chunk) -> "_Header":
        def setting(key: str, default: bytes | None = None) -> tuple[int, bytes]:
            if found := re.search(rb"\b%b\s*=\s*(\w*)" % key.encode(), chunk.text, re.I):
                return found.start(), found[1]
            if default is None:
                raise chunk.error(len(chunk.text), f"{key} = before CONTENT BEGIN", "none")
            return 0, default

        def number(key: str, most: int) -> int:
            offset, text = setting(key)
            if not (text.isdigit() and len(text) < 20 and 1 <= int(text) <= most):
                raise chunk.error(offset, f"a {key} from 1 to {most:,}", text)
            return int(text)

        def radix(key: str) -> int:
            offset, text = setting(key, b"HEX")
            if text.upper() not in _RADIXES:
                raise chunk.error(offset, f"BIN, OCT, DEC, UNS or HEX as {key}", text)
            return _RADIXES[text.upper()]

        return cls(
            number("DEPTH", 1 << 40),
            number("WIDTH", MAX_WORD_BITS),
            radix("ADDRESS_RADIX"),
            radix("DATA_RADIX"),
        )


def read_mif(path: Path, max_words: int) -> list[Contents]:
    reader, start = None, b""
    for chunk in read_chunks(path, {b"--": b"\n", b"%": b"%"}, ends=b";"):
        if reader is None:
            chunk = Chunk(path, 1, start + chunk.text)
            begin = _BEGIN.search(chunk.text)
            if begin is None:
                start = chunk.text
                if len(start) > MAX_HEADER_BYTES:
                    break
                continue
            reader = _Entries(path, _Header.parse(chunk.part(0, begin.start())), max_words)
            chunk = chunk.part(begin.end())
        end = chunk.text.upper().find(b"END")
        reader.read(chunk if end < 0 else chunk.part(0, end))
        if end >= 0:
            break
    if reader is None:
        if start.strip():
            raise Macc9Error(f"{path}: expected CONTENT BEGIN, found none")
        return [Memory(path).contents(path.stem)]
    return [replace(reader.memory.contents(path.stem), bits=reader.header.width)]


class _Entries:
    def __init__(self, path: Path, header: _Header, max_words: int) -> None:
        self.header, self.memory = header, Memory(path)
        self.limit = min(header.depth, max(max_words, path.stat().st_size))
        self.filled = 0

    def read(self, chunk: Chunk) -> None:
        position, line = 0, chunk.line
        for found in _RANGE.finditer(chunk.text):
            self._single_addresses(Chunk(chunk.path, line, chunk.text[position : found.start()]))
            line += chunk.text.count(b"\n", position, found.start())
            self._range(Chunk(chunk.path, line, found[0].replace(b"..", b"  ", 1)))
            position, line = found.end(), line + found[0].count(b"\n")
        self._single_addresses(Chunk(chunk.path, line, chunk.text[position:]))

    def _single_addresses(self, chunk: Chunk) -> None:
        if not chunk.text.strip():
            return
        tokens = Tokens.of(chunk)
        colons = np.flatnonzero(tokens.characters == ord(":"))
        is_address = np.zeros(len(tokens) + 1, bool)
        is_address[np.searchsorted(tokens.starts, colons) - 1] = True
        is_address = is_address[:-1]
        addresses = parse_addresses(tokens[is_address], self.header.address_radix, self.limit)
        self.memory.place(self._words(tokens[~is_address]), is_address, addresses)

    def _range(self, chunk: Chunk) -> None:
        tokens = Tokens.of(chunk)
        first, last = map(int, parse_addresses(tokens[:2], self.header.address_radix, self.limit))
        self.filled += max(0, last + 1 - first)
        if last < first or len(tokens) < 3:
            raise chunk.error(0, "a rising range of addresses and its data", chunk.text)
        if self.filled > MAX_REFILLS * self.limit:
            raise chunk.error(0, f"ranges that fill the memory at most {MAX_REFILLS} times", "more")
        pattern = self._words(tokens[2:])
        step = len(pattern.data) * max(1, (1 << 16) // len(pattern.data))
        self.memory.address = first
        for start in range(first, last + 1, step):
            rows = np.arange(min(step, last + 1 - start)) % len(pattern.data)
            unknown = None if pattern.unknown is None else pattern.unknown[rows]
            self.memory.append(pattern._replace(data=pattern.data[rows], unknown=unknown))

    def _words(self, tokens: Tokens) -> Piece:
        piece, width = parse(tokens, self.header.data_radix), self.header.width
        if piece.bits is None:
            too_wide = (piece.data >= 1 << width) | (piece.data < -(1 << width - 1))
        else:
            inside = np.packbits(np.arange(8 * piece.data.shape[1]) < width, bitorder="little")
            too_wide = (piece.data & ~inside).any(axis=1)
        if too_wide.any():
            raise tokens.error(int(too_wide.argmax()), f"data of {width} bits")
        return piece


def write_mif(file: IO[bytes], values: Array, storage: Storage, radix: int) -> None:
    depth = -(-values.size // storage.pack)
    name = next(name for name, value in _RADIXES.items() if value == radix)
    file.write(b"DEPTH = %d;\nWIDTH = %d;\n" % (depth, storage.word_bits))
    file.write(b"ADDRESS_RADIX = HEX;\nDATA_RADIX = %b;\nCONTENT BEGIN\n" % name)
    address = 0
    for batch in batches(values, storage):
        data = memory_digits(batch, storage, radix)
        addresses = np.arange(address, address + len(data), dtype="<u8").view(np.uint8).reshape(-1, 8)
        labels = word_digits(addresses, max(1, (depth - 1).bit_length()), 16)
        file.write(join_columns(labels, b" : ", data, b";\n"))
        address += len(data)
    file.write(b"END;\n")
