"""Tables: rows whose columns have roles, from a header, from flags, or because the first one counts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...errors import Macc9Error, shorten
from ...network import Array
from ..contents import Contents
from ..layout import Layout
from .text.cells import Cells
from .text.chunks import Chunk
from .text.grammar import Grammar, Rows
from .text.lines import Line, Text
from .text.patterns import AXIS_NAMES, INDEX_NAMES, TIME_NAMES
from .text.tokens import Tokens

_ILA_COLUMNS = ("sample in buffer", "sample in window", "trigger", "gap")
_ILA_RADIXES = {"HEX": 16, "BINARY": 2, "OCTAL": 8, "UNSIGNED": 10, "SIGNED": 10}
_BIT_RANGE = re.compile(r"\[([0-9]{1,4}):([0-9]{1,4})\]$")


@dataclass(kw_only=True)
class Table(Grammar):
    """Each row has ``width`` cells. Columns count from 0, and ``conditions`` has the text of some."""

    cells: Cells
    width: int
    values: Sequence[int]
    indices: Sequence[int] = ()
    conditions: dict[int, bytes] = field(default_factory=dict)
    bits: int | None = None

    def rows(self) -> Iterator[Rows]:
        self._first_empty: int | None = None
        return super().rows()

    def split(self, chunk: Chunk) -> Iterator[Rows]:
        tokens = Tokens.of(self.cells.plain(chunk))
        if not len(tokens):
            return
        lines = tokens.lines()
        columns, rows = self._columns(tokens, lines)
        for column, wanted in self.conditions.items():
            cells = self._cells(tokens, lines, columns == column, rows)
            rows = rows[np.array([_bare(text) == wanted for text in cells.texts()], bool)]
        is_kept = np.isin(lines, rows) if self.conditions else True
        is_value = np.isin(columns, self.values) & is_kept
        value_lines = lines[is_value]
        if len(self.values) == 1:
            rows = self._filled_rows(tokens, rows, value_lines)
            is_kept = is_kept if len(rows) and rows[-1] == lines[-1] else np.isin(lines, rows)
            self._cells(tokens, lines, is_value, rows)
        elif (skips := np.diff(columns[is_value]) > np.diff(self.values).max()).any():
            raise self._error(tokens, value_lines[skips.argmax()], "a value in each cell")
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
        is_odd = (widths < self.width) & (len(self.values) == 1) | (
            columns[firsts + counts - 1] >= self.width
        )
        if is_odd.any():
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

    def _cells(self, tokens: Tokens, lines: Array, which: Array, rows: Array) -> Tokens:
        """One token for each of ``rows``."""
        which = which & np.isin(lines, rows) if len(self.conditions) > 1 else which
        if not np.array_equal(found := lines[which], rows):
            bad = np.append(np.setdiff1d(rows, found), found[1:][found[1:] == found[:-1]])
            raise self._error(tokens, bad.min(), "one number in each cell that is read")
        return tokens[which]

    def _error(self, tokens: Tokens, line: int, expected: str, advice: str = "") -> Macc9Error:
        return self.text.error(
            Line(line, tokens.chunk.text.split(b"\n")[line - tokens.chunk.line]), expected, advice
        )

    def finish(self, contents: Contents) -> Contents:
        """A probe may be narrower than its digits."""
        if self.bits is None or contents.kind != "words" or not 0 < (contents.bits or 0) - self.bits < 4:
            return contents
        if (contents.data[:, -1] >> (self.bits - 1) % 8 + 1).any() or contents.data.shape[1] > -(
            -self.bits // 8
        ):
            return contents
        return replace(contents, bits=self.bits)


def _bare(text: bytes) -> bytes:
    return text.lower().removeprefix(b"0x").lstrip(b"0")


class Header:
    """The names of the columns, or empty names for a table that has none."""

    def __init__(
        self, text: Text, cells: Cells, names: Sequence[bytes], radixes: Sequence[bytes] = ()
    ) -> None:
        self.text, self.cells = text, cells
        self.names = [name.decode(errors="replace") for name in names]
        self.radixes = [name.decode(errors="replace").split()[-1].upper() if name else "" for name in radixes]
        self.is_ila = self.names[0].lower() == _ILA_COLUMNS[0]

    def table(self, rest: Sequence[int], indices: Sequence[int], usual_radix: int | None) -> Table:
        """``rest`` are the columns that have no other role, and ``indices`` those that place the values."""
        options = self.text.file.options
        conditions = dict(map(self._condition, options.where.split(","))) if options.where is not None else {}
        if options.index_column is not None:
            indices = [self.find(options.index_column, "--index-column")]
        values = [column for column in rest if column not in (*conditions, *indices)]
        if options.column not in (None, "all"):
            values = [self.find(options.column, "--column")]
            indices = [column for column in indices if column not in values]
        elif not values or (self.is_ila and len(values) > 1 and options.column is None):
            raise Macc9Error(
                f"{self.text.file.path}: it has {self._listed()}. Say which holds the values with --column"
                + ", and choose the valid samples with --where, as in --where valid=1" * self.is_ila
            )
        bit_range = _BIT_RANGE.search(self.names[values[0]])
        return Table(
            text=self.text,
            cells=self.cells,
            width=len(self.names),
            values=values,
            indices=indices,
            conditions=conditions,
            radix=self._radix(values[0]),
            usual_radix=16 if self.is_ila else usual_radix,
            index_radix=self._radix(indices[0]) if indices else None,
            bits=abs(int(bit_range[1]) - int(bit_range[2])) + 1 if bit_range else None,
            index_advice="To give the columns other roles, use --line",
            doubt=self._doubt(values),
            notes=[self._note(values, indices)],
        )

    def roles(self) -> tuple[list[int], list[int]]:
        """The columns that may hold values, and those whose names say that they place them."""
        names = [name.lower() for name in self.names]
        if self.is_ila:
            return [column for column, name in enumerate(names) if name not in _ILA_COLUMNS], []
        order = (self.text.file.options.layout or Layout()).order
        axes = {AXIS_NAMES[name]: column for column, name in enumerate(names[:-1]) if name in AXIS_NAMES}
        named = [column for column, name in enumerate(names[:-1]) if name and INDEX_NAMES.fullmatch(name)]
        indices = [axes[axis] for axis in order if axis in axes] if len(axes) > 1 else named[:1]
        if len(axes) > 1:
            indices = [column for column in named if names[column] == "n"] + indices
        others = [*named, *indices, *(n for n, name in enumerate(names[:-1]) if TIME_NAMES.fullmatch(name))]
        return [column for column in range(len(names)) if column not in others], indices

    def find(self, wanted: int | str | None, flag: str) -> int:
        """By number, or by name. The name may lack its path and its range of bits."""
        if isinstance(wanted, int) and wanted <= len(self.names):
            return wanted - 1
        name = str(wanted).strip()
        short = [_BIT_RANGE.sub("", one).lower() for one in self.names]
        for names, key in (
            (self.names, name),
            (short, name.lower()),
            ([s.rpartition("/")[2] for s in short], name.lower()),
        ):
            if key and names.count(key) == 1:
                return names.index(key)
        raise Macc9Error(
            f"{self.text.file.path}: {flag} {shorten(name)} is not one column. It has {self._listed()}"
        )

    def _condition(self, text: str) -> tuple[int, bytes]:
        name, _, value = text.replace("==", "=").partition("=")
        if not value.strip():
            raise Macc9Error(f"--where: expected a condition such as valid=1, found {shorten(text)}")
        column = int(name) if re.fullmatch(r"[1-9][0-9]{0,8}", name.strip()) else name
        return self.find(column, "--where"), _bare(value.strip().encode(errors="replace"))

    def _radix(self, column: int) -> int | None:
        if column < len(self.radixes) and self.radixes[column] not in _ILA_RADIXES:
            raise Macc9Error(
                f"{self.text.file.path}: expected {self._called(column)} in one of the radixes "
                f"{', '.join(_ILA_RADIXES)}, found {shorten(self.radixes[column])}"
            )
        return _ILA_RADIXES[self.radixes[column]] if column < len(self.radixes) else None

    def _doubt(self, values: Sequence[int]) -> str | None:
        path, options = self.text.file.path, self.text.file.options
        if len(values) > 1 and options.column is None:
            return f"{path}: it has {self._listed()}. Choose one with --column, or give --column all"
        if options.where is None and (self.is_ila or any("valid" in name.lower() for name in self.names)):
            return f"{path}: its rows do not fit the layers. Choose the valid rows, as with --where valid=1"
        return None

    def _called(self, column: int) -> str:
        return shorten(self.names[column]) if self.names[column] else str(column + 1)

    def _listed(self) -> str:
        if not any(self.names):
            return f"{len(self.names):,} columns and no header"
        return "the columns " + ", ".join(map(self._called, range(min(len(self.names), 20))))

    def _note(self, values: Sequence[int], indices: Sequence[int]) -> str:
        read = f"column {self._called(values[0])}" if len(values) == 1 else f"{len(values):,} columns"
        placed = f", placed by column {' and '.join(map(self._called, indices))}" if indices else ""
        return f"Read {read} of {len(self.names):,}{placed}."
