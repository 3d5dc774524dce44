"""Amaranth's statements as two simple kinds: a write to a range of one signal, and a choice."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from operator import and_
from typing import NamedTuple

from amaranth import Const, Mux, Signal, Value
from amaranth.hdl._ast import Assign, Concat, Part, Slice, Statement, Switch, SwitchValue

from .values import bits_from, is_constant, is_operator, matches, negated, overlaps


class Write(NamedTuple):
    """``signal[start:stop]`` gets ``value``, cut or extended to fit."""

    signal: Signal
    start: int
    stop: int
    value: Value

    def part(self, start: int, stop: int) -> "Write":
        return Write(self.signal, start, stop, bits_from(self.value, start - self.start))


class Branch(NamedTuple):
    """Without ``patterns`` it is the default."""

    patterns: Sequence[str] | None
    body: Sequence["Write | Choice"]


class Choice(NamedTuple):
    """The first branch that ``subject`` matches is taken."""

    subject: Value
    branches: Sequence[Branch]

    @property
    def is_case(self) -> bool:
        """Whether it compares with whole numbers, of which no two are equal."""
        patterns = [pattern for branch in self.branches for pattern in branch.patterns or ()]
        return "-" not in "".join(patterns) and len(set(patterns)) == len(patterns) > 1


def simplify(statements: Iterable[Statement]) -> list[Write | Choice]:
    simple: list[Write | Choice] = []
    for statement in statements:
        if isinstance(statement, Assign):
            simple += _assign(statement.lhs, 0, len(statement.lhs), statement.rhs)
        elif isinstance(statement, Switch):
            branches = [Branch(patterns, simplify(body)) for patterns, body, _ in statement.cases]
            simple += _choice(statement.test, branches)
        else:
            raise NotImplementedError(f"No Verilog is written for {statement!r}")
    return simple


def _choice(subject: Value, branches: Sequence[Branch]) -> list[Choice]:
    """Leave out the branches that cannot be reached, and the empty ones at the end."""
    reached = []
    for branch in branches:
        if branch.patterns != ():
            reached.append(branch)
        if branch.patterns is None:
            break
    while reached and not reached[-1].body:
        reached.pop()
    return [Choice(subject, reached)] if reached else []


def _assign(target: Value, start: int, stop: int, value: Value) -> Sequence[Write | Choice]:
    """``target[start:stop] = value``. Bits past the end of ``target`` are dropped."""
    stop = min(stop, len(target))
    if start >= stop:
        return []
    if isinstance(target, Signal):
        return [Write(target, start, stop, value)]
    if isinstance(target, Slice):
        return _assign(target.value, target.start + start, target.start + stop, value)
    if is_operator(target, "u", "s"):
        return _assign(target.operands[0], start, stop, value)
    if isinstance(target, Concat):
        return [
            each
            for part, low, high, at in overlaps(target.parts, start, stop)
            for each in _assign(part, low, high, bits_from(value, at + low - start))
        ]
    if isinstance(target, SwitchValue):
        cases = [Branch(patterns, _assign(each, start, stop, value)) for patterns, each in target.cases]
        return _choice(target.test, cases)
    assert isinstance(target, Part)
    width = len(target.offset)
    places = range(0, min(len(target.value), target.stride << width), target.stride)
    branches = [
        Branch([f"{n:0{width}b}"] if width else None, _assign(target.value, at + start, at + stop, value))
        for n, at in enumerate(places)
    ]
    return _choice(target.offset, branches)


def guarded_writes(
    statements: Iterable[Write | Choice], guards: tuple[Value, ...] = ()
) -> Iterator[tuple[tuple[Value, ...], Write]]:
    """Every write in order, with the conditions that must all hold for it to happen."""
    for statement in statements:
        if isinstance(statement, Write):
            yield guards, statement
            continue
        others: tuple[Value, ...] = ()
        is_case = statement.is_case
        for patterns, body in statement.branches:
            if patterns is None:
                yield from guarded_writes(body, guards + others)
                continue
            condition = matches(statement.subject, patterns)
            yield from guarded_writes(body, (*guards, *(() if is_case else others), condition))
            others += (negated(condition),)


def final_value(default: Write, writes: Iterable[tuple[tuple[Value, ...], Write]]) -> Value:
    """The bits of ``default`` as one expression, after writes that each cover all of them or none."""
    _, start, stop, value = default
    for guards, write in writes:
        if not write.start <= start < write.stop:
            continue
        new = write.part(start, stop).value
        if not guards:
            value = new
        elif stop - start == 1 and is_constant(value, 0):
            value = reduce(and_, guards if isinstance(new, Const) and new.value & 1 else (*guards, new))
        else:
            value = Mux(reduce(and_, guards), new, value)
    return value
