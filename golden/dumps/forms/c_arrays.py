"""C and C++ array initialisers, any number in a file."""

import math
import re
from dataclasses import replace
from typing import IO

import numpy as np

from ...errors import Macc9Error
from ..contents import MAX_RANK, Contents
from .form import DumpFile, StoredArray
from .text.cells import check_cells
from .text.chunks import C_COMMENTS, Chunk, read_chunks
from .text.digits import batches, number_lines, real_format
from .text.grammar import MAX_ARRAYS
from .text.memory import Memory
from .text.tokens import Tokens, parse_decimals

OPENING = re.compile(rb"[=\]]\s*\{")

_DECLARATION_BYTES = 1000
_VALUES_ON_A_LINE = 8
_HEXADECIMAL = re.compile(rb"\b0[xX]([0-9a-fA-F.]{1,40})([pP][-+]?[0-9]{1,3})?")
_SUFFIX = re.compile(rb"[fFuUlL](?<=[0-9.].)[uUlL]{0,2}\b")


def read_c_arrays(file: DumpFile) -> list[Contents]:
    arrays: list[Contents] = []
    memory: Memory | None = None
    unread = declaration = b""
    for chunk in read_chunks(file, C_COMMENTS):
        text, position, line = unread + chunk.text, 0, chunk.line - unread.count(b"\n")
        while memory is not None or (opening := OPENING.search(text, position)):
            start = position
            if memory is None:
                assert opening is not None
                position, memory = opening.end(), Memory(file)
                declaration = text[start:position][-_DECLARATION_BYTES:].rpartition(b";")[2]
            else:
                position = text.find(b";", start) + 1 or len(text)
                numbers = _plain_numbers(Chunk(file.path, line, text[start:position]))
                check_cells(numbers)
                memory.append(parse_decimals(Tokens.of(numbers)))
                if not numbers.text.endswith(b";"):
                    break
                arrays.append(_finish(memory, declaration))
                memory = None
            line += text.count(b"\n", start, position)
            if len(arrays) > MAX_ARRAYS:
                raise Macc9Error(
                    f"{file.path}, line {line}: expected at most {MAX_ARRAYS:,} arrays, found more"
                )
        unread = text[position:][-_DECLARATION_BYTES:]
    return arrays if memory is None else [*arrays, _finish(memory, declaration)]


def _plain_numbers(chunk: Chunk) -> Chunk:
    def decimal(found: re.Match[bytes]) -> bytes:
        try:
            return b"%.16e" % float.fromhex(found[0].decode()) if found[2] else b"%d" % int(found[1], 16)
        except (ValueError, OverflowError):
            return found[0]

    text = _HEXADECIMAL.sub(decimal, chunk.text) if b"x" in chunk.text.lower() else chunk.text
    return chunk.with_text(_SUFFIX.sub(b"", text))


def _finish(memory: Memory, declaration: bytes) -> Contents:
    head = re.sub(rb"(?:__attribute__|alignas)\s*\(.*\)", b" ", declaration).partition(b"[")[0]
    words = re.findall(rb"[A-Za-z_]\w*", head) or [b"unnamed"]
    contents = memory.contents(words[-1].decode())
    if {b"float", b"double"} & set(words[:-1]) and not contents.holds_reals:
        contents = replace(contents, data=contents.data.astype(np.float64))
    shape = tuple(int(side) for side in re.findall(rb"\[\s*([0-9]{1,10})\s*\]", declaration))
    source = f"{contents.source}, array {contents.name}"
    return replace(
        contents,
        source=source,
        shape=shape if 0 < len(shape) <= MAX_RANK and math.prod(shape) == len(contents) else None,
    )


def _c_type(dtype: np.dtype[np.generic]) -> str:
    return f"{dtype.name}_t" if dtype.kind != "f" else "double" if dtype == np.float64 else "float"


def c_name(name: str) -> str:
    return f"n{name}" if name[0].isdigit() else name


def write_c_array(file: IO[bytes], array: StoredArray) -> None:
    """One flat array, which any compiler takes at any size. A comment gives its shape."""
    values, storage = array.values, array.storage
    name, dtype = c_name(array.name), storage.to_numbers(values.reshape(-1)[: storage.pack]).dtype
    shape = "".join(f"[{side}]" for side in values.shape)
    packing = f", {storage.pack} to a word" if storage.pack > 1 else ""
    file.write(
        f"/* {storage.type_name} {shape}{packing} */\n#pragma once\n"
        f"#include <{'math' if dtype.kind == 'f' else 'stdint'}.h>\n\n"
        f"static const {_c_type(dtype)} {name}[{-(-values.size // storage.pack)}] = {{\n".encode()
    )
    if dtype.kind == "f":
        format = real_format(dtype) + ("," if dtype == np.float64 else "f,")
    else:
        format = "%d," if storage.is_plain and storage.signed else f"0x%0{2 * dtype.itemsize}xu,"
    for batch in batches(array):
        words = number_lines(storage.to_numbers(batch), format + "\n").split()
        lines = (
            b" ".join(words[at : at + _VALUES_ON_A_LINE]) for at in range(0, len(words), _VALUES_ON_A_LINE)
        )
        text = b"    " + b"\n    ".join(lines) + b"\n"
        file.write(re.sub(rb"(nan|inf)f?", lambda found: b"NAN" if found[1] == b"nan" else b"INFINITY", text))
    file.write(b"};\n")
