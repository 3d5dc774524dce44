"""One layer of a dump, in the units in which the layer computes."""

import math
from dataclasses import dataclass

import numpy as np

from ..errors import Macc9Error
from ..formats import Encoding
from ..network import Array, Shape
from .tolerance import identical

Selection = slice | Array

_FLOAT32_SLACK = 2.0**-22
_PRINTING_SLACK = 1 + 1e-9


@dataclass(frozen=True, eq=False)
class Observed:
    """What a dump holds for one layer: integer codes or real values, in row order, of any number.

    ``unknown`` marks X digits and skipped addresses. ``resolution`` is half a unit of the last
    printed digit. ``surplus`` counts values that follow the layer and belong to no other.
    """

    values: Array
    unknown: Array | None = None
    resolution: Array | float | None = None
    surplus: int = 0


class Reading:
    """``observed`` beside a layer of ``shape``: flat float32 values, or codes held in float64.

    Real values that lie between two codes stay between them, and so match neither.
    """

    def __init__(self, observed: Observed, shape: Shape, encoding: Encoding | None = None) -> None:
        given = np.asarray(observed.values)
        if given.dtype.kind not in "fiub":
            raise Macc9Error(f"expected an array of real numbers, found {given.dtype}")
        self.shape, self.given_shape, self.encoding = shape, given.shape, encoding
        self.size, self.surplus = given.size, observed.surplus
        self.unknown = None if observed.unknown is None else np.ravel(observed.unknown)
        self.resolution: Array | None = None
        if observed.resolution is not None:
            self.resolution = np.broadcast_to(np.ravel(observed.resolution), self.size) * _PRINTING_SLACK
        if encoding is not None:
            self.values = self._codes(given.ravel(), encoding)
        elif self.resolution is not None:
            self.values = given.ravel().astype(np.float64, copy=False)
        else:
            # Comparing two dumps of wide integers must not lose their low bits.
            self.values = given.ravel().astype(
                np.float32 if given.dtype.kind == "f" else np.float64, copy=False
            )
        if self.unknown is not None:
            self.values = np.where(self.unknown, np.nan, self.values)

    def _codes(self, given: Array, encoding: Encoding) -> Array:
        if given.dtype.kind != "f":
            self.resolution = None
            return given.astype(np.float64)
        step = self.steps(np.arange(self.size))
        exact = given / step
        doubt = (
            np.abs(exact) * _FLOAT32_SLACK if given.dtype.itemsize <= 4 or encoding.format.bits < 20 else 1e-3
        )
        if self.resolution is not None:
            doubt = doubt + self.resolution / step
            self.resolution = doubt if np.any(doubt >= 0.5) else None
        nearest = np.rint(exact)
        return np.where(np.abs(exact - nearest) <= doubt, nearest, exact) + encoding.zero_point + 0.0

    @property
    def expected_size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_whole(self) -> bool:
        """Whether it has as many values as the layer."""
        return self.size == self.expected_size

    def steps(self, indices: Array) -> Array:
        """The real value of one unit, at these flat positions."""
        scales = np.array(self.encoding.scales if self.encoding else [1.0])
        plane = math.prod(self.shape[-2:])
        return scales if scales.size == 1 else scales[indices // plane % scales.size]

    def real(self, values: Array, indices: Array) -> Array:
        """The real values of ``values``, which stand at these flat positions."""
        if self.encoding is None:
            return values.astype(np.float64)
        return (values.astype(np.float64) - self.encoding.zero_point) * self.steps(indices)

    def agrees(self, values: Array, where: Selection | None = None) -> Array:
        """Whether the dump says ``values`` at the flat positions ``where``, as exactly as it can say."""
        where = slice(len(values)) if where is None else where
        found = self.values[where]
        same = identical(found, values)
        if self.resolution is not None:
            same |= np.abs(found - values) <= self.resolution[where]
            if values.dtype == np.float32:
                same |= found.astype(np.float32) == values
        return same if self.unknown is None else same & ~self.unknown[where]
