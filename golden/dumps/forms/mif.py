"""Intel (Altera) ``.mif``: depth, width and radixes, then ``address : data;`` entries."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import IO

import numpy as np

from ..contents import Contents
from ..options import MAX_WORD_BITS
from .form import DumpFile, StoredArray
from .text.addresses import Addresses
from .text.chunks import CHUNK_BYTES, Chunk, line_ends, read_chunks, split_header
from .text.digits import batches, join_columns, memory_digits, word_digits
from .text.memory import Memory, max_filled_bytes
from .text.tokens import Piece, Tokens, parse, parse_addresses

# Ranges are read by writing them out. In all, that may add this many times the address limit, in bytes.
MAX_RANGE_EXPANSION = 10

_RADIXES = {b"BIN": 2, b"OCT": 8, b"UNS": 10, b"DEC": 10, b"HEX": 16}
_BEGIN = re.compile(rb"CONTENT\s+BEGIN", re.I)
_RANGE = re.compile(rb"\[\s*(\w+)\s*\.\.\s*(\w+)\s*\]\s*:([^;:]*);?")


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


def read_mif(file: DumpFile) -> list[Contents]:
    parts = split_header(read_chunks(file, {b"--": b"\n", b"%": b"%"}, ends=b";"), _BEGIN, "CONTENT BEGIN")
    if parts is None:
        return [Memory(file).contents(file.path.stem)]
    entries = _Entries(file, _Header.parse(parts[0]))
    for chunk in parts[1]:
        end = chunk.text.upper().find(b"END")
        entries.read(chunk if end < 0 else chunk.part(0, end))
        if end >= 0:
            for rest in chain([chunk.part(end + len(b"END"))], parts[1]):
                if len(tokens := Tokens.of(rest)):
                    raise tokens.error(0, "nothing after END")
    contents = entries.addresses.place(entries.memory.contents(file.path.stem))
    return [replace(contents, bits=entries.header.width)]


class _Entries:
    def __init__(self, file: DumpFile, header: _Header) -> None:
        self.header, self.memory = header, Memory(file)
        self.limit = min(header.depth, file.address_limit, 8 * max_filled_bytes(file) // header.width)
        self.addresses = Addresses(file, radix=header.address_radix)
        self.room = MAX_RANGE_EXPANSION * file.address_limit

    def read(self, chunk: Chunk) -> None:
        line, text = chunk.line, bytearray()
        for part in self._without_ranges(chunk):
            text += part
            if len(text) >= CHUNK_BYTES:
                self._place(Chunk(chunk.path, line, bytes(text)))
                line, text = line + text.count(b"\n"), bytearray()
        self._place(Chunk(chunk.path, line, bytes(text)))

    def _without_ranges(self, chunk: Chunk) -> Iterator[bytes]:
        """The same lines, with ``[4..6] : 1 2;`` as ``4 : 1 2 1;``."""
        position = 0
        for found in _RANGE.finditer(chunk.text):
            self.addresses.may_repeat = True  # A range sets a default, which later entries replace.
            yield chunk.text[position : found.start()] + found[1] + b":"
            count, pattern = self._range_length(chunk, found), [word + b" " for word in found[3].split()]
            (repeats, rest), whole = divmod(count, len(pattern)), b"".join(pattern)
            self.room -= repeats * len(whole)
            if self.room < 0:
                raise chunk.error(found.start(), "ranges that fill a memory of a dump's size", "more")
            step = CHUNK_BYTES // len(whole) + 1
            yield from (whole * min(step, repeats - done) for done in range(0, repeats, step))
            yield b"".join(pattern[:rest]) + line_ends(found[0])
            position = found.end()
        yield chunk.text[position:]

    def _range_length(self, chunk: Chunk, found: re.Match[bytes]) -> int:
        try:
            first, last = (int(address, self.header.address_radix) for address in found.group(1, 2))
        except ValueError:
            raise chunk.error(found.start(), "a range of two addresses", found[0]) from None
        if last < first or not found[3].strip():
            raise chunk.error(found.start(), "a rising range of addresses and its data", found[0])
        if last >= self.limit:
            raise chunk.error(found.start(), f"an address below {self.limit:,}", found[2])
        return last + 1 - first

    def _place(self, chunk: Chunk) -> None:
        tokens = Tokens.of(chunk)
        colons = np.flatnonzero(tokens.characters == ord(":"))
        is_address = np.zeros(len(tokens) + 1, bool)
        is_address[np.searchsorted(tokens.starts, colons) - 1] = True
        is_address = is_address[:-1]
        labels = tokens[is_address]
        offsets = self.memory.length + np.flatnonzero(is_address) - np.arange(len(labels))
        self.addresses.add(
            [parse_addresses(labels, self.header.address_radix, self.limit)], offsets, labels.lines
        )
        self.memory.append(self._words(tokens[~is_address]))

    def _words(self, tokens: Tokens) -> Piece:
        piece, width = parse(tokens, self.header.data_radix), self.header.width
        if piece.bits is None:
            too_wide = (piece.data >= 1 << width) | (piece.data < -(1 << width - 1))
        else:
            inside = np.packbits(np.arange(8 * piece.data.shape[1]) < width, bitorder="little")
            too_wide = (piece.data & ~inside).max(axis=1) > 0
        if too_wide.any():
            raise tokens.error(int(too_wide.argmax()), f"data of {width} bits")
        return piece


def write_mif(file: IO[bytes], array: StoredArray) -> None:
    _, values, storage, radix = array
    depth = -(-values.size // storage.pack)
    name = next(name for name, value in _RADIXES.items() if value == radix)
    file.write(b"DEPTH = %d;\nWIDTH = %d;\n" % (depth, storage.word_bits))
    file.write(b"ADDRESS_RADIX = HEX;\nDATA_RADIX = %b;\nCONTENT BEGIN\n" % name)
    address = 0
    for batch in batches(array):
        data = memory_digits(batch, storage, radix)
        addresses = np.arange(address, address + len(data), dtype="<u8").view(np.uint8).reshape(-1, 8)
        labels = word_digits(addresses, max(1, (depth - 1).bit_length()), 16)
        file.write(join_columns(labels, b" : ", data, b";\n"))
        address += len(data)
    file.write(b"END;\n")
