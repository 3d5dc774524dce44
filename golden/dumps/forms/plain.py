"""Text with nothing but numbers: ``$readmemh``, ``$fdisplay``, ``printf`` and CSV."""

from collections.abc import Iterator
from dataclasses import replace
from typing import IO

import numpy as np

from ..contents import Contents
from .form import DumpFile, StoredArray
from .text.chunks import C_COMMENTS, Chunk, read_chunks
from .text.digits import batches, join_columns, memory_digits, number_lines, real_format
from .text.habits import Habits, find_habits, skip_title, split, without_labels
from .text.memory import Memory
from .text.tokens import RADIX_NAMES, Tokens, parse_addresses, parse_aligned


def read_plain(file: DumpFile, *, expects_words: bool = False) -> list[Contents]:
    """``expects_words`` makes digits hexadecimal where they could also be decimal."""
    notes: list[str] = []
    options, memory = file.options, Memory(file)
    habits = _habits(file, options.radix, expects_words)
    if habits.radix == 10:
        habits = _habits(file, 10, expects_words)  # Again, now that more lines can be told to be titles.
    for chunk in _body(file, notes, habits.radix):
        tokens = Tokens.of(habits.clean(chunk))
        if options.column is not None:
            tokens = tokens[tokens.columns() == options.column - 1]
        elif habits.indexed:
            tokens = tokens[tokens.columns() > 0]
        if b"@" not in chunk.text:
            memory.append(parse_aligned(tokens, habits.radix))
            continue
        is_address = tokens.characters[tokens.starts] == ord("@")
        marked = tokens[is_address]
        addresses = parse_addresses(replace(marked, starts=marked.starts + 1), 16, file.address_limit)
        memory.place(parse_aligned(tokens[~is_address], habits.radix), is_address, addresses)
    if options.radix is None:
        notes.append(f"Took the digits as {RADIX_NAMES[habits.radix]}.")
    if habits.decimal_comma:
        notes.append("Took commas as decimal points.")
    if habits.indexed and options.column is None:
        notes.append("Skipped the first column, which only counts.")
    return [memory.contents(file.path.stem, tuple(notes))]


def _body(file: DumpFile, notes: list[str], radix: int | None) -> Iterator[Chunk]:
    chunks = map(without_labels, read_chunks(file, C_COMMENTS))
    for chunk in chunks:
        body = skip_title(chunk, notes, decimal=radix == 10)
        if body.text:
            yield body
            yield from chunks


def _habits(file: DumpFile, radix: int | None, expects_words: bool) -> Habits:
    padded = False
    for chunk in _body(file, [], radix):
        if habits := find_habits(chunk, radix, expects_words=expects_words):
            return habits
        padded = padded or any(len(word) > 1 for word in split(chunk.text[:1000]))
    return Habits(16 if padded or expects_words else 10)


def write_plain(file: IO[bytes], array: StoredArray) -> None:
    """One word on each line."""
    for batch in batches(array):
        if array.radix == 10:
            numbers = array.storage.to_numbers(batch)
            is_real = np.issubdtype(numbers.dtype, np.floating)
            file.write(number_lines(numbers, (real_format(numbers.dtype) if is_real else "%d") + "\n"))
        else:
            file.write(join_columns(memory_digits(batch, array.storage, array.radix), b"\n"))
