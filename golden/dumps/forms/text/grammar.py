"""What each grammar of lines provides, and the reading of a whole file with one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ....errors import Macc9Error
from ....network import Array
from ...contents import Contents, printable
from .addresses import Addresses
from .chunks import Chunk
from .lines import Text
from .memory import Memory
from .radix import Radix, find_radix, telling_words
from .tokens import RADIX_NAMES, Piece, Tokens, check_aligned, parse, parse_addresses

MAX_ARRAYS = 10_000

_MANY_STEPS = 1000
_ADDRESS_DIGITS = 4
_HEX_WITH_LETTER = re.compile(rb"[0-9]*+[0-9a-f_]+", re.I)
_MAX_WAITING = 16


class Rows(NamedTuple):
    """Values, and for each axis the indices that go with them. ``firsts`` counts the values before each.

    ``name`` is that of the array, where the lines give one.
    """

    values: Tokens
    indices: Sequence[Tokens] = ()
    firsts: Array | None = None
    name: str = ""


@dataclass(kw_only=True)
class Grammar:
    """Splits lines into :class:`Rows`, and refuses a line that it cannot account for.

    ``radix`` and ``index_radix`` are what the file states, and ``usual_radix`` is for digits that any radix
    has. ``counts_words`` tells that an address is never that of a byte or a row, and ``may_count_bytes`` that
    a decimal one may be. ``may_fall`` tells that the words on a line fall if the addresses do. ``advice``
    ends an error about a value, ``index_advice`` one about an index, and ``doubt`` is the error if the length
    is wrong. ``axis_order`` has the letters of indices that are named like axes, and ``may_be_time`` tells
    that the index is named like any counter.
    """

    text: Text
    radix: int | None = None
    usual_radix: int | None = None
    index_radix: int | None = None
    counts_words: bool = False
    may_count_bytes: bool = False
    may_fall: bool = False
    may_be_time: bool = False
    axis_order: str = ""
    advice: str = ""
    index_advice: str = ""
    doubt: str | None = None
    notes: list[str] = field(default_factory=list)

    def split(self, chunk: Chunk) -> Iterator[Rows]:
        raise NotImplementedError

    def finish(self, contents: Contents) -> Contents:
        return contents

    def rows(self) -> Iterator[Rows]:
        """The whole file, from its start."""
        for heading, chunk in self.text.sections():
            for rows in self.split(chunk):
                yield rows._replace(name=heading or rows.name)

    def read(self) -> list[Contents]:
        radix, arrays = self._find_radix(), dict[str, _Array]()
        for rows in self.rows():
            if len(rows.values) or rows.indices:
                if rows.name not in arrays and len(arrays) == MAX_ARRAYS:
                    raise rows.values.error(0, f"at most {MAX_ARRAYS:,} arrays")
                arrays.setdefault(rows.name, _Array(self)).add(rows, self._parse(rows.values, radix))
        notes = [*self.text.notes(), *self.notes]
        if not (self.text.file.options.radix or self.radix):
            notes.append(f"Took the digits as {RADIX_NAMES[radix.base]}.")
        path, found = self.text.file.path, []
        for name, array in (arrays or {"": _Array(self)}).items():
            contents = array.contents(printable(name) or path.stem, tuple(notes))
            source = f"{path}, {contents.name}" if len(arrays) > 1 else contents.source
            found.append(self.finish(replace(contents, source=source)))
        return found

    def _find_radix(self) -> Radix:
        stated, is_padded = self.text.file.options.radix or self.radix, False
        usual = self.usual_radix or self.text.usual_radix
        for tokens in (rows.values for rows in self.rows()):
            if words := telling_words(tokens):
                if radix := find_radix(words, stated, usual):
                    return radix
                raise tokens.error(0, "digits that tell the radix", "Give --radix 10 or 16")
            is_padded = is_padded or bool((tokens.ends - tokens.starts > 1).any())
            if len(tokens) and tokens.text(0).lower().startswith(b"0x0"):
                return Radix(16, is_prefixed=True)
        return Radix(stated or usual or (16 if is_padded else 10))

    def _parse(self, tokens: Tokens, radix: Radix) -> Piece:
        digits = radix.digits(tokens)
        try:
            piece = parse(digits, radix.base)
        except Macc9Error as error:
            advice = self.advice or "If the numbers have another radix, give --radix"
            raise Macc9Error(f"{error}. {advice}") from None
        check_aligned(digits, radix.base)
        return piece


class _Array:
    """The first lines with indices tell how they count, and the others must count in the same way."""

    def __init__(self, grammar: Grammar) -> None:
        self.grammar, self.memory = grammar, Memory(grammar.text.file)
        self.addresses: Addresses | None = None
        self.radix = Radix(10)
        self._waiting: list[tuple[Rows, Array]] = []

    def add(self, rows: Rows, piece: Piece) -> None:
        if rows.firsts is not None and len(rows.firsts):
            self._waiting.append((rows, self.memory.length + rows.firsts))
        self.memory.append(piece)
        count = sum(len(offsets) for _, offsets in self._waiting)
        if self.addresses or count > _MANY_STEPS or len(self._waiting) == _MAX_WAITING:
            self._add_addresses()

    def contents(self, name: str, notes: tuple[str, ...]) -> Contents:
        self._add_addresses()
        contents = replace(self.memory.contents(name, notes), doubt=self.grammar.doubt)
        if self.addresses is None:
            return contents
        return self.addresses.place(
            contents, may_be_cleared=self.grammar.counts_words, may_be_time=self.grammar.may_be_time
        )

    def _add_addresses(self) -> None:
        for rows, offsets in self._waiting:
            self.addresses = self.addresses or self._addresses()
            indices = [_indices(axis, self.radix) for axis in rows.indices]
            indices += [np.zeros_like(indices[0])] * (self.addresses.axes - len(indices))
            self.addresses.add(indices, offsets, rows.indices[0].lines)
        self._waiting.clear()

    def _addresses(self) -> Addresses:
        grammar, rank = self.grammar, len(self._waiting[0][0].indices)
        lasts = [rows.indices[-1] for rows, _ in self._waiting]
        offsets = np.concatenate([offsets for _, offsets in self._waiting])
        per_line = max(1, int(np.diff(offsets, append=self.memory.length).max()))
        readings = {
            radix: np.concatenate([_indices(last, radix) for last in lasts])
            for radix in _index_radixes(lasts, grammar.index_radix, beside_words=self.memory.bits is not None)
        }
        ways = [(radix, unit) for radix in readings for unit in (self._units(radix) if rank == 1 else [1])]
        self.radix, unit = max(ways, key=lambda way: _fitting_steps(readings[way[0]], per_line, way[1]))
        indices = readings[self.radix]
        steps = _steps(indices)
        counts_rows = not grammar.counts_words and per_line > 1 and len(steps) > 0 and np.median(steps) == 1
        axes = rank + int(counts_rows)
        is_from_top = ((indices + 1) % per_line == 0).all()
        may_fall = grammar.may_fall or (is_from_top and len(indices) > 1 and not grammar.counts_words)
        falls = may_fall and (np.diff(indices) < 0).all() and (len(indices) > 1 or is_from_top)
        return Addresses(
            grammar.text.file,
            radix=self.radix.base,
            unit=unit,
            axes=axes,
            order=grammar.axis_order if axes == rank else "",
            falls=bool(falls and per_line > 1 and unit == axes == 1),
            advice=grammar.index_advice,
        )

    def _units(self, radix: Radix) -> list[int]:
        """How far the address may rise from one word to the next: by one, or by the bytes of a word."""
        grammar = self.grammar
        is_address = radix.base == 16 or grammar.may_count_bytes
        if not is_address or grammar.counts_words:
            return [1]
        bits = grammar.text.file.options.word_bits or self.memory.bits
        return [1, 2, 4, 8] if bits is None else [1, max(1, bits // 8)]


def _indices(tokens: Tokens, radix: Radix) -> Array:
    return parse_addresses(radix.digits(tokens), radix.base)


def _index_radixes(indices: Sequence[Tokens], stated: int | None, *, beside_words: bool) -> list[Radix]:
    """Padded digits, or those beside hexadecimal words, may be hexadecimal. Their steps then tell."""
    words = {word for tokens in indices for word in tokens[:: len(tokens) // 4096 | 1].texts()}
    if (found := find_radix(words, stated, 10)) and (found.is_prefixed or stated):
        return [found]
    if all(map(bytes.isdigit, words)):
        return [Radix(10), Radix(16)][: 1 + (beside_words or min(map(len, words)) >= _ADDRESS_DIGITS)]
    return [
        Radix(
            16
            if any(map(_HEX_WITH_LETTER.fullmatch, words)) and not any(b"." in word for word in words)
            else 10
        )
    ]


def _steps(indices: Array) -> Array:
    steps = np.diff(np.sort(indices))
    return steps[steps > 0]


def _fitting_steps(indices: Array, per_line: int, unit: int) -> tuple[int, int]:
    """How many lines follow each other without a gap. If they are shuffled and none does, the widest unit."""
    steps = _steps(indices)
    if (steps % unit).any():
        return -1, 0
    fitting = np.count_nonzero((steps == per_line * unit) | (steps == 1))
    return int(fitting), unit * (len(steps) > _MANY_STEPS and not (steps % (per_line * unit)).any())
