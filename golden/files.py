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
        raise Macc9Error(f"{path} is a folder. Give the name of a file to write")
    if given.exists() and not given.is_file():
        yield given  # A device or a pipe, which a rename would destroy.
        return
    target = given.resolve()
    if target.parent.is_file():
        raise Macc9Error(f"{given.parent} is a file, so nothing can be written into it. Give another folder")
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
        raise Macc9Error(
            f"{path} holds binary data or UTF-16, but should be {what}. Check the name, or save the file as "
            "UTF-8"
        )
    if len(text) > limit:
        raise Macc9Error(f"{path} is too long: {what} may have at most {limit:,} characters. Check the name")
    return text
