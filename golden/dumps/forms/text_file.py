"""Choosing the grammar of a text file. The first lines choose it, and it must then hold for every line."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from ..contents import Contents
from .form import DumpFile
from .intel_hex import RECORD, read_intel_hex
from .listing import WORDS_LINE, saved_radixes, text_listing, word_listing
from .log import Log, chosen_lines
from .plain import WRAPPING, Numbers
from .table import Header
from .text.cells import Cells
from .text.grammar import Grammar
from .text.lines import Line, Text, fields, holds_only_numbers, is_number, is_title
from .text.patterns import as_flag, parse_pattern, propose
from .text.radix import find_radix

_NUMBERS, _LISTING = "numbers", "listing"
# A shape that comes more often than this is not a title's.
_MAX_REPEATED_TITLE = 3
_MIN_COUNTED_ROWS = 8
# Rows of up to this many numbers are more often a value and its details than several values.
_MAX_DETAILED_ROW = 4


def read_text(file: DumpFile, *, expects_words: bool = False) -> list[Contents]:
    """``expects_words`` makes digits hexadecimal where they could also be decimal."""
    text, options = Text(file), file.options
    usual_radix = 2 if file.path.suffix.lower() == ".memb" else 16 if expects_words else None
    if options.line is not None:
        return chosen_lines(text, options.line, usual_radix).read()
    if any(RECORD.fullmatch(line.text) for line in text.head[:3]):
        return read_intel_hex(file)
    listing = None if options.names_columns else text_listing(text)
    return (listing or _grammar(text, usual_radix)).read()


def _grammar(text: Text, usual_radix: int | None) -> Grammar:
    sample = text.sample()
    if not sample:
        return Numbers(text=text, cells=Cells(), usual_radix=usual_radix)
    cells = Cells.of([line.text for line in sample[len(sample) // 2 :]])
    if table := _table(text, sample, cells, usual_radix):
        return table
    shapes = [_shape(line.text) for line in sample]
    counts = Counter(filter(None, shapes))
    usual, count = counts.most_common(1)[0] if counts else (None, 0)
    if _NUMBERS in counts and count <= _MAX_REPEATED_TITLE:
        usual = _NUMBERS
    if usual is None or (count == 1 and usual not in (_NUMBERS, _LISTING) and not re.search("[=:]", usual)):
        raise text.error(sample[0], "numbers", "To read a log of any shape, give --line")
    first = next(
        number
        for number, (line, shape) in enumerate(zip(sample, shapes, strict=True))
        if shape == usual or not is_title(line.text) or counts[shape or ""] > _MAX_REPEATED_TITLE
    )
    text.skip_titles(sample, sample[first].number)
    rows = [line for line, shape in zip(sample, shapes, strict=True) if shape == usual]
    if usual == _NUMBERS:
        return _numbers(text, rows, cells, usual_radix)
    if usual == _LISTING:
        grammar = word_listing(text, rows[0], usual_radix)
    else:
        proposal, pattern = propose(rows[0].text), parse_pattern(usual)
        if proposal is None or not proposal.is_certain:
            advice = f"Say which with a pattern, such as {_flag_for(rows[0], rows)}"
            raise text.error(rows[0], "one number that is the value", advice)
        note = f"Read the lines as {pattern.flag}."
        grammar = Log(text=text, pattern=pattern, usual_radix=usual_radix, notes=[note])
    if "{values}" in usual and len(fields(rows[0].text.rpartition(b"=")[2])) <= _MAX_DETAILED_ROW:
        grammar.doubt = _several_numbers(text, rows[0], as_flag(usual.replace("{values}", "{value} {...}")))
    return grammar


def _shape(line: bytes) -> str | None:
    if holds_only_numbers(WRAPPING.sub(b"", line[:2000]).replace(b"...", b"")):
        return _NUMBERS
    if WORDS_LINE.fullmatch(line):
        return _LISTING
    proposal = propose(line)
    return proposal.pattern if proposal else None


def _flag_for(line: Line, rows: Sequence[Line]) -> str:
    """The proposal for ``line``, with the array's own name where all ``rows`` have the same."""
    proposal = propose(line.text)
    pattern = proposal.pattern if proposal else "{value}"
    names = {found[0] for row in rows if (found := re.search(rb"[A-Za-z_][\w.]*(?=\[)", row.text))}
    if len(names) == 1:
        pattern = pattern.replace("{layer}[", names.pop().decode() + "[")
    return as_flag(pattern)


def _several_numbers(text: Text, line: Line, flag: str) -> str:
    return str(
        text.error(line, "one value on a line, or as many values as the layers have", _which_advice(flag))
    )


def _which_advice(flag: str) -> str:
    return f"If only one number is the value, give a pattern such as {flag}. If all are, give --column all"


