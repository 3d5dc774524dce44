"""Reading a prototxt. Protobuf parses it; a scan of ours adds line numbers, unknown fields and limits."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from google.protobuf import text_format

from ...errors import Macc9Error, shorten, warn
from ...files import StrPath, read_text
from .schema import Message, messages

MAX_DEPTH = 32
MAX_WARNINGS = 10
LAYER_FIELDS = ("layer", "layers")
TOKEN = re.compile(r"""#.*|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|[\w.+-]+|\S|\n""")
CLOSERS = {"{": "}", "<": ">"}

NetKey = tuple[str, int] | None


@dataclass(frozen=True)
class TextFile:
    """``layer_lines`` is keyed by the solver field and index of an inline net, or None for a net's file."""

    path: str
    message: Message
    layer_lines: dict[NetKey, list[int]]

    def lines_of(self, net: Message) -> list[int]:
        for key, lines in self.layer_lines.items():
            found = self.message if key is None else getattr(self.message, key[0])
            if (found[key[1]] if key and key[0] == "test_net_param" else found) == net:
                return lines
        return []


@dataclass
class _Block:
    """An open pair of brackets. ``descriptor`` is None inside a field that the schema lacks."""

    name: str
    line: int
    closer: str
    descriptor: Any
    key: NetKey = None
    last_field: str = ""
    opened: Counter[str] = field(default_factory=Counter)


class _Scan:
    def __init__(self, path: StrPath, descriptor: Any) -> None:
        self.path = path
        self.blocks = [_Block("", 1, "", descriptor)]
        self.layer_lines: dict[NetKey, list[int]] = defaultdict(list)
        self.unknown: dict[tuple[str, str], tuple[int, Any]] = {}

    def run(self, text: str) -> None:
        line, previous = 1, ""
        for token in (match[0] for match in TOKEN.finditer(text)):
            if token == "\n":
                line += 1
            elif token[0] != "#":
                self._take(token, previous, line)
                previous = token
        if len(self.blocks) > 1:
            raise self._unclosed(self.blocks[-1], "the end of the file")

    def _take(self, token: str, previous: str, line: int) -> None:
        if token[0] in "\"'" and (len(token) == 1 or token[-1] != token[0]):
            raise Macc9Error(f"{self.path}:{line}: expected a closing quote, found {shorten(token)}")
        if token == previous == "[":
            raise Macc9Error(f"{self.path}:{line}: expected a value, found a list inside a list")
        if token == ":" or (token in CLOSERS and previous not in (":", "[", ",")):
            self._name_field(previous, line)
        if token in CLOSERS:
            self._open(token, line)
        elif token in CLOSERS.values():
            if token != self.blocks[-1].closer:
                raise Macc9Error(
                    f"{self.path}:{line}: expected a field, found a {token!r} that closes nothing"
                )
            self.blocks.pop()

    def _name_field(self, name: str, line: int) -> None:
        block = self.blocks[-1]
        block.last_field = name
        if block.descriptor is None or name in block.descriptor.fields_by_name:
            return
        if (block.name, name) == ("layers", "layer"):
            raise Macc9Error(
                f"{self.path}:{line}: expected a layer's fields, found the syntax of 2013; "
                "Caffe's upgrade_net_proto_text converts it"
            )
        if name in LAYER_FIELDS and len(self.blocks) > 1:
            raise self._unclosed(block, f"another layer on line {line}")
        self.unknown.setdefault((block.name, name), (line, block.descriptor))

    def _open(self, token: str, line: int) -> None:
        if len(self.blocks) > MAX_DEPTH:
            raise Macc9Error(
                f"{self.path}:{line}: the nesting is too deep. It may be at most {MAX_DEPTH} deep"
            )
        outer = self.blocks[-1]
        name = outer.last_field
        known = outer.descriptor and outer.descriptor.fields_by_name.get(name)
        if known and name in LAYER_FIELDS:
            self.layer_lines[outer.key].append(line)
        key = (name, outer.opened[name])
        outer.opened[name] += 1
        self.blocks.append(_Block(name, line, CLOSERS[token], known.message_type if known else None, key))

    def _unclosed(self, block: _Block, found: str) -> Macc9Error:
        expected = f"a {block.closer!r} to close {shorten(block.name)}"
        return Macc9Error(f"{self.path}:{block.line}: expected {expected}, found {found}")

    def warn_of_unknown_fields(self) -> None:
        for (block, name), (line, descriptor) in list(self.unknown.items())[:MAX_WARNINGS]:
            near = get_close_matches(name[:100].lower(), list(descriptor.fields_by_name), n=1, cutoff=0.85)
            where = f" in {block}" if block else ""
            hint = f"; did you mean {near[0]}?" if near else ""
            warn(f"{self.path}:{line}: ignored the unknown field {shorten(name)}{where}{hint}")
        if len(self.unknown) > MAX_WARNINGS:
            warn(f"{self.path}: ignored {len(self.unknown) - MAX_WARNINGS} more unknown fields")


def _parse(path: StrPath, text: str, message: Message) -> None:
    lines = text.split("\n")
    unread = iter(lines)
    try:
        text_format.ParseLines(unread, message, allow_unknown_field=True)
    except (text_format.ParseError, ValueError, TypeError) as error:
        # Some of protobuf's errors have no line. It takes lines only as it needs them.
        stated = isinstance(error, text_format.ParseError) and error.GetLine()
        number = stated or len(lines) - len(list(unread))
        line = lines[number - 1]
        reason = re.sub(r"^\d+(:\d+)? : ", "", str(error)).removeprefix(f"'{line}': ")
        reason = reason.replace("caffe.", "").replace('.Value"', '"').rstrip(".")
        raise Macc9Error(
            f"{path}:{number}: syntax error in {shorten(line.strip(), 60)}: {reason[:200]}"
        ) from None


def read_text_message(path: StrPath, kind: str) -> TextFile:
    """The message of this ``kind``, such as ``NetParameter``, in a prototxt. Unknown fields get warnings."""
    text, message = read_text(path, "a prototxt"), getattr(messages, kind)()
    scan = _Scan(path, message.DESCRIPTOR)
    scan.run(text)
    if kind == "NetParameter" and any(("", name) in scan.unknown for name in ("base_lr", "net", "train_net")):
        raise Macc9Error(f"{path} is a solver's prototxt. Give the net's prototxt, which it names")
    _parse(path, text, message)
    scan.warn_of_unknown_fields()
    return TextFile(str(path), message, dict(scan.layer_lines))
