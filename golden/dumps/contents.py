"""What a file holds, before anything is assumed about its meaning."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from itertools import accumulate
from typing import Literal, NamedTuple

import numpy as np

from ..errors import Macc9Error
from ..network import Array, Shape

MAX_RANK = 8
# Fewer numbers than this may all be short by chance, as 0.5 is in %g.
MIN_VALUES_FOR_PRECISION = 16

_BLOCK = 1 << 16
_ROUNDED_UP = 1 + 2.0**-22


def printable(name: str) -> str:
    """A name from a file, made safe to show."""
    return name if name.isprintable() else repr(name)[1:-1]


@dataclass(frozen=True)
class Precision:
    """The most places after the point, and the most significant digits, that any stored value has."""

    places: int
    digits: int
    base: int = 10

    def allowance(self, values: Array) -> Array:
        """How far each value that was read may lie from the value before it was rounded to be stored."""
        flat = values.reshape(-1)
        allowed = np.empty(len(flat), np.result_type(flat.dtype, np.float32))
        for start in range(0, len(flat), _BLOCK):
            with np.errstate(all="ignore"):
                allowed[start : start + _BLOCK] = self._allowance(flat[start : start + _BLOCK])
        return allowed.reshape(values.shape)

    def _allowance(self, values: Array) -> Array:
        finite = np.abs(np.where(np.isfinite(values), values, 0))
        # The nudge keeps a printed 0.01, which float32 holds as 0.00999..., in its own decade.
        leading = np.floor(np.log2(finite, dtype=np.float64) / np.log2(self.base) + 1e-7)
        half_unit = 0.5 * float(self.base) ** np.maximum(leading + 1 - self.digits, -self.places)
        if self.base != 10:
            return half_unit
        # Read back as float32, a printed value moves again: by half a step, or all the way home.
        step = np.spacing(finite.astype(np.float32))
        return (half_unit + np.where(step / 4 <= half_unit, step / 2, 0)) * _ROUNDED_UP

    def __str__(self) -> str:
        if self.base == 10:
            return f"at most {self.digits} significant digits and {self.places} decimal places"
        return f"{self.digits} significant bits" if self.digits < 64 else f"{self.places} fraction bits"


class Grid(NamedTuple):
    """What several indices span, the slowest first.

    ``loops`` lists them from the outer loop of the lines to the inner, if the lines are in such an order.
    ``order`` has their letters, such as ``chw``, if the file names them.
    """

    shape: Shape
    loops: tuple[int, ...] = ()
    order: str = ""


class Transfer(NamedTuple):
    """One transfer of a waveform. ``clock`` counts rising edges from 1."""

    sentence: str
    time: str
    clock: int


@dataclass(frozen=True, eq=False)
class Times:
    """When each word of a waveform moved. A tick is ``factor * 10**exponent`` seconds, if the file says.

    ``breach`` is a sentence on the first beat that did not wait for ready.
    """

    ticks: Array
    clocks: Array
    factor: int = 1
    exponent: int | None = None
    breach: str = ""

    def rearranged(self, arrange: Callable[[Array], Array]) -> "Times":
        return replace(self, ticks=arrange(self.ticks), clocks=arrange(self.clocks))

    def ticks_in(self, number: str, exponent: int) -> float:
        scale = 1 if self.exponent is None else Fraction(10) ** (exponent - self.exponent)
        return float(Fraction(number) * scale / self.factor)

    def describe(self, word: int) -> str:
        time = Decimal(int(self.ticks[word]) * self.factor)
        return (
            f"time {time:,}"
            if self.exponent is None
            else f"{time.scaleb(self.exponent + 9).normalize():,f} ns"
        )

    def transfer(self, word: int, what: str) -> Transfer:
        time, clock = self.describe(word), int(self.clocks[word])
        return Transfer(
            f"{what} is number {word:,} (from 0), at {time}, on clock {clock:,}. {self.breach}".strip(),
            time,
            clock,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Contents:
    """One array from a file: ``name`` is what the file calls it, and ``source`` is its place in messages.

    ========  =========================================  ====================================
    kind      ``data``                                   ``unknown``
    ========  =========================================  ====================================
    bytes     uint8, as in the file                      the same shape, or none
    words     one row of little-endian bytes for a word  the same shape; set where a bit is X
    numbers   integers or reals                          one flag for each
    ========  =========================================  ====================================

    ``bits`` is the width of a word. ``typed`` tells that the file records the type of its numbers.
    ``last_line`` is where the values of a text file end. ``places`` has the decimal place of each printed
    number's last digit, unless they are all alike.

    Text can leave a question that only the layers' lengths answer. ``restarts`` are where its index began
    again, and ``doubt`` is the error to give if those are not the starts of layers, or the length is wrong.
    ``header_length`` counts the first numbers if they may be a header, which a surplus of as many confirms.
    ``first_address`` is that of the first word, which is a base, or shows that earlier words are lost.
    ``grids`` has one for each start of the index, if there are several indices.
    """

    name: str
    source: str
    kind: Literal["bytes", "words", "numbers"]
    data: Array
    unknown: Array | None = None
    bits: int | None = None
    shape: Shape | None = None
    typed: bool = False
    precision: Precision | None = None
    places: Array | None = None
    first_address: int = 0
    restarts: tuple[int, ...] = ()
    grids: tuple[Grid, ...] = ()
    doubt: str | None = None
    header_length: int = 0
    notes: tuple[str, ...] = ()
    last_line: int | None = None
    times: Times | None = None

    def __len__(self) -> int:
        return len(self.data)

    @property
    def holds_reals(self) -> bool:
        return self.data.dtype.kind == "f"

    @cached_property
    def written_length(self) -> int:
        """The length without the zeros and X at the end, which a deep memory has after its contents."""
        return last_nonzero(self.data) + 1

    def part(self, start: int, stop: int | None) -> "Contents":
        """Layers in one file may be printed in different formats, so a part has its own precision."""
        part = replace(self.rearranged(lambda rows: rows[start:stop]), shape=None)
        if (
            part.places is None
            or len(part) == len(self)
            or np.count_nonzero(part.data) < MIN_VALUES_FOR_PRECISION
        ):
            return part
        own = printed_precision(part.data, part.places)
        return replace(part, precision=own) if own and own.places > 0 else part

    def rearranged(self, arrange: Callable[[Array], Array]) -> "Contents":
        unknown, places = (None if rows is None else arrange(rows) for rows in (self.unknown, self.places))
        times = self.times and self.times.rearranged(arrange)
        return replace(self, data=arrange(self.data), unknown=unknown, places=places, times=times)

    def from_address_zero(self) -> "Contents":
        """With unknown words before the first."""

        def pad(rows: Array, fill: int = 0) -> Array:
            return np.concatenate([np.full((self.first_address, *rows.shape[1:]), fill, rows.dtype), rows])

        unknown = pad(self.unknown_bits(), 255)
        return replace(self.rearranged(pad), unknown=unknown, first_address=0)

    def unknown_bits(self) -> Array:
        if self.unknown is not None:
            return self.unknown
        return np.zeros(self.data.shape, bool if self.kind == "numbers" else np.uint8)

    def check_lengths(self, lengths: Sequence[int], *, is_exact: bool) -> None:
        """Refuse to be cut into layers of ``lengths`` if that leaves the reading in doubt."""
        starts = tuple(start for start in accumulate(lengths[:-1]) if start < len(self))
        if not is_exact and 0 < self.header_length == len(self) - sum(lengths):
            raise Macc9Error(
                f"{self.source}: its first line seems to be a header, since the other lines fit the layers. "
                "Remove it, or start it with #"
            )
        if self.doubt and (self.restarts != starts if self.restarts else not is_exact):
            raise Macc9Error(self.doubt)


def printed_precision(values: Array, places: Array) -> Precision | None:
    """Zeros alone are exact: ``0.0`` does not tell how finely another value would be printed."""
    digits, most_places = 0, -128
    for start in range(0, len(values), _BLOCK):
        sizes, own = np.abs(values[start : start + _BLOCK], dtype=np.float64), places[start : start + _BLOCK]
        is_finite = np.isfinite(sizes)
        is_telling = is_finite & (sizes > 0)
        # The nudge keeps a printed 0.01, which float32 holds as 0.00999..., in its own decade.
        leading = np.floor(np.log10(sizes[is_telling]) + 1e-7 * (values.dtype == np.float32) + 1e-14)
        digits = max(digits, int((leading + 1 + own[is_telling]).max(initial=0)))
        most_places = max(most_places, int(own[is_finite].max(initial=-128)))
    return Precision(most_places, digits) if digits else None


def last_nonzero(rows: Array) -> int:
    flags = np.asarray(rows.any(axis=tuple(range(1, rows.ndim))))
    return len(flags) - 1 - int(flags[::-1].argmax()) if flags.any() else -1
