"""One table of the TOML file. Each key is taken with its type, and a key that nothing takes is an error."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any, TypeVar

from ...errors import Macc9Error, errors_at, shorten
from ...formats import FixedFormat, parse_format
from ...geometry import Pair

Value = TypeVar("Value")

USUAL_WORDS = {
    "kernel": "size",
    "kernel_size": "size",
    "pad": "padding",
    "steps": "sum",
    "sum": "steps",
    "units": "filters",
}
_TYPE_WORDS = {
    int: "a whole number",
    float: "a number",
    str: "text in quotes",
    bool: "true or false",
    list: "a list in [ ]",
    dict: "a table in { }",
}


def nearest(word: str, words: Iterable[str]) -> str:
    """The end of a message about a ``word`` that is none of the ``words``."""
    known = sorted(set(words))
    if USUAL_WORDS.get(word.lower()) in known:
        return f"Did you mean {USUAL_WORDS[word.lower()]!r}?"
    if close := get_close_matches(word[:60].lower(), known, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Use one of: {', '.join(known[:30])}" if known else "There are none to choose from"


def one_of(word: str, choices: Mapping[str, Value], what: str) -> Value:
    if (key := word.strip().lower()) not in choices:
        raise Macc9Error(f"unknown {what} {shorten(word)}. {nearest(word, choices)}")
    return choices[key]


def checked(value: Any, *types: type) -> Any:
    if type(value) not in types and not (float in types and type(value) is int):
        expected = " or ".join(_TYPE_WORDS[one] for one in types)
        raise Macc9Error(f"expected {expected}, found {shorten(str(value))}")
    return value


def fixed_format(text: str) -> FixedFormat:
    format = parse_format(text)
    if not isinstance(format, FixedFormat):
        raise Macc9Error(
            f"expected an integer type such as int8, uint8, Q8.8 or ap_fixed<16,6>, found {text}"
        )
    return format


def merged(defaults: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """``own`` over ``defaults``. An array's settings are merged one by one, also with a bare file name."""
    result = dict(defaults)
    for key, value in own.items():
        if isinstance(under := result.get(key), dict) and value is not False:
            settings = value if isinstance(value, dict) else as_array_settings(value)
            if {"file", "files", "values"} & set(settings):
                replaced = ("file", "files", "values", *["array"] * ("values" in settings))
                under = {name: item for name, item in under.items() if name not in replaced}
            value = merged(under, settings)
        result[key] = value
    return result


def as_array_settings(value: Any) -> dict[str, Any]:
    """An array may be given as its file's name alone, or as its values alone."""
    if isinstance(value, dict):
        return value
    names_files = isinstance(value[0] if isinstance(value, list) and value else value, str)
    is_fraction = (
        isinstance(value, str) and value.replace("/", "", 1).replace(" ", "").lstrip("-").isdecimal()
    )
    return {"files" if names_files and not is_fraction else "values": value}


def with_lower_keys(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(with_lower_keys, value))
    if not isinstance(value, dict):
        return value
    lowered = {key.lower().replace("-", "_"): with_lower_keys(item) for key, item in value.items()}
    if len(lowered) < len(value):
        raise Macc9Error(f"two keys differ only in letter case, among {shorten(', '.join(value), 80)}")
    return lowered


class Entry:
    def __init__(self, values: Mapping[str, Any], keys: Iterable[str]) -> None:
        known = set(keys)
        for key in values:
            if key not in known:
                raise Macc9Error(f"unknown key {shorten(key)}. {nearest(key, known)}")
        self.values = values

    def __contains__(self, key: str) -> bool:
        return self.values.get(key, False) is not False

    def get(self, key: str, *types: type, default: Any = None) -> Any:
        with errors_at(key):
            return checked(self.values[key], *types) if key in self.values else default

    def need(self, key: str, *types: type) -> Any:
        if key not in self.values:
            raise Macc9Error(f"the key {key} is missing. Give it as {_TYPE_WORDS[types[0]]}")
        return self.get(key, *types)

    def count(self, key: str, default: int | None = None) -> int:
        """A whole number from 1 up, which is needed unless there is a ``default``."""
        value = self.need(key, int) if default is None else self.get(key, int, default=default)
        if value < 1:
            raise Macc9Error(f"{key}: expected a number from 1 up, found {value}")
        return value

    def items(self, key: str, *types: type) -> list[Any]:
        """A list of these types; one item may stand without brackets."""
        value = self.values.get(key, [])
        with errors_at(key):
            return [checked(item, *types) for item in (value if isinstance(value, list) else [value])]

    def pair(self, key: str, default: Pair | None = None) -> Pair:
        """Rows and columns, or one number for both."""
        if key not in self.values:
            return default or self.need(key, int)
        numbers = self.items(key, int)
        if len(numbers) not in (1, 2):
            raise Macc9Error(f"{key}: expected one number, or [rows, columns]; found {len(numbers)} numbers")
        return numbers[0], numbers[-1]

    def format(self, key: str) -> FixedFormat | None:
        text = self.get(key, str)
        with errors_at(key):
            return None if text is None else fixed_format(text)
