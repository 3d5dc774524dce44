"""One layer of a dump, in the units in which the layer computes."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ...dumps import Dump, DumpLayer, Layout, Precision
from ...errors import Macc9Error
from ...formats import Encoding
from ...network import Array, Tensor
from .tolerance import identical

Selection = slice | Array

# Real values usually pass through float32, which cannot hold the codes of a wide format.
_FLOAT32_SLACK = 2.0**-22
_PRINTING_SLACK = 1 + 1e-9


@dataclass(frozen=True, eq=False)
class Observed:
    """What a dump holds for one layer: integer codes or real values, in row order, of any number.

    ``unknown`` marks X digits and skipped addresses, and ``missing`` values beyond the end of the
    file. ``precisions`` tell how finely it, and any dump beside it, was printed. A ``length_fault``
    says how the file is too short or too long. ``source`` is the layer as the file holds it.
    """

    values: Array
    unknown: Array | None = None
    missing: Array | None = None
    precisions: tuple[Precision, ...] = ()
    length_fault: Literal["short", "long"] | None = None
    source: DumpLayer | None = None

    @classmethod
    def of(cls, layer: DumpLayer) -> "Observed":
        fault, shape = layer.length_fault, layer.shape
        if fault and layer.storage.layout == Layout():
            # As a flat list it can be laid beside an output of another size.
            shape, layer = layer.contents.shape or (), layer.reread(shape=(layer.found,))
        values = _numbers(layer)
        return cls(
            values.reshape(shape) if shape and math.prod(shape) == values.size else values,
            layer.unwritten,
            layer.missing,
            (layer.precision,) if layer.precision else (),
            None if fault is None else "long" if fault.kind == "long" else "short",
            layer,
        )

    @classmethod
    def given(cls, values: ArrayLike, tensor: Tensor) -> "Observed":
        """An array from a test bench. Its masked values are X."""
        try:
            array = np.asanyarray(values)
        except ValueError:
            raise Macc9Error(
                f"expected an array for {tensor.name}, found rows of different lengths"
            ) from None
        unknown = in_our_order(np.ma.getmaskarray(array), tensor) if np.ma.is_masked(array) else None
        return cls(in_our_order(np.asarray(array), tensor), unknown)

    def part(self, start: int, stop: int) -> "Observed":
        unknown, missing = (
            None if flags is None else flags.ravel()[start:stop] for flags in (self.unknown, self.missing)
        )
        return Observed(self.values.ravel()[start:stop], unknown, missing, self.precisions)


def in_our_order(values: Array, tensor: Tensor) -> Array:
    """``values`` are in the order of the model's file, unless their shape can only be ours."""
    ours, theirs = tensor.shape[1:], tensor.file_shape[1:]
    if not tensor.axes or values.size % math.prod(ours) or values.shape[-len(ours) :] == ours != theirs:
        return values
    return tensor.from_file_layout(values.reshape(-1, *theirs))


def _numbers(layer: DumpLayer) -> Array:
    """Integers keep their narrow type where they stand for themselves."""
    storage = layer.storage
    is_bare = layer.tensor is None and storage.is_integer and not storage.fraction_bits
    if (
        is_bare
        and storage.layout == Layout()
        and layer.unwritten is None
        and layer.found == math.prod(layer.shape)
    ):
        return layer.stored
    return layer.values if layer.codes is None else layer.codes


ABSENT = Observed(np.empty(0, np.float32), length_fault="short")


def observe(dump: Dump) -> dict[str, Observed]:
    """The layers that ``dump`` has or should have."""
    observed = {name: Observed.of(layer) for name, layer in dump.layers.items()}
    observed |= dict.fromkeys(dump.absent, ABSENT)
    if dump.length_fault and dump.length_fault.kind == "empty":
        observed[dump.length_fault.layer or next(iter(observed), "")] = ABSENT
    return observed


