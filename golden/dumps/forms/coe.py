"""Xilinx ``.coe``: a radix, then the vector."""

import re
from typing import IO

from ..contents import Contents
from .form import DumpFile, StoredArray
from .text.cells import check_cells
from .text.chunks import Chunk, read_chunks, split_header
from .text.digits import batches, join_columns, memory_digits
from .text.memory import Memory
from .text.tokens import Tokens, check_aligned, parse

_RADIX = re.compile(rb"radix\s*=\s*(\w*)", re.I)
_VECTOR = re.compile(rb"(?:memory_initialization_vector|coefdata)\s*=", re.I)
# The semicolon that ends the radix starts no comment if the vector follows on the same line.
_ONE_LINE = re.compile(
    rb"^[ \t]*\w*radix[ \t]*=[ \t]*(\w+)[ \t]*;(?=[ \t]*(?:memory_init|coefdata))", re.I | re.M
)


def read_coe(file: DumpFile) -> list[Contents]:
    memory = Memory(file)
    chunks = read_chunks(file, {b";": b"\n"}, first=lambda text: _ONE_LINE.sub(rb"radix=\1 ", text, count=1))
    if parts := split_header(chunks, _VECTOR, "memory_initialization_vector="):
        header, body = parts
        radix = _radix(header)
        for chunk in body:
            check_cells(chunk)
            memory.append(parse(tokens := Tokens.of(chunk), radix))
            check_aligned(tokens, radix)
    return [memory.contents(file.path.stem)]


def _radix(header: Chunk) -> int:
    found = _RADIX.search(header.text)
    if found is None:
        raise header.error(len(header.text), "memory_initialization_radix= before the vector", "none")
    if found[1] not in (b"2", b"10", b"16"):
        raise header.error(found.start(), "a radix of 2, 10 or 16", found[1])
    return int(found[1])


def write_coe(file: IO[bytes], array: StoredArray) -> None:
    file.write(b"memory_initialization_radix=%d;\nmemory_initialization_vector=" % array.radix)
    for number, batch in enumerate(batches(array)):
        lines = join_columns(b",\n", memory_digits(batch, array.storage, array.radix))
        file.write(lines if number else lines[1:])
    file.write(b";\n")
