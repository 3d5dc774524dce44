"""What a file form is given, and what it has to provide."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple

from ...network import Array
from ..contents import Contents
from ..options import DumpOptions
from ..storage import Storage

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class DumpFile:
    """A file to read. ``on_progress`` takes the bytes read and the bytes in all."""

    path: Path
    options: DumpOptions
    max_words: int
    on_progress: Progress

    @cached_property
    def size(self) -> int:
        return self.path.stat().st_size

    @property
    def address_limit(self) -> int:
        """So that a small file cannot ask for a huge memory."""
        return max(self.max_words, self.size)


class StoredArray(NamedTuple):
    """Values to write, already in memory order. ``name`` and ``radix`` are for the forms that have one."""

    name: str
    values: Array
    storage: Storage
    radix: int = 10


class Form(NamedTuple):
    """The first of ``suffixes`` is the one that is written, and so is the first of ``radixes``."""

    suffixes: tuple[str, ...]
    read: Callable[[DumpFile], list[Contents]]
    write: Callable[[IO[bytes], StoredArray], None] | None = None
    radixes: tuple[int, ...] = ()
