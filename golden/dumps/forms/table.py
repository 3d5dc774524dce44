"""Tables: rows whose columns have roles, from a header, from flags, or because the first one counts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...errors import Macc9Error
from ...network import Array
from ..contents import Contents
from .text.cells import Cells
from .text.chunks import Chunk
from .text.grammar import Grammar, Rows
from .text.lines import Line
from .text.tokens import Tokens


@dataclass(kw_only=True)
class Table(Grammar):
    """Each row has ``width`` cells. Columns count from 0, and ``conditions`` has the text of some."""

    cells: Cells
    width: int
    values: Sequence[int]
    indices: Sequence[int] = ()
    conditions: dict[int, bytes] = field(default_factory=dict)
    bits: int | None = None

    def __post_init__(self) -> None:
        self._is_value = np.isin(np.arange(self.width), self.values)

    def rows(self) -> Iterator[Rows]:
        self._first_empty: int | None = None
        self._left_out = 0
        yield from super().rows()
        self.notes += [f"--where left out {self._left_out:,} rows."] * bool(self._left_out)

    def split(self, chunk: Chunk) -> Iterator[Rows]:
        tokens = Tokens.of(self.cells.plain(chunk))
        if not len(tokens):
            return
        lines = tokens.lines()
        columns, rows = self._columns(tokens, lines)
        for column, wanted in self.conditions.items():
            cells = self._cells(tokens, lines, columns == column, rows)
            texts = list(map(bare, cells.texts()))
            if unknown := [
                text for text in set(texts) if re.fullmatch(rb"[01]*[xzu?][01xzu?]*", text) and text != wanted
            ]:
                raise cells.error(texts.index(unknown[0]), "a known value in the column of --where")
            self._left_out += len(texts) - texts.count(wanted)
            rows = rows[np.array([text == wanted for text in texts], bool)]
        is_kept = np.isin(lines, rows) if self.conditions else True
        is_value = self._is_value[columns] & is_kept
        value_lines = lines[is_value]
        if len(self.values) == 1:
            rows = self._filled_rows(tokens, rows, value_lines)
            is_kept = is_kept if len(rows) and rows[-1] == lines[-1] else np.isin(lines, rows)
            self._cells(tokens, lines, is_value, rows)
        else:
            self._check_full(tokens, rows, value_lines, columns[is_value])
        indices = [self._cells(tokens, lines, (columns == index) & is_kept, rows) for index in self.indices]
        yield Rows(tokens[is_value], indices, np.searchsorted(value_lines, rows) if indices else None)

    def _columns(self, tokens: Tokens, lines: Array) -> tuple[Array, Array]:
        """The column of each token, and the lines that are rows."""
        firsts = np.flatnonzero(np.append(True, lines[1:] != lines[:-1]))
        rows, counts = lines[firsts], np.diff(firsts, append=len(lines))
        if self.cells.delimiter:
            marks = np.flatnonzero(tokens.characters == ord(self.cells.delimiter))
            ends = np.flatnonzero(tokens.characters == ord("\n"))
            before = np.append(0, np.append(np.searchsorted(marks, ends), len(marks)))
            columns = np.searchsorted(marks, tokens.starts) - before[lines - tokens.chunk.line]
            widths = np.diff(before)[rows - tokens.chunk.line] + 1
        else:
            columns, widths = np.arange(len(lines)) - np.repeat(firsts, counts), counts
        is_short = (widths < self.width) & (len(self.values) == 1)
        if (is_odd := is_short | (columns[firsts + counts - 1] >= self.width)).any():
            advice = "To skip other lines, give --line"
            raise self._error(tokens, rows[is_odd.argmax()], f"a row of {self.width} cells", advice)
        return columns, rows

    def _filled_rows(self, tokens: Tokens, rows: Array, value_lines: Array) -> Array:
        """A column may be shorter than the others, but it has no empty cell above its last value."""
        empty = rows[:0] if np.array_equal(rows, value_lines) else np.setdiff1d(rows, value_lines)
        self._first_empty = self._first_empty or (int(empty[0]) if len(empty) else None)
        if self._first_empty is None:
            return rows
        if len(value_lines) and value_lines[-1] > self._first_empty:
            raise Macc9Error(
                f"{tokens.chunk.path}, line {self._first_empty}: expected a value in column "
                f"{self.values[0] + 1}, found an empty cell. If only some rows hold values, give --where"
            )
        return rows[rows < self._first_empty]

    def _check_full(self, tokens: Tokens, rows: Array, lines: Array, columns: Array) -> None:
        """Each row has a value in each column. Only the last row may end early."""
        count = min(len(lines), len(rows) * len(self.values))
        wanted_lines, wanted_columns = np.repeat(rows, len(self.values)), np.tile(self.values, len(rows))
        is_wrong = (lines[:count] != wanted_lines[:count]) | (columns[:count] != wanted_columns[:count])
        if is_wrong.any() or len(lines) > count or self._first_empty:
            line = self._first_empty or wanted_lines[is_wrong.argmax() if is_wrong.any() else -1]
            raise self._error(tokens, line, "a value in each cell", "To read one column, give --column")
        self._first_empty = int(rows[-1]) if count < len(wanted_lines) else None

    def _cells(self, tokens: Tokens, lines: Array, which: Array, rows: Array) -> Tokens:
        """One token for each of ``rows``."""
        which = which & np.isin(lines, rows) if len(self.conditions) > 1 else which
        if not np.array_equal(found := lines[which], rows):
            bad = np.append(np.setdiff1d(rows, found), found[1:][found[1:] == found[:-1]])
            raise self._error(tokens, bad.min(), "one number in each cell that is read")
        return tokens[which]

    def _error(self, tokens: Tokens, line: int, expected: str, advice: str = "") -> Macc9Error:
        row = tokens.chunk.text.split(b"\n")[line - tokens.chunk.line] if line >= tokens.chunk.line else b""
        return self.text.error(Line(line, row), expected, advice)

    def finish(self, contents: Contents) -> Contents:
        if self._first_empty and not len(contents):
            raise Macc9Error(
                f"{contents.source}: expected values in column {self.values[0] + 1}, found empty cells"
            )
        # A probe may be narrower than its digits.
        if self.bits is None or contents.kind != "words" or not 0 < (contents.bits or 0) - self.bits < 4:
            return contents
        above = np.packbits(np.arange(8 * contents.data.shape[1]) >= self.bits, bitorder="little")
        return contents if (contents.data & above).any() else replace(contents, bits=self.bits)


def bare(text: bytes) -> bytes:
    """A number as it is compared in a condition."""
    return text.lower().removeprefix(b"0x").lstrip(b"0")
