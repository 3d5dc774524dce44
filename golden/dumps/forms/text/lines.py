"""The lines of a text file that hold no values: comments, titles, headings and a simulator's own words."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from ....errors import Macc9Error, format_count, shorten
from ..form import DumpFile
from .chunks import C_COMMENTS, SPREADSHEET_ERROR, Chunk, Comments, read_chunks
from .tokens import SEPARATORS

# Any number as it may be printed. Whether its digits are right is decided when it is parsed.
NUMBER = (
    rb"[-+]?(?:(?:\.?[0-9]|')(?:e[-+]|[\w.'])*"
    rb"|nan(?:\(ind\))?|inf(?:inity)?|[a-fxzu?][0-9a-fxzu?_]*)(?![\w?])"
)
MAX_TITLE_LINES = 200
MAX_HEADINGS = 10_000

_SAMPLE_LINES = 1000
_SAMPLE_BYTES = 1 << 17
_TELLING_BYTES = 500
_SHOWN_TITLES = 3
_NUMBER = re.compile(b"@?" + NUMBER, re.I)
_TO_SPACES = bytes.maketrans(SEPARATORS, b" " * len(SEPARATORS))
_ONLY_IN_NUMBERS = b"0123456789abcdefABCDEFxXzZ+-.,;@_[] \t\n"
_DATE = re.compile(rb"[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]:[0-9]{2}:[0-9]{2}")
# Such as 1.#IND, a sign that is not ASCII, VHDL's WWWW and Verilog's StX
_BAD_VALUE = re.compile(
    rb"(?:[-+]?[0-9]+\.#|[^\0-\x7f]{3}[0-9.]+$).*|[UWXZ01]+|St[01XZ]|HiZ|#(?:%b)" % SPREADSHEET_ERROR
)
_SIGNED_OR_REAL = re.compile(rb"-[0-9.]+|[0-9]+\.[0-9]{3,}")
_VHDL_HEX = re.compile(rb'\b[xX]"([0-9a-fA-FXZU_]+)"')
_NAME_OR_SETTING = re.compile(rb"\s*[A-Za-z]\w*\s*(?:=.*)?")
_PROMPT = re.compile(rb"^# ?", re.M)
_HEADING = re.compile(
    rb"\n[-=* \t]*+((?:layer|conv|pool|fc)[ _]?[0-9]{1,9})(?: outputs?)?(?: *\([^()\n]*\))?(?:[ \t=*-]*$|:)",
    re.I | re.M,
)
_TOOL_LINES = (
    rb"(?:VCD|FST|LXT2?) (?:info|warning):",  # Icarus
    rb"WARNING: [^\n]*\$readmem|\*\* (?:VVP Stop|Flushing output|Current simulation time|Continue)",
    rb"- (?:S i m u l a t i o n|Verilator:)|-Info: ",  # Verilator
    rb"Time resolution is |INFO: \[[\w ]+-[0-9]+\]|\w++: Time \(s\): |source \S+\.tcl",  # XSim
    rb"\*\* Warning|Time: [0-9.]+ [a-z]+ +Iteration:|Loading [\w./]+|Break (?:in|at) ",  # Questa
    rb"(?:Start|End) time: |Errors: [0-9]+, Warnings: ",
    rb"(?:vsim|vlog|vcom|vopt|run|quit|exit)(?: -| [0-9]+ ?\w?s$|$)",
    rb"(?:xsct%|xsdb%|\(gdb\)|\$|[\w-]*+=?>|\w++@[\w.-]+:\S*[#$])(?: +[a-z.][^\n]*)? *$",  # Prompts
)
_TOOL_LINE = re.compile(rb"\n[ \t]*+(?:%b)[^\n]*" % b"|".join(_TOOL_LINES), re.M)
_FINISH = re.compile(rb"\$(?:finish|stop)\b")


class Line(NamedTuple):
    number: int
    text: bytes


def fields(text: bytes) -> list[bytes]:
    return text.translate(_TO_SPACES).split()


def is_number(word: bytes) -> bool:
    return bool(_NUMBER.fullmatch(word))


def start_of(line: bytes) -> bytes:
    """As much of a long line as tells its shape."""
    return line if len(line) <= _TELLING_BYTES else re.sub(rb"[\s,;][^\s,;]*$", b"", line[:_TELLING_BYTES])


def holds_only_numbers(line: bytes) -> bool:
    return all(map(is_number, fields(start_of(line)))) and b":" not in line


def is_title(line: bytes) -> bool:
    """Whether the line is made of words, and so is not a value that was printed wrongly."""
    found = fields(start_of(line))
    words = [word for word in found if not is_number(word) and not _BAD_VALUE.fullmatch(word)]
    numbers = [word for word in found if _SIGNED_OR_REAL.fullmatch(word)]
    if not words or len(numbers) > len(words):
        return bool(_DATE.search(line))
    has_word = any(re.search(rb"[a-z\x80-\xff]{3}", word, re.I) for word in words)
    return (
        has_word
        or not re.search(rb"[0-9]", line)
        or bool(_NAME_OR_SETTING.fullmatch(line) or _DATE.search(line))
    )


class Text:
    """A text file whose values start on line ``start``. A ``value_line`` is never skipped."""

    def __init__(self, file: DumpFile, usual_radix: int | None = None) -> None:
        self.file, self.usual_radix = file, usual_radix
        self.start = 1
        self.comments: Comments = C_COMMENTS
        self.value_line: re.Pattern[bytes] | None = None
        self.titles: list[Line] = []
        self._skipped = 0

    @cached_property
    def head(self) -> list[Line]:
        """The first lines, as they are."""
        return _first_lines(read_chunks(self.file, {}))

    @cached_property
    def is_transcript(self) -> bool:
        """Questa puts ``#`` before each line. Elsewhere it starts a comment."""
        marked = [line.text[1:] for line in self.head if line.text.startswith(b"#")]
        others = [line.text for line in self.head if not line.text.startswith(b"#")]
        numbers = [
            sum(is_number(word) for line in lines for word in fields(line)) for lines in (marked, others)
        ]
        return bool(marked) and not any(map(holds_only_numbers, others)) and numbers[0] > 4 * numbers[1]

    def sample(self) -> list[Line]:
        """The first lines that may hold values. They choose the grammar, which then checks every line."""
        return _first_lines(chunk for _, chunk in self.sections())

    def skip_titles(self, sample: Sequence[Line], start: int) -> None:
        self.start, self.titles = start, [line for line in sample if line.number < start]
        body = next((line.text.strip() for line in sample if line.number >= start), b"")
        if body and self.titles and {line.text.strip() for line in self.titles} == {b"-" * len(body)}:
            raise self.error(self.titles[0], "a number")  # VHDL prints bits that do not matter like this.
        if len(self.titles) > MAX_TITLE_LINES:
            raise self.error(self.titles[-1], f"values after at most {MAX_TITLE_LINES} lines of titles")

    def error(self, line: Line, expected: str, advice: str = "") -> Macc9Error:
        return Chunk(self.file.path, line.number, b"").error(0, expected, line.text.strip(), advice)

    def notes(self) -> list[str]:
        shown = (shorten(line.text.decode(errors="replace").strip()) for line in self.titles[:_SHOWN_TITLES])
        more = len(self.titles) - _SHOWN_TITLES
        notes = [f"Skipped the title {title}." for title in shown]
        notes += [f"Skipped {format_count(more, 'more line')} before the values."] * (more > 0)
        return notes + [f"Skipped {lines(self._skipped)} that a tool printed."] * bool(self._skipped)

    def sections(self) -> Iterator[tuple[str, Chunk]]:
        """Each chunk without its other lines, and the name that the last heading gave."""
        name, headings, is_finished, self._skipped = "", 0, False, 0
        is_transcript = self.is_transcript
        for chunk in read_chunks(self.file, {} if is_transcript else self.comments):
            # Each line starts after a line end, which a regular expression finds quickly.
            text = b"\n" + (_PROMPT.sub(b"", chunk.text) if is_transcript else chunk.text)
            if is_transcript:
                text = re.sub(rb"\n *(?://|#)[^\n]*", b"\n", text)
            text = _VHDL_HEX.sub(rb"0x\1", text) if b'x"' in text or b'X"' in text else text
            parts = [text]
            if is_finished or text.translate(None, _ONLY_IN_NUMBERS):
                text, is_finished = self._without_tool_lines(text, is_finished)
                parts = _HEADING.split(text)
            line, pending = chunk.line - 1, [parts[0]]
            for heading, part in zip(parts[1::2], parts[2::2], strict=True):
                if name != (found := heading.decode().lower().replace(" ", "_")):
                    yield name, self._from_start(Chunk(chunk.path, line, b"".join(pending)))
                    line += sum(piece.count(b"\n") for piece in pending)
                    name, pending, headings = found, [], headings + 1
                    if headings > MAX_HEADINGS:
                        advice = "To read the layer from each line, give --line with a {layer}"
                        raise self.error(
                            Line(line + 1, heading), f"at most {MAX_HEADINGS:,} headings", advice
                        )
                pending.append(b"\n" + part)
            yield name, self._from_start(Chunk(chunk.path, line, b"".join(pending)))

    def _from_start(self, chunk: Chunk) -> Chunk:
        if chunk.line >= self.start:
            return chunk
        *before, rest = chunk.text.split(b"\n", self.start - chunk.line)
        return Chunk(chunk.path, chunk.line + len(before), rest * (chunk.line + len(before) == self.start))

    def _without_tool_lines(self, text: bytes, is_finished: bool) -> tuple[bytes, bool]:
        """All lines of words after ``$finish`` are the simulator's closing report."""
        text, count = _TOOL_LINE.subn(b"\n", text)
        self._skipped += count
        finish = _FINISH.search(text)
        if not (is_finished or finish):
            return text, False
        start = text.rfind(b"\n", 0, finish.start()) if finish and not is_finished else 0
        report = text[start:].split(b"\n")
        for number, line in enumerate(report):
            if is_title(line) and not (self.value_line and self.value_line.fullmatch(line)):
                report[number] = b""
                self._skipped += 1
        return text[:start] + b"\n".join(report), True


def lines(count: int) -> str:
    return format_count(count, "line")


def _first_lines(chunks: Iterator[Chunk]) -> list[Line]:
    found: list[Line] = []
    size = 0
    for chunk in chunks:
        number, position = chunk.line, 0
        for match in re.finditer(rb"^[ \t,;\"\x1a]*+[^\n]+", chunk.text, re.M):
            number, position = number + chunk.text.count(b"\n", position, match.start()), match.start()
            found.append(Line(number, match[0][:_SAMPLE_BYTES]))
            size += len(match[0])
            if len(found) == _SAMPLE_LINES or (size > _SAMPLE_BYTES and len(found) > 2):
                return found
    return found
