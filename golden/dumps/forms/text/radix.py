"""The radix of a file's numbers. It is chosen once, and every number in the file must then obey it."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .tokens import DECIMAL, Tokens

LETTERS = {"b": 2, "o": 8, "d": 10, "h": 16, "x": 16}

_SAMPLE = 2048
# So many different words in hexadecimal would have a letter among them.
_ENOUGH_FOR_DECIMAL = 12
_WORD = re.compile(rb"[0-9a-f]+")
_PREFIX = re.compile(rb"0(x)[0-9a-f]|0(b)[01]{3,}$|[0-9]*'s?([bodh])")
_TELLS = bytes(byte not in b"0xXzZuU?_" for byte in range(256))


class Radix(NamedTuple):
    """``is_prefixed`` tells that numbers begin with ``0x``, ``0b`` or Verilog's ``8'h``."""

    base: int
    is_prefixed: bool = False

    def digits(self, tokens: Tokens) -> Tokens:
        """The tokens without their prefixes, and without Verilog's ``_``."""
        text, starts, ends = tokens.chunk.text, tokens.starts, tokens.ends
        if self.is_prefixed and len(tokens):
            lower = np.frombuffer(text.lower() + b"\0\0\0", np.uint8)
            quotes = np.append(np.flatnonzero(lower == ord("'")), len(text))
            quote = quotes[np.searchsorted(quotes, starts)]
            is_verilog = (quote < ends) & (lower[starts] != ord("-"))
            mark = np.where(is_verilog, quote + 1 + (lower[quote + 1] == ord("s")), starts + 1)
            marks = [ord(letter) for letter, base in LETTERS.items() if base == self.base]
            has_prefix = (is_verilog | (lower[starts] == ord("0"))) & np.isin(lower[mark], marks)
            starts = np.where(has_prefix & (mark + 1 < ends), mark + 1, starts)
        if self.base == 10 or b"_" not in text:
            return replace(tokens, starts=starts)
        dropped = np.flatnonzero(tokens.characters == ord("_"))
        dropped = dropped[~np.isin(dropped, starts)]
        chunk = tokens.chunk.with_text(np.delete(tokens.characters, dropped).tobytes())
        return Tokens(chunk, starts - np.searchsorted(dropped, starts), ends - np.searchsorted(dropped, ends))


def telling_words(tokens: Tokens) -> set[bytes]:
    """An even sample of the tokens. It is empty if all are zeros and X, which read the same in any radix."""
    tells = np.frombuffer(tokens.chunk.text.translate(_TELLS) + b"\0", bool)
    bounds = np.stack([tokens.starts, tokens.ends], axis=1).reshape(-1)
    telling = tokens[np.logical_or.reduceat(tells, bounds)[::2]] if len(tokens) else tokens
    words = set(telling[:: len(telling) // _SAMPLE | 1].texts())
    return words and words | set(tokens[:: len(tokens) // _SAMPLE | 1].texts())


def find_radix(sample: Iterable[bytes], stated: int | None, usual: int | None) -> Radix | None:
    """``usual`` is for digits that any radix has. ``None`` if nothing tells.

    Most of the words decide, so that one bad digit is an error on its line and not a change of radix.
    """
    words = {word.lower().replace(b"_", b"") for word in sample}
    prefixes = [found[found.lastindex or 0] for found in map(_PREFIX.match, words) if found]
    if 2 * len(prefixes) > len({word for word in words if word.strip(b"0xzu?")}):
        base = LETTERS[max(sorted(set(prefixes)), key=prefixes.count).decode()]
        if stated in (None, base):
            return Radix(base, is_prefixed=True)
    base_found = stated or _base({word for word in words if not re.search(rb"[xzu?]", word)}, usual)
    return Radix(base_found) if base_found else None


def _base(words: set[bytes], usual: int | None) -> int | None:
    digits = set(filter(bytes.isdigit, words))
    lettered = set(filter(_WORD.fullmatch, words - digits))
    signed_or_real = set(filter(DECIMAL.fullmatch, words - digits - lettered))
    if signed_or_real and len(signed_or_real) >= max(len(lettered), len(digits) / 10 * (usual == 16)):
        return 10
    bits = {word for word in digits if not word.strip(b"01")}
    is_binary = max(map(len, bits), default=0) > 2 and len(bits) >= max(3, 0.75 * len(words))
    if (is_binary and usual != 10) or (usual == 2 and bits == words):
        return 2
    if usual in (2, 16) or 20 * len(lettered) > len(words):
        return 16
    lengths = set(map(len, digits))
    if usual == 10 or len(digits) > _ENOUGH_FOR_DECIMAL or len(lengths) != 1 or lengths == {1}:
        return 10
    return 16 if any(word.startswith(b"0") for word in digits) else None
