"""What the start of a plain text file tells of the rest: title, labels, radix, decimal comma, index."""

import re
from dataclasses import dataclass

from ....errors import shorten
from .chunks import Chunk
from .tokens import DECIMAL, SEPARATORS

MAX_TITLE_LINES = 20

_SAMPLE_BYTES = 1 << 15
_MIN_INDEXED_ROWS = 8
_ENOUGH_FOR_DECIMAL = 12
_TO_SPACES = bytes.maketrans(SEPARATORS, b" " * len(SEPARATORS))
_WORD = re.compile(rb"[0-9a-fxz?_]+", re.I)
_REAL_OR_X = re.compile(rb"nan|inf|[xz]+$", re.I)
_PRINTED_REAL = re.compile(rb"[-+]?[0-9]+\.[0-9]{4,}(?:e[-+]?[0-9]+)?", re.I)
_COMMA_REAL = re.compile(rb'"?[-+]?(?:[0-9]+(?:,[0-9]+)?(?:e[-+]?[0-9]+)?|nan|inf)"?', re.I)
_TELLING_WORD = re.compile(rb"(?<![^\s,;])[0xXzZ?_]*+[^\s,;@]")
_PREFIX = re.compile(rb"(?:0x|[0-9]*'s?h)(?=[0-9a-f])", re.I)
# A heading such as "Layer 2 (8x8x4):", and a simulator's last words.
_CHATTER = re.compile(
    rb"^[-=* \t]*+layer[ _]?[0-9]+(?: *\([^()\n]*\))?(?:[ =*-]*$|:)|^[^$\n]*+\$finish.*", re.I | re.M
)
_LABEL = re.compile(rb"^[ \t]*+[a-z].*=", re.I | re.M)
_PREFIXES = re.compile(rb"\b0[xX]|\b[0-9]+'s?[hH]|'s?[hH]")


@dataclass(frozen=True)
class Habits:
    radix: int
    prefixed: bool = False
    decimal_comma: bool = False
    indexed: bool = False

    def clean(self, chunk: Chunk) -> Chunk:
        text = chunk.text
        if self.decimal_comma:
            text = text.replace(b'","', b" ").replace(b",", b".")
        if self.prefixed:
            text = _PREFIXES.sub(b"", text)
        return chunk.with_text(text if self.radix == 10 else text.replace(b"_", b""))


def split(text: bytes) -> list[bytes]:
    return text.translate(_TO_SPACES).split()


def without_labels(chunk: Chunk) -> Chunk:
    """Without headings between layers, and without ``out[3] =`` if most lines begin like that."""
    text = chunk.text
    if any(mark in text for mark in (b"y", b"Y", b"$")):
        text = _CHATTER.sub(b"", text)
    if 2 * text.count(b"=") > max(text.count(b"\n"), MAX_TITLE_LINES):
        text = _LABEL.sub(b"", text)
    return chunk.with_text(text)


def skip_title(chunk: Chunk, notes: list[str], *, decimal: bool) -> Chunk:
    """The chunk without the lines of words at its start. Each of them is added to ``notes``."""
    for line in re.finditer(rb"\S[^\n]*", chunk.text):
        if re.fullmatch(rb":[0-9A-Fa-f]{10,}\s*", line[0]):
            raise chunk.error(line.start(), "$readmemh words", "Intel HEX. Convert it to raw binary or .mif")
        if len(notes) == MAX_TITLE_LINES or not _is_title(line[0][:1000], decimal):
            return chunk.part(line.start())
        notes.append(f"Skipped the title {shorten(line[0].decode(errors='replace').strip())}.")
    return chunk.part(len(chunk.text))


def _is_title(line: bytes, decimal: bool) -> bool:
    """A line with a word in it, rather than numbers of which one has a bad digit."""
    words = split(line)
    if not words:
        return b"[" not in line and b"{" not in line
    if re.fullmatch(rb"[,;]0(?:[,;][0-9]+)*", line.strip()) or re.fullmatch(rb"[-=*\s]{3,}", line):
        return True  # pandas numbers its columns, and people underline.
    if decimal and all(word[:1].isalpha() and not _REAL_OR_X.match(word) for word in words):
        return True  # Such as "a,b", which would be numbers in hexadecimal.
    strange = [
        word
        for word in words
        if not (DECIMAL.fullmatch(word.removesuffix(b"(ind)")) or _WORD.fullmatch(word))
    ]
    wordy = [
        word
        for word in strange
        if re.match(rb"[^0-9@'+.-]", word) and re.search(rb"[^0-9a-fA-F].*[^0-9a-fA-F]|^[^0-9]{3,}$", word)
    ]
    is_row = any(_PRINTED_REAL.fullmatch(word) or re.fullmatch(rb"-[0-9.]+", word) for word in words)
    is_row = is_row or (words[0].isdigit() and len(wordy) < 2)
    return bool(wordy) and not is_row and (len(wordy) > 1 or wordy[0] == words[0] or len(words) <= 3)


