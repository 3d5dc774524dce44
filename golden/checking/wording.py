"""Layers, positions and numbers, written the same way in every kind of output."""

import math
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise

import numpy as np

from ..dumps import Dump
from ..dumps.naming import some_of
from ..errors import format_count
from ..network import Array, Shape
from .measuring.difference import Position, WrongValue

_MOST_NUMBERS = 8


def format_layers(labels: Sequence[int | str]) -> str:
    """Numbers in full, with ranges as ``--layers`` takes them. Of many names, only the first."""
    numbers = [label for label in labels if isinstance(label, int)]
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    ranges = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs)
    return f"layer{'s' * (len(labels) > 1)} {ranges if len(numbers) == len(labels) else some_of(labels)}"


def notes_on(dump: Dump) -> tuple[str, ...]:
    return *dump.assumed, *(f"{fault.message}." for fault in dump.length_faults[:1])


def format_span(values: Array) -> str:
    low, high = f"{values.min():.4g}", f"{values.max():.4g}"
    return low if low == high else f"{low} to {high}"


def format_position(position: Position, shape: Shape) -> str:
    numbers = ", ".join(map(str, position))
    if len(shape) < 3:
        return f"index {numbers}"
    axes = {3: "(channel, y, x)", 4: "(image, channel, y, x)"}.get(len(shape), "index")
    return f"{axes} = ({numbers})"


def format_number(value: float) -> str:
    """The fewest digits that tell a float32 from its neighbours; whole numbers in full."""
    if float(value).is_integer() and 0 < abs(float(value)) < 2**53:
        return str(int(value))
    with np.errstate(over="ignore"):
        return str(np.float32(value)).removesuffix(".0")


def format_value(value: float | None, code: float | None = None) -> str:
    if value is None:
        return "no value"
    return format_number(value) + ("" if code is None else f" (code {format_number(code)})")


def format_values(wrong: WrongValue) -> str:
    expected = format_value(wrong.expected, wrong.expected_code)
    return f"expected {expected}, found {format_value(wrong.actual, wrong.actual_code)}"


def json_number(value: float | None) -> float | str | None:
    """JSON has no spelling for NaN and the infinities."""
    return value if value is None or math.isfinite(value) else str(value)


def format_list(items: Sequence[object], last: str = "and") -> str:
    *others, final = map(str, items)
    return f"{', '.join(others)} {last} {final}" if others else final


def format_numbered(noun: str, numbers: Iterable[int]) -> str:
    """Such as "filter 3", "filters 1, 4 and 8 to 11" or "filters 1, 3, 5, ... 63"."""
    numbers = [int(number) for number in numbers]
    steps = {after - before for before, after in pairwise(numbers)}
    if len(numbers) > _MOST_NUMBERS and len(steps) == 1 and steps != {1}:
        return f"{noun}s {numbers[0]:,}, {numbers[1]:,}, {numbers[2]:,}, ... {numbers[-1]:,}"
    parts: list[tuple[str, int]] = []
    for _, pairs in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        run = [number for _, number in pairs]
        parts += [(f"{run[0]:,} to {run[-1]:,}", len(run))] if len(run) > 2 else [(f"{n:,}", 1) for n in run]
    rest = sum(count for _, count in parts[_MOST_NUMBERS:])
    shown = [text for text, _ in parts[:_MOST_NUMBERS]] + [f"{rest:,} more"] * bool(rest)
    return f"{noun}{'s' * (len(numbers) > 1)} {format_list(shown)}"


def format_move(rows: int, columns: int) -> str:
    parts = ((rows, "row", "down", "up"), (columns, "column", "right", "left"))
    return " and ".join(
        f"{format_count(abs(count), noun)} {ahead if count > 0 else back}"
        for count, noun, ahead, back in parts
        if count
    )
