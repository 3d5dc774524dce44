"""A layer's weights, bias or other table: typed into the description, or in the user's own files."""

import itertools
import math
import re
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from ...dumps import DumpOptions
from ...dumps.integers import options_as_keys, read_integers, read_reals
from ...errors import Macc9Error, errors_at, shorten
from ...formats import Encoding, FixedFormat
from ...formats.fitting import misfit
from ...formats.steps import Table, bounds_of, signed_bits
from ...geometry import Array, Shape
from .entries import Entry, as_array_settings, checked
from .kernel_order import KernelOrder

MAX_FILES = 100_000
FILE_OPTIONS: dict[str, tuple[type, ...]] = {
    "form": (str,),
    "radix": (int,),
    "pack": (int,),
    "word_bits": (int,),
    "lane_order": (str,),
    "byte_order": (str,),
    "line": (str,),
    "column": (int, str),
    "deep": (bool,),
}
KEYS = ("file", "files", "array", "values", "type", "real", "layout", "offset", *FILE_OPTIONS)
REAL_TYPES = ("float32", "float64")


def file_options(entry: Entry) -> dict[str, Any]:
    return {key: entry.get(key, *types) for key, types in FILE_OPTIONS.items() if key in entry.values}


class Source:
    """Where one array comes from. ``names`` fill the ``{name}`` and ``{index}`` in its file names.

    ``misfits`` gains a sentence if a real value does not fit its type.
    """

    def __init__(
        self, name: str, settings: Any, folder: Path, names: Mapping[str, str], misfits: list[str]
    ) -> None:
        self.name, self.folder, self.names, self.misfits = name, folder, names, misfits
        self.entry = Entry(as_array_settings(settings), KEYS)
        self.real_type = next(
            (one for one in REAL_TYPES if self.entry.get("type", str, default="").lower() == one), None
        )
        self.format = None if self.real_type else self.entry.format("type")
        self.order = KernelOrder.parse(self.entry.get("layout", str, default="oihw"))
        if sum(key in self.entry.values for key in ("file", "files", "values")) != 1:
            raise Macc9Error("expected either file (or files), or values")
        if name != "weights" and "layout" in self.entry:
            raise Macc9Error("layout: only weights have one")

    def table(self, count: int | None) -> Table:
        """One value, or ``count`` of them. With no count, the array keeps its length and shape."""
        values = self._read(None if self._is_plain else count)
        if count is None or values.size == 1 or (values.size != count and values.ndim > 1):
            return self._typed(values.reshape(values.shape or 1))
        if values.size != count:
            raise Macc9Error(f"expected {count:,} values, one for each channel; found {values.size:,}")
        return self._typed(values.ravel())

    def recorded_shape(self) -> Shape | None:
        """The weights' OIHW shape, if the file records it."""
        return self.order.shape_of(self._read(None).shape)

    def length(self) -> int | None:
        """The number of weights, if no padding can be among them."""
        return self._read(None).size if self._is_plain and not self.order.has_tiles else None

    def kernel(self, shape: Shape) -> Table:
        places, count = self.order.places(shape), math.prod(shape)
        try:
            values = self._read(len(places))
        except Macc9Error:
            if len(places) == count:
                raise
            # The last tiles may be cut short instead of padded.
            places = places[places >= 0]
            values = self._read(count)
        if values.size != len(places):
            raise Macc9Error(
                f"the layer needs {len(places):,} weights, but the files hold {values.size:,}. Check "
                "filters, size, the input's channels and the packing"
            )
        if values.ndim > 1:
            self.order.check_shape(values.shape, shape)
        weights = np.empty(count, values.dtype)
        weights[places[places >= 0]] = values.ravel()[places >= 0]
        return self._typed(weights.reshape(shape))

    @property
    def _is_plain(self) -> bool:
        """Whether the files' lengths tell the number of values."""
        return not {"pack", "word_bits", "deep", "offset"} & set(self.entry.values)

    def _read(self, count: int | None) -> Array:
        if "values" in self.entry.values:
            with errors_at("values"):
                return self._typed_in(self.entry.values["values"])
        paths, offset = self._paths(), self.entry.get("offset", int)
        if offset is not None:
            whole = np.concatenate([self._read_file(path, None).ravel() for path in paths])
            if count is None or not 0 <= offset <= len(whole) - count:
                needed = "Give the layer's sizes" if count is None else f"{count:,} must follow it"
                raise Macc9Error(f"offset: {offset:,} does not fit a file of {len(whole):,} values. {needed}")
            return whole[offset : offset + count]
        if len(paths) == 1:
            return self._read_file(paths[0], count)
        share = None if count is None or self._is_plain or count % len(paths) else count // len(paths)
        return np.concatenate([self._read_file(path, share).ravel() for path in paths])

    def _read_file(self, path: Path, count: int | None) -> Array:
        options, array = DumpOptions.parse(**file_options(self.entry)), self.entry.get("array", str)
        array = array and self._filled(array)
        if self.real_type or self.entry.get("real", bool):
            return read_reals(path, options, array=array)
        if self.format:
            options = options.over(DumpOptions(type="int", width=self.format.bits, signed=self.format.signed))
        with options_as_keys():
            return read_integers(path, options, array=array, count=count)

    def _filled(self, text: str) -> str:
        return re.sub(r"\{(\w+)\}", lambda found: self.names.get(found[1], found[0]), text)

    def _paths(self) -> list[Path]:
        names = self.entry.items("file", str) + self.entry.items("files", str)
        return matching_paths(self.folder, list(map(self._filled, names)))

    def _typed_in(self, values: Any) -> Array:
        if isinstance(values, str):
            code, point = binary_fraction(values)
            self.format = self.format or FixedFormat(bits := max(signed_bits(code), 2), bits - point)
            return np.array([math.ldexp(code, -point)])
        try:
            array = np.array(checked(values, list, float))
        except (ValueError, OverflowError):
            array = np.array([None])
        if array.dtype.kind not in "if" or not array.size:
            raise Macc9Error(
                f"expected numbers of at most 64 bits, in rows of one length; found {shorten(str(values))}"
            )
        is_unclear = array.dtype.kind == "i" and array.any() and "real" not in self.entry.values
        if is_unclear and self.format and self.format.fraction_bits:
            raise Macc9Error(
                "these whole numbers could be codes or real values. Add real = false or real = true"
            )
        return array.astype(np.float64) if self.entry.get("real", bool) else array

    def _typed(self, values: Array) -> Table:
        if self.real_type:
            return Table(self.name, values.astype(self.real_type))
        format = self.format
        if values.dtype.kind == "f":
            if format is None and values.size == 1:
                code, point = binary_fraction(repr(values.item()))
                format = FixedFormat(bits := max(signed_bits(code), 2), bits - point)
            if format is None or not format.is_ap_fixed:
                raise Macc9Error(
                    "real numbers need a type with a binary point, such as Q8.8 or ap_fixed<16,6>"
                )
            if sentence := misfit(f"layer {self.names['name']}, {self.name}", values, Encoding.of(format)):
                self.misfits.append(sentence)
            return Table(self.name, Encoding.of(format).encode(values), format)
        low, high = bounds_of(values)
        format = format or narrowest_format(low, high)
        if not format.limits[0] <= low <= high <= format.limits[1]:
            raise Macc9Error(
                f"the value {low if low < format.limits[0] else high} does not fit {format}. Check the type "
                "and the radix"
            )
        return Table(
            self.name, values.astype(format.dtype if self.name == "weights" else values.dtype), format
        )


