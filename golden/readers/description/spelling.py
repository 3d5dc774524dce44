"""From the words of a list of steps to the steps, following the binary point for as long as it is known."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction

from ...errors import Macc9Error, errors_at, shorten
from ...formats import FixedFormat, Overflow, Rounding, widen
from ...formats.steps import (
    Add,
    Clamp,
    Divide,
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
    fit_steps,
    run_steps,
    signed_bits,
)
from .arrays import binary_fraction
from .entries import fixed_format, nearest, one_of

MAX_STEPS = 64
MAX_STEP_LENGTH = 1000
ROUNDINGS = {mode.word: mode for mode in Rounding} | {mode.lower(): mode for mode in Rounding}
ACTIVATIONS = {
    "linear": (),
    "relu": ("relu",),
    "relu6": ("clamp 0 6.0",),
    "leaky": ("if negative: multiply slope",),
}

MAX_WORD_BITS = 128

_REAL = re.compile(r"-?\d*\.\d+|-?\d+/\d+")
_TYPE = re.compile(r"(u?int\d|ap_u?(fixed|int)|u?q\d).*")
_NUMBER = re.compile(r"[-+]?(0x[0-9a-f]{1,64}|[0-9]{1,77})")
_TABLE_AND_NUMBER = re.compile(
    r"(?P<plus>[a-z]\w*)(?P<last>[-+]\d{1,9})|(?P<first>-?\d{1,9})-(?P<minus>[a-z]\w*)"
)
_BRANCHES = re.compile(r"if +negative *:([^;]*)(?:; *else *:([^;]*))?")
_USAGE = {
    "add": "add 128, add bias, or add bias << 2",
    "subtract": "subtract 128",
    "multiply": "multiply 26, multiply 26/256, multiply TABLE, or multiply TABLE float32 half-even",
    "shift": "shift 8, shift 8 half-up, or shift left 2",
    "divide": "divide 9, or divide 10 to-zero",
    "wrap": "wrap 12, or wrap 8 unsigned",
    "saturate": "saturate 8, saturate 8 unsigned, or saturate 8 symmetric",
    "clamp": "clamp -127 127, or clamp none 6",
    "relu": "relu",
    "lookup": "lookup TABLE, or lookup TABLE from -128",
    "activation": "activation",
    "if": "if negative: multiply 26, shift 8",
}

FindTable = Callable[[str, bool], Table]
"""Gives the table of that name: a value for each channel or, if the flag is set, entries to look up."""


def point_of(format: FixedFormat | None) -> int | None:
    return format.fraction_bits if format and format.is_ap_fixed else None


def register_format(text: str) -> FixedFormat:
    """A type that values are put into. A bare ``intN`` rounds down and wraps, as a register does."""
    format = fixed_format(text)
    return (
        format
        if format.is_ap_fixed or "<" in text
        else replace(format, rounding=Rounding.FLOOR, overflow=Overflow.WRAP)
    )


@dataclass
class Chain:
    """Steps as they are read. ``point`` is the number of fraction bits after them, if it is known.

    ``format`` is the type that the last wrap, saturation or cast named. ``activation`` has the words that
    the step ``activation`` stands for, until they are used. ``doubts`` are about words that
    may not mean what their writer thinks.
    """

    find_table: FindTable
    point: int | None
    activation: Sequence[str] | None = None
    steps: list[Step] = field(default_factory=list)
    format: FixedFormat | None = None
    doubts: list[str] = field(default_factory=list)
    _fraction_shift: Shift | None = None

    def read(self, texts: Sequence[str]) -> Steps:
        if len(texts) > MAX_STEPS or any(len(text) > MAX_STEP_LENGTH for text in texts):
            raise Macc9Error(
                f"expected at most {MAX_STEPS} steps, each of at most {MAX_STEP_LENGTH} characters"
            )
        for text in texts:
            with errors_at(f"step {shorten(text, 60)}"):
                self._read_one(" ".join(re.sub("(<<|>>)", r" \1 ", text.lower()).split()))
        return tuple(self.steps)

    def move_point(self, point: int | None, rounding: Rounding = Rounding.FLOOR) -> None:
        if self.point is not None and point is not None and point != self.point:
            self.steps.append(Shift(self.point - point, rounding if point < self.point else Rounding.FLOOR))
        self.point = point

    def round_to(self, format: FixedFormat) -> None:
        """The rounding of a cast. On plain integers it is that of a fraction just multiplied by."""
        if self._fraction_shift and self.steps[-1] is self._fraction_shift:
            self.steps[-1] = replace(self._fraction_shift, rounding=format.rounding)
        if self.point and not format.is_ap_fixed:
            self.doubts.append(
                f"{FixedFormat(format.bits, signed=format.signed)} has no binary point, so it keeps all "
                f"{self.point} fraction bits. To drop some, add a shift or give a type such as Q8.8"
            )
        self.move_point(point_of(format), format.rounding)

    def cast(self, format: FixedFormat) -> None:
        self.round_to(format)
        self.steps += fit_steps(format)
        self.format = format

    def _read_one(self, text: str) -> None:
        if _TYPE.fullmatch(text):
            return self.cast(register_format(text))
        if branches := _BRANCHES.fullmatch(text):
            return self._branch(
                *(re.split(r",(?![^<>]*>)", side) if side else [] for side in branches.groups())
            )
        match text.split() or [""]:
            case ["add" | "subtract" as verb, value]:
                self._add(self._level(value), -1 if verb == "subtract" else 1)
            case ["add", name, "<<" | ">>" as way, bits, *mode] if len(mode) < 2:
                self._add_shifted(name, Shift(_number(bits) * (-1 if way == "<<" else 1), _rounding(mode)))
            case ["multiply", factor]:
                self._multiply(factor)
            case ["multiply", factor, mode] if _REAL.fullmatch(factor):
                code, point = binary_fraction(factor)
                self.steps += [Multiply(code), Shift(point, _rounding([mode]))]
            case ["multiply", name, "float32" | "float64" as real, *rest] if len(rest) in (1, 3):
                self._multiply_real(self.find_table(name, False), real, rest)
            case ["shift", "left", bits]:
                self._append(Shift(_scaled(self._operand(bits), -1)), keeps_point=False)
            case ["shift", "right", bits, *mode] | ["shift", bits, *mode] if len(mode) < 2:
                self._append(Shift(self._operand(bits), _rounding(mode)), keeps_point=False)
            case ["divide", divisor, *mode] if len(mode) < 2:
                self._append(Divide(self._operand(divisor), _rounding(mode)))
            case ["wrap" | "saturate" as verb, bits, *sign] if len(sign) < 2 and bits.isdecimal():
                self._fit(verb, int(bits[:9]), *sign)
            case ["clamp", low, high, *rest] if rest in ([], ["to-zero"]):
                least, most = (None if limit == "none" else self._level(limit) for limit in (low, high))
                self._append(Clamp(least, most, to_zero=bool(rest)))
            case ["relu"]:
                self._append(Clamp(0))
            case ["lookup", name, *rest] if not rest or (len(rest) == 2 and rest[0] == "from"):
                table = _of_integers(self.find_table(name, True))
                self._append(Lookup(table, _number(rest[1]) if rest else 0))
                self.point = point_of(table.format)
            case ["activation"]:
                self.activate()
            case [verb, *_] if verb in _USAGE:
                raise Macc9Error(f"write it like this: {_USAGE[verb]}")
            case [verb, *_]:
                raise Macc9Error(f"unknown step {shorten(verb)}. {nearest(verb, _USAGE)}")
        return None

    def activate(self) -> None:
        if self.activation is None:
            raise Macc9Error("the activation can act only once, in the layer's last list of steps")
        words, self.activation = self.activation, None
        self.read(words)

    def _append(self, step: Step, *, keeps_point: bool = True) -> None:
        self.steps.append(step)
        self.point = self.point if keeps_point else None

    def _operand(self, word: str) -> Operand:
        if found := _TABLE_AND_NUMBER.fullmatch(word):
            table = _of_integers(self.find_table(found["plus"] or found["minus"], False))
            number = int(found["first"] or found["last"])
            return Table(table.name, number + widen(table.values, 64) * (1 if found["plus"] else -1))
        return _of_integers(self.find_table(word, False)) if word[0].isalpha() else _number(word)

    def _level(self, word: str) -> Operand:
        """A number that is added or compared: a code, or with a decimal point a real value."""
        if _REAL.fullmatch(word):
            code, bits = binary_fraction(word)
            if self.point is None or (scaled := code * Fraction(2) ** (self.point - bits)).denominator > 1:
                lack = "no binary point is known here" if self.point is None else "it lies between two codes"
                raise Macc9Error(f"the real value {word} cannot be used, since {lack}. Write its code")
            return int(scaled)
        level = self._operand(word)
        if self.point and isinstance(level, int) and level and "x" not in word:
            self.doubts.append(
                f"{word} is taken as a code, which is {level / 2**self.point:g} here. "
                f"Write {word}.0 for the real value, or {level:#x} for the code"
            )
        return level

    def _add(self, value: Operand, sign: int) -> None:
        own, gain = point_of(value.format) if isinstance(value, Table) else None, 1
        if own is not None and self.point is not None:
            self.move_point(max(own, self.point))
            gain = 1 << self.point - own
        self._append(Add(_scaled(value, sign * gain)))

    def _add_shifted(self, name: str, shift: Shift) -> None:
        table = _of_integers(self.find_table(name, False))
        self._append(Add(Table(table.name, run_steps((shift,), table.values))))

    def _multiply(self, word: str) -> None:
        factor: Operand
        if word[0].isalpha() or _NUMBER.fullmatch(word):
            factor = self._operand(word)
            point = point_of(factor.format) if isinstance(factor, Table) else None
        else:
            factor, point = binary_fraction(word)
        self._append(Multiply(factor))
        if point and self.point is not None:
            self.point += point
        elif point:
            self._fraction_shift = Shift(point)
            self._append(self._fraction_shift)

    def _multiply_real(self, table: Table, real: str, rest: list[str]) -> None:
        if rest[:-1] and rest[0] != "plus":
            raise Macc9Error(f"write it like this: multiply {table} {real} plus 128 half-even")
        if table.values.dtype != real:
            raise Macc9Error(f"give the table {table} the type {real}")
        offset = _number(rest[1]) if rest[:-1] else 0
        self._append(MultiplyReal(table, _rounding(rest[-1:]), offset), keeps_point=False)

    def _fit(self, verb: str, bits: int, sign: str = "signed") -> None:
        choices = {"signed": True, "unsigned": False} | ({"symmetric": True} if verb == "saturate" else {})
        if bits > MAX_WORD_BITS:
            raise Macc9Error(
                f"expected a width of at most {MAX_WORD_BITS} bits. For a limit, write: clamp 0 {bits}"
            )
        word = Wrap(bits, one_of(sign, choices, "word"))
        low, high = word.limits
        self._append(word if verb == "wrap" else Clamp(-high if sign == "symmetric" else low, high))
        self.format = FixedFormat(bits, signed=word.signed) if bits <= 64 else None

    def _branch(self, *sides: list[str]) -> None:
        chains = [Chain(self.find_table, self.point, doubts=self.doubts) for _ in sides]
        for chain, texts in zip(chains, sides, strict=True):
            if any(text.strip().startswith("if ") for text in texts):
                raise Macc9Error("one 'if negative' cannot stand inside another")
            chain.read([text.strip() for text in texts if text.strip()])
        # A side that shifts by hand is taken to end at the other side's binary point.
        self.point = max((chain.point for chain in chains if chain.point is not None), default=None)
        for chain in chains:
            chain.move_point(self.point)
        self.steps.append(IfNegative(*(tuple(chain.steps) for chain in chains)))


def _number(word: str) -> int:
    if not _NUMBER.fullmatch(word):
        raise Macc9Error(f"expected a whole number or the name of a table, found {shorten(word)}")
    return int(word, 16 if "x" in word else 10)


def _rounding(words: list[str]) -> Rounding:
    return one_of(words[0], ROUNDINGS, "rounding") if words else Rounding.FLOOR


def _of_integers(table: Table) -> Table:
    if table.values.dtype.kind == "f":
        raise Macc9Error(
            f"the table {table} is {table.values.dtype}, so use it as in: "
            f"multiply {table} {table.values.dtype} half-even"
        )
    return table


def _scaled(operand: Operand, factor: int) -> Operand:
    if not isinstance(operand, Table) or factor == 1:
        return operand * factor if isinstance(operand, int) else operand
    return Table(
        operand.name, widen(operand.values, signed_bits(*operand.bounds) + signed_bits(factor)) * factor
    )
