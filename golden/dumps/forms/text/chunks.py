"""A text file of any size, as pieces without comments that know their line numbers."""

import codecs
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from ....errors import Macc9Error, shorten
from ..form import DumpFile

CHUNK_BYTES = 1 << 20
MAX_TOKEN_LENGTH = 8192
MAX_HEADER_BYTES = 1 << 16

Comments = Mapping[bytes, bytes]
C_COMMENTS: Comments = {b"//": b"\n", b"/*": b"*/", b"#": b"\n"}

SPREADSHEET_ERROR = rb"DIV/0!|N/A|NAME\?|(?:NULL|NUM|REF|VALUE)!"

_COLOUR = re.compile(rb"\x1b\[[0-9;]{0,20}[mK]")


@dataclass(frozen=True)
class Chunk:
    """``text`` starts on line ``line`` of ``path``, and has ``\\n`` line ends."""

    path: Path
    line: int
    text: bytes

    def with_text(self, text: bytes) -> "Chunk":
        """For an edit that keeps every line end."""
        return replace(self, text=text)

    def part(self, start: int, stop: int | None = None) -> "Chunk":
        return Chunk(self.path, self.line_at(start), self.text[start:stop])

    def line_at(self, offset: int) -> int:
        return self.line + self.text.count(b"\n", 0, offset)

    def error(self, offset: int, expected: str, found: bytes | str, advice: str = "") -> Macc9Error:
        """Quotes ``found`` if it is the file's own bytes."""
        found = shorten(found.decode(errors="replace")) if isinstance(found, bytes) else found
        problem = f"expected {expected}, found {found}" + f". {advice}" * bool(advice)
        return Macc9Error(f"{self.path}, line {self.line_at(offset)}: {problem}")


def line_ends(text: bytes) -> bytes:
    """What stands in for text that is dropped."""
    return b"\n" * text.count(b"\n") or b" "


def read_chunks(
    file: DumpFile, comments: Comments, *, ends: bytes = b"\n", first: Callable[[bytes], bytes] = bytes
) -> Iterator[Chunk]:
    """``comments`` maps each opener to its closer. A chunk stops at ``ends`` if it can, else between words.

    ``first`` edits the start of the file before its comments go.
    """
    stripper = _CommentStripper(comments)
    line, pending = 1, b""
    for number, (block, last) in enumerate(_blocks(file)):
        text = pending + stripper.strip(block if number else first(block), last=last)
        text = text.replace("\N{MINUS SIGN}".encode(), b"-")
        text = _COLOUR.sub(b"", text) if b"\x1b" in text else text
        cut = len(text) if last else text.rfind(ends) + 1
        if not cut and len(text) > MAX_TOKEN_LENGTH:
            cut = max(map(text.rfind, (b"\n", b" ", b",", b";", b"\t"))) + 1
        chunk, pending = Chunk(file.path, line, text[:cut]), text[cut:]
        if not cut and len(pending) > MAX_TOKEN_LENGTH:
            raise chunk.error(0, f"a number of at most {MAX_TOKEN_LENGTH:,} characters", pending)
        line = chunk.line_at(cut)
        if cut:
            yield chunk
    if stripper.closer not in (None, b"\n"):
        raise Macc9Error(
            f"{file.path}, line {stripper.opened_on}: expected the end of this comment, found none"
        )


def split_header(
    chunks: Iterator[Chunk], marker: re.Pattern[bytes], name: str
) -> tuple[Chunk, Iterator[Chunk]] | None:
    """What comes before ``marker``, and what comes after it. ``None`` for a blank file."""
    head = None
    for chunk in chunks:
        head = chunk if head is None else head.with_text(head.text + chunk.text)
        if found := marker.search(head.text):
            return head.part(0, found.start()), chain([head.part(found.end())], chunks)
        if len(head.text) > MAX_HEADER_BYTES:
            break
    if head is not None and (head.text.strip() or len(head.text) > MAX_HEADER_BYTES):
        raise Macc9Error(f"{head.path}: expected {name} after the header, found none")
    return None


def _blocks(file: DumpFile) -> Iterator[tuple[bytes, bool]]:
    """Each block, and whether it is the last. Latin-1 keeps every byte, while line ends are translated.

    The first is short, since it is read again to choose the grammar and the radix.
    """
    with file.path.open(encoding="latin-1") as text:
        block = text.read(max(CHUNK_BYTES // 8, 3)).encode("latin-1").removeprefix(codecs.BOM_UTF8)
        done = 0
        while following := text.read(CHUNK_BYTES):
            yield block, False
            file.on_progress(done := done + len(block), file.size)
            block = following.encode("latin-1")
        yield block, True


class _CommentStripper:
    """Remembers an open comment, or half of a two-byte mark, from one block to the next."""

    def __init__(self, comments: Comments) -> None:
        self.comments = comments
        # Microsoft's 1.#QNAN and a spreadsheet's #DIV/0! are bad values, and sample #3 is a label.
        self.openers = re.compile(
            rb"(?:%b)(?<![0-9][.,]#)(?!(?<=[a-z] #)[0-9]|(?<=#)(?:%b))"
            % (b"|".join(map(re.escape, comments)), SPREADSHEET_ERROR)
        )
        self.closer: bytes | None = None
        self.opened_on = 0
        self.line = 1
        self.held = b""

    def strip(self, block: bytes, *, last: bool) -> bytes:
        text, kept, position, opened_at = self.held + block, [], 0, None
        has_comments = any(opener[:1] in text for opener in self.comments)
        while True:
            if self.closer is not None:
                end = text.find(self.closer, position)
                if end < 0:
                    break
                start, position, self.closer = position, end + len(self.closer), None
                kept.append(line_ends(text[start:position]))
            found = self.openers.search(text, position) if has_comments else None
            if found is None:
                break
            kept.append(text[position : found.start()])
            position = opened_at = found.end()
            self.closer = self.comments[found[0]]
        stop = len(text) if last else max(position, len(text) - 1)
        kept.append(text[position:stop] if self.closer is None else line_ends(text[position:stop]))
        if opened_at is not None:
            self.opened_on = self.line + text.count(b"\n", 0, opened_at)
        self.line += text.count(b"\n", 0, stop)
        self.held = text[stop:]
        return b"".join(kept)
