"""Text with nothing but numbers: ``$readmemh``, ``$fdisplay``, ``printf`` and CSV."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from ...network import Array
from ..contents import Contents
from ..options import DumpOptions
from ..storage import Storage
from .chunks import C_COMMENTS, Chunk, read_chunks
from .digits import batches, join_columns, memory_digits, number_lines, real_format
from .habits import PREFIXES, Habits, find_habits, skip_title, split
from .memory import Memory
from .tokens import RADIX_NAMES, Tokens, parse, parse_addresses


def read_plain(path: Path, options: DumpOptions, max_words: int, *, expects_words: bool) -> list[Contents]:
    notes: list[str] = []
    habits = _habits(path, options.radix, expects_words)
    if habits.radix == 10:
        habits = _habits(path, 10, expects_words)  # Again, now that more lines can be told to be titles.
    memory = Memory(path)
    for chunk in _body(path, notes, habits.radix):
        tokens = Tokens.of(_cleaned(chunk, habits))
        if options.column is not None:
            tokens = tokens[tokens.columns() == options.column - 1]
        elif habits.indexed:
            tokens = tokens[tokens.columns() > 0]
        if b"@" not in chunk.text:
            memory.append(parse(tokens, habits.radix))
            continue
        is_address = tokens.characters[tokens.starts] == ord("@")
        marked = tokens[is_address]
        limit = max(max_words, path.stat().st_size)
        addresses = parse_addresses(replace(marked, starts=marked.starts + 1), 16, limit)
        memory.place(parse(tokens[~is_address], habits.radix), is_address, addresses)
    if options.radix is None:
        notes.append(f"Took the digits as {RADIX_NAMES[habits.radix]}.")
    if habits.decimal_comma:
        notes.append("Took commas as decimal points.")
    if habits.indexed and options.column is None:
        notes.append("Skipped the first column, which only counts.")
    return [memory.contents(path.stem, tuple(notes))]


def _body(path: Path, notes: list[str], radix: int | None) -> Iterator[Chunk]:
    chunks = read_chunks(path, C_COMMENTS)
    for chunk in chunks:
        body, titles = skip_title(chunk, decimal=radix == 10)
        notes += titles
        if body.text:
            yield body
            yield from chunks


def _habits(path: Path, radix: int | None, expects_words: bool) -> Habits:
    padded = False
    for chunk in _body(path, [], radix):
        if habits := find_habits(chunk, radix, expects_words=expects_words):
            return habits
        padded = padded or any(len(word) > 1 for word in split(chunk.text[:1000]))
    return Habits(16 if padded or expects_words else 10)


def _cleaned(chunk: Chunk, habits: Habits) -> Chunk:
    text = chunk.text
    if habits.decimal_comma:
        text = text.replace(b'","', b" ").replace(b",", b".")
    if habits.prefixed:
        text = PREFIXES.sub(b"", text)
    return chunk.with_text(text if habits.radix == 10 else text.replace(b"_", b""))


def write_plain(file: IO[bytes], values: Array, storage: Storage, radix: int) -> None:
    """One word on each line."""
    for batch in batches(values, storage):
        if radix == 10:
            numbers = storage.to_numbers(batch)
            is_real = np.issubdtype(numbers.dtype, np.floating)
            file.write(number_lines(numbers, (real_format(numbers.dtype) if is_real else "%d") + "\n"))
        else:
            file.write(join_columns(memory_digits(batch, storage, radix), b"\n"))
