"""The steps that integer arithmetic is made of, and their one interpreter. See docs/fixed-point.md.

Values are exact, however wide, until a step rounds, wraps or clamps them. Their channels are axis 1.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import Macc9Error
from .modes import Codes, Overflow, Rounding, divide, round_real, shift_right, widen, wrap
from .numbers import FixedFormat

Bounds = tuple[int, int]
"""The least and the greatest value."""

MAX_SHIFT = 256


@dataclass(frozen=True, eq=False)
class Table:
    """A named operand. One axis is a value for each channel; more axes line up with the tensor's last ones.

    ``format`` is the type that hardware stores it in, where that is known.
    """

    name: str
    values: Codes
    format: FixedFormat | None = None

    @cached_property
    def bounds(self) -> Bounds:
        return bounds_of(self.values)

    def __str__(self) -> str:
        return self.name


Operand = int | Table


def bounds_of(values: Codes) -> Bounds:
    return (int(values.min()), int(values.max())) if values.size else (0, 0)


def signed_bits(*values: int) -> int:
    """The width of the two's complement word that holds all of these."""
    return max(max(values), ~min(values), 0).bit_length() + 1


def operand_bounds(operand: Operand) -> Bounds:
    return operand.bounds if isinstance(operand, Table) else (operand, operand)


def _beside(operand: Operand, values: Codes) -> Any:
    """``operand``, with the type of ``values`` and a shape that broadcasts against it."""
    return _lined_up(operand.values, values).astype(values.dtype) if isinstance(operand, Table) else operand


def _lined_up(table: Codes, values: Codes) -> Codes:
    if table.size == 1:
        return table.reshape(())
    return table.reshape(-1, *[1] * (values.ndim - 2)) if table.ndim == 1 else table


def _span(*values: int) -> Bounds:
    return min(values), max(values)


def _words(*parts: object) -> str:
    return " ".join(str(part) for part in parts if part != "")


def _mode(rounding: Rounding) -> str:
    return "" if rounding is Rounding.FLOOR else rounding.word


class Step(ABC):
    """Subclasses are frozen dataclasses. ``str(step)`` is its spelling in a description file."""

    @abstractmethod
    def apply(self, values: Codes) -> Codes:
        """``values`` must have a type of at least :meth:`working_bits`; :func:`run_steps` sees to that."""

    @abstractmethod
    def bounds(self, low: int, high: int) -> Bounds:
        """Bounds on the result, for values from ``low`` to ``high``."""

    def working_bits(self, low: int, high: int) -> int:
        """The width in which nothing overflows on the way."""
        return signed_bits(low, high, *self.bounds(low, high), *self._operand_extremes())

    def _operand_extremes(self) -> list[int]:
        return [end for operand in self.operands for end in operand_bounds(operand)]

    @property
    def operands(self) -> tuple[Operand, ...]:
        return ()

    @property
    def branches(self) -> tuple[Steps, ...]:
        return ()

    def with_tables(self, change: Callable[[Table], Table]) -> Step:
        """The same step, with ``change`` applied to each of its tables."""
        held = {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]
        changes = {name: change(value) for name, value in held.items() if isinstance(value, Table)}
        return replace(self, **changes) if changes else self  # type: ignore[type-var]

    def for_channels(self, channels: Codes) -> Step:
        """The same step on a tensor that has only these channels."""

        def chosen(table: Table) -> Table:
            is_by_channel = table.values.ndim in (1, 3) and len(table.values) > 1
            return replace(table, values=table.values[channels]) if is_by_channel else table

        return self.with_tables(chosen)


Steps = tuple[Step, ...]


@dataclass(frozen=True)
class Add(Step):
    value: Operand

    @property
    def operands(self) -> tuple[Operand, ...]:
        return (self.value,)

    def apply(self, values: Codes) -> Codes:
        return values + _beside(self.value, values)

    def bounds(self, low: int, high: int) -> Bounds:
        least, most = operand_bounds(self.value)
        return low + least, high + most

    def __str__(self) -> str:
        return f"add {self.value}"


@dataclass(frozen=True)
class Multiply(Step):
    factor: Operand

    @property
    def operands(self) -> tuple[Operand, ...]:
        return (self.factor,)

    def apply(self, values: Codes) -> Codes:
        return values * _beside(self.factor, values)

    def bounds(self, low: int, high: int) -> Bounds:
        return _span(*(end * factor for end in (low, high) for factor in operand_bounds(self.factor)))

    def __str__(self) -> str:
        return f"multiply {self.factor}"


