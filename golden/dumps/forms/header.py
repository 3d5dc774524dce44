"""Finding the header of a table."""

import re
from collections import Counter
from collections.abc import Sequence

from .columns import Columns
from .text.cells import Cells
from .text.lines import Line, Text, is_number, is_title
from .text.radix import find_radix


def find_columns(text: Text, sample: Sequence[Line], cells: Cells) -> Columns | None:
    """``None`` if the file has no header of several columns, and no flag names a column."""
    options = text.file.options
    is_asked = options.column not in (None, "all") or (options.where, options.index_column) != (None, None)
    rows = [cells.split(line.text) for line in sample]
    later = rows[len(rows) // 2 :]
    ((width, _),) = Counter(map(len, later)).most_common(1)
    is_decimal = _is_decimal([cell for row in later[len(later) > 1 :] for cell in row[:8]], text.usual_radix)
    first = next((n for n, row in enumerate(rows) if len(row) >= width and _is_row(row, is_decimal)), None)
    if first is None:
        if is_asked:
            raise text.error(sample[0], "a table with columns of numbers", "To read a log, give --line")
        return None
    above = [n for n in range(first) if any(cell.strip(b"-=+: ") for cell in rows[n])]
    radixes = rows[above.pop()] if len(above) > 1 and b"radix - " in sample[above[-1]].text.lower() else []
    names = rows[above.pop()] if above and _is_header(rows[above[-1]], rows[first], width) else []
    if stray := next((sample[n] for n in above if not is_title(sample[n].text)), None):
        if is_asked:
            raise text.error(stray, f"a row of {width} cells")
        return None
    is_numeric = 2 * sum(_is_number(cell) or not cell for cell in later[-1]) > width
    if not is_asked and not (names and is_numeric):
        return None
    titles = sample if width == 1 else [sample[n] for n in above]
    text.skip_titles(titles, sample[first].number)
    return Columns(text, cells, sample[first:], names, radixes) if is_asked or width > 1 else None


def _is_number(cell: bytes) -> bool:
    return is_number(cell.replace(b",", b"."))


def _is_decimal(cells: Sequence[bytes], usual_radix: int | None) -> bool:
    radix = find_radix(filter(is_number, cells), None, usual_radix)
    return radix is not None and radix.base == 10 and len({cell.strip(b"0") for cell in cells}) > 1


def _is_row(cells: Sequence[bytes], is_decimal: bool) -> bool:
    """Whether the cells are no header. Above decimal numbers, ``a`` and ``b`` are names."""
    if len(cells) > 1 and [*cells] == [b"", *(b"%d" % n for n in range(len(cells) - 1))]:
        return False  # As pandas numbers its columns
    numbers = set(filter(_is_number, cells))
    if any(not cell[:1].isalpha() for cell in numbers):
        return True
    is_value = re.compile(rb"[xzu]+|nan|inf" if is_decimal else rb".+", re.I)
    return bool(numbers) and all(is_value.fullmatch(cell) and cell in numbers for cell in cells if cell)


def _is_header(names: Sequence[bytes], row: Sequence[bytes], width: int) -> bool:
    """A single name must be a word, or it may be a value that was printed wrongly."""
    if len(names) == width == 1:
        return is_title(names[0]) or bool(re.fullmatch(rb"[a-fA-F]+", names[0]))
    return len(names) in (width, width - (row[-1] == b""))
