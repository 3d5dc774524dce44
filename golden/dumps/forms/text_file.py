"""Choosing the grammar of a text file. The first lines choose it, and it must then hold for every line."""

import re
from collections import Counter
from collections.abc import Sequence

from ..contents import Contents
from .columns import MAX_DETAILED_ROW, Columns, several_numbers
from .form import DumpFile
from .header import find_columns
from .intel_hex import RECORD, read_intel_hex
from .listing import WORDS_LINE, saved_radixes, text_listing, word_listing
from .log import ChosenLines, Log
from .plain import WRAPPING, Numbers
from .text.cells import Cells
from .text.grammar import Grammar
from .text.lines import Line, Text, fields, holds_only_numbers, is_number, is_title, start_of
from .text.patterns import COUNTER_NAMES, as_flag, parse_pattern
from .text.proposals import propose, with_names

_NUMBERS, _LISTING = "numbers", "listing"
# A shape that comes more often than this is not a title's.
_MAX_REPEATED_TITLE = 3
_TOUCHING = re.compile(rb"(?!\s*[0-9]{4}-[0-9]{2}-[0-9]{2}\s*$)(?=.*?[0-9]-[0-9])[-0-9\s]++")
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
    columns = find_columns(text, sample, cells)
    return (columns.table() if columns else _usual_shape(text, sample, cells)).read()


def holds_bare_numbers(file: DumpFile) -> bool:
    """Whether the file starts with one number on each line, and ``--line`` asks for something else."""
    pattern = re.compile(parse_pattern(file.options.line).expression) if file.options.line else None
    sample = [line.text.strip() for line in Text(file).sample()]
    return all(is_number(line) and not (pattern and pattern.fullmatch(line)) for line in sample)


def _usual_shape(text: Text, sample: Sequence[Line], cells: Cells) -> Grammar:
    """The shape that most lines have. Lines of words before the first of them are titles."""
    if touching := next((line for line in sample if _TOUCHING.fullmatch(line.text)), None):
        raise text.error(
            touching, "space between the numbers", 'Print one, as in $fdisplay(f, "%d %d", i, v)'
        )
    shapes = [_shape(line.text) for line in sample]
    counts = Counter(filter(None, shapes))
    usual, count = counts.most_common(1)[0] if counts else ("", 0)
    if _NUMBERS in counts and count <= _MAX_REPEATED_TITLE:
        usual = _NUMBERS
    if count < 2 and usual not in (_NUMBERS, _LISTING) and not re.search("[=:]", usual):
        raise text.error(sample[0], "numbers", "To read a log of any shape, give --line")
    start = max(
        text.start,
        next(
            line.number
            for line, shape in zip(sample, shapes, strict=True)
            if shape == usual or not is_title(line.text) or counts[shape] > _MAX_REPEATED_TITLE
        ),
    )
    text.skip_titles(sample, start)
    rows = [line for line, shape in zip(sample, shapes, strict=True) if shape == usual]
    if usual == _NUMBERS:
        return _numbers(text, rows, cells)
    grammar = word_listing(text, rows[0]) if usual == _LISTING else _log(text, rows, usual)
    count = len(fields(re.split(b"[=:]", rows[0].text)[-1]))
    if "{values}" in grammar.pattern.text and 1 < count <= MAX_DETAILED_ROW:
        one = grammar.pattern.text.replace("{values}", "{value}" + " {}" * (count - 1))
        grammar.doubt = several_numbers(text, rows[0], one)
    return grammar


def _log(text: Text, rows: Sequence[Line], shape: str) -> Log:
    proposal = propose(rows[0].text)
    is_certain = proposal is not None and proposal.is_certain
    pattern = parse_pattern(with_names(shape, [row.text for row in rows], keeps_layer=is_certain))
    if not is_certain:
        advice = f"Give a pattern with {{value}} where your design's number is, such as {pattern.flag}"
        raise text.error(rows[0], "one number that is clearly the value", advice)
    names = re.findall(r"(\w+) ?[=:]? ?\{index\}", pattern.text)
    return Log(
        text=text,
        pattern=pattern,
        may_be_time=any(map(COUNTER_NAMES.fullmatch, names)),
        notes=[f"Read the lines as {pattern.flag}."],
    )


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


def _numbers(text: Text, rows: Sequence[Line], cells: Cells) -> Grammar:
    """Every number is a value, but for a first column that counts the rows."""
    first, doubt = rows[0].text, None
    width = len(fields(first.replace(b",", b".") if cells.has_decimal_commas else first))
    is_array = b"[" in first or b"'{" in first
    has_addresses = any(b"@" in row.text for row in rows)
    if width > 1 and not (is_array or has_addresses or text.file.options.column):
        columns = Columns(text, cells, rows)
        if columns.counting_index():
            return columns.table()
        doubt = columns.doubt_of_plain_rows()
    address_radix, radix = saved_radixes(text)
    return Numbers(
        text=text,
        cells=cells,
        is_array=is_array,
        starts_empty=b"," not in first or all(row.text.lstrip().startswith((b",", b";")) for row in rows),
        first_width=width,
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
