"""Reading small text files, and writing files so that a failure leaves the old one whole."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import Macc9Error

StrPath = str | os.PathLike[str]

MAX_TEXT_LENGTH = 4 << 20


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
    if target.parent.is_file():
        raise Macc9Error(f"{given.parent}: expected a folder to write into, found a file")
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".partial-{secrets.token_hex(4)}{given.suffix}")
    try:
        yield scratch
        scratch.replace(target)
    except OSError as error:
        if str(error.filename) == str(scratch):
            error.filename = path
        raise
    finally:
        scratch.unlink(missing_ok=True)


def read_text(path: StrPath, what: str, limit: int = MAX_TEXT_LENGTH) -> str:
    """A text file of at most ``limit`` characters, with its line ends as ``\\n``."""
    with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(limit + 1)
    if "\0" in text:
        raise Macc9Error(f"{path}: expected {what} as UTF-8 text, found binary data or UTF-16")
    if len(text) > limit:
        raise Macc9Error(f"{path}: expected {what} of at most {limit:,} characters, found more")
    return text
