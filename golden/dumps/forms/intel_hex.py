"""Intel HEX: records with a length, an address, a type, data and a checksum."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...errors import Macc9Error
from ...network import Array
from ..contents import Contents
from .form import DumpFile
from .text.addresses import Addresses
from .text.chunks import read_chunks

RECORD = re.compile(rb"\s*:((?:[0-9A-Fa-f]{2}){5,260})[\s\x1a]*")

_DATA, _END, _SEGMENT, _LINEAR = 0, 1, 2, 4
_TYPES = range(6)


def read_intel_hex(file: DumpFile) -> list[Contents]:
    """Addresses count bytes. In Quartus's files they count words, whose first byte is the highest."""
    data, batch, addresses, size = bytearray(), list[tuple[int, int, int]](), Addresses(file, radix=16), 0

    def flush() -> int:
        starts, offsets, lines = np.array(batch, np.int64).reshape(-1, 3).T
        word_bytes = size or _word_bytes(starts, np.diff(offsets, append=len(data)))
        if (broken := np.diff(offsets, append=len(data)) % word_bytes).any():
            raise Macc9Error(
                f"{file.path}, line {lines[broken.argmax()]}: expected words of {word_bytes} bytes"
            )
        addresses.add([starts], offsets // word_bytes, lines.take)
        batch.clear()
        return word_bytes

    for address, payload, line in _data_records(file):
        batch.append((address, len(data), line))
        data += payload
        size = flush() if len(batch) == 1 << 16 else size
    size = flush()
    contents = Contents(
        name=file.path.stem, source=str(file.path), kind="bytes", data=np.frombuffer(data, np.uint8)
    )
    if size > 1:
        note = f"Took the addresses as those of {size}-byte words, as Quartus writes them."
        words = contents.data.reshape(-1, size)[:, ::-1]
        contents = replace(contents, kind="words", data=words, bits=8 * size, notes=(note,))
    return [addresses.place(contents)]


def _word_bytes(addresses: Array, lengths: Array) -> int:
    steps = np.diff(np.unique(addresses))
    length, step = (int(lengths.max()), int(np.median(steps))) if len(steps) else (1, 1)
    return length // step if 0 < step < length and length % step == 0 else 1


def _data_records(file: DumpFile) -> Iterator[tuple[int, bytes, int]]:
    base, is_ended = 0, False
    for chunk in read_chunks(file, {b"//": b"\n", b"#": b"\n"}):
        for number, line in enumerate(chunk.text.split(b"\n"), chunk.line):
            if not line.strip(b" \t\x1a"):
                continue
            found = RECORD.fullmatch(line)
            record = bytes.fromhex(found[1].decode()) if found else b""
            if is_ended or not record or record[0] != len(record) - 5 or record[3] not in _TYPES:
                expected = "nothing after the end record" if is_ended else "an Intel HEX record"
                raise replace(chunk, line=number).error(0, expected, line)
            if sum(record) % 256:
                checksum = f"the checksum {-sum(record[:-1]) % 256:02X}"
                raise replace(chunk, line=number).error(0, checksum, f"{record[-1]:02X}")
            if record[3] == _DATA:
                yield base + int.from_bytes(record[1:3], "big"), record[4:-1], number
            elif record[3] in (_SEGMENT, _LINEAR):
                base = int.from_bytes(record[4:-1][:2], "big") << (4 if record[3] == _SEGMENT else 16)
            is_ended = record[3] == _END
    if not is_ended:
        raise Macc9Error(
            f"{file.path}: expected the end record :00000001FF, found none. The file is cut short"
        )
