"""One of the arrays that ``infer`` is given: in memory, in a file of any dump form, or in several files."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..dumps import DumpOptions
from ..dumps.contents import Contents
from ..dumps.integers import find_array, read_integers
from ..errors import Macc9Error, errors_at
from ..files import StrPath
from ..formats import Codes, FixedFormat, wrap
from ..formats.steps import bounds_of
from ..readers.description.arrays import matching_paths
from ..readers.description.entries import fixed_format
from .editing import relative_path
from .words import Reading, number_format, pattern_readings

Given = StrPath | ArrayLike
_RAW_WIDTHS = (8, 16, 32)


class Numbers:
    """``given`` may end in ``:NAME`` for one array of several, and may have a ``*`` for several files."""

    def __init__(
        self, role: str, given: Given, type: str | None, options: DumpOptions, least_bits: int
    ) -> None:
        self.role, self.options, self.least_bits = role, options, least_bits
        self.path: Path | None = None
        self.array: str | None = None
        with errors_at(role):
            stated = fixed_format(type) if type else None
            self.stated = stated and FixedFormat(stated.bits, signed=stated.signed)
            if isinstance(given, str | Path) or hasattr(given, "__fspath__"):
                self.readings = self._from_files(Path(given))  # type: ignore[arg-type]
            else:
                self.readings = [self._from_memory(np.asarray(given))]
            if not self.readings[0].values.size:
                raise Macc9Error("it holds no values. Check the file's name")

    def __str__(self) -> str:
        return self.role if self.path is None else f"{self.role} {self.path}"

    def keys(self, reading: Reading, folder: Path, tables_file: str) -> dict[str, Any]:
        """For a description in ``folder``. An array from memory is to be saved in ``tables_file``."""
        if self.path is None:
            return {"file": tables_file, "array": self.role, "type": str(reading.format)}
        keys = {
            "files" if len(self._paths) > 1 else "file": relative_path(self.path, folder),
            "array": self.array,
        }
        return {key: value for key, value in keys.items() if value} | self.type_keys(reading)

    def type_keys(self, reading: Reading) -> dict[str, Any]:
        options = self.options if self.path else DumpOptions()
        keys = {"type": str(reading.format), "radix": options.radix, "byte_order": options.byte_order}
        return {key: value for key, value in keys.items() if value}

    def _from_memory(self, values: Codes) -> Reading:
        if values.dtype.kind not in "iuf" or not (np.abs(values) < 2.0**63).all() or (values % 1).any():
            raise Macc9Error(
                f"it holds other values of type {values.dtype}, but infer needs integer codes. Save the "
                "integers"
            )
        format = self.stated or number_format(values, None, self.least_bits)
        low, high = bounds_of(values)
        if low < format.limits[0] or high > format.highest:
            raise Macc9Error(
                f"its values, {low} to {high}, do not fit {format}. Check the type that you gave"
            )
        return Reading(values.astype(np.int64), format)

    def _from_files(self, path: Path) -> list[Reading]:
        if not path.exists() and (named := re.fullmatch(r"(.+\.\w+):([^/\\]+)", str(path))):
            path, self.array = Path(named[1]), named[2]
        self.path, self._paths = path, matching_paths(Path(), [str(path)])
        contents = [find_array(one, self.options, self.array) for one in self._paths]
        if self.options.radix and all(one.typed or one.kind == "bytes" for one in contents):
            self.options = replace(self.options, radix=None)
        stated = self.stated
        if self.options.width and not stated:
            stated = FixedFormat(self.options.width, signed=self.options.signed is not False)
        if stated:
            return [Reading(self._read(stated), stated)]
        if all(one.kind == "numbers" for one in contents):
            values = self._read(None)
            return [Reading(values, number_format(values, contents[0], self.least_bits))]
        readings = [
            reading
            for bits in _widths(contents)
            for reading in pattern_readings(self._read(FixedFormat(bits, signed=bits == 64)), bits)
            if reading.format.bits == bits or contents[0].kind == "words"
        ]
        signed = self.options.signed
        return [one for one in readings if signed in (None, one.format.signed)] or readings

    def _read(self, format: FixedFormat | None) -> Codes:
        options = self.options
        if format:
            options = options.over(DumpOptions(type="int", width=format.bits, signed=format.signed))
            options = replace(options, signed=format.signed)
        parts = [read_integers(path, options, array=self.array) for path in self._paths]
        values = parts[0] if len(parts) == 1 else np.concatenate([part.ravel() for part in parts])
        return wrap(values, 64)


def _widths(contents: list[Contents]) -> list[int]:
    if all(one.kind == "bytes" for one in contents):
        return [bits for bits in _RAW_WIDTHS if all(len(one) * 8 % bits == 0 for one in contents)]
    if (bits := max(one.bits or 0 for one in contents)) not in range(1, 65):
        raise Macc9Error(
            f"{contents[0].source}: its words have {bits} bits, so they probably hold several values. "
            "Write a description that states their packing, and leave its arithmetic open"
        )
    return [max(bits, 2)]
