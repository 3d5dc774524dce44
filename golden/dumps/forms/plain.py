"""Text with nothing but numbers: ``$readmemh``, ``$fdisplay``, ``printf`` and printed arrays."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import IO

import numpy as np

from ..contents import MAX_RANK, Contents
from .form import StoredArray
from .text.cells import Cells, check_cells
from .text.chunks import Chunk, line_ends
from .text.digits import batches, join_columns, memory_digits, number_lines, real_format
from .text.grammar import Grammar, Rows
from .text.tokens import Tokens

# What NumPy and PyTorch print around an array, or around each number of a list.
WRAPPING = re.compile(
    rb"^[ \t]*+(?:(?:[a-z_][\w.]*+|\{ *\"\w+\") *+[=:] *+)?(?:(?:array|tensor)\()?(?=\[)"
    rb"|\bnp\.\w++\(|'(?=\{)|(?<=[0-9.\]])\)"
    rb"|\b(?:dtype|shape|device|grad_fn|requires_grad)=[^\n]*",
    re.I | re.M,
)
_ELIDED = re.compile(rb"\.\.\.|\xe2\x80\xa6")


@dataclass(kw_only=True)
class Numbers(Grammar):
    """Every field is a value, or an ``@address``. ``is_array`` tells that brackets give the shape."""

    cells: Cells
    is_array: bool = False
    starts_empty: bool = False
    first_width: int = 0

    def rows(self) -> Iterator[Rows]:
        self._depth, self._openings = 0, np.zeros(MAX_RANK + 2, np.int64)
        return super().rows()

    def split(self, chunk: Chunk) -> Iterator[Rows]:
        chunk = self._unwrapped(chunk) if self.is_array else self.cells.plain(chunk)
        self._check_separators(chunk)
        tokens = Tokens.of(chunk)
        if b"@" not in chunk.text:
            yield Rows(tokens)
            return
        is_address = tokens.characters[tokens.starts] == ord("@")
        marked = tokens[is_address]
        firsts = np.flatnonzero(is_address) - np.arange(len(marked))
        yield Rows(tokens[~is_address], [replace(marked, starts=marked.starts + 1)], firsts)

    def _check_separators(self, chunk: Chunk) -> None:
        text = chunk.text
        if (colon := text.find(b":")) >= 0:
            line = text[text.rfind(b"\n", 0, colon) + 1 :].partition(b"\n")[0]
            raise chunk.error(colon, "a line of numbers", line, self.advice)
        check_cells(chunk, may_start_empty=self.starts_empty, advice="To read one column, give --column")

    def _unwrapped(self, chunk: Chunk) -> Chunk:
        text = chunk.text
        if elided := _ELIDED.search(text):
            advice = (
                "Save it with numpy.save, or print it after numpy.set_printoptions(threshold=sys.maxsize)"
            )
            raise chunk.error(elided.start(), "every value", "the ... of a shortened array", advice)
        if any(mark in text for mark in (b"(", b")", b"=", b":", b"'")):
            text = WRAPPING.sub(lambda found: line_ends(found[0]), text)
        characters = np.frombuffer(text, np.uint8)
        opens = characters[(characters == ord("[")) | (characters == ord("]"))] == ord("[")
        depths = self._depth + np.cumsum(np.where(opens, 1, -1))
        self._openings += np.bincount(depths[opens].clip(0, MAX_RANK + 1), minlength=MAX_RANK + 2)
        self._depth = int(depths[-1]) if len(depths) else self._depth
        return chunk.with_text(text)

    def finish(self, contents: Contents) -> Contents:
        """The first line may be a count, a shape, or the numbers of the columns."""
        first = contents.data[: self.first_width].tolist() if contents.kind == "numbers" else []
        is_shape = len(first) <= MAX_RANK and math.prod(first) == len(contents) - len(first)
        # Outside a table, one more zero at the start is a pipeline that is a beat late.
        is_table = len(first) > 1 or self.text.file.path.suffix.lower() == ".csv"
        is_numbering = is_table and contents.unknown is None and first == [*range(len(first))]
        return replace(contents, header_length=len(first)) if is_shape or is_numbering else contents

    def read(self) -> list[Contents]:
        arrays = super().read()
        counts = [*self._openings[self._openings > 0].tolist(), len(arrays[0])]
        shape = tuple(inner // outer for outer, inner in pairwise(counts))
        is_shaped = (
            len(arrays) == counts[0] == 1 and 2 < len(shape) <= MAX_RANK and math.prod(shape) == counts[-1]
        )
        return [replace(arrays[0], shape=shape)] if is_shaped else arrays


def write_plain(file: IO[bytes], array: StoredArray) -> None:
    """One word on each line."""
    for batch in batches(array):
        if array.radix == 10:
            numbers = array.storage.to_numbers(batch)
            is_real = np.issubdtype(numbers.dtype, np.floating)
            file.write(number_lines(numbers, (real_format(numbers.dtype) if is_real else "%d") + "\n"))
        else:
            file.write(join_columns(memory_digits(batch, array.storage, array.radix), b"\n"))
