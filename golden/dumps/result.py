"""A dump once it is read: its layers, what was assumed, and whether its length is right."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from ..network import Array, Shape, Tensor
from .contents import Contents, Precision
from .options import FLOAT_BITS, DumpOptions
from .storage import FLOAT32_CODE_BITS, Storage, code_bits

_FLOAT_PRECISIONS = {
    "float16": Precision(24, 11, base=2),
    "bfloat16": Precision(133, 8, base=2),
    "float32": Precision(149, 24, base=2),
}


@dataclass(frozen=True)
class LengthFault:
    """A dump that must not pass, whatever its values. The counts are values of ``layer``, as stored."""

    kind: Literal["empty", "short", "long"]
    layer: str | None
    found: int
    expected: int
    message: str


class Scope(NamedTuple):
    """What else is at a dump's path.

    ``is_whole`` tells that no layer's array can have been lost: macc9 wrote them, or there is only one.
    ``unread`` names the files and arrays that were not used and, with no model, ``left_out`` the layers that
    ``--layers`` does not list. ``doubts`` are sentences that say why a match would be no pass.
    """

    is_whole: bool = True
    unread: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class DumpLayer:
    """One tensor of a dump, decoded when it is first asked for.

    With a model, ``tensor`` is the layer and ``shape`` has the batch axis. Without one, ``tensor`` is
    ``None`` and ``shape`` is what the file records, or flat.
    """

    name: str
    tensor: Tensor | None
    shape: Shape
    storage: Storage
    contents: Contents

    @cached_property
    @np.errstate(over="ignore", invalid="ignore")
    def values(self) -> Array:
        """Real values, with NaN where they are :attr:`unwritten` or :attr:`missing`."""
        if self.codes is not None and self.tensor is not None:
            values = self.tensor.decode(self.codes)
        else:
            values = self._arrange(self.stored).astype(self._real_type, copy=False)
            if self.storage.fraction_bits and self.stored.dtype.kind != "f":
                values = np.ldexp(values, -self.storage.fraction_bits)
        for mask in (self.unwritten, self.missing):
            if mask is not None:
                values = np.where(mask, np.nan, values)
        return values

    @cached_property
    def codes(self) -> Array | None:
        """The layer's integer codes, if that is what the file holds. They may exceed the layer's format."""
        encoded = self.tensor is not None and self.tensor.encoding is not None
        if not encoded or not self.storage.is_integer or self.storage.fraction_bits is not None:
            return None
        return self._arrange(self.stored)

    @cached_property
    def unwritten(self) -> Array | None:
        """Flags for values that are X or Z, or whose address was skipped. ``None`` if there are none."""
        flags = self._unpacked[1]
        mask = None if flags is None else self._arrange(flags)
        return mask if mask is not None and mask.any() else None

    @cached_property
    def missing(self) -> Array | None:
        """Flags for values beyond the end of the file. ``None`` if there are none."""
        if self.found >= self.expected:
            return None
        return ~self._arrange(np.ones(self.found, bool))

    @property
    def stored(self) -> Array:
        """Integers or floats, flat and in the file's order, with padding and any surplus."""
        return self._unpacked[0]

    @property
    def precision(self) -> Precision | None:
        """How finely the values were printed or stored. ``None`` if that loses nothing of the layer's."""
        storage, bits = self.storage, code_bits(self.tensor)
        if self.contents.holds_reals and self.contents.precision is not None and storage.width >= 32:
            return self.contents.precision
        if storage.is_integer:
            rounded = bits is None and storage.fraction_bits is not None
            return Precision(storage.fraction_bits or 0, 64, base=2) if rounded else None
        lossy = FLOAT_BITS[storage.type] < 32 or (
            storage.type == "float32" and (bits or 0) > FLOAT32_CODE_BITS
        )
        return _FLOAT_PRECISIONS[storage.type] if lossy else None

    @property
    def found(self) -> int:
        """Values in the file."""
        words = len(self.contents) // (self.storage.word_bytes if self.contents.kind == "bytes" else 1)
        return words * self.storage.pack

    @property
    def expected(self) -> int:
        """Values that the file should have, padding included."""
        return self.storage.words(self.shape) * self.storage.pack

    @property
    def length_fault(self) -> LengthFault | None:
        contents, length = self.contents, self.storage.length(self.shape, self.contents.kind)
        if len(contents) == length:
            return None
        line = f", line {contents.last_line}" if contents.last_line else ""
        where, found, expected = f"{contents.source}{line}: the dump", self.found, self.expected
        if len(contents) < length:
            place = f"inside {self.name}, after {found:,} of" if found else f"before {self.name}, which has"
            owner = " its" if found else ""
            return LengthFault(
                "short", self.name, found, expected, f"{where} ends {place}{owner} {expected:,} values"
            )
        count, unit = (found - expected, "value") if found > expected else (len(contents) - length, "byte")
        surplus = f"{count:,} {unit}{'s' * (count > 1)}"
        return LengthFault(
            "long", self.name, found, expected, f"{where} runs {surplus} past the end of {self.name}"
        )

    def reread(self, *, shape: Shape | None = None, **storage: Any) -> "DumpLayer":
        """The same words with another shape, or other :class:`Storage` fields such as ``signed=False``."""
        return replace(self, shape=shape or self.shape, storage=replace(self.storage, **storage))

    @cached_property
    def _unpacked(self) -> tuple[Array, Array | None]:
        return self.storage.from_contents(self.contents)

    @property
    def _real_type(self) -> np.dtype[Any]:
        """float32, unless that would lose bits which the comparison needs."""
        printed = self.contents.holds_reals and self.contents.precision is not None
        if printed and self.tensor is not None and (code_bits(self.tensor) or 0) <= FLOAT32_CODE_BITS:
            return np.dtype(np.float32)
        return np.result_type(self.stored.dtype, np.float32)

    def _arrange(self, flat: Array) -> Array:
        if math.prod(self.shape) == 0:
            return flat[:0].reshape(self.shape)
        size = self.storage.layout.size(self.shape)
        whole = flat[:size] if len(flat) >= size else np.pad(flat, (0, size - len(flat)))
        return self.storage.layout.load(whole, self.shape)


@dataclass(frozen=True, eq=False, kw_only=True)
class Dump:
    """What :func:`read_dump` found.

    ``layers`` are in the network's order, and ``extras`` holds inner stages (``layer_00.sum``) and inputs.
    ``joined`` tells that the layers follow each other in one stream. ``assumed`` are sentences for the
    user. ``absent`` names the layers that should be there and have no value at all.
    """

    source: str
    layers: dict[str, DumpLayer]
    extras: dict[str, DumpLayer]
    absent: tuple[str, ...]
    joined: bool
    assumed: tuple[str, ...]
    length_faults: tuple[LengthFault, ...]
    scope: Scope = field(default_factory=Scope)
    options: DumpOptions = field(default_factory=DumpOptions)

    @property
    def length_fault(self) -> LengthFault | None:
        """The first of ``length_faults``. A dump that has one never passes."""
        return self.length_faults[0] if self.length_faults else None
