"""Choosing the grammar of a text file. The first lines choose it, and it must then hold for every line."""

import re
from collections import Counter
from collections.abc import Sequence

from ..contents import Contents
from .form import DumpFile
from .header import Header, counting_step
from .intel_hex import RECORD, read_intel_hex
from .listing import WORDS_LINE, saved_radixes, text_listing, word_listing
from .log import ChosenLines, Log
from .plain import WRAPPING, Numbers
from .text.cells import Cells
from .text.grammar import Grammar
from .text.lines import Line, Text, fields, holds_only_numbers, is_number, is_title, start_of
from .text.patterns import as_flag, parse_pattern
from .text.proposals import VALUE_NAMES, propose, with_names
from .text.radix import find_radix

_NUMBERS, _LISTING = "numbers", "listing"
# A shape that comes more often than this is not a title's.
_MAX_REPEATED_TITLE = 3
_MIN_COUNTED_ROWS = 8
# A row of up to this many numbers is more often one value with its details than several values.
_MAX_DETAILED_ROW = 4
_AFTER_BRACKET = re.compile(rb"\][ \t=:]*[-+0-9a-fxz]", re.I)


def read_text(file: DumpFile, *, expects_words: bool = False) -> list[Contents]:
    """``expects_words`` makes digits hexadecimal where they could also be decimal."""
    options = file.options
    text = Text(file, usual_radix=2 if file.path.suffix.lower() == ".memb" else 16 if expects_words else None)
    if options.line is not None:
        return ChosenLines(text=text, pattern=parse_pattern(options.line)).read()
    if any(RECORD.fullmatch(line.text) for line in text.head[:3]):
        return read_intel_hex(file)
    if listing := text_listing(text):
        return listing.read()
    if not (sample := text.sample()):
        return Numbers(text=text, cells=Cells()).read()
    cells = Cells.of([line.text for line in sample[len(sample) // 2 :]])
    return (_table(text, sample, cells) or _usual_shape(text, sample, cells)).read()


def holds_bare_numbers(file: DumpFile) -> bool:
    """Whether the file starts with one number on each line, and ``--line`` asks for something else."""
    pattern = re.compile(parse_pattern(file.options.line).expression) if file.options.line else None
    sample = [line.text.strip() for line in Text(file).sample()]
    return all(is_number(line) and not (pattern and pattern.fullmatch(line)) for line in sample)


def _usual_shape(text: Text, sample: Sequence[Line], cells: Cells) -> Grammar:
    """The shape that most lines have. Lines of words before the first of them are titles."""
    shapes = [_shape(line.text) for line in sample]
    counts = Counter(filter(None, shapes))
    usual, count = counts.most_common(1)[0] if counts else ("", 0)
    if _NUMBERS in counts and count <= _MAX_REPEATED_TITLE:
        usual = _NUMBERS
    if count < 2 and usual not in (_NUMBERS, _LISTING) and not re.search("[=:]", usual):
        raise text.error(sample[0], "numbers", "To read a log of any shape, give --line")
    start = next(
        line
        for line, shape in zip(sample, shapes, strict=True)
        if shape == usual or not is_title(line.text) or counts[shape] > _MAX_REPEATED_TITLE
    )
    text.skip_titles(sample, start.number)
    rows = [line for line, shape in zip(sample, shapes, strict=True) if shape == usual]
    if usual == _NUMBERS:
        return _numbers(text, rows, cells)
    proposal = propose(rows[0].text)
    if usual == _LISTING:
        grammar, pattern = word_listing(text, rows[0]), "{index}: {values}"
    elif proposal and proposal.is_certain:
        pattern = with_names(usual, [row.text for row in rows], keeps_layer=True)
        grammar = Log(
            text=text, pattern=parse_pattern(pattern), notes=[f"Read the lines as {as_flag(pattern)}."]
        )
    else:
        flag = as_flag(with_names(usual, [row.text for row in rows], keeps_layer=False))
        advice = f"Give a pattern with {{value}} where your design's number is, such as {flag}"
        raise text.error(rows[0], "one number that is clearly the value", advice)
    count = len(fields(re.split(b"[=:]", rows[0].text)[-1]))
    if "{values}" in pattern and 1 < count <= _MAX_DETAILED_ROW:
        flag = as_flag(pattern.replace("{values}", "{value}" + " {}" * (count - 1)))
        grammar.doubt = _several_numbers(text, rows[0], flag)
    return grammar


def _shape(line: bytes) -> str:
    """Empty for a line that holds no value."""
    numbers = start_of(line)
    if re.search(rb"[][{=]|\.\.\.", numbers):
        numbers = WRAPPING.sub(b"", numbers).replace(b"...", b"")
    if holds_only_numbers(numbers) and not _AFTER_BRACKET.search(numbers):
        return _NUMBERS
    if WORDS_LINE.fullmatch(line):
        return _LISTING
    proposal = propose(line)
    return proposal.pattern if proposal else ""


def _several_numbers(text: Text, line: Line, flag: str) -> str:
    return str(text.error(line, "one value on a line, or as many as the layers have", _which_advice(flag)))


def _which_advice(flag: str) -> str:
    return f"If all numbers are values, give --column all. If not, give a pattern such as {flag}"


def _table(text: Text, sample: Sequence[Line], cells: Cells) -> Grammar | None:
    """For rows under a header, and for the flags that name columns."""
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
    radixes = rows[above.pop()] if len(above) > 1 and rows[above[-1]][0].lower().startswith(b"radix") else []
    has_header = bool(above) and len(rows[above[-1]]) in (width, width - (rows[first][-1] == b""))
    has_header = has_header and (
        width > 1 or is_title(sample[above[-1]].text) or rows[above[-1]][0].isalpha()
    )
    names = rows[above.pop()] if has_header else [b""] * width
    stray = next((sample[n] for n in above if not is_title(sample[n].text)), None)
    if not is_asked and (stray or not has_header or not _is_mostly_numbers(later[-1])):
        return None
    if stray:
        raise text.error(stray, f"a row of {width} cells")
    text.skip_titles([sample[n] for n in range(first) if n in above or width == 1], sample[first].number)
    header = Header(text, cells, names, radixes)
    rest, indices = header.roles()
    if is_asked or len(rest) < len(names):
        return header.table([n for n in rest if names[n] or any(rows[first][n : n + 1])], indices)
    shaped = [line for line, row in zip(sample[first:], rows[first:], strict=True) if len(row) == width]
    return _numbers(text, shaped, cells, header if width > 1 else None)


def _is_decimal(cells: Sequence[bytes], usual_radix: int | None) -> bool:
    radix = find_radix(filter(is_number, cells), None, usual_radix)
    return radix is not None and radix.base == 10 and len({cell.strip(b"0") for cell in cells}) > 1


def _is_mostly_numbers(cells: Sequence[bytes]) -> bool:
    return 2 * sum(is_number(cell.replace(b",", b".")) or not cell for cell in cells) > len(cells)


def _is_row(cells: Sequence[bytes], is_decimal: bool) -> bool:
    """Whether the cells are no header. Above decimal numbers, ``a`` and ``b`` are names."""
    if len(cells) > 1 and [*cells] == [b"", *(b"%d" % n for n in range(len(cells) - 1))]:
        return False  # As pandas numbers its columns
    numbers = {cell for cell in cells if is_number(cell.replace(b",", b"."))}
    if any(not cell[:1].isalpha() for cell in numbers):
        return True
    is_value = re.compile(rb"[xz]+|nan|inf" if is_decimal else rb".+", re.I)
    return bool(numbers) and all(is_value.fullmatch(cell) and cell in numbers for cell in cells if cell)


def _numbers(text: Text, sample: Sequence[Line], cells: Cells, header: Header | None = None) -> Grammar:
    """Every number is a value, but for a first column that counts the rows."""
    first = sample[0]
    is_array = b"[" in first.text or b"'{" in first.text
    has_addresses = any(b"@" in line.text for line in sample)
    rows = [
        list(filter(None, cells.split(line.text))) if cells.has_decimal_commas else fields(line.text)
        for line in sample
    ]
    width, doubt = len(rows[0]), None
    is_rectangle = width > 1 and all(len(row) == width for row in rows[:-1])
    filled = [column for column, cell in enumerate(cells.split(first.text)) if cell]
    if is_rectangle and not (is_array or has_addresses or text.file.options.column):
        columns = [column for n, column in enumerate(zip(*rows[:-1], strict=True)) if n < _MAX_DETAILED_ROW]
        steps = [counting_step(column) for column in columns] if len(rows) >= _MIN_COUNTED_ROWS else []
        flag = _flag_for_row(columns, cells, steps, width)
        word_bytes = len(rows[0][-1].removeprefix(b"0x")) // 2
        is_named_value = header is not None and VALUE_NAMES.fullmatch(header.names[filled[0]].lower())
        if (
            steps
            and steps[0]
            and not is_named_value
            and abs(steps[0]) in (1, width - 1, (width - 1) * word_bytes)
        ):
            header = header or Header(text, cells, [b""] * len(cells.split(first.text)))
            return header.table(range(filled[0] + 1, filled[-1] + 1), filled[:1])
        if None in steps and any(step is not None for step in steps):
            raise text.error(first, "only values, and no column that counts", _which_advice(flag))
        doubt = _several_numbers(text, first, flag) if width <= _MAX_DETAILED_ROW else None
    if header:
        named = [column for column, name in enumerate(header.names) if name or column in filled]
        return header.table(named[1:], named[:1]) if not header.names[named[0]] else header.table(named, [])
    address_radix, radix = saved_radixes(text)
    return Numbers(
        text=text,
        cells=cells,
        is_array=is_array,
        starts_empty=first.text.lstrip().startswith((b",", b";")) or b"," not in first.text,
        radix=radix,
        usual_radix=10 if is_array else 16 if has_addresses else None,
        index_radix=address_radix or 16,
        counts_words=True,
        may_fall=address_radix is not None,
        advice="To skip other lines, give " + as_flag("{value}" if width == 1 else "{values}"),
        index_advice="If @ marks a time, give --line '@{} {value}'" if width == 2 else "",
        doubt=doubt,
        notes=["Took commas as decimal points."] * cells.has_decimal_commas,
    )


def _flag_for_row(
    columns: Sequence[Sequence[bytes]], cells: Cells, steps: Sequence[int | None], width: int
) -> str:
    if width > _MAX_DETAILED_ROW:
        roles = ["{}", "{values}"]
    else:
        roles = ["{index}" if step == 1 else "{}" for step in steps] or ["{}"] * width
        # The first column that varies like data. A bench prints its own value before the expected one.
        varieties = [len(set(column)) * (step is None) for column, step in zip(columns, steps, strict=False)]
        roles[next((n for n, one in enumerate(varieties) if 2 * one > max(varieties)), -1)] = "{value}"
    return as_flag((cells.delimiter.decode().strip() or " ").join(roles))
