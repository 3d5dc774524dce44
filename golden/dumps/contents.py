"""What a file holds, before anything is assumed about its meaning."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from ..network import Array, Shape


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
        finite = np.abs(np.where(np.isfinite(values), values, 0))
        # The nudge keeps a printed 0.01, which float32 holds as 0.00999..., in its own decade.
        with np.errstate(divide="ignore"):
            leading = np.floor(np.log2(finite, dtype=np.float64) / np.log2(self.base) + 1e-7)
        half_unit = 0.5 * float(self.base) ** np.maximum(leading + 1 - self.digits, -self.places)
        return half_unit + np.spacing(finite).astype(np.float64) / 2 if self.base == 10 else half_unit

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

    def __len__(self) -> int:
        return len(self.data)

    @property
    def holds_reals(self) -> bool:
        return self.data.dtype.kind == "f"

    @cached_property
    def written_length(self) -> int:
        """The length without the X words at the end, which a memory deeper than its contents leaves."""
        if self.unknown is None or not len(self):
            return len(self)
        if self.kind == "words":
            assert self.bits is not None
            written = (~self.unknown & np.packbits(np.ones(self.bits, bool), bitorder="little")).any(axis=1)
        else:
            written = ~self.unknown
        return len(self) - int(written[::-1].argmax()) if written.any() else 0

    def part(self, start: int, stop: int | None) -> "Contents":
        unknown = None if self.unknown is None else self.unknown[start:stop]
        return replace(self, data=self.data[start:stop], unknown=unknown, shape=None)
