"""Memory listings: an address, then words, and sometimes the same bytes as text.

Questa's ``mem save``, XSCT's ``mrd``, U-Boot's ``md``, gdb's ``x``, ``xxd`` and ``hexdump -C`` print them.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..contents import Contents
from .log import Log
from .text.chunks import Chunk
from .text.grammar import Grammar, Rows
from .text.lines import NUMBER, Line, Text
from .text.matching import Matches
from .text.patterns import Field, Pattern
from .text.tokens import Tokens

_ADDRESS = rb"[ \t]*+((?i:(?:0x)?[0-9a-f]++))(?: <[^\n]*?>)?[ \t]*+:"
_FIELDS = [Field("index", None), Field("values", None)]
_WORDS = _ADDRESS + rb"[ \t]*+((?i:(?>%b)(?:[ \t,]++(?>%b))*+)?)[ \t,;]*+" % (NUMBER, NUMBER)
WORDS_LINE = re.compile(_WORDS)
TEXT_LINE = re.compile(rb"^[0-9a-f]{7,16}:((?: (?:[0-9a-f]{2})++)++)( {2,}+)([ -~]*)$", re.I | re.M)
_HEXDUMP = rb"([0-9a-f]{8,16}) ((?: {1,2}[0-9a-f]{2}){1,16}+) ++\|[ -~]{1,16}\|"
HEXDUMP_LINE = re.compile(b"^" + _HEXDUMP, re.M)
_SAVED = re.compile(rb"// *format=\w+ addressradix=(\w) dataradix=(\w)")
_SAVED_RADIXES = {b"h": 16, b"d": 10, b"u": 10, b"o": 8, b"b": 2, b"s": 2}


def saved_radixes(text: Text) -> tuple[int | None, int | None]:
    """The radixes of addresses and of data, if the file has the header of ``mem save``."""
    found = next(filter(None, (_SAVED.match(line.text) for line in text.head[:10])), None)
    return (_SAVED_RADIXES.get(found[1]), _SAVED_RADIXES.get(found[2])) if found else (None, None)


@dataclass(kw_only=True)
class Listing(Log):
    """``holds_bytes`` tells that the words are single bytes, which may make up values of any type."""

    holds_bytes: bool = False

    def meet(self, found: Matches) -> None:
        if (line := found.line(found.others[0])).text.strip() == b"*":
            raise self.text.error(line, "every line", "Print it again with hexdump -v, or xxd without -a")
        super().meet(found)

    def finish(self, contents: Contents) -> Contents:
        if not (self.holds_bytes and contents.bits == 8):
            return contents
        return replace(contents.rearranged(np.ravel), kind="bytes", bits=None)


@dataclass(kw_only=True)
class ByteGroups(Listing):
    """``xxd`` joins bytes in the order of their addresses, so its groups are not words."""

    def split(self, chunk: Chunk) -> Iterator[Rows]:
        for groups, indices, firsts, name in super().split(chunk):
            sizes, halves = np.divmod(groups.ends - groups.starts, 2)
            if halves.any():
                raise groups.error(int(halves.argmax()), "two digits for each byte")
            before = np.cumsum(sizes) - sizes
            starts = np.repeat(groups.starts - 2 * before, sizes) + 2 * np.arange(sizes.sum())
            yield Rows(Tokens(groups.chunk, starts, starts + 2), indices, before[firsts], name)


@dataclass(kw_only=True)
class Hexdump(Listing):
    """``hexdump -C`` ends with the address after the last byte."""

    def meet(self, found: Matches) -> None:
        if len(found.others) > 1 or not re.fullmatch(rb"[0-9a-f]{8,16}\s*", found.line(found.others[0]).text):
            super().meet(found)


def word_listing(text: Text, first: Line) -> Log:
    address_radix, radix = saved_radixes(text)
    is_gdb = first.text.lstrip().startswith(b"0x") and b":\t" in first.text
    is_mrd = re.fullmatch(rb"[ 0-9A-F]{8,16}:   [0-9A-F]+\s*", first.text) and not address_radix
    return Listing(
        text=text,
        pattern=Pattern("{index}: {values}", _WORDS, _FIELDS),
        radix=radix,
        usual_radix=16 if is_mrd and len(first.text.split()[-1]) in (8, 16) else None,
        index_radix=address_radix,
        counts_words=address_radix is not None,
        may_fall=address_radix is not None,
        holds_bytes=bool(is_gdb or is_mrd),
    )


def text_listing(text: Text) -> Grammar | None:
    """For lines that end with their bytes as text. That text may look like a comment, or like more words."""
    if start := next((line.number for line in text.head if HEXDUMP_LINE.match(line.text)), 0):
        text.comments = {}
        text.skip_titles(text.sample(), start)
        pattern = Pattern("", _HEXDUMP, _FIELDS)
        return Hexdump(text=text, pattern=pattern, radix=16, index_radix=16, holds_bytes=True)
    found = [match for line in text.head if (match := TEXT_LINE.match(line.text))]
    if not found or saved_radixes(text)[0]:
        return None
    first = max(found, key=lambda match: len(match[1]))
    digits = len(first[1].replace(b" ", b""))
    if digits < 8 or len(first[3].rstrip()) > digits // 2:
        return None
    text.comments = {}
    start = next(line.number for line in text.head if TEXT_LINE.match(line.text))
    text.skip_titles(text.sample(), start)
    expression = rb"([0-9a-fA-F]++):([ 0-9a-fA-F]{1,%d}+)(?:  [^\n]*| ?)" % len(first[1])
    is_binary = re.fullmatch(rb"( [01]{8}){6}", first[1])
    is_grouped = not is_binary and len(first[1].split()[0]) > 2 and _is_in_address_order(found)
    kind = ByteGroups if is_grouped else Listing
    return kind(
        text=text,
        pattern=Pattern("", expression, _FIELDS),
        radix=2 if is_binary else 16,
        holds_bytes=True,
        notes=["Took each group of digits as bytes in the order of their addresses."] * is_grouped,
    )


def _is_text_of(shown: bytes, groups: Sequence[str], direction: int) -> bool:
    """Whether ``shown`` has the printable bytes of ``groups``, each read forwards or backwards."""
    data = b"".join(bytes.fromhex(group)[::direction] for group in groups)
    return re.sub(rb"[^ -~]", b".", data).strip() == shown.strip()


def _is_in_address_order(found: Sequence[re.Match[bytes]]) -> bool:
    """The text tells. If it is all dots, ``xxd`` prints two bytes in a group and the others print words."""
    votes = sum(
        direction * _is_text_of(match[3], match[1].decode().split(), direction)
        for match in found
        for direction in (1, -1)
    )
    return votes > 0 or (votes == 0 and len(found[0][1].split()[0]) == 4 and len(found[0][2]) != 4)
