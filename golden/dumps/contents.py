"""What a file holds, before anything is assumed about its meaning."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from ..network import Array, Shape

MAX_RANK = 8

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


@dataclass(frozen=True, eq=False, kw_only=True)
class Contents:
    """One array from a file: ``name`` is what the file calls it, and ``source`` is its place in messages.

    ========  =========================================  ====================================
    kind      ``data``                                   ``unknown``
    ========  =========================================  ====================================
    bytes     uint8, as in the file
    words     one row of little-endian bytes for a word  the same shape; set where a bit is X
    numbers   integers or reals                          one flag for each
    ========  =========================================  ====================================

    ``bits`` is the width of a word. ``typed`` tells that the file records the type of its numbers.
    ``last_line`` is where the values of a text file end.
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
    notes: tuple[str, ...] = ()
    last_line: int | None = None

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
        unknown = None if self.unknown is None else self.unknown[start:stop]
        return replace(self, data=self.data[start:stop], unknown=unknown, shape=None)


def last_nonzero(rows: Array) -> int:
    flags = np.asarray(rows.any(axis=tuple(range(1, rows.ndim))))
    return len(flags) - 1 - int(flags[::-1].argmax()) if flags.any() else -1
