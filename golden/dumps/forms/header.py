"""What each column of a table is for: by its name, by a flag, or because it counts."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from ...errors import Macc9Error, shorten
from ..layout import Layout
from .table import Table, bare
from .text.cells import Cells
from .text.lines import Text
from .text.patterns import ADDRESS_NAMES, AXIS_NAMES, INDEX_NAMES, MAX_FIELDS, TIME_NAMES, as_flag

_ILA_COLUMNS = ("sample in buffer", "sample in window", "trigger", "gap")
_ILA_RADIXES = {"HEX": 16, "BINARY": 2, "OCTAL": 8, "UNSIGNED": 10, "SIGNED": 10}
_BIT_RANGE = re.compile(r"\[([0-9]{1,4}):([0-9]{1,4})\]$")
_MIN_SHUFFLED_ROWS = 16


class Header:
    """The names of the columns, or empty names for a table that has none."""

    def __init__(
        self, text: Text, cells: Cells, names: Sequence[bytes], radixes: Sequence[bytes] = ()
    ) -> None:
        self.text, self.cells = text, cells
        self.names = [name.decode(errors="replace") for name in names]
        self.radixes = [name.decode(errors="replace").split()[-1].upper() if name else "" for name in radixes]
        self.is_ila = self.names[0].lower() == _ILA_COLUMNS[0]

    def table(self, rest: Sequence[int], indices: Sequence[int]) -> Table:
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
            usual_radix=16 if self.is_ila else None,
            index_radix=self._radix(indices[0]) if indices else None,
            may_count_bytes=bool(indices and ADDRESS_NAMES.search(self.names[indices[0]])),
            bits=abs(int(bit_range[1]) - int(bit_range[2])) + 1 if bit_range else None,
            index_advice=self._unplaced(values),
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
        named = [column for column, name in enumerate(names) if INDEX_NAMES.fullmatch(name)][: len(names) - 1]
        indices = [axes[axis] for axis in order if axis in axes] if len(axes) > 1 else named[:1]
        if len(axes) > 1:
            indices = [column for column in named if names[column] == "n"] + indices
        others = [*named, *indices, *(n for n, name in enumerate(names[:-1]) if TIME_NAMES.fullmatch(name))]
        others += [column for column, name in enumerate(names[:-1]) if name == "layer" and indices]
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
            return f"{path}: its rows do not fit the layers. Choose the valid rows, as with --where valid=1"
        return None

    def _unplaced(self, values: Sequence[int]) -> str:
        roles = [
            "{value}" if column in values else "{}" for column in range(min(len(self.names), MAX_FIELDS))
        ]
        flag = as_flag((self.cells.delimiter.decode().strip() or " ").join(roles))
        return f"To read the values in the order of the file, give {flag}"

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


def counting_step(column: Sequence[bytes]) -> int | None:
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