def find_habits(chunk: Chunk, radix: int | None, *, expects_words: bool) -> Habits | None:
    """``None`` if the chunk holds only zeros and X, which read the same in any radix."""
    telling = _TELLING_WORD.search(chunk.text)
    if telling is None and radix is None:
        return None
    head = _window(chunk.text, 0)
    decimal_comma = radix in (None, 10) and _has_decimal_commas(head)
    lines = (head.replace(b",", b".") if decimal_comma else head).splitlines()[:200]
    indexed = _is_indexed(list(filter(None, map(split, lines))))
    start = telling.start() if telling else 0
    window = _window(chunk.text, chunk.text.rfind(b"\n", 0, start) + 1 if indexed else start)
    words = [word for line in window.splitlines() for word in split(line)[1:]] if indexed else split(window)
    sample = {word for word in set(words) if not word.startswith(b"@")}
    prefixed = 2 * sum(bool(_PREFIX.match(word)) for word in sample) > len(sample)
    if radix is None:
        expects_words = expects_words or b"@" in head
        radix = 16 if prefixed else 10 if decimal_comma else _radix(chunk, sample, expects_words)
    return Habits(radix, prefixed and radix == 16, decimal_comma, indexed)


def _window(text: bytes, start: int) -> bytes:
    window = text[start : start + _SAMPLE_BYTES]
    return window if len(window) < _SAMPLE_BYTES else window[: window.rfind(b"\n") + 1] or window


def _has_decimal_commas(head: bytes) -> bool:
    fields = head.replace(b";", b" ").replace(b'","', b" ").replace(b'"', b"").split()[:-1]
    if b"," not in head or not all(map(_COMMA_REAL.fullmatch, fields)):
        return False
    return bool(re.search(rb'[;"]|,0[0-9]|-0,|,[0-9]+[eE]|^0,[0-9]+\s+0,', head, re.M))


def _is_indexed(rows: list[list[bytes]]) -> bool:
    """Whether the first column only counts the rows, from 0 or 1, or the values."""
    if len(rows) < _MIN_INDEXED_ROWS or len({len(row) for row in rows}) > 1 or len(rows[0]) < 2:
        return False
    for radix in (10, 16):
        try:
            counts = [int(row[0].removesuffix(b".0"), radix) for row in rows]
        except ValueError:
            continue
        for step in (1, len(rows[0]) - 1):
            if counts[0] in (0, 1) and counts == list(range(counts[0], counts[0] + step * len(rows), step)):
                return True
    return False


def _radix(chunk: Chunk, sample: set[bytes], expects_words: bool) -> int:
    """By majority, so that one bad digit is an error on its line rather than a change of radix."""
    known = {word.replace(b"_", b"") for word in sample if not re.search(rb"[xz?]", word, re.I)}
    digits = {word for word in known if word.isdigit()}
    decimals = {word for word in known - digits if DECIMAL.fullmatch(word) and not _WORD.fullmatch(word)}
    hexes = {word for word in known - digits if _WORD.fullmatch(word)}
    if decimals and len(decimals) >= len(hexes) and not (expects_words and 10 * len(decimals) < len(digits)):
        return 10
    bits = {word for word in digits if not word.strip(b"01")}
    if max(map(len, bits), default=0) > 2 and len(bits) >= max(3, 0.75 * len(known)):
        return 2
    if expects_words or 20 * len(hexes) > len(known):
        return 16
    lengths = {len(word) for word in digits}
    if len(digits) > _ENOUGH_FOR_DECIMAL or len(lengths) != 1 or lengths == {1}:
        return 10
    if any(word.startswith(b"0") for word in digits):
        return 16
    raise chunk.error(
        0, "digits that tell the radix", f"only such as {min(digits).decode()[:40]}. Give --radix 10 or 16"
    )
