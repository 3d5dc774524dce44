"""The patterns of ``--line``: reading one, and proposing one for a line."""

import re
import shlex
from typing import NamedTuple

from ....errors import Macc9Error, shorten
from .lines import NUMBER
from .radix import LETTERS

MAX_FIELDS = 256
INDEX_NAMES = re.compile(r"(?:\w+_)?(?:i|idx|index|addr|address|offset)|[wr]addr|k|n|no|pos|#|", re.I)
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
_WORD = re.compile(rf"(?<![\w.'])(?P<number>{NUMBER.decode()})|[a-z_$][\w.$/]*", re.I)
_VALUE_KEY = re.compile(r"got|actual|dut|rtl|hw|\w*(?:out|data|result)\w*|val|value", re.I)
_OTHER_KEY = re.compile(r"exp|want|gold|ref|valid|ready", re.I)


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
        return rb"[^\n]*?"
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


class Proposal(NamedTuple):
    """``is_certain`` tells that the line itself gives each of its numbers a role."""

    pattern: str
    is_certain: bool


def propose(line: bytes) -> Proposal | None:
    """``None`` for a line with no number that could be a value."""
    text = " ".join(line[:2000].decode(errors="replace").split())
    spans = _numbers(text)
    roles = [_role(text[: max(start, 0)], text[start:end], text[end:]) for start, end in spans]
    if roles and "value" not in roles and text[: spans[-1][0]].rstrip().endswith(("=", ":")):
        roles[-1] = "value"
    if len({"c", "y", "x"} & set(roles)) < 2 or roles[-1] in ("c", "y", "x"):
        roles = ["value" if role in ("c", "y", "x") else role for role in roles]
    candidates = [number for number, role in enumerate(roles) if role == "value"]
    if not candidates:
        return None
    first, last = spans[candidates[0]], spans[candidates[-1]]
    is_list = len(candidates) > 1 and re.search(r"[=:] ?[\[{]?$", text[: first[0]])
    if is_list and re.fullmatch(
        rb"%b(?:[ ,]+%b)+" % (NUMBER, NUMBER), text[first[0] : last[1]].encode(), re.I
    ):
        spans[candidates[0] : candidates[-1] + 1] = [(first[0], last[1])]
        roles[candidates[0] : candidates[-1] + 1], candidates = ["values"], candidates[:1]
    keys = {number: _key(text[: spans[number][0]]) for number in candidates}
    likely = [n for n in candidates if not _OTHER_KEY.search(keys[n])] or candidates
    chosen = next((n for n in likely if _VALUE_KEY.fullmatch(keys[n])), likely[-1])
    roles = ["" if number in candidates and number != chosen else role for number, role in enumerate(roles)]
    marks = dict(zip(spans, roles, strict=True))
    if "layer" not in roles and (array := re.search(r"(?<![\w.])[a-z_][\w.]*(?=\[)", text, re.I)):
        marks[array.span()] = "layer"
    parts, position = [], 0
    for (start, end), role in sorted(marks.items()):
        parts += [_escaped(text[position:start]), f"{{{role}}}"]
        position = end
    return Proposal("".join(parts) + _escaped(text[position:]), len(candidates) == 1)


def _escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _numbers(text: str) -> list[tuple[int, int]]:
    """A word such as ``ff`` or ``x`` is a number only where a value is expected."""
    spans: list[tuple[int, int]] = []
    for word in _WORD.finditer(text):
        before, after = text[: word.start()].rstrip(" ,"), text[word.end() :].lstrip()
        is_expected = before.endswith(("=", ":", "[")) or (spans and spans[-1][1] == len(before))
        if word["number"] and (
            not word[0][0].isalpha() or (is_expected and not after.startswith(("=", "[", ":")))
        ):
            spans.append(word.span())
        elif (numbered := re.fullmatch(r"layer_?([0-9]+)", word[0], re.I)) and not after.startswith("["):
            spans.append((word.start() + numbered.start(1), word.end()))
    return spans[:MAX_FIELDS]


def _key(before: str) -> str:
    """The name that a number has, as in ``name = 5`` or ``name[3]: 5``."""
    found = re.search(r"([\w$]+)(?: ?\[[^\[\]]*\])* ?[=:]? ?$", before[-200:])
    return found[1].lower() if found else ""


def _role(before: str, number: str, after: str) -> str:
    key = _key(before)
    has_unit = re.fullmatch(r"[0-9.]+[fpnum]?s", number) or re.match(r" [fpnum]s\b", after)
    if has_unit or TIME_NAMES.fullmatch(key) or before.rstrip().endswith("@"):
        return ""
    if key in ("layer", "layer_"):
        return "layer"
    if re.fullmatch(r"\[ ?", before) and re.match(r" ?\] ?[a-z]", after, re.I):
        return "" if "[" in after else "value"  # A time, if the line has an index of its own.
    is_inside = re.search(r"(?:\[|\w\()[^\[\]()=]*$", before) and re.match(r"[^\[\]()=]*[\])].*[=:\w]", after)
    is_last = not re.search(r"\w", after)
    if not is_last and key in AXIS_NAMES and not re.search(r"[\[(] ?$", before):
        return {"c": "c", "h": "y", "w": "x"}[AXIS_NAMES[key]] if not re.match(r" ?[=:]", after) else "index"
    is_label = re.match(r" ?[=:]", after) and not re.search(r"[=:] ?$", before)
    return (
        "index" if is_inside or is_label or (key and not is_last and INDEX_NAMES.fullmatch(key)) else "value"
    )
