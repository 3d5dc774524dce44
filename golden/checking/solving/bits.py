"""Looking at the bits: where each bit of the dump's words comes from."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...formats import FixedFormat, wrap
from ...formats.steps import bounds_of, signed_bits
from ...network import Array
from ..diagnosis.evidence import Evidence
from ..diagnosis.probe import spread
from ..diagnosis.shape import ErrorShape, shape_of
from ..figures import BitFigure
from ..wording import format_list, format_numbered

_SAMPLE = 4096
# A bit's new source must leave at most this share of its errors.
_LEFT = 1 / 8


class Word(NamedTuple):
    """How values are held in bits: as codes of ``format``, or with none as float32."""

    format: FixedFormat | None

    @property
    def width(self) -> int:
        return self.format.bits if self.format else 32

    def bits_of(self, values: Array) -> Array:
        if self.format is None:
            return np.ascontiguousarray(values, np.float32).view(np.uint32).astype(np.int64)
        return values.astype(np.int64)

    def values_of(self, bits: Array) -> Array:
        if self.format is None:
            return bits.astype(np.uint32).view(np.float32)
        return wrap(bits, self.format.bits, self.format.signed)

    def name(self, bit: int) -> str:
        is_sign = bit == self.width - 1 and (self.format is None or self.format.signed)
        return f"{bit} (the sign)" if is_sign else str(bit)


class Source(NamedTuple):
    """Another ``bit``, or with none the constant 0; and whether it ``is_inverted``."""

    bit: int | None
    is_inverted: bool = False

    def of(self, bits: Array) -> Array:
        return (np.zeros_like(bits) if self.bit is None else bits >> self.bit & 1) ^ self.is_inverted


@dataclass(frozen=True, eq=False)
class BitMap:
    """The ``sources`` of those bits of a ``word`` that are not themselves."""

    word: Word
    sources: dict[int, Source]

    def __call__(self, values: Array) -> Array:
        before = after = self.word.bits_of(values)
        for bit, source in self.sources.items():
            after = after & ~(np.int64(1) << bit) | source.of(before) << bit
        return self.word.values_of(after)

    @property
    def is_reversal(self) -> bool:
        last = self.word.width - 1
        return len(self.sources) > last - 1 > 1 and all(
            self.sources[bit] == (last - bit, False) for bit in self.sources
        )

    @property
    def swaps_bytes(self) -> bool:
        last = self.word.width // 8 - 1
        moved = (source == (8 * (last - bit // 8) + bit % 8, False) for bit, source in self.sources.items())
        return self.word.width % 8 == 0 and len(self.sources) > 8 and all(moved)

    @property
    def inverts_all(self) -> bool:
        return self.sources == {bit: (bit, True) for bit in range(self.word.width)}

    @property
    def extends_a_sign(self) -> bool:
        """Whether the top bits all copy the one below them, as when a narrower word wraps."""
        lowest = min(self.sources)
        return self.sources == dict.fromkeys(range(lowest, self.word.width), (lowest - 1, False))

    @property
    def size(self) -> float:
        if self.is_reversal or self.swaps_bytes or self.inverts_all:
            return 0
        return (math.log2(self.word.width) + 1) * len(self.sources) - 4

    def words(self, owner: str) -> str:
        """A sentence about the bits of ``owner``, such as "each result"."""
        if self.is_reversal or self.inverts_all:
            return f"The bits of {owner} are {'in reverse order' if self.is_reversal else 'all inverted'}."
        clauses, name = [], self.word.name
        for state, words in ((False, "stuck at 0"), (True, "stuck at 1"), (None, "inverted")):
            bits = [
                bit
                for bit, source in self.sources.items()
                if source == ((bit, True) if state is None else (None, state))
            ]
            if bits:
                subject = (
                    f"bit {name(bits[0])} is" if len(bits) == 1 else f"{format_numbered('bit', bits)} are"
                )
                clauses.append(f"{subject} {words}")
        for bit, source in self.sources.items():
            if source.bit is None or source.bit == bit:
                continue
            if source.is_inverted or self.sources.get(source.bit) != (bit, False):
                what = "the inverse" if source.is_inverted else "a copy"
                clauses.append(f"bit {name(bit)} is {what} of bit {name(source.bit)}")
            elif bit < source.bit:
                clauses.append(f"bits {name(bit)} and {name(source.bit)} are swapped")
        return f"In {owner}, {format_list(clauses)}."


def single_bit_maps(word: Word, lowest: int = 0) -> Iterator[BitMap]:
    """Each bit from ``lowest`` on stuck at 0, stuck at 1, and inverted."""
    for bit in range(lowest, word.width):
        for source in (Source(None), Source(None, True), Source(bit, True)):
            yield BitMap(word, {bit: source})


def swapping_maps(word: Word, lowest: int = 0) -> Iterator[BitMap]:
    for low, high in itertools.combinations(range(lowest, word.width), 2):
        yield BitMap(word, {low: Source(high), high: Source(low)})
    last = word.width - 1
    yield BitMap(word, {bit: Source(last - bit) for bit in range(word.width) if 2 * bit != last})


def word_of_dump(evidence: Evidence) -> Word | None:
    """``None`` if the dump does not tell its bits."""
    found = evidence.actual[np.isfinite(evidence.actual)]
    if not evidence.in_codes:
        return Word(None) if evidence.output.dtype == np.float32 else None
    if evidence.reading.resolution is not None or found.size < evidence.actual.size or (found % 1).any():
        return None
    bounds = (*bounds_of(found), *bounds_of(evidence.output))
    format = evidence.site.format or FixedFormat(min(signed_bits(*bounds), 64))
    return Word(format) if format.bits <= 53 else None


def _dump_bits(evidence: Evidence, word: Word, places: Array) -> tuple[Array, Array]:
    places = places[places < evidence.common]
    return word.bits_of(evidence.output.ravel()[places]), word.bits_of(evidence.reading.values[places])


def bit_figure(evidence: Evidence) -> BitFigure | None:
    if (word := word_of_dump(evidence)) is None:
        return None
    right, found = _dump_bits(evidence, word, np.flatnonzero(evidence.faulty))
    return BitFigure(len(right), *(_counts(bits, word.width) for bits in (found & ~right, right & ~found)))


def _counts(words: Array, width: int) -> Array:
    """How many of the ``words`` have each bit set."""
    bits_of_bytes = np.arange(256)[:, None] >> np.arange(8) & 1
    counts = [np.bincount(words >> low & 255, minlength=256) @ bits_of_bytes for low in range(0, width, 8)]
    return np.concatenate(counts)[:width]


def bit_maps(evidence: Evidence) -> list[tuple[BitMap, ErrorShape | None]]:
    """The changes of bits that fit the dump, in its wrong channels or in a region of its errors' shape."""
    return evidence.remember(_bit_maps)