@dataclass(frozen=True)
class Shift(Step):
    """Divide by ``2**bits`` and round. Negative ``bits`` shift left."""

    bits: Operand
    rounding: Rounding = Rounding.FLOOR

    def __post_init__(self) -> None:
        if (most := max(operand_bounds(self.bits), key=abs)) not in range(-MAX_SHIFT, MAX_SHIFT + 1):
            raise Macc9Error(f"expected a shift of at most {MAX_SHIFT} bits, found {most}")

    @property
    def operands(self) -> tuple[Operand, ...]:
        return (self.bits,)

    def apply(self, values: Codes) -> Codes:
        return shift_right(values, _beside(self.bits, values), self.rounding)

    def bounds(self, low: int, high: int) -> Bounds:
        shifts = operand_bounds(self.bits)
        up = 0 if self.rounding is Rounding.FLOOR else 1
        return (
            min(low >> bits if bits > 0 else low << -bits for bits in shifts),
            max((high >> bits) + up if bits > 0 else high << -bits for bits in shifts),
        )

    def working_bits(self, low: int, high: int) -> int:
        most = max(operand_bounds(self.bits)[1], 0)
        offset = 0 if self.rounding is Rounding.FLOOR else 1 << most
        return max(signed_bits(low, high + offset, *self.bounds(low, high)), most + 2)

    def __str__(self) -> str:
        if isinstance(self.bits, int) and self.bits < 0:
            return f"shift left {-self.bits}"
        return _words("shift", self.bits, _mode(self.rounding))


@dataclass(frozen=True)
class Divide(Step):
    divisor: Operand
    rounding: Rounding = Rounding.FLOOR

    def __post_init__(self) -> None:
        if (least := operand_bounds(self.divisor)[0]) < 1:
            raise Macc9Error(f"expected a divisor of at least 1, found {least}")

    @property
    def operands(self) -> tuple[Operand, ...]:
        return (self.divisor,)

    def apply(self, values: Codes) -> Codes:
        return divide(values, _beside(self.divisor, values), self.rounding)

    def bounds(self, low: int, high: int) -> Bounds:
        divisors = operand_bounds(self.divisor)
        return min(low // divisor for divisor in divisors), max(-(-high // divisor) for divisor in divisors)

    def working_bits(self, low: int, high: int) -> int:
        return super().working_bits(low, high) + 2

    def __str__(self) -> str:
        return _words("divide", self.divisor, _mode(self.rounding))


@dataclass(frozen=True)
class Wrap(Step):
    """Keep the low ``bits`` bits."""

    bits: int
    signed: bool = True

    def __post_init__(self) -> None:
        if not 1 <= self.bits <= MAX_SHIFT:
            raise Macc9Error(f"expected a width of 1 to {MAX_SHIFT} bits, found {self.bits}")

    @property
    def limits(self) -> Bounds:
        low = -(1 << self.bits - 1) if self.signed else 0
        return low, low + (1 << self.bits) - 1

    def apply(self, values: Codes) -> Codes:
        return wrap(values, self.bits, self.signed)

    def bounds(self, low: int, high: int) -> Bounds:
        least, most = self.limits
        return (low, high) if least <= low and high <= most else self.limits

    def __str__(self) -> str:
        return _words("wrap", self.bits, "" if self.signed else "unsigned")


@dataclass(frozen=True)
class Clamp(Step):
    """A limit of None is no limit. With ``to_zero``, a value past a limit becomes 0."""

    low: Operand | None = None
    high: Operand | None = None
    to_zero: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.low, int) and isinstance(self.high, int) and self.low > self.high:
            raise Macc9Error(f"expected the lower limit first, found {self.low} and then {self.high}")

    @property
    def operands(self) -> tuple[Operand, ...]:
        return tuple(limit for limit in (self.low, self.high) if limit is not None)

    def apply(self, values: Codes) -> Codes:
        kept = values
        if self.low is not None:
            kept = np.maximum(kept, np.array(_beside(self.low, values), values.dtype))
        if self.high is not None:
            kept = np.minimum(kept, np.array(_beside(self.high, values), values.dtype))
        return np.where(kept == values, values, 0) if self.to_zero else kept

    def bounds(self, low: int, high: int) -> Bounds:
        if self.low is not None:
            low, high = map(max, (low, high), operand_bounds(self.low))
        if self.high is not None:
            low, high = map(min, (low, high), operand_bounds(self.high))
        return _span(low, high, 0) if self.to_zero else (low, high)

    def __str__(self) -> str:
        if (self.low, self.high, self.to_zero) == (0, None, False):
            return "relu"
        limits = ("none" if limit is None else limit for limit in (self.low, self.high))
        return _words("clamp", *limits, "to-zero" if self.to_zero else "")


@dataclass(frozen=True)
class IfNegative(Step):
    """``steps`` for values below zero, and ``otherwise`` for the rest."""

    steps: Steps
    otherwise: Steps = ()

    @property
    def branches(self) -> tuple[Steps, ...]:
        return self.steps, self.otherwise

    def apply(self, values: Codes) -> Codes:
        return np.where(values < 0, run_steps(self.steps, values), run_steps(self.otherwise, values))

    def bounds(self, low: int, high: int) -> Bounds:
        negative = bounds_after(self.steps, low, min(high, -1)) if low < 0 else ()
        return _span(*negative, *(bounds_after(self.otherwise, max(low, 0), high) if high >= 0 else ()))

    def with_tables(self, change: Callable[[Table], Table]) -> Step:
        return IfNegative(*(tuple(step.with_tables(change) for step in steps) for steps in self.branches))

    def for_channels(self, channels: Codes) -> Step:
        return IfNegative(*(tuple(step.for_channels(channels) for step in steps) for steps in self.branches))

    def __str__(self) -> str:
        negative, otherwise = (", ".join(map(str, steps)) for steps in self.branches)
        return f"if negative: {negative}" + (f"; else: {otherwise}" if otherwise else "")