class Reading:
    """``observed`` beside a layer's ``expected`` output. Its flags and :attr:`values` are flat."""

    def __init__(self, observed: Observed, expected: Array, encoding: Encoding | None = None) -> None:
        given = observed.values
        if given.dtype.kind not in "fiub":
            raise Macc9Error(f"expected an array of real numbers, found {given.dtype}")
        self.observed, self.encoding = observed, encoding
        self.shape, self.expected_size = expected.shape, expected.size
        self.given_shape, self.size = given.shape, given.size
        self.unknown, self.missing = (
            None if flags is None else flags.ravel() for flags in (observed.unknown, observed.missing)
        )
        blanks = [flags for flags in (self.unknown, self.missing) if flags is not None]
        self.is_blank: Array | None = np.logical_or.reduce(blanks) if blanks else None
        self.found = self.size - (0 if self.missing is None else int(self.missing.sum()))
        self.is_short = observed.length_fault == "short" or self.found < expected.size
        self.is_long = not self.is_short and (observed.length_fault == "long" or self.found > expected.size)
        self._type = np.float32 if expected.dtype == np.float32 and not encoding else np.float64
        self._needs_encoding = encoding is not None and given.dtype.kind == "f"

    def is_copy_of(self, expected: Array) -> bool:
        """A test for the usual case that takes little time and memory."""
        given = self.observed.values
        if given.dtype != expected.dtype or given.size != expected.size or self.is_blank is not None:
            return False
        bits = f"u{given.itemsize}"
        return not self._needs_encoding and np.array_equal(
            given.ravel().view(bits), expected.ravel().view(bits)
        )

    @cached_property
    @np.errstate(all="ignore")
    def values(self) -> Array:
        """Real values or float64 codes, with NaN for blanks. A value between two codes stays there."""
        values = self.observed.values.ravel()
        if self.encoding and self._needs_encoding:
            exact = values / self.steps(np.arange(self.size))
            nearest = np.rint(exact)
            # Digits that leave room for several codes do not stand for the nearest one.
            is_one_code = (np.abs(exact - nearest) <= (doubt := self._doubt())) & (doubt < 0.5)
            values = np.where(is_one_code, nearest, exact) + self.encoding.zero_point + 0.0
        values = values.astype(self._type, copy=False)
        return values if self.is_blank is None else np.where(self.is_blank, np.nan, values)

    @cached_property
    @np.errstate(all="ignore")
    def resolution(self) -> Array | None:
        """How far printing may have moved each of :attr:`values`, if it matters."""
        if not self.observed.precisions or (self.encoding and not self._needs_encoding):
            return None
        if self.encoding is None:
            return self._printing()
        doubt = self._doubt()
        return doubt if np.any(doubt >= 0.5) else None

    def _printing(self) -> Array:
        given = self.observed.values.ravel()
        return (
            sum((precision.allowance(given) for precision in self.observed.precisions), np.zeros(()))
            * _PRINTING_SLACK
        )

    def _doubt(self) -> Array:
        """How far each real value may lie from the code that it stands for, in codes."""
        step = self.steps(np.arange(self.size))
        return (
            np.minimum(np.abs(self.observed.values.ravel()) / step * _FLOAT32_SLACK, 0.499)
            + self._printing() / step
        )

    @cached_property
    def is_between_codes(self) -> bool:
        return self._needs_encoding and self.resolution is None and bool(np.any(self.values % 1 > 0))

    def as_read(self, output: Array) -> Array:
        """A flat dump of a resized ``output`` puts its real values under the scales of other channels."""
        is_displaced = output.ndim == 4 and output.shape[2:] != self.shape[2:] and len(self.given_shape) <= 2
        if not (is_displaced and self.encoding and self._needs_encoding and len(self.encoding.scales) > 1):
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
        if self.observed.values.dtype.kind in "iu" and values.dtype.kind in "iu":
            # float64 does not hold every 64-bit word.
            same = self.observed.values.ravel()[where] == values
        if self.resolution is not None:
            same |= np.abs(found.astype(np.float64) - values) <= self.resolution[where]
        return same if self.is_blank is None else same & ~self.is_blank[where]
