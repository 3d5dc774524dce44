"""How the cells of a row are separated and quoted."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from .chunks import Chunk
from .lines import fields

_COMMA_REAL = re.compile(rb'(?<![^\s;"|])[-+]?[0-9]+,[0-9]+(?:e[-+]?[0-9]+)?(?![^\s;"|])', re.I)
# No two integers are printed like this.
_ONLY_A_REAL = re.compile(rb",0[0-9]|-0,|,[0-9]+[eE]")
_EMPTY_CELL = re.compile(rb"(?<=[^\s,;])[ \t]*+[,;][ \t]*+[,;][ \t,;]*+\S")
_EMPTY_FIRST_CELL = re.compile(rb"^[ \t]*+[,;][ \t,;]*+\S", re.M)
_TO_COMMAS = bytes.maketrans(b";", b",")


def check_cells(chunk: Chunk, *, may_start_empty: bool = True, advice: str = "") -> None:
    """Refuse an empty cell before a value, which would move that value to the wrong place."""
    text = chunk.text
    if b"," not in text and b";" not in text:
        return
    tight = b"\n" + text.translate(_TO_COMMAS, b" \t")
    empty = _EMPTY_CELL.search(text) if b",," in tight else None
    if not empty and not may_start_empty and b"\n," in tight:
        empty = _EMPTY_FIRST_CELL.search(text)
    if empty:
        raise chunk.error(empty.start(), "a value in each cell", "an empty cell", advice)


@dataclass(frozen=True)
class Cells:
    """``delimiter`` is empty where space separates the cells."""

    delimiter: bytes = b""
    has_decimal_commas: bool = False

    @classmethod
    def of(cls, rows: Sequence[bytes]) -> "Cells":
        """``rows`` are the last lines of a sample, which are past any title."""
        text = b"\n".join(rows)
        reals = _COMMA_REAL.findall(text)
        rest = _COMMA_REAL.sub(b"", text)
        is_plain = b"," not in rest.replace(b'"",', b"").replace(b',""', b"")
        is_marked = b";" in text or b'"' in text or any(map(_ONLY_A_REAL.search, reals))
        has_commas = bool(reals) and (is_plain or b'""' in rest)
        has_commas = has_commas and (
            is_marked or (len(reals) > 1 and all(r.startswith(b"0,") for r in reals))
        )
        for mark in (b";", b"|", b"\t", b","):
            counts = Counter(row.count(mark) for row in (rest if has_commas else text).split(b"\n"))
            ((usual, rows_with_it),) = counts.most_common(1)
            if usual and (mark != b"\t" or 2 * rows_with_it > len(rows)):
                return cls(mark, has_commas)
        return cls(b"", has_commas)

    def split(self, row: bytes) -> list[bytes]:
        if not self.delimiter:
            return row.split() if re.search(rb"[a-z]\[", row, re.I) else fields(row)
        cells = next(csv.reader([row[:100_000].decode("latin-1")], delimiter=self.delimiter.decode()), [])
        return [cell.encode("latin-1").strip() for cell in cells]

    def plain(self, chunk: Chunk) -> Chunk:
        """The same cells with no quotes, and with decimal points."""
        text, point = chunk.text, "." if self.has_decimal_commas else "~"
        if self.delimiter and b'"' in text:
            mark = self.delimiter.decode()
            reader = csv.reader(
                text.decode("latin-1").split("\n"), delimiter=mark, skipinitialspace=mark != "\t"
            )
            rows: list[str] = []
            try:
                for cells in reader:
                    row = mark.join(cell.replace(mark, point if mark == "," else "~") for cell in cells)
                    rows += [row.replace("\n", " "), *[""] * (reader.line_num - len(rows) - 1)]
            except csv.Error as error:
                place = Chunk(chunk.path, chunk.line + len(rows), b"")
                raise place.error(0, "a row of a CSV file", f"a {error}") from None
            text = "\n".join(rows).encode("latin-1")
        return chunk.with_text(
            text.replace(b",", b".") if self.has_decimal_commas and self.delimiter != b"," else text
        )
