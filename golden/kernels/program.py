"""Lists of steps as programs for the vector unit, each instruction in the narrowest lanes that are exact.

A program says what code to generate. Its operands are given at run time, so layers that differ only in
their numbers share the code.
"""

from typing import Any, NamedTuple

import numpy as np

from ..formats import Rounding
from ..formats.modes import rounding_offsets
from ..formats.steps import (
    Add,
    Bounds,
    Clamp,
    IfNegative,
    Lookup,
    Multiply,
    MultiplyReal,
    Operand,
    Shift,
    Step,
    Steps,
    Table,
    Wrap,
    bounds_of,
    signed_bits,
)
from ..geometry import Array

REAL_ROUNDINGS = {
    Rounding.FLOOR: "floor",
    Rounding.TO_ZERO: "trunc",
    Rounding.HALF_AWAY: "round",
    Rounding.HALF_EVEN: "rint",
}


class Unsupported(Exception):
    """The steps are left to NumPy."""


class Slot(NamedTuple):
    """A column of the operands, which has a row for each channel."""

    column: int
    is_narrow: bool


class Instruction(NamedTuple):
    """It works in ``bits``-wide lanes, on values that ``input_bits`` hold. An operand of None is absent."""

    name: str
    bits: int
    input_bits: int
    operands: tuple[Slot | int | None, ...] = ()
    settings: tuple[Any, ...] = ()


Program = tuple[Instruction, ...]


class Source(NamedTuple):
    """A tensor of integers, and the program that runs on them first.

    With a ``unit`` it is of float32 values, which are divided by the float64 in that column of the operands.
    The quotients become integers with two fraction bits, of which the lower says whether any bits were lost.
    """

    bits: int
    is_signed: bool
    program: Program = ()
    unit: int | None = None


def lane_bits(bits: int) -> int:
    if bits > 64:
        raise Unsupported
    return 32 if bits <= 32 else 64


class Assembler:
    """With no ``channels``, operands must be constants, and become part of the program."""

    def __init__(self, channels: int | None = None) -> None:
        self.channels = channels
        self.columns: list[Array] = []
        self.lookups: list[Array] = []
        self.widest = 32

    def operands(self) -> Array:
        """One row, or one for each channel. It points into :attr:`lookups`, so keep this object."""
        return np.stack(np.broadcast_arrays(*self.columns or [np.zeros(1, np.int64)]), axis=1)

    def assemble(self, steps: Steps, low: int, high: int) -> Program:
        program = []
        for step in steps:
            bits, input_bits = lane_bits(step.working_bits(low, high)), lane_bits(signed_bits(low, high))
            if not (isinstance(step, Wrap) and step.limits[0] <= low <= high <= step.limits[1]):
                name, *rest = self._translate(step, low, high)
                program.append(Instruction(name, bits, input_bits, *rest))
                self.widest = max(self.widest, bits)
            low, high = step.bounds(low, high)
        return tuple(program)

    def source(self, dtype: np.dtype[Any], steps: Steps, bounds: Bounds, unit: Array | None) -> Source:
        column = None
        if unit is not None:
            column = len(self.columns)
            self.columns.append(self._values(unit.view(np.int64)))
        return Source(8 * dtype.itemsize, dtype.kind == "i", self.assemble(steps, *bounds), column)

    def _translate(self, step: Step, low: int, high: int) -> tuple[Any, ...]:
        match step:
            case Add(value):
                return "add", self._operands(value)
            case Multiply(factor):
                return "multiply", self._operands(factor, None)
            case IfNegative((Multiply(negative),), (Multiply(positive),)):
                return "multiply", self._operands(positive, negative)
            case IfNegative(negative, otherwise):
                sides = (negative, min(low, -1), min(high, -1)), (otherwise, max(low, 0), max(high, 0))
                return "choose", (), tuple(self.assemble(*side) for side in sides)
            case Shift(bits, rounding):
                return "shift", self._operands(*_shift_operands(self._values(bits), rounding))
            case Wrap(bits, signed):
                return "wrap", (), (bits, signed)
            case Clamp(least, most, to_zero):
                return "clamp", self._operands(least, most), (to_zero,)
            case Lookup(first=first, rows=rows) if self.channels:
                entry_bits = lane_bits(signed_bits(*step.table.bounds))
                self.lookups.append(entries := np.ascontiguousarray(rows, f"i{entry_bits // 8}"))
                addresses = entries.ctypes.data + np.arange(len(entries)) * entries.strides[0]
                return "lookup", self._operands(first, rows.shape[1] - 1, addresses), (entry_bits,)
            case MultiplyReal(factors, rounding, offset) if self.channels and rounding in REAL_ROUNDINGS:
                size = factors.values.itemsize
                reals = (factors.values, np.array([offset], factors.values.dtype))
                operands = self._operands(*(real.view(f"i{size}") for real in reals))
                return "real", operands, (8 * size, REAL_ROUNDINGS[rounding])
        raise Unsupported

    def _values(self, operand: Operand | Array) -> Array:
        values = np.atleast_1d(operand.values if isinstance(operand, Table) else operand)
        if values.size > 1 and values.shape != (self.channels,):
            raise Unsupported
        return values.astype(np.int64).ravel()

    def _operands(self, *operands: Operand | Array | None) -> tuple[Slot | int | None, ...]:
        return tuple(None if operand is None else self._place(self._values(operand)) for operand in operands)

    def _place(self, values: Array) -> Slot | int:
        if self.channels is None:
            return int(values[0])
        self.columns.append(values)
        return Slot(len(self.columns) - 1, signed_bits(*bounds_of(values)) <= 32)


def _shift_operands(bits: Array, rounding: Rounding) -> tuple[Array | None, ...]:
    """Left shift, right shift, offset, the offset for negative values, and 1 where ties go to even."""
    left, right = np.maximum(-bits, 0), np.maximum(bits, 0)
    if left.max() > 62:
        raise Unsupported
    if left.any() and not right.any():
        return left, None, None, None, None
    offset, negative = (np.where(right > 0, one, 0) for one in rounding_offsets(1 << right, rounding))
    return (
        left if left.any() else None,
        right,
        None if rounding is Rounding.FLOOR else offset,
        negative if rounding in (Rounding.TO_ZERO, Rounding.HALF_TO_ZERO, Rounding.HALF_AWAY) else None,
        np.sign(right) if rounding is Rounding.HALF_EVEN else None,
    )