def _bit_maps(evidence: Evidence) -> list[tuple[BitMap, ErrorShape | None]]:
    faulty, word = evidence.faulty, word_of_dump(evidence)
    if word is None or faulty.ndim < 2 or not evidence.errors.any():
        return []
    channels = np.broadcast_to(evidence.faulty_channels.reshape(-1, *[1] * (faulty.ndim - 2)), faulty.shape)
    shapes = dict.fromkeys([None, shape_of(evidence, "lanes"), shape_of(evidence)])
    found = []
    for shape in shapes:
        region = channels & shape.region() if shape else channels
        places = np.union1d(*(spread(np.flatnonzero(flags), _SAMPLE) for flags in (faulty, region)))
        if sources := _sources(
            *_dump_bits(evidence, word, places),
            word.width,
            evidence.faulty.ravel()[places[places < evidence.common]],
        ):
            found.append((BitMap(word, sources), shape))
    return found


def _sources(right: Array, found: Array, width: int, is_faulty: Array) -> dict[int, Source]:
    ours, theirs = ((bits[:, None] >> np.arange(width) & 1).astype(np.float32) for bits in (right, found))
    # For each bit of the dump, and each bit of ours or the constant 0: in how many values they differ.
    ours = np.pad(ours, [(0, 0), (0, 1)])
    differ = theirs.T @ (1 - ours) + (1 - theirs).T @ ours
    is_changed = (theirs != ours[:, :-1])[is_faulty].any(axis=0)
    sources = {}
    for bit in map(int, np.flatnonzero(is_changed)):
        # Of equal sources, the simplest: a constant, its inverse, a bit that has changed too, a near one.
        others = sorted(range(width), key=lambda other: (not is_changed[other], abs(other - bit)))
        choices = [Source(None), Source(None, True), Source(bit, True)]
        choices += [Source(other, inverted) for inverted in (False, True) for other in others if other != bit]
        counts = [differ[bit, width if one.bit is None else one.bit] for one in choices]
        left = [
            len(right) - count if one.is_inverted else count
            for one, count in zip(choices, counts, strict=True)
        ]
        if min(left) <= _LEFT * differ[bit, bit]:
            sources[bit] = choices[int(np.argmin(left))]
    return sources
