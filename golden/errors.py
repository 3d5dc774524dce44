"""What macc9 raises and warns about when a user can fix the cause."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

__all__ = ["Macc9Error", "Macc9Warning"]


class Macc9Error(Exception):
    """Bad input or a missing tool. The message names the file, the place, and what was expected."""


class Macc9Warning(UserWarning):
    """Something was ignored or assumed, and the work went on."""


def warn(message: str) -> None:
    warnings.warn(message, Macc9Warning, stacklevel=3)


@contextmanager
def errors_at(place: object) -> Iterator[None]:
    """Put ``place`` in front of the message of a :class:`Macc9Error` raised inside."""
    try:
        yield
    except Macc9Error as error:
        raise Macc9Error(f"{place}: {error}") from None


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def brief_names(text: str) -> str:
    """``text`` with each long chain of names cut to its first: TFLite joins fused names with ``;``."""
    return re.sub(r"(?<=[^\s;]);[^\s,']{19,}[^\s,'.:]", ";...", text)


def shorten(text: str, length: int = 40) -> str:
    """A user's text, quoted and cut to fit in a message."""
    return repr(text if len(text) <= length else text[: length - 3] + "...")
