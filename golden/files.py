"""Writing files so that a failure or Ctrl-C leaves the old one whole."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import Macc9Error

StrPath = str | os.PathLike[str]


@contextmanager
def atomic_path(path: StrPath) -> Iterator[Path]:
    """Give a scratch path with the same suffix, which replaces ``path`` if the block succeeds."""
    given = Path(path)
    if given.is_dir():
        raise Macc9Error(f"{path}: expected a file to write, found a folder")
    if given.exists() and not given.is_file():
        yield given  # A device or a pipe, which a rename would destroy.
        return
    target = given.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".partial-{secrets.token_hex(4)}{given.suffix}")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
