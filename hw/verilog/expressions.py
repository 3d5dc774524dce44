"""Amaranth's values as Verilog expressions.

In Amaranth no operator overflows. Verilog extends all the operands of ``+ - * & | ^ ~ << ?:`` to the widest
one or to the target, and as signed numbers only if all are signed. Both give the same low bits, provided that
each operand is extended in its own way. So a tree of those operators is written as it stands, with its
operands made signed if any needs that. Where there is no target, as in a concatenation or a comparison, a
tree whose operands are too narrow gets a wire.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from typing import NamedTuple, Protocol

from amaranth import Const, Shape, Signal, Value
from amaranth.hdl._ast import Concat, Operator, Part, Slice, SwitchValue

from .nets import Net
from .values import bits, is_constant, is_operator, matches, negated

BREAK = "\t"
"""Stands for the space after a choice's colon, where a long line breaks best."""

_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_REDUCTIONS = {"b": "|", "r|": "|", "r&": "&", "r^": "^"}
_RESULTS = {"+": "sum", "-": "difference", "*": "product", "<<": "shifted", ">>": "shifted"}


class Text(NamedTuple):
    """An expression, with the width and sign that Verilog gives it, and its outermost operator.

    It is ``open`` if a wider expression around it could change its value.
    """

    text: str
    width: int
    signed: bool = False
    operator: str = ""
    open: bool = False

    def within(self, *bare: str) -> str:
        """In parentheses, unless its operator is one of these."""
        return self.text if self.operator in ("", *bare) else f"({self.text})"

    def read_as(self, *, signed: bool) -> "Text":
        """The same bits with this sign, safe from what is around them."""
        if self.signed == signed and not self.open:
            return self
        return Text(f"${'signed' if signed else 'unsigned'}({self.text})", self.width, signed)

    def with_sign_bit(self) -> "Text":
        return Text(f"$signed({{1'h0, {self.text}}})", self.width + 1, signed=True)


class Scope(Protocol):
    def net(self, signal: Signal, start: int, stop: int) -> Net:
        """The variable in which to find these bits."""

    def states(self, signal: Signal) -> Mapping[int, str]: ...

    def wire(self, purpose: str, shape: Shape, text: str) -> Net:
        """A variable that holds an expression."""


def literal(number: int, width: int, *, signed: bool = False) -> Text:
    number %= 1 << width
    negative = signed and bool(number >> width - 1)
    size = (1 << width) - number if negative else number
    digits = f"d{size}" if width > 1 and size < 10_000 else f"h{size:x}"
    return Text(
        f"{'-' * negative}{width}'{'s' * signed}{digits}", width, signed, "unary" * negative, negative
    )


