"""The patterns of ``--line``, and the names that tell what a field is."""

import re
import shlex
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ....errors import Macc9Error, shorten
from ...layout import Layout
from ...options import DumpOptions
from .lines import NUMBER
from .radix import LETTERS

MAX_FIELDS = 256
MAX_FREE_TEXT = 1000
ADDRESS_NAMES = re.compile(r"addr|offset", re.I)
INDEX_NAMES = re.compile(r"(?:\w+_)?(?:i|idx|index|[wr]?addr|address|offset)|j|k|n|no|pos|count|cnt|#", re.I)
COUNTER_NAMES = re.compile(r"n|no|count|cnt|#", re.I)
TIME_NAMES = re.compile(
    r"(?:t|\$?(?:sim_?)?time(?:stamp)?|cycles?|cyc|tick)(?:[ _]*[(\[]?[fpnum]?s[)\]]?)?", re.I
)
AXIS_NAMES = {
    **dict.fromkeys(("c", "ch", "chan", "channel", "filter"), "c"),
    **dict.fromkeys(("y", "h", "row"), "h"),
    **dict.fromkeys(("x", "w", "col", "column"), "w"),
}

_ROLES = {"value", "values", "index", "layer", "c", "y", "x", "", "..."}
_MARK = re.compile(r"\{\{|\}\}|\{([^{}:]*)(?::([^{}]*))?\}")


class Field(NamedTuple):
    role: str
    radix: int | None


class Pattern(NamedTuple):
    """``expression`` has a group for each of ``fields``."""

    text: str
    expression: bytes
    fields: list[Field]

    @property
    def flag(self) -> str:
        return as_flag(self.text)


def as_flag(pattern: str) -> str:
    return f"--line {shlex.quote(pattern)}"


def unplaced_advice(pattern: str) -> str:
    unplaced = re.sub(r"\{(?:index|c|y|x)(?::\w)?\}", "{}", pattern)
    return f"To read the values in the order of the file, give {as_flag(unplaced)}"


def in_memory_order(axes: Mapping[str, int], options: DumpOptions) -> list[int]:
    """The fields that ``axes`` has for ``c``, ``h`` and ``w``, the slowest first."""
    return [axes[axis] for axis in (options.layout or Layout()).order if axis in axes]


def axis_order(names: Iterable[str]) -> str:
    """Such as ``hwc`` for ``y``, ``x`` and ``c``. Empty unless all three axes are named."""
    order = "".join(AXIS_NAMES.get(name.lower(), "") for name in names)
    return order if sorted(order) == sorted("chw") else ""


def parse_pattern(text: str) -> Pattern:
    """The amount of space does not count, since ``%d`` pads with it."""
    literals, marks, position = [""], [], 0
    for mark in _MARK.finditer(text):
        literals[-1] += text[position : mark.start()] + (mark[0][0] if mark[1] is None else "")
        position = mark.end()
        if mark[1] is not None:
            marks.append(mark)
            literals.append("")
    literals[-1] += text[position:]
    roles = [mark[1].strip().lower() for mark in marks]
    _check(text, roles, literals)
    parts, found = [], []
    for number, (mark, role) in enumerate(zip(marks, roles, strict=True)):
        before, after = literals[number], literals[number + 1]
        parts += [_literal(before, is_between=number > 0), _field(role, before, after)]
        if role not in ("", "..."):
            found.append(Field(role, _radix(text, mark[2], before)))
    return Pattern(text, b"".join([*parts, _literal(literals[-1], is_between=False)]), found)


def _check(text: str, roles: list[str], literals: list[str]) -> None:
    problem = None
    if unknown := set(roles) - _ROLES:
        problem = f"{{{min(unknown)}}} is not a field. Use {{value}}, {{index}}, or {{}} for any other field"
    elif not {"value", "values"} & set(roles):
        problem = "it has no {value}. A pattern looks like 't={} got={value} want={}'"
    elif "" in literals[1:-1]:
        problem = "two fields touch. Put the text that is between them in the file into the pattern"
    elif len(roles) > MAX_FIELDS or roles.count("...") > 2 or roles.count("layer") > 1 or "\n" in text:
        problem = f"a pattern is one line with at most {MAX_FIELDS} fields, one {{layer}} and two {{...}}"
    if problem:
        raise Macc9Error(f"--line {shorten(text, 80)}: {problem}")


def _literal(text: str, *, is_between: bool) -> bytes:
    if text.isspace() and is_between:
        return rb"[ \t]++"
    words = re.findall(r"\w+|\S", text)
    return rb"[ \t]*+".join([b"", *(re.escape(word.encode(errors="replace")) for word in words), b""])


def _field(role: str, before: str, after: str) -> bytes:
    stop = re.escape(after[:1].strip().encode(errors="replace")[:1])
    if role == "...":
        return rb"[^\n]{0,%d}?" % MAX_FREE_TEXT
    if role == "":
        return rb"[^\s%b]*+" % stop if stop or before.strip() else rb"\S++"
    if role == "layer":
        return rb"([^\s%b]++)" % stop
    if role == "values":
        return rb"((?i:(?>%b)(?:[ \t,]++(?>%b))*))" % (NUMBER, NUMBER)
    # After a label, a line that lacks its number is an error. It is not a line of another shape.
    return rb"((?i:%b)%b)" % (NUMBER, b"?" * before.strip().endswith(("=", ",")))


def _radix(text: str, letter: str | None, before: str) -> int | None:
    if letter is None:
        return 16 if before.lower().endswith(("0x", "'h")) else None
    if letter.lower() not in LETTERS:
        raise Macc9Error(
            f"--line {shorten(text, 80)}: expected x, d, o or b as a radix, found {shorten(letter)}"
        )
    return LETTERS[letter.lower()]