def _table(text: Text, sample: Sequence[Line], cells: Cells, usual_radix: int | None) -> Grammar | None:
    """For rows under a header that gives a column some role, and for the flags that name columns."""
    options = text.file.options
    rows = [cells.split(line.text) for line in sample]
    ((width, _),) = Counter(map(len, rows[len(rows) // 2 :])).most_common(1)
    is_decimal = _is_decimal([cell for row in rows[len(rows) // 2 + 1 :] for cell in row[:8]], usual_radix)
    first = next((n for n, row in enumerate(rows) if len(row) >= width and _is_row(row, is_decimal)), None)
    wants_columns = options.names_columns and (options.column, options.where, options.index_column) != (
        "all",
        None,
        None,
    )
    if first is None or not (first or wants_columns):
        if wants_columns:
            raise text.error(sample[0], "a table with columns of numbers", "To read a log, give --line")
        return None
    has_radixes = first > 1 and rows[first - 1][0].lower().startswith(b"radix")
    names = rows[first - 1 - has_radixes] if first else []
    has_header = len(rows[first]) - (rows[first][-1] == b"") <= len(names) and (
        cells.delimiter or len(names) == width
    )
    header = Header(text, cells, names if has_header else [b""] * width, rows[first - 1] * has_radixes)
    rest, indices = header.roles()
    if has_header and not names[0] and not indices and rows[first][0] and width > 1:
        rest, indices = rest[1:], [0] * rows[first][0].isdigit()  # As pandas saves its index
    before = sample[: first - (1 + has_radixes if has_header else 0)]
    is_titled = all(is_title(line.text) for line in before)
    if not wants_columns and not (has_header and is_titled and (indices or len(rest) < len(names))):
        if (
            has_header
            and is_titled
            and not is_title(sample[first - 1].text)
            and holds_only_numbers(sample[-1].text)
        ):
            text.skip_titles(list(sample), sample[first].number)
            return _numbers(text, sample[first:], cells, usual_radix)
        return None
    if not is_titled:
        raise text.error(next(line for line in before if not is_title(line.text)), f"a row of {width} cells")
    text.skip_titles(list(before), sample[first].number)
    return header.table(rest, indices, usual_radix)


def _is_decimal(cells: Sequence[bytes], usual_radix: int | None) -> bool:
    radix = find_radix(filter(is_number, cells), None, usual_radix)
    return radix is not None and radix.base == 10 and len({cell.strip(b"0") for cell in cells}) > 1


def _is_row(cells: Sequence[bytes], is_decimal: bool) -> bool:
    """Whether the cells are no header. Above decimal numbers, ``a`` and ``b`` are names."""
    if len(cells) > 1 and [*cells] == [b"", *(b"%d" % n for n in range(len(cells) - 1))]:
        return False  # As pandas numbers its columns
    numbers = [cell for cell in cells if is_number(cell.replace(b",", b"."))]
    if any(not cell[:1].isalpha() for cell in numbers):
        return len(numbers) > 1 or len(cells) < 3 or not is_title(b" ".join(cells)) or b"" not in cells
    is_value = re.compile(rb"[xz]+|nan|inf" if is_decimal else rb".+", re.I)
    return bool(numbers) and all(is_value.fullmatch(cell) and cell in numbers for cell in cells if cell)


def _numbers(text: Text, sample: Sequence[Line], cells: Cells, usual_radix: int | None) -> Grammar:
    first = sample[0]
    is_array = b"[" in first.text
    has_addresses = any(b"@" in line.text for line in sample)
    address_radix, radix = saved_radixes(text)
    rows = [cells.split(line.text) if cells.has_decimal_commas else fields(line.text) for line in sample]
    width = len(rows[0])
    is_table = not (is_array or has_addresses or text.file.options.column) and width > 1
    is_table = is_table and all(len(row) == width for row in rows[:-1])
    separator = (
        f"{cells.delimiter.decode().strip()} " if cells.delimiter != b"," or b", " in first.text else ","
    )
    flag = as_flag(separator.join(["{}"] * (min(width, 20) - 1) + ["{value}"]))
    if is_table and len(rows) >= _MIN_COUNTED_ROWS:
        columns = list(zip(*rows[:-1], strict=True))
        steps = [_step(column) for column in (*columns[:_MAX_DETAILED_ROW][: width - 1], columns[-1])]
        word_bytes = len(rows[0][-1].removeprefix(b"0x")) // 2
        if steps[0] is not None and abs(steps[0]) in {1, width - 1, (width - 1) * word_bytes} - {0}:
            header = Header(text, cells, [b""] * len(cells.split(first.text)))
            filled = [number for number, cell in enumerate(cells.split(first.text)) if cell]
            table = header.table(filled[1:], filled[:1], usual_radix)
            table.index_advice = f"To read the values in the order of the file, give {flag}"
            return table
        if steps[-1] is None and any(step is not None for step in steps):
            raise text.error(first, "only values, and no column that counts", _which_advice(flag))
    return Numbers(
        text=text,
        cells=cells,
        is_array=is_array,
        starts_empty=first.text.lstrip().startswith((b",", b";")) or b"," not in first.text,
        radix=radix,
        usual_radix=10 if is_array or cells.has_decimal_commas else 16 if has_addresses else usual_radix,
        index_radix=address_radix or 16,
        counts_words=True,
        may_fall=address_radix is not None,
        advice="To skip other lines, give --line " + ("'{value}'" if width == 1 else "'{values}'"),
        index_advice="If @ marks a time, give --line '@{} {value}'" if width == 2 else "",
        doubt=_several_numbers(text, first, flag) if is_table and width <= _MAX_DETAILED_ROW else None,
        notes=["Took commas as decimal points."] * cells.has_decimal_commas,
    )


def _step(column: Sequence[bytes]) -> int | None:
    """By how much a column of whole numbers counts, in any order. 0 if it only rises, and else ``None``."""
    for radix in (10, 16):
        try:
            numbers = [int(re.sub(rb"\.0*$", b"", cell), radix) for cell in column]
        except ValueError:
            try:
                numbers = [int(real) for real in map(float, column) if real.is_integer()] * (radix == 10)
            except ValueError:
                continue
        if len(numbers) < len(column) or min(numbers) < 0:
            continue
        orders = (
            [numbers, sorted(numbers)] if len(set(numbers)) >= max(16, 0.99 * len(numbers)) else [numbers]
        )
        for order in orders:
            ((step, count),) = Counter(b - a for a, b in pairwise(order)).most_common(1)
            if step and count >= 0.75 * (len(numbers) - 1):
                return step
        if all(a < b for a, b in pairwise(numbers)) and (radix == 16 or not all(map(bytes.isdigit, column))):
            return 0
    return None