def matching_paths(folder: Path, names: list[str]) -> list[Path]:
    """The files of a pattern are sorted by the numbers in their names."""
    paths: list[Path] = []
    for name in names:
        if "\0" in name:
            raise Macc9Error(f"expected a file name, found {shorten(name)}")
        name = name.replace("\\", "/")
        found = [name]
        if set("*?[") & set(name) and not (folder / name).exists():
            start = folder / Path(name).anchor
            matches = start.glob(name.removeprefix(Path(name).anchor).replace("**", "*"))
            found = sorted(
                (
                    str(one.relative_to(folder) if start == folder else one)
                    for one in itertools.islice(matches, MAX_FILES + 1)
                ),
                key=_by_numbers,
            )
        if not found:
            raise Macc9Error(f"no file matches {folder / name}")
        paths += [folder / one for one in found]
    if not 0 < len(paths) <= MAX_FILES:
        raise Macc9Error(f"expected 1 to {MAX_FILES:,} files, found {'more' if paths else 'none'}")
    return paths


def narrowest_format(low: int, high: int) -> FixedFormat:
    """Signed, unless leaving out the sign gives whole bytes."""
    bits = max(signed_bits(low, high), 2)
    if low >= 0 and bits % 8 == 1:
        return FixedFormat(bits - 1, signed=False)
    if bits > 64:
        raise Macc9Error(
            f"the result needs {bits} bits, and at most 64 are possible. End with a wrap or a clamp"
        )
    return FixedFormat(bits)


def binary_fraction(text: str) -> tuple[int, int]:
    """The code and the fraction bits of ``26/256`` or ``0.125``. A fraction is kept as it is written."""
    compact = text.replace(" ", "")
    if found := re.fullmatch(r"(-?\d{1,18})/(\d{1,19})", compact):
        code, unit = int(found[1]), int(found[2])
    elif re.fullmatch(r"-?\d{0,18}\.?\d{1,40}(e-?\d\d?)?", compact):
        code, unit = Fraction(compact).as_integer_ratio()
    else:
        code, unit = 0, 0
    if unit.bit_count() != 1 or max(abs(code), unit) > 2**52:
        raise Macc9Error(
            f"{shorten(text)} is not a fraction over a power of two. Write it as your design holds it, "
            "such as 26/256, or give it a type"
        )
    return code, unit.bit_length() - 1


def _by_numbers(name: str) -> list[Any]:
    """Puts w2 before w10."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]
