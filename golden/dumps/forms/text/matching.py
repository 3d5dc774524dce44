"""Matching a pattern against millions of lines. Lines that differ only in their digits are matched once."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ....network import Array
from .chunks import Chunk
from .lines import Line
from .patterns import Pattern
from .tokens import Tokens


@dataclass(frozen=True)
class Matches:
    """``rows`` are the lines of ``chunk`` that match, from 0, and ``others`` those that are not blank either.

    ``starts`` and ``ends`` have, for each field, its place in each of ``rows``.
    """

    chunk: Chunk
    line_starts: Array
    rows: Array
    others: Array
    starts: Array
    ends: Array

    def line(self, row: int) -> Line:
        return Line(
            self.chunk.line + int(row), self.chunk.text[self.line_starts[row] : self.line_starts[row + 1] - 1]
        )

    def of(self, which: Array) -> "Matches":
        if len(which) == len(self.rows):
            return self
        return replace(self, rows=self.rows[which], starts=self.starts[:, which], ends=self.ends[:, which])

    def field(self, number: int) -> Tokens:
        return Tokens(self.chunk, self.starts[number], self.ends[number])

    def numbers(self, fields: Sequence[int]) -> Tokens:
        """Every number in these fields."""
        edges = np.zeros(len(self.chunk.text) + 1, np.int8)
        edges[self.starts[fields]], edges[self.ends[fields]] = 1, -1
        kept = np.where(
            np.cumsum(edges[:-1], dtype=np.int8), np.frombuffer(self.chunk.text, np.uint8), ord(" ")
        )
        return replace(Tokens.of(self.chunk.with_text(kept.tobytes())), chunk=self.chunk)


class Matcher:
    """``allows_prompt`` lets a line begin with Questa's ``#``."""

    def __init__(self, pattern: Pattern, *, allows_prompt: bool) -> None:
        self.expression = re.compile(rb"(?:#(?= ))??" * allows_prompt + pattern.expression)
        literal = re.sub(r"\{[\w:]+\}", "", pattern.text).encode(errors="replace")
        mask = bytearray(range(256))
        for alike in (b"0123456789", b"abcdef", b"ABCDEF"):
            free = alike.translate(None, literal)
            for character in free:
                mask[character] = free[0]
        self._mask = bytes(mask)

    def match(self, chunk: Chunk) -> Matches:
        text, groups = chunk.text, self.expression.groups
        shapes = text.translate(self._mask).split(b"\n")
        line_starts = np.flatnonzero(np.frombuffer(b"\n" + text + b"\n", np.uint8) == ord("\n"))
        examples = dict(zip(shapes, range(len(shapes)), strict=True))
        rows = np.fromiter(examples.values(), np.int64, len(examples))
        spans, is_match, is_other = [], [], []
        for start, end in zip(line_starts[rows].tolist(), (line_starts[rows + 1] - 1).tolist(), strict=True):
            is_blank = not text[start:end].strip(b" \t\x1a")
            found = None if is_blank else self.expression.fullmatch(text, start, end)
            spans.append(found.regs[1:] if found else ((0, 0),) * groups)
            is_match.append(found is not None)
            is_other.append(not (found or is_blank))
        numbers = dict(zip(examples, range(len(examples)), strict=True))
        shape_of = np.fromiter(map(numbers.__getitem__, shapes), np.int64, len(shapes))
        matched, others = (np.flatnonzero(np.array(flags)[shape_of]) for flags in (is_match, is_other))
        starts, ends = (np.array(spans).T - line_starts[rows])[..., shape_of[matched]] + line_starts[matched]
        return Matches(chunk, line_starts, matched, others, starts, ends)
