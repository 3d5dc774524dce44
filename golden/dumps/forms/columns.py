"""What each column of a table is for: by its name, by a flag, or because it counts."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

from ...errors import Macc9Error, shorten
from .table import Table, bare
from .text.cells import Cells
from .text.lines import Line, Text
from .text.patterns import (
    ADDRESS_NAMES,
    AXIS_NAMES,
    COUNTER_NAMES,
    INDEX_NAMES,
    MAX_FIELDS,
    TIME_NAMES,
    as_flag,
    axis_order,
    in_memory_order,
    unplaced_advice,
)
from .text.proposals import VALUE_NAMES

# A row of up to this many numbers is more often one value with its details than several values.
MAX_DETAILED_ROW = 4

_MIN_COUNTED_ROWS = 8
_ILA_COLUMNS = ("sample in buffer", "sample in window", "trigger", "gap")
_ILA_RADIXES = {"HEX": 16, "BINARY": 2, "OCTAL": 8, "UNSIGNED": 10, "SIGNED": 10}
_BIT_RANGE = re.compile(r"\[([0-9]{1,4}):([0-9]{1,4})\]$")
_MIN_SHUFFLED_ROWS = 16


def several_numbers(text: Text, line: Line, pattern: str) -> str:
    """The error for lines whose numbers may not all be values."""
    advice = f"If all are values, give --column all. If not, give a pattern such as {as_flag(pattern)}"
    return str(text.error(line, "one value on a line, or rows of values that fit the layers", advice))


class Columns:
    """``rows`` are the first rows of a table. ``names`` and ``radixes`` are its headers, if it has any."""

    def __init__(
        self,
        text: Text,
        cells: Cells,
        rows: Sequence[Line],
        names: Sequence[bytes] = (),
        radixes: Sequence[bytes] = (),
    ) -> None:
        self.text, self.cells, self.first = text, cells, rows[0]
        self.rows = [cells.split(row.text) for row in rows]
        self.names = [name.decode(errors="replace") for name in names] or [""] * len(self.rows[0])
        self.radixes = [name.decode(errors="replace").rpartition(" ")[2].upper() for name in radixes]
        self.is_ila = _ILA_COLUMNS[0] in map(str.lower, self.names)
        # Spreadsheets leave empty columns at the sides.
        used = [
            n for n, (name, cell) in enumerate(zip(self.names, self.rows[0], strict=False)) if name or cell
        ]
        self.used = list(range(used[0], used[-1] + 1)) if used else [0]

    def table(self) -> Table:
        options = self.text.file.options
        conditions = dict(map(self._condition, options.where.split(","))) if options.where is not None else {}
        indices, unused = self._named_roles()
        if options.index_column is not None:
            indices = [self.find(options.index_column, "--index-column")]
        elif not (indices or unused or options.names_columns):
            indices = self.counting_index()
        values = [column for column in self.used if column not in (*conditions, *indices, *unused)]
        if options.column not in (None, "all"):
            values = [self.find(options.column, "--column")]
            indices = [column for column in indices if column not in values]
        elif not values or (self.is_ila and len(values) > 1 and options.column is None):
            raise Macc9Error(
                f"{self.text.file.path}: it has {self._listed()}. Say which holds the values with --column"
                + f", and choose the valid rows, as with {self._where()}" * self.is_ila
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
            usual_radix=16 if self.is_ila else None,
            index_radix=self._radix(indices[0]) if indices else None,
            may_count_bytes=bool(indices and ADDRESS_NAMES.search(self.names[indices[0]])),
            may_be_time=options.index_column is None
            and any(COUNTER_NAMES.fullmatch(self.names[column]) for column in indices),
            axis_order=axis_order(self.names[column] for column in indices),
            bits=abs(int(bit_range[1]) - int(bit_range[2])) + 1 if bit_range else None,
            index_advice=unplaced_advice(self._pattern(values)),
            advice="To read one column, give --column" * (len(values) > 1),
            doubt=self._doubt(values),
            notes=[self._note(values, indices)],
        )

    def _named_roles(self) -> tuple[list[int], list[int]]:
        """The columns whose names say that they place the values, and those that hold none."""
        names = [name.lower() for name in self.names]
        if self.is_ila:
            return [], [column for column, name in enumerate(names) if name in _ILA_COLUMNS]
        axes = {AXIS_NAMES[name]: column for column, name in enumerate(names[:-1]) if name in AXIS_NAMES}
        named = [column for column, name in enumerate(names) if INDEX_NAMES.fullmatch(name)][: len(names) - 1]
        if any(names) and not names[self.used[0]]:
            named.insert(0, self.used[0])  # As pandas saves its index
        indices = named[:1]
        if len(axes) > 1:
            indices = [n for n in named if names[n] == "n"] + in_memory_order(axes, self.text.file.options)
        unused = [
            n
            for n, name in enumerate(names[:-1])
            if TIME_NAMES.fullmatch(name) or (name == "layer" and indices)
        ]
        return indices, named + unused

    def counting_index(self) -> list[int]:
        """The first column, if it counts rows, values or bytes. Any other column that counts is an error."""
        steps, width, first = self._steps, len(self.used), self.used[0]
        word_bytes = len(self.rows[0][self.used[-1]].removeprefix(b"0x")) // 2
        is_index = steps[0] and abs(steps[0]) in (1, width - 1, (width - 1) * word_bytes)
        if is_index and not VALUE_NAMES.fullmatch(self.names[first].lower()):
            return [first]
        if None in steps and any(step is not None for step in steps):
            raise Macc9Error(self._doubt(self.used) if any(self.names) else self._several_numbers())
        return []

    def doubt_of_plain_rows(self) -> str | None:
        firsts = _whole_numbers([row[self.used[0]] for row in self.rows if len(row) > self.used[0]], 16)
        rises = len(firsts) > MAX_DETAILED_ROW and all(a < b for a, b in pairwise(firsts))
        is_doubtful = rises or (len(self.used) <= MAX_DETAILED_ROW and self._first_columns)
        return self._several_numbers() if is_doubtful else None

    def _several_numbers(self) -> str:
        return several_numbers(self.text, self.first, self._likely_pattern())

    @cached_property
    def _first_columns(self) -> list[list[bytes]]:
        """Empty unless all rows are alike. The last row may be cut short."""
        rows = self.rows[:-1] or self.rows
        if any(len(row) != len(rows[0]) for row in rows):
            return []
        return [[row[column] for row in rows] for column in self.used[:MAX_DETAILED_ROW]]

    @cached_property
    def _steps(self) -> list[int | None]:
        columns = self._first_columns if len(self.rows) >= _MIN_COUNTED_ROWS else []
        return list(map(_counting_step, columns)) or [None] * len(self.used)

    def _likely_pattern(self) -> str:
        """The value is the first column that varies like data. A bench prints the expected one after it."""
        if len(self.used) > MAX_DETAILED_ROW or not self._first_columns:
            return self._pattern(self.used[1:])
        pairs = zip(self._first_columns, self._steps, strict=True)
        varieties = [len(set(column)) * (step is None) for column, step in pairs]
        value = next((n for n, variety in enumerate(varieties) if 2 * variety > max(varieties)), -1)
        indices = [column for column, step in zip(self.used, self._steps, strict=True) if step == 1]
        places = self._first_columns[:value]
        if len(places) > 2 and len(set(zip(*places, strict=True))) == len(places[0]):
            indices = self.used[:value]  # Together they count, as c, y and x do.
        return self._pattern([self.used[value]], indices)

    def _pattern(self, values: Sequence[int], indices: Sequence[int] = ()) -> str:
        roles = dict.fromkeys(indices, "{index}") | dict.fromkeys(values, "{value}")
        fields = [roles.get(column, "{}") for column in range(min(len(self.names), MAX_FIELDS))]
        if len(values) > 1 and values[-1] + 1 == len(self.names):
            fields[values[0] :] = ["{values}"]
        return (self.cells.delimiter.decode().strip() or " ").join(fields)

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
        return self.find(column, "--where"), bare(value.strip().encode(errors="replace"))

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
            return f"{path}: its rows do not fit the layers. Choose the valid rows, as with {self._where()}"
        return None

    def _where(self) -> str:
        names = [name for name in self.names if re.search("valid|vld", name, re.I)] or ["valid"]
        return f"--where {shlex.quote(names[0][:80] + '=1')}"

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


def _counting_step(column: Sequence[bytes]) -> int | None:
    """By how much a column counts, in any order. 0 if it only rises, and ``None`` if it does neither."""
    readings = [numbers for radix in (10, 16) if (numbers := _whole_numbers(column, radix))]
    for numbers in readings:
        is_distinct = len(set(numbers)) >= max(_MIN_SHUFFLED_ROWS, 0.99 * len(numbers))
        for order in (numbers, sorted(numbers))[: 1 + is_distinct]:
            ((step, count),) = Counter(b - a for a, b in pairwise(order)).most_common(1)
            if step and count >= 0.75 * (len(numbers) - 1):
                return step
    return 0 if any(all(a < b for a, b in pairwise(numbers)) for numbers in readings) else None


def _whole_numbers(column: Sequence[bytes], radix: int) -> list[int]:
    """Empty unless all are. ``savetxt`` prints an index as a real."""
    try:
        numbers = [int(cell, 16) if radix == 16 else float(cell) for cell in column]
        return list(map(int, numbers)) if all(one >= 0 and one == int(one) for one in numbers) else []
    except (ValueError, OverflowError):
        return []
