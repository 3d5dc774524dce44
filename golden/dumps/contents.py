"""What a file holds, before anything is assumed about its meaning."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from ..network import Array, Shape


@dataclass(frozen=True)
class Precision:
    """The most decimal places, and the most significant digits, that any number of a text file has."""

    decimals: int
    digits: int

    def allowance(self, values: Array) -> Array:
        """How far each value read from the text may lie from the value that was printed."""
        finite = np.where(np.isfinite(values), values, 0)
        size = np.abs(finite).astype(np.float64)
        with np.errstate(divide="ignore"):
            # The nudge keeps a printed 0.01, which float32 holds as 0.00999..., in its own decade.
            last_place = np.floor(np.log10(size) + 1e-7) + 1 - self.digits
        half_unit = 0.5 * 10.0 ** np.maximum(last_place, -self.decimals)
        return half_unit + np.spacing(np.abs(finite)).astype(np.float64) / 2

    def __str__(self) -> str:
        return f"at most {self.digits} significant digits and {self.decimals} decimal places"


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
