"""Putting keys and comments into a description, so that all its other text stays as it is."""

import os
import textwrap
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Comment, InlineTable, Null, Whitespace

from .result import InferredLayer

MARK = "# infer: "
_LINE_LENGTH = 110


def relative_path(path: Path, folder: Path) -> str:
    """An absolute path stays so, unless it is inside the folder."""
    real = folder.resolve()
    found = (
        os.path.relpath(path.parent.resolve() / path.name, real)
        if path.name
        else os.path.relpath(path.resolve(), real)
    )
    return path.as_posix() if path.is_absolute() and found.startswith("..") else Path(found).as_posix()


def own_key(table: Mapping[str, Any], key: str) -> str | None:
    """``key`` as the owner of the file wrote it."""
    return next((own for own in table if own.lower().replace("-", "_") == key), None)


def toml_value(value: Any) -> Any:
    if not isinstance(value, dict):
        return tomlkit.item(value)
    table = tomlkit.inline_table()
    table.update(value)
    return table


def lines_of(keys: Mapping[str, Any]) -> list[str]:
    return [f"{key} = {toml_value(value).as_string()}" for key, value in keys.items()]


def comments_on(layer: InferredLayer) -> list[str]:
    wrapper = textwrap.TextWrapper(_LINE_LENGTH, initial_indent=MARK, subsequent_indent=f"{MARK}  ")
    return [line for sentence in (layer.headline, *layer.sentences()) for line in wrapper.wrap(sentence)]


def put_keys(table: Any, keys: Mapping[str, Any], comments: Iterable[str] = ()) -> None:
    """A value of None removes its key. ``tables.NAME`` is a key of the table ``tables``."""
    is_inline, tail = isinstance(table, InlineTable), list[Any]()
    body = table.value.body
    # Blank lines and comments at the end of a table belong to the next one.
    while not is_inline and body and isinstance(body[-1][1], Whitespace | Comment):
        tail.insert(0, body.pop()[1])
    for place, (key, item) in enumerate(body):
        if isinstance(item, Comment) and item.trivia.comment.startswith(MARK):
            body[place] = (key, Null())
    lead = "" if is_inline else "".join(f"{line}\n" for line in comments)
    for key, value in keys.items():
        outer, _, name = key.rpartition(".")
        holder = table.get(own_key(table, outer) or outer) if outer else table
        if holder is not None and (own := own_key(holder, name)):
            del holder[own]
        if value is None:
            continue
        item = toml_value(value if holder is not None else {name: value})
        (table if holder is None else holder).add(outer if holder is None else name, item)
        if not outer:
            item.trivia.indent, lead = textwrap.indent(lead, item.trivia.indent) + item.trivia.indent, ""
    table.value.body.extend((None, item) for item in tail)
