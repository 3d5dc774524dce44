"""The ``--line`` pattern that a line suggests, from the names and brackets around its numbers."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ...naming import is_named_like_a_layer
from .lines import NUMBER, start_of
from .patterns import AXIS_NAMES, INDEX_NAMES, TIME_NAMES, parse_pattern

Span = tuple[int, int]

_MAX_NUMBERS = 32
_AXES = {"c": "{c}", "h": "{y}", "w": "{x}"}
_WORD = re.compile(rf"(?<![\w.'])(?P<number>{NUMBER.decode()})|[a-z_$][\w.$/]*", re.I)
_LIST = re.compile(rf"{NUMBER.decode()}(?:[ ,]+{NUMBER.decode()})+", re.I)
_ARRAY_NAME = re.compile(r"(?<![\w.])[a-z_][\w.]*(?=\[)|(?<![\w.])[a-z_][a-z_.]*[0-9][\w.]*(?= ?[=:])", re.I)
_SOURCE_LINE = re.compile(r"\.(?:s?vh?|vhdl?|cpp|c)[(:](?:[0-9]+:)?$")
VALUE_NAMES = re.compile(r"got|actual|dut|rtl|hw|\w*(?:out|data|result)\w*|val|value")
_EXPECTED_KEY = re.compile(r"exp|want|gold|ref|model|^sw")
_DETAIL_KEY = re.compile(r"d?in|input|\w+_in|in_\w+|frame|image|img|batch|test|run")
_VALID_KEY = re.compile(r"\w*(?:valid|ready|vld)|en|we")


class Proposal(NamedTuple):
    """``is_certain`` tells that the line itself gives each of its numbers a role."""

    pattern: str
    is_certain: bool


def propose(line: bytes) -> Proposal | None:
    """``None`` for a line with no number that could be a value."""
    text = " ".join(start_of(line).decode(errors="replace").split())
    spans = _numbers(text)
    if len(spans) > _MAX_NUMBERS or len(start_of(line)) < len(line):
        spans = spans[:_MAX_NUMBERS]
        text = text[: spans[-1][1]] if spans else text
    roles = {(start, end): _role(text[:start], text[start:end], text[end:]) for start, end in spans}
    axes = [span for span in spans if roles[span] in _AXES.values()]
    if len(axes) < 2:
        roles |= dict.fromkeys(axes, "{value}")
    values = [span for span in spans if roles[span] == "{value}"]
    if not values:
        return None
    start, end = values[0][0], values[-1][1]
    if re.search(r"[=:] ?[\[{]?$", text[:start]) and _LIST.fullmatch(text[start:end]):
        roles = {span: role for span, role in roles.items() if not start <= span[0] < end}
        roles[start, end], values = "{values}", [(start, end)]
    keys = {span: _key(text[: span[0]]) for span in values}
    details = {span for span, key in keys.items() if _EXPECTED_KEY.search(key) or _DETAIL_KEY.fullmatch(key)}
    likely = [span for span in values if span not in details] or values
    chosen = next(
        (span for span in likely if VALUE_NAMES.fullmatch(keys[span])),
        likely[0 if re.search("[=:] ?$", text[: likely[0][0]]) else -1],
    )
    roles |= {span: "{}" for span in values if span != chosen}
    if "{layer}" not in roles.values() and (name := _ARRAY_NAME.search(text, 0, chosen[0])):
        roles[name.span()] = "{layer}"
    # Beside an expected value there may be a word where the design's own number should be.
    is_beside_words = (
        _EXPECTED_KEY.search(keys[chosen]) and len(re.findall(r"[A-Za-z_][\w.]*[ =:\[]", text)) > 1
    )
    *others, last = values
    is_named = details == set(others) and VALUE_NAMES.fullmatch(keys[last])
    return Proposal(_pattern(text, roles), bool(is_named or not (others or is_beside_words)))


def with_names(pattern: str, lines: Sequence[bytes], *, keeps_layer: bool) -> str:
    """The pattern, corrected for the names that ``lines`` have in the place of its ``{layer}``.

    The number in names such as ``out17`` is an index if it differs from line to line, and else a lane that
    takes its turn. A single name is spelled out, unless the pattern ``keeps_layer`` for later lines.
    """
    parsed = parse_pattern(pattern)
    if "{layer}" not in pattern:
        return pattern
    group = 1 + [field.role for field in parsed.fields].index("layer")
    matches = filter(None, map(re.compile(parsed.expression).match, lines))
    names = {found[group].decode(errors="replace") for found in matches}
    if (stem := lane_stem(names)) and "{index}" not in pattern:
        return pattern.replace(
            "{layer}", _escaped(stem) + ("{index}" if 2 * len(names) > len(lines) > 1 else "{}")
        )
    is_single = len(names) == 1 and not keeps_layer
    return pattern.replace("{layer}", _escaped(names.pop())) if is_single else pattern


def lane_stem(names: Collection[str]) -> str | None:
    """What names such as ``ch0`` and ``ch1`` start with. ``None`` for other names, and for layers."""
    stems = {name.rstrip("0123456789") for name in names}
    is_numbered = len(stems) == 1 and stems.isdisjoint(names)
    return stems.pop() if is_numbered and not any(map(is_named_like_a_layer, names)) else None


def _pattern(text: str, roles: dict[Span, str]) -> str:
    parts, position = list[str](), 0
    for (start, end), role in sorted(roles.items()):
        if start > position or not parts:
            parts += [_escaped(text[position:start]), role]
            position = end
    return "".join(parts) + _escaped(text[position:])


def _escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _numbers(text: str) -> list[Span]:
    """A word such as ``ff`` is a number only where a value is expected."""
    spans: list[Span] = []
    for word in _WORD.finditer(text):
        before, after = text[: word.start()].rstrip(" ,"), text[word.end() :].lstrip()
        is_expected = before.endswith(("=", ":", "[")) or (spans and spans[-1][1] == len(before))
        is_value = (is_expected or not word[0].strip("xXzZ")) and not after.startswith(("=", "[", ":"))
        if word["number"] and (not word[0][0].isalpha() or is_value):
            spans.append(word.span())
        elif (numbered := re.fullmatch(r"layer_?([0-9]+)", word[0], re.I)) and not after.startswith("["):
            spans.append((word.start() + numbered.start(1), word.end()))
        if len(spans) > _MAX_NUMBERS:
            break
    return spans


def _key(before: str) -> str:
    """The name that a number has, as in ``name = 5`` or ``name[3]: 5``."""
    found = re.search(r"(?<![\w$])([\w$]+)(?: ?\[[^\[\]]*\])* ?[=:]? ?$", before[-200:])
    return found[1].lower() if found else ""


def _role(before: str, number: str, after: str) -> str:
    """What stands for the number in the pattern."""
    key, is_last = _key(before), not re.search(r"[\w?]", after)
    is_assigned = before.rstrip().endswith(("=", ":"))
    has_unit = re.fullmatch(r"[0-9.]+[fpnum]?s", number) or re.match(r" [fpnum]s\b", after)
    if has_unit or TIME_NAMES.fullmatch(key) or before.rstrip().endswith("@") or _SOURCE_LINE.search(before):
        return "{}"
    if key in ("layer", "layer_"):
        return "{layer}"
    if _VALID_KEY.fullmatch(key) and number in ("0", "1"):
        return "1"
    if is_last:
        return "{value}"
    if re.fullmatch(r"\[ ?", before) and re.match(r" ?\] ?[g-w]\w", after, re.I):
        return "{}" if "[" in after else "{value}"  # A time, if the line has an index of its own.
    if key in AXIS_NAMES and is_assigned:
        return _AXES[AXIS_NAMES[key]]
    is_inside = re.search(r"(?:\[|\w\()[^\[\]()=]*$", before) and re.match(r"[^\[\]()=]*[\])].*\w", after)
    is_label = re.match(r" ?(?:[=:]|->)", after) and not is_assigned
    return "{index}" if is_inside or is_label or INDEX_NAMES.fullmatch(key) else "{value}"
