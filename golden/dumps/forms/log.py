"""Logs: lines of one shape, which ``--line`` gives or which the lines make plain by themselves."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...errors import Macc9Error, shorten
from ..contents import Contents
from ..layout import Layout
from .text.chunks import Chunk, read_chunks
from .text.grammar import Grammar, Rows
from .text.lines import Line, lines
from .text.patterns import ADDRESS_NAMES, Field, Pattern, as_flag
from .text.proposals import propose
from .text.tokens import Tokens

MAX_INTERLEAVED = 64

Columns = Sequence[Sequence[bytes]]

_AXES = {"c": "c", "y": "h", "x": "w"}


@dataclass(kw_only=True)
class Log(Grammar):
    """Every line must have the shape of ``pattern``."""

    pattern: Pattern

    def __post_init__(self) -> None:
        fields = self.pattern.fields
        self.text.value_line = re.compile(self.pattern.expression)
        # The first group tells a line that matches from a blank one, and the last is a line that does not.
        self._lines = re.compile(rb"^(?:(?=(.))%b|[ \t\x1a]*+(.*))$" % self._prefixed(), re.M)
        self._values = [n for n, one in enumerate(fields) if one.role in ("value", "values")]
        order = (self.text.file.options.layout or Layout()).order
        named = sorted((order.index(_AXES[one.role]), n) for n, one in enumerate(fields) if one.role in _AXES)
        self._indices = [n for n, one in enumerate(fields) if one.role == "index"] + [n for _, n in named]
        self._layer = next((n for n, one in enumerate(fields) if one.role == "layer"), None)
        self.radix = self.radix or _stated(fields, self._values)
        self.index_radix = self.index_radix or _stated(fields, self._indices)
        self.may_count_bytes = bool(ADDRESS_NAMES.search(self.pattern.text))
        if not self.index_advice and self.pattern.text:
            unplaced = re.sub(r"\{(?:index|c|y|x)(?::\w)?\}", "{}", self.pattern.text)
            self.index_advice = f"To read the values in the order of the file, give {as_flag(unplaced)}"

    def _prefixed(self) -> bytes:
        return self.pattern.expression

    def split(self, chunk: Chunk) -> Iterator[Rows]:
        matched, *columns, others = zip(*self._lines.findall(chunk.text), strict=True)
        if any(others):
            self.meet([Line(chunk.line + number, text) for number, text in enumerate(others) if text])
        for number in (*self._values, *self._indices):
            if columns[number].count(b"") != matched.count(b""):
                row = next(n for n, text in enumerate(columns[number]) if matched[n] and not text)
                line = Line(chunk.line + row, chunk.text.split(b"\n")[row])
                raise self.text.error(line, f"a number as the {self.pattern.fields[number].role}")
        values = columns[self._values[0]]
        if len(self._values) > 1:
            values = tuple(map(b" ".join, zip(*(columns[number] for number in self._values), strict=True)))
        fields = [values, *(columns[number] for number in self._indices)]
        for name, start, own in self._arrays(chunk, columns, fields):
            tokens, *indices = (
                Tokens.of(Chunk(chunk.path, chunk.line + start, b"\n".join(one))) for one in own
            )
            firsts = np.arange(len(tokens)) if indices else None
            if indices and len(indices[0]) != len(tokens):
                firsts = np.searchsorted(tokens.lines(), indices[0].lines())
            yield Rows(tokens, indices, firsts, name)

    def _arrays(self, chunk: Chunk, columns: Columns, fields: Columns) -> Iterator[tuple[str, int, Columns]]:
        """The name of each array, its first line, and its own part of ``fields``."""
        names = () if self._layer is None else columns[self._layer]
        distinct = [name for name in dict.fromkeys(names) if name]
        if len(distinct) < 2:
            yield _array_name(distinct[0] if distinct else b""), 0, fields
            return
        stops = {name: number for number, name in enumerate(names, 1)}
        starts = {name: number for number, name in reversed(list(enumerate(names)))}
        if sum(stops[name] - starts[name] for name in distinct) > MAX_INTERLEAVED * len(names):
            raise chunk.error(0, f"the lines of at most {MAX_INTERLEAVED} arrays in turn", "more")
        for name in distinct:
            own = range(starts[name], stops[name])
            yield (
                _array_name(name),
                own.start,
                [[one[n] if names[n] == name else b"" for n in own] for one in fields],
            )

    def meet(self, others: list[Line]) -> None:
        advice = f"To read only the lines of one shape, give {self.pattern.flag}" * bool(self.pattern.text)
        raise self.text.error(others[0], "a line like the others", advice)

    def read(self) -> list[Contents]:
        arrays = super().read()
        # One array is the file's, whatever the bench calls its signal.
        is_unnamed = len(arrays) == 1 and not arrays[0].name.lower().startswith("layer")
        return [replace(arrays[0], name=self.text.file.path.stem)] if is_unnamed else arrays


@dataclass(kw_only=True)
class ChosenLines(Log):
    """Only the lines that have the shape which the user gave. Others are counted."""

    def _prefixed(self) -> bytes:
        return rb"(?:#(?= ))??" + self.pattern.expression  # As Questa prints them

    def rows(self) -> Iterator[Rows]:
        self._ignored, self._examples, found = 0, list[Line](), False
        for chunk in read_chunks(self.text.file, {}):
            for rows in self.split(chunk):
                found = found or len(rows.values) > 0
                yield rows
        if self._ignored and not found:
            proposals = [
                one.pattern for line in self._examples if (one := propose(line.text.removeprefix(b"# ")))
            ]
            advice = f"Try {as_flag(max(proposals, key=proposals.count))}" if proposals else ""
            raise Macc9Error(
                f"{self.text.file.path}: none of its {lines(self._ignored)} has the shape of "
                f"{self.pattern.flag}. {advice or 'They hold no numbers'}"
            )
        self.notes = [self._note()] if self._ignored else []

    def meet(self, others: list[Line]) -> None:
        self._ignored += len(others)
        self._examples = self._examples or others[:200]

    def _note(self) -> str:
        number, text = self._examples[0]
        example = shorten(text.decode(errors="replace").strip())
        return f"Ignored {lines(self._ignored)} of other shapes, such as line {number}: {example}."


def _stated(fields: Sequence[Field], which: Sequence[int]) -> int | None:
    return next(filter(None, (fields[number].radix for number in which)), None)


def _array_name(name: bytes) -> str:
    return "layer_" * name.isdigit() + name[:200].decode(errors="replace")