@dataclass(frozen=True)
class Lookup(Step):
    """Entry 0 of the table is for the value ``first``. Values past either end take the entry at that end.

    The table is one row, or a row for each channel.
    """

    table: Table
    first: int = 0

    def __post_init__(self) -> None:
        if self.table.values.ndim not in (1, 2) or not self.table.values.size:
            raise Macc9Error(f"expected one row of entries in {self.table}, or a row for each channel")

    @property
    def operands(self) -> tuple[Operand, ...]:
        return (self.table,)

    @property
    def rows(self) -> Codes:
        return np.atleast_2d(self.table.values)

    def apply(self, values: Codes) -> Codes:
        count, length = self.rows.shape
        places = np.clip(values - self.first, 0, length - 1).astype(np.int64, copy=False)
        return self.rows.take(places + _lined_up(np.arange(count) * length, values)).astype(values.dtype)

    def bounds(self, low: int, high: int) -> Bounds:
        return self.table.bounds

    def working_bits(self, low: int, high: int) -> int:
        return signed_bits(low, high, low - self.first, high - self.first, self.first, *self.table.bounds)

    def for_channels(self, channels: Codes) -> Step:
        return (
            self
            if len(self.rows) == 1
            else replace(self, table=replace(self.table, values=self.rows[channels]))
        )

    def __str__(self) -> str:
        return f"lookup {self.table}" + (f" from {self.first}" if self.first else "")


@dataclass(frozen=True)
class MultiplyReal(Step):
    """``round(value * factors + offset)``. Each operation is in the factors' type, float32 or float64."""

    factors: Table
    rounding: Rounding = Rounding.HALF_EVEN
    offset: int = 0

    def __post_init__(self) -> None:
        values = self.factors.values
        if values.dtype not in (np.float32, np.float64) or not (np.abs(values) < 2.0**64).all():
            raise Macc9Error(f"expected finite float32 or float64 factors below 2^64 in {self.factors}")

    @property
    def operands(self) -> tuple[Operand, ...]:
        return self.factors, self.offset

    def apply(self, values: Codes) -> Codes:
        factors = _lined_up(self.factors.values, values)
        if (bits := signed_bits(*bounds_of(values))) > 64:
            raise Macc9Error(f"expected values of at most 64 bits before '{self}', found {bits} bits")
        real = values.astype(np.int64).astype(factors.dtype) * factors + factors.dtype.type(self.offset)
        whole = round_real(real.astype(np.float64), self.rounding)
        return np.vectorize(int, [object])(whole) if values.dtype == object else whole.astype(np.int64)

    def bounds(self, low: int, high: int) -> Bounds:
        factors, low, high = self.factors.values, max(low, -(2**63)), min(high, 2**63)
        ends = [
            end * float(factor) + self.offset
            for end in (low, high)
            for factor in (factors.min(), factors.max())
        ]
        margin = (max(map(abs, ends)) + abs(self.offset)) / 2**20
        return math.floor(min(ends) - margin), math.ceil(max(ends) + margin)

    def __str__(self) -> str:
        offset = f"plus {self.offset}" if self.offset else ""
        return _words("multiply", self.factors, self.factors.values.dtype, offset, self.rounding.word)


def fit_steps(format: FixedFormat) -> Steps:
    """The overflow mode of ``format``."""
    if format.overflow is Overflow.WRAP:
        return (Wrap(format.bits, format.signed),)
    return (Clamp(format.lowest, format.highest, format.overflow is Overflow.ZERO),)


def bounds_after(steps: Steps, low: int, high: int) -> Bounds:
    for step in steps:
        low, high = step.bounds(low, high)
    return low, high


def every_step(steps: Steps) -> Iterator[Step]:
    """The steps in order, each followed by those inside it."""
    for step in steps:
        yield step
        for branch in step.branches:
            yield from every_step(branch)


def tables_in(steps: Steps) -> dict[str, Table]:
    operands = (operand for step in every_step(steps) for operand in step.operands)
    return {operand.name: operand for operand in operands if isinstance(operand, Table)}


def follow_steps(steps: Steps, values: Codes) -> Iterator[tuple[Step, Codes]]:
    """Each step, with the values after it: int64, or Python's integers where 64 bits are too few."""
    low, high = bounds_of(values) if steps else (0, 0)
    for step in steps:
        if step.working_bits(low, high) > 64:
            low, high = bounds_of(values)
        values = step.apply(widen(values, step.working_bits(low, high)))
        low, high = step.bounds(low, high)
        yield step, values


def run_steps(steps: Steps, values: Codes) -> Codes:
    """The values after the last step."""
    result = values
    for _, after in follow_steps(steps, values):
        result = after
    return result
