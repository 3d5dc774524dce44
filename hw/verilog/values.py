"""Rewriting Amaranth's values into simpler ones that are equal."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_

from amaranth import Cat, Const, Value
from amaranth.hdl._ast import Concat, Operator, Slice


def is_operator(value: Value, *operators: str) -> bool:
    return isinstance(value, Operator) and value.operator in operators


def is_constant(value: Value, number: int) -> bool:
    return isinstance(value, Const) and value.value == number


def overlaps(parts: Sequence[Value], start: int, stop: int) -> Iterator[tuple[Value, int, int, int]]:
    """Each part of a concatenation that has bits in a range, with those bits and the part's own position."""
    at = 0
    for part in parts:
        width = len(part)
        low, high = max(start - at, 0), min(stop - at, width)
        if low < high:
            yield part, low, high, at
        at += width


def bits(value: Value, start: int, stop: int) -> Value:
    """``value[start:stop]``, taken from inside any slices, casts and concatenations."""
    if start >= stop:
        return Const(0, 0)
    if isinstance(value, Const):
        return Const(value.value >> start & (1 << stop - start) - 1, stop - start)
    if isinstance(value, Slice):
        return bits(value.value, value.start + start, value.start + stop)
    if is_operator(value, "u", "s"):
        return bits(value.operands[0], start, stop)
    if isinstance(value, Concat):
        parts = [bits(part, low, high) for part, low, high, _ in overlaps(value.parts, start, stop)]
        return parts[0] if len(parts) == 1 else Cat(parts)
    shape = value.shape()
    return value if stop - start == shape.width and not shape.signed else Slice(value, start, stop)


def bits_from(value: Value, start: int) -> Value:
    """``value >> start``."""
    width = len(value)
    if start == 0:
        return value
    if value.shape().signed:
        return bits(value, min(start, width - 1), width).as_signed()
    return bits(value, start, width)


def negated(condition: Value) -> Value:
    if is_operator(condition, "~"):
        return condition.operands[0]
    if is_operator(condition, "==", "!="):
        return Operator("!=" if condition.operator == "==" else "==", condition.operands)
    return ~condition


def matches(subject: Value, patterns: Sequence[str]) -> Value:
    """Whether ``subject`` is one of the ``patterns`` of ones, zeros and dashes, highest bit first."""
    found = [_matches_one(subject, pattern) for pattern in patterns]
    return reduce(or_, found) if found else Const(0, 1)


def _matches_one(subject: Value, pattern: str) -> Value:
    fixed = pattern.strip("-")
    if not fixed:
        return Const(1, 1)
    start = len(pattern) - len(pattern.rstrip("-"))
    part = bits(subject, start, start + len(fixed))
    if len(fixed) == 1:
        return part if fixed == "1" else negated(part)
    if "-" in fixed:
        part &= int(fixed.replace("0", "1").replace("-", "0"), 2)
    return part == Const(int(fixed.replace("-", "0"), 2), len(fixed))
