"""Xilinx ``.coe``: a radix, then the vector."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from ...errors import Macc9Error
from ...network import Array
from ..contents import Contents
from ..storage import Storage
from .chunks import Chunk, read_chunks
from .digits import batches, join_columns, memory_digits
from .memory import Memory
from .tokens import Tokens, parse

RADIXES = (2, 10, 16)
MAX_HEADER_BYTES = 1 << 16

_RADIX = re.compile(rb"radix\s*=\s*(\w*)", re.I)
_VECTOR = re.compile(rb"(?:memory_initialization_vector|coefdata)\s*=", re.I)
# The semicolon that ends the radix starts no comment if the vector follows on the same line.
_ONE_LINE = re.compile(
    rb"^[ \t]*\w*radix[ \t]*=[ \t]*(\w+)[ \t]*;(?=[ \t]*(?:memory_init|coefdata))", re.I | re.M
)


def read_coe(path: Path) -> list[Contents]:
    memory, radix, header = Memory(path), None, b""
    for chunk in _chunks(path):
        if radix is None:
            chunk = Chunk(path, 1, header + chunk.text)
            vector = _VECTOR.search(chunk.text)
            if vector is None:
                header = chunk.text
                if len(header) > MAX_HEADER_BYTES:
                    break
                continue
            radix, chunk = _radix(chunk, vector.start()), chunk.part(vector.end())
        memory.append(parse(Tokens.of(chunk), radix))
    if radix is None and header.strip():
        raise Macc9Error(f"{path}: expected memory_initialization_vector=, found none")
    return [memory.contents(path.stem)]


def _chunks(path: Path) -> Iterator[Chunk]:
    return read_chunks(path, {b";": b"\n"}, first=lambda text: _ONE_LINE.sub(rb"radix=\1 ", text, count=1))


def _radix(chunk: Chunk, vector: int) -> int:
    found = _RADIX.search(chunk.text, 0, vector)
    if found is None:
        raise chunk.error(vector, "memory_initialization_radix= before the vector", "none")
    if found[1] not in [b"%d" % radix for radix in RADIXES]:
        raise chunk.error(found.start(), "a radix of 2, 10 or 16", found[1])
    return int(found[1])


def write_coe(file: IO[bytes], values: Array, storage: Storage, radix: int) -> None:
    if radix not in RADIXES:
        raise Macc9Error(f"expected a radix of 2, 10 or 16 for a .coe file, found {radix}")
    file.write(b"memory_initialization_radix=%d;\nmemory_initialization_vector=" % radix)
    for number, batch in enumerate(batches(values, storage)):
        lines = join_columns(b",\n", memory_digits(batch, storage, radix))
        file.write(lines if number else lines[1:])
    file.write(b";\n")
