"""One layer of a dump, in the units in which the layer computes."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from ...dumps import Dump, DumpLayer, Layout
from ...errors import Macc9Error
from ...formats import Encoding
from ...network import Array, Layer
from .tolerance import identical

Selection = slice | Array

_FLOAT32_SLACK = 2.0**-22
_PRINTING_SLACK = 1 + 1e-9


@dataclass(frozen=True, eq=False)
class Observed:
    """What a dump holds for one layer: integer codes or real values, in row order, of any number.

    ``unknown`` marks X digits and skipped addresses, and ``missing`` values beyond the end of the
    file. ``resolution`` is half a unit of the last printed digit. A ``length_fault`` says how the
    file is too short or too long.
    """

    values: Array
    unknown: Array | None = None
    missing: Array | None = None
    resolution: Array | None = None
    length_fault: Literal["short", "long"] | None = None

    @classmethod
    def of(cls, layer: DumpLayer) -> "Observed":
        fault, shape = layer.length_fault, None
        is_sized_by_data = isinstance(layer.tensor, Layer) and not getattr(
            layer.tensor.operation.float_form, "fixed_shape", True
        )
        if (fault or is_sized_by_data) and layer.storage.layout == Layout():
            # As a flat list it can be laid beside an output of another size.
            shape = layer.contents.shape
            layer = layer.reread(shape=(layer.found,))
        values = layer.values if layer.codes is None else layer.codes
        if shape is not None and math.prod(shape) == values.size:
            values = values.reshape(shape)
        return cls(
            values,
            layer.unwritten,
            layer.missing,
            layer.precision.allowance(values) if layer.precision else None,
            None if fault is None or is_sized_by_data else "long" if fault.kind == "long" else "short",
        )


_ABSENT = Observed(np.empty(0, np.float32), length_fault="short")


def observe(dump: Dump) -> dict[str, Observed]:
    """The layers that ``dump`` has or should have."""
    observed = {name: Observed.of(layer) for name, layer in dump.layers.items()}
    observed |= dict.fromkeys(dump.absent, _ABSENT)
    if dump.length_fault and dump.length_fault.kind == "empty":
        observed[dump.length_fault.layer or next(iter(observed), "")] = _ABSENT
    return observed


class Reading:
    """``observed`` beside a layer's ``expected`` output: flat real values, or codes held in float64.

    Real values that lie between two codes stay between them, and so match neither.
    """

    def __init__(self, observed: Observed, expected: Array, encoding: Encoding | None = None) -> None:
        given = np.asarray(observed.values)
        if given.dtype.kind not in "fiub":
            raise Macc9Error(f"expected an array of real numbers, found {given.dtype}")
        self.observed = observed
        self.shape, self.given_shape, self.encoding = expected.shape, given.shape, encoding
        self.size, self.expected_size = given.size, expected.size
        self.unknown, self.missing, resolution = (
            None if flags is None else flags.ravel()
            for flags in (observed.unknown, observed.missing, observed.resolution)
        )
        self.found = self.size - (0 if self.missing is None else int(self.missing.sum()))
        self.is_short = observed.length_fault == "short" or self.found < expected.size
        self.is_long = not self.is_short and (observed.length_fault == "long" or self.found > expected.size)
        self.resolution = None if resolution is None else resolution * _PRINTING_SLACK
        real_type = np.float32 if expected.dtype == np.float32 else np.float64
        with np.errstate(all="ignore"):
            flat = given.ravel()
            self.values: Array = (
                self._codes(flat, encoding) if encoding else flat.astype(real_type, copy=False)
            )
        self.is_blank = (
            self.unknown
            if self.missing is None
            else self.missing | (False if self.unknown is None else self.unknown)
        )
        if self.is_blank is not None:
            self.values = np.where(self.is_blank, np.nan, self.values)

    def _codes(self, given: Array, encoding: Encoding) -> Array:
        if given.dtype.kind != "f":
            self.resolution = None
            return given.astype(np.float64)
        step = self.steps(np.arange(self.size))
        exact = given / step
        # Real values usually pass through float32, which cannot hold the codes of a wide format.
        doubt = np.minimum(np.abs(exact) * _FLOAT32_SLACK, 0.499)
        if self.resolution is not None:
            doubt = doubt + self.resolution / step
            self.resolution = doubt if np.any(doubt >= 0.5) else None
        nearest = np.rint(exact)
        return np.where(np.abs(exact - nearest) <= doubt, nearest, exact) + encoding.zero_point + 0.0

    @cached_property
    def is_between_codes(self) -> bool:
        return self.encoding is not None and bool(np.any(self.values % 1 > 0))

    def as_read(self, output: Array) -> Array:
        """A flat dump of a resized ``output`` puts its real values under the scales of other channels."""
        is_displaced = output.ndim == 4 and output.shape[2:] != self.shape[2:] and len(self.given_shape) <= 2
        if not (
            is_displaced
            and self.encoding
            and len(self.encoding.scales) > 1
            and self.observed.values.dtype.kind == "f"
        ):
            return output
        real = Observed(self.encoding.decode(output).ravel())
        return Reading(real, np.broadcast_to(0, self.shape), self.encoding).values.reshape(output.shape)

    def at(self, index: int) -> float | None:
        """``None`` if the value is missing or X."""
        is_known = index < self.size and (self.is_blank is None or not self.is_blank[index])
        return self.values[index].item() if is_known else None

    def steps(self, indices: Array) -> Array:
        """The real value of one unit, at these flat positions."""
        scales = np.array(self.encoding.scales if self.encoding else [1.0])
        is_resized = len(self.given_shape) > 2 and self.size != self.expected_size
        plane = math.prod((self.given_shape if is_resized else self.shape)[-2:])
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
            same |= np.abs(found.astype(np.float64) - values) <= self.resolution[where]
        return same if self.is_blank is None else same & ~self.is_blank[where]