class Expressions:
    """Writes the expressions of one module."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def assigned(self, value: Value, width: int) -> Text:
        """For the right side of an assignment to ``width`` bits."""
        value = _plain(value, width)
        signed = any(
            leaf.shape().signed and len(leaf) < width and not isinstance(leaf, Const)
            for leaf in _leaves(value, width)
        )
        return self._tree(value, width, signed)

    def exact(self, value: Value) -> Text:
        """For a place where Verilog takes the width from the expression alone."""
        width = max(len(value), 1)
        text = self.assigned(value, width)
        return text if text.width == width else self._select(self._wire(value), 0, width)

    def constant(self, number: int, like: Value) -> str:
        """A value of ``like``, by name if it has one."""
        states = self._scope.states(like) if isinstance(like, Signal) else {}
        return states.get(number) or literal(number, len(like)).text

    def _tree(self, value: Value, width: int, signed: bool) -> Text:
        operands = _operands(value, width)
        if not operands:
            return self._operand(value, width, signed)
        texts = [self._tree(each, width, signed) for each in operands]
        left, right = texts[0], texts[-1]
        if isinstance(value, SwitchValue):
            condition = self.exact(_first_case(value)[0]).within("unary", *_COMPARISONS)
            operator, text = "?", f"{condition} ? {left.within('unary')} :{BREAK}{right.within('unary', '?')}"
        elif is_operator(value, "<<"):
            operator, text = "<<", f"{left.within()} << {self.exact(value.operands[1]).within()}"
        elif len(texts) == 1:
            operator, text = "unary", f"{value.operator}{left.within()}"
        else:
            operator = value.operator
            chain = ("+", "-") if operator in "+-" else (operator,)
            text = f"{left.within('unary', *chain)} {operator} {right.within('unary')}"
        all_signed = all(each.signed for each in texts)
        return Text(text, max(each.width for each in texts), all_signed, operator, open=True)

    def _operand(self, value: Value, width: int, signed: bool) -> Text:
        """A leaf of a tree, such that Verilog extends it to ``width`` bits as Amaranth does."""
        if isinstance(value, Const):
            return literal(value.value, width, signed=signed)
        text, is_narrow = self._leaf(value), len(value) < width
        if signed and is_narrow and not value.shape().signed:
            return text.with_sign_bit()
        return text.read_as(signed=signed) if signed or is_narrow or text.open else text

    def _leaf(self, value: Value) -> Text:
        """All the bits of a value at which a tree ends, whatever sign Verilog gives them."""
        if isinstance(value, Signal):
            return self._select(self._scope.net(value, 0, len(value)), 0, len(value))
        if isinstance(value, Slice) and isinstance(value.value, Signal):
            return self._select(
                self._scope.net(value.value, value.start, value.stop), value.start, value.stop
            )
        if isinstance(value, Slice) and value.start > 0:
            return self._select(self._wire(value.value), value.start, value.stop)
        if isinstance(value, Concat):
            return self._concatenation(value)
        if isinstance(value, Part):
            return self._part(value)
        if is_operator(value, *_COMPARISONS):
            return self._comparison(value)
        if is_operator(value, *_REDUCTIONS):
            operand = self.exact(value.operands[0]).within()
            return Text(_REDUCTIONS[value.operator] + operand, 1, operator="reduction")
        if is_operator(value, "~") and len(value) == 1:
            return Text(f"!{self.exact(value.operands[0]).within()}", 1, operator="unary")
        if is_operator(value, ">>"):
            shifted, distance = value.operands
            signed = shifted.shape().signed
            left = self.exact(shifted).read_as(signed=signed)
            text = f"{left.within()} {'>>>' if signed else '>>'} {self.exact(distance).within()}"
            return Text(text, left.width, signed, ">>", open=signed)
        if isinstance(value, Slice) or is_operator(value, "u", "s", "~"):
            return self.exact(value)
        raise NotImplementedError(f"No Verilog is written for {value!r}")

    def _alone(self, value: Value, width: int, signed: bool) -> Text:
        """An operand that must keep its whole value, and its sign, beside one of ``width`` bits."""
        value = _plain(value, len(value) + 1)
        if isinstance(value, Const):
            return literal(value.value, width, signed=signed)
        text = self.exact(value)
        if signed and not value.shape().signed:
            return text.with_sign_bit()
        return text.read_as(signed=signed)

    def _comparison(self, value: Operator) -> Text:
        a, b = value.operands
        common = (a | b).shape()
        left, right = (self._alone(each, max(common.width, 1), common.signed).within() for each in (a, b))
        if isinstance(a, Signal) and isinstance(b, Const) and not common.signed:
            right = self._scope.states(a).get(b.value, right)
        return Text(f"{left} {value.operator} {right}", 1, operator=value.operator)

    def _concatenation(self, value: Concat) -> Text:
        parts = [self.exact(part).text for part in reversed(value.parts)]
        runs = [(text, len(list(run))) for text, run in groupby(parts)]
        texts = [text if count == 1 else f"{{{count}{{{text}}}}}" for text, count in runs]
        return Text(texts[0] if len(texts) == 1 else f"{{{', '.join(texts)}}}", len(value))

    def _part(self, value: Part) -> Text:
        whole, reach = value.value, ((1 << len(value.offset)) - 1) * value.stride + value.width
        if not isinstance(whole, Signal) or reach > len(whole) or len(whole) == 1:
            wide = whole if len(whole) >= value.width else whole | Const(0, value.width)
            return self.exact((wide >> value.offset * value.stride)[: value.width])
        name = self._scope.net(whole, 0, len(whole)).name
        offset = self.exact(value.offset).read_as(signed=False).within()
        return Text(f"{name}[{offset} * {value.stride} +: {value.width}]", value.width)

    def _wire(self, value: Value) -> Net:
        operator = value.operator if isinstance(value, Operator) else ""
        purpose = "choice" if isinstance(value, SwitchValue) else _RESULTS.get(operator, "bits")
        return self._scope.wire(purpose, value.shape(), self.assigned(value, len(value)).text)

    @staticmethod
    def _select(net: Net, start: int, stop: int) -> Text:
        return Text(net.select(start, stop), stop - start, net.signed and (start, stop) == net[1:3])


def _plain(value: Value, width: int) -> Value:
    """A value with the same low ``width`` bits, without the wrapping that changes none of them."""
    own = len(value)
    if own == 0:
        return Const(0, 1)
    if isinstance(value, Signal | Slice | Concat) or (is_operator(value, "u", "s") and own >= width):
        inner = bits(value, 0, min(own, width)) if own > width or not isinstance(value, Signal) else value
        if isinstance(inner, Slice) and inner.start == 0 and own >= width:
            return inner if isinstance(inner.value, Signal) else _plain(inner.value, width)
        return inner if isinstance(inner, Signal | Slice | Concat) else _plain(inner, width)
    rule = _RULES.get(value.operator) if isinstance(value, Operator) else None
    if isinstance(value, SwitchValue):
        condition, chosen, _ = _first_case(value)
        simpler = chosen if is_constant(condition, 1) else None
    else:
        simpler = rule(*value.operands) if rule else None
    return value if simpler is None else _plain(simpler, width)


def _power_of_two(dividend: Value, divisor: Value) -> int:
    if dividend.shape().signed or not isinstance(divisor, Const) or divisor.value.bit_count() != 1:
        raise NotImplementedError("Verilog is written only for unsigned division by a power of two")
    return min(divisor.value.bit_length() - 1, len(dividend))


def _reduced(empty: int) -> Callable[[Value], Value | None]:
    return lambda value: None if len(value) > 1 else bits(value, 0, 1) if len(value) else Const(empty, 1)


_RULES: dict[str, Callable[..., Value | None]] = {
    "//": lambda a, b: bits(a, _power_of_two(a, b), len(a)),
    "%": lambda a, b: bits(a, 0, _power_of_two(a, b)),
    "|": lambda a, b: a if is_constant(b, 0) else None,
    **{operator: _reduced(empty=int(operator == "r&")) for operator in _REDUCTIONS},
}


def _first_case(value: SwitchValue) -> tuple[Value, Value, Value]:
    """A choice among many values as one between two: its condition, the value then, and the value else."""
    cases, subject = value.cases, value.test
    if not cases or cases[0][0] is None:
        return Const(1, 1), cases[0][1] if cases else Const(0), Const(0)
    (patterns, chosen), *rest = cases
    condition = matches(subject, patterns)
    numbers = {each for patterns, _ in cases for each in patterns or () if "-" not in each}
    if rest and len(numbers) == 1 << len(subject):
        rest[-1] = (None, rest[-1][1])
    other = SwitchValue(subject, rest)
    # Mux lists the case of zero first.
    is_mux = len(rest) == 1 and rest[0][0] is None and "1" not in "".join(patterns)
    return (negated(condition), other, chosen) if is_mux else (condition, chosen, other)


def _operands(value: Value, width: int) -> list[Value]:
    """The operands that Verilog extends together with the result. A leaf has none."""
    if isinstance(value, SwitchValue):
        operands = _first_case(value)[1:]
    elif is_operator(value, "+", "-", "*", "&", "|", "^"):
        operands = value.operands
    elif is_operator(value, "<<") or (
        is_operator(value, "~") and (value.shape().signed or len(value) >= max(width, 2))
    ):
        operands = value.operands[:1]
    else:
        return []
    return [_plain(each, width) for each in operands]


def _leaves(value: Value, width: int) -> Iterator[Value]:
    operands = _operands(value, width)
    if not operands:
        yield value
    for operand in operands:
        yield from _leaves(operand, width)
