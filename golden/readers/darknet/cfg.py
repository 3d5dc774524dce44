"""The text of a cfg file: sections of keys and values, read as Darknet reads them."""

import math
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from ...errors import Macc9Error, shorten, warn
from ...files import StrPath, read_text

SHORT_NAMES = {
    "network": "net",
    "conv": "convolutional",
    "max": "maxpool",
    "conn": "connected",
    "avg": "avgpool",
    "local_avg": "local_avgpool",
    "soft": "softmax",
}
COMMENT = re.compile(r"#|(?<!\S);|;(?!\s*[-+.\d])")
INTEGER = re.compile(r"[-+]?[0-9]+")
REAL = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?")
INT_MAX = 2**31 - 1


class Option(NamedTuple):
    """``text`` is the value in lower case, and ``written`` is ``key=value`` in the file's own."""

    text: str
    line: int
    written: str = ""


@dataclass
class Section:
    """One ``[kind]`` and its options. It remembers which keys were asked for."""

    path: str
    line: int
    kind: str
    options: dict[str, Option] = field(default_factory=dict)
    asked: set[str] = field(default_factory=set)
    warned: set[str] = field(default_factory=set)

    def add(self, key: str, option: Option) -> None:
        """The first of two equal keys wins, unless only the second is in lower case, as Darknet needs."""
        first = self.options.setdefault(key, option)
        if option.written.startswith(key) and not first.written.startswith(key):
            self.options[key] = option

    def place(self, key: str | None = None) -> str:
        line = self.options[key].line if key in self.options else self.line
        return f"{self.path}:{line}: [{self.kind}]"

    def error(self, key: str, expected: str) -> Macc9Error:
        found = shorten(self.options[key].text) if key in self.options else "no such key"
        return Macc9Error(f"{self.place(key)} {key}: expected {expected}, found {found}")

    def text(self, key: str, default: str) -> str:
        self.asked.add(key)
        return self.options[key].text if key in self.options else default

    def integer(self, key: str, default: int | None, least: int = 0, most: int = INT_MAX) -> int:
        """The value of ``key``. With no ``default`` the key must be there."""
        self.asked.add(key)
        if key not in self.options and default is not None:
            return default
        expected = f"a whole number from {least:,} to {most:,}"
        if most == INT_MAX and least > -INT_MAX:
            expected = f"a whole number of at least {least} (and under 2^31)"
        value = self._number(key, self.text(key, ""), INTEGER, expected)
        if not least <= value <= most:
            raise self.error(key, expected)
        return int(value)

    def flag(self, key: str) -> bool:
        return self.integer(key, 0, least=-INT_MAX) != 0

    def real(self, key: str, default: float) -> float:
        self.asked.add(key)
        return self._number(key, self.text(key, ""), REAL, "a number") if key in self.options else default

    def integers(self, key: str) -> list[int]:
        return [
            int(self._number(key, item, INTEGER, "whole numbers and commas")) for item in self._items(key)
        ]

    def reals(self, key: str) -> list[float]:
        return [self._number(key, item, REAL, "numbers and commas") for item in self._items(key)]

    def _items(self, key: str) -> list[str]:
        return [item for item in re.split("[,;]", self.text(key, "")) if item]

    def _number(self, key: str, text: str, pattern: re.Pattern[str], expected: str) -> float:
        match = pattern.match(text)
        if not match or not math.fabs(float(match[0])) < 3e38:
            raise self.error(key, expected)
        if match.end() < len(text) and key not in self.warned:
            self.warned.add(key)
            warn(f"{self.place(key)} {key}: reading {shorten(text)} as {match[0]}, as Darknet does")
        return float(match[0])


def read_sections(path: StrPath) -> list[Section]:
    """The sections of a cfg, the first being ``[net]``."""
    sections: list[Section] = []
    for number, raw in enumerate(read_text(path, "a cfg").split("\n"), start=1):
        written = "".join(COMMENT.split(raw, maxsplit=1)[0].split())
        line = written.lower()
        key, equals, value = line.partition("=")
        if line.startswith("[") and line.endswith("]"):
            sections.append(Section(str(path), number, SHORT_NAMES.get(line[1:-1], line[1:-1])))
        elif key and equals and sections:
            sections[-1].add(key, Option(value, number, written))
        elif line and (sections or equals):
            expected = "key=value or [section]" if sections else "[net] before any key"
            raise Macc9Error(f"{path}:{number}: expected {expected}, found {shorten(raw.strip())}")
    if not sections:
        raise Macc9Error(f"{path} has no section. Give a Darknet cfg, which starts with [net]")
    if sections[0].kind != "net":
        first = sections[0]
        raise Macc9Error(f"{path}:{first.line}: expected [net] first, found {shorten(f'[{first.kind}]')}")
    return sections
