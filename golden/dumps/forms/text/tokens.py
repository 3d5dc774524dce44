"""The numbers in a chunk of text. Tokens of one length are converted together, as a matrix of bytes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ....errors import Macc9Error
from ....network import Array
from ...contents import printed_precision
from ...options import MAX_WORD_BITS
from .chunks import MAX_TOKEN_LENGTH, Chunk

SEPARATORS = b' \t\n\v\f,;:|[]{}"\x1a'
DECIMAL = re.compile(rb"[-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf|infinity|nan)", re.I)
RADIX_NAMES = {2: "binary", 8: "octal", 10: "decimal", 16: "hexadecimal"}

_UNKNOWN, _INVALID = 16, 255
_DIGITS = np.full(256, _INVALID, np.uint8)
for _letters in (b"0123456789abcdef", b"0123456789ABCDEF"):
    _DIGITS[list(_letters)] = range(16)
_DIGITS[list(b"xXzZuU?")] = _UNKNOWN
_IN_TOKEN = bytes(byte not in SEPARATORS for byte in range(256))
_FLOAT32_DIGITS = 6
_INT64_DIGITS = 18
_MAX_DECIMAL_LENGTH = 400
_MIN_ALIGNED_WORDS = 16
_XXD_PLAIN_DIGITS = 60


class Piece(NamedTuple):
    """Values as :class:`Contents` holds them: words if ``bits`` is given, else numbers."""

    data: Array
    unknown: Array | None
    last_line: int
    bits: int | None = None
    places: Array | None = None


@dataclass(frozen=True)
class Tokens:
    chunk: Chunk
    starts: Array
    ends: Array

    @classmethod
    def of(cls, chunk: Chunk) -> "Tokens":
        inside = np.frombuffer(b"\0" + chunk.text.translate(_IN_TOKEN) + b"\0", bool)
        edges = np.flatnonzero(inside[1:] != inside[:-1])
        return cls(chunk, edges[::2], edges[1::2])

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, which: Array | slice) -> "Tokens":
        return replace(self, starts=self.starts[which], ends=self.ends[which])

    @property
    def characters(self) -> Array:
        return np.frombuffer(self.chunk.text, np.uint8)

    @property
    def last_line(self) -> int:
        return self.chunk.line_at(int(self.starts[-1]) if len(self) else 0)

    def text(self, index: int) -> bytes:
        return self.chunk.text[self.starts[index] : self.ends[index]]

    def texts(self) -> list[bytes]:
        text = self.chunk.text
        return [text[start:end] for start, end in zip(self.starts.tolist(), self.ends.tolist(), strict=True)]

    def error(self, index: int, expected: str, advice: str = "") -> Macc9Error:
        return self.chunk.error(int(self.starts[index]), expected, self.text(index), advice)

    def lines(self, which: Array | slice = slice(None)) -> Array:
        line_ends = np.flatnonzero(self.characters == ord("\n"))
        return self.chunk.line + np.searchsorted(line_ends, self.starts[which])

    def by_length(self) -> Iterator[tuple[Array, Array]]:
        """The indices of the tokens of each length, and their characters."""
        lengths = self.ends - self.starts
        if lengths.max(initial=0) > MAX_TOKEN_LENGTH:
            raise self.error(int(lengths.argmax()), f"a number of at most {MAX_TOKEN_LENGTH:,} characters")
        for length in np.flatnonzero(np.bincount(lengths)):
            indices = np.flatnonzero(lengths == length)
            yield indices, sliding_window_view(self.characters, int(length))[self.starts[indices]]


def parse(tokens: Tokens, radix: int) -> Piece:
    return parse_decimals(tokens) if radix == 10 else parse_words(tokens, radix)


def check_aligned(tokens: Tokens, radix: int) -> None:
    """Where words set their own width, a lone long one is a slip, and not a wider memory."""
    lengths = tokens.ends - tokens.starts
    if radix == 10 or len(tokens) < 2:
        return
    if lengths[-1] < lengths[0] and (lengths[:-1] == _XXD_PLAIN_DIGITS).all():
        raise tokens.error(-1, "a word as long as the others", "If xxd printed it, leave out its -p")
    usual, longest = int(lengths.min()), int(lengths.argmax())
    is_extended = lengths[longest] in (8, 16) and tokens.text(longest).lower().startswith(b"ffff")
    is_lone = (
        len(tokens) >= _MIN_ALIGNED_WORDS and 0 < np.count_nonzero(lengths > usual) <= 1 + len(tokens) // 1000
    )
    if usual > 1 and is_lone and not is_extended:
        raise tokens.error(longest, f"a word of {usual} digits, like the others")


def parse_words(tokens: Tokens, radix: int) -> Piece:
    """Words in radix 2, 8 or 16, as wide as the longest."""
    digit_bits, lengths = radix.bit_length() - 1, tokens.ends - tokens.starts
    bits = digit_bits * int(lengths.max(initial=1))
    if bits >= MAX_WORD_BITS + digit_bits:
        raise tokens.error(int(lengths.argmax()), f"a word of at most {MAX_WORD_BITS} bits")
    words = np.zeros((len(tokens), -(-bits // 8)), np.uint8)
    unknown, bad = None, []
    for indices, characters in tokens.by_length():
        digits = _DIGITS[characters[:, ::-1]]
        if digits.max() >= radix:
            flags = digits == _UNKNOWN
            bad += indices[((digits >= radix) & ~flags).any(axis=1)][:1].tolist()
            unknown = np.zeros_like(words) if unknown is None else unknown
            masks = _pack_digits(flags * np.uint8(radix - 1), digit_bits)
            unknown[indices, : masks.shape[1]] = masks
            # As in Verilog, a lone x stands for a whole word of them.
            unknown[indices[flags.all(axis=1)]] = 255
            digits[flags] = 0
        rows = _pack_digits(digits, digit_bits)
        words[indices, : rows.shape[1]] = rows
    if bad:
        raise tokens.error(min(bad), f"{RADIX_NAMES[radix]} digits")
    return Piece(words, unknown, tokens.last_line, bits)


def _pack_digits(digits: Array, digit_bits: int) -> Array:
    """Rows of digits, the least significant first, as rows of bytes."""
    if digit_bits == 4:
        packed = digits[:, ::2].copy()
        packed[:, : digits.shape[1] // 2] |= digits[:, 1::2] << 4
        return packed
    if digit_bits > 1:
        digits = np.unpackbits(digits[..., None], axis=2, count=digit_bits, bitorder="little")
    return np.packbits(digits.reshape(len(digits), -1), axis=1, bitorder="little")


def parse_addresses(tokens: Tokens, radix: int, limit: int | None = None) -> Array:
    """As int64, in which the highest 64-bit addresses are negative."""
    expected = "an address" if limit is None else f"an address below {limit:,}"
    if (lengths := tokens.ends - tokens.starts).min(initial=1) < 1:
        raise tokens.error(int(lengths.argmin()), expected)
    piece = parse(tokens, radix)
    if piece.bits is None:
        bad = ~((piece.data >= 0) & (piece.data <= 2.0**63)) | (piece.data != np.floor(piece.data))
        addresses = np.where(bad, 0, piece.data).astype(np.int64)
    else:
        bad, low = piece.data[:, 8:].any(axis=1), piece.data[:, :8]
        addresses = np.pad(low, ((0, 0), (0, 8 - low.shape[1]))).view("<i8").reshape(-1)
    if piece.unknown is not None:
        bad |= piece.unknown.reshape(len(tokens), -1).any(axis=1)
    if limit is not None:
        bad |= (addresses < 0) | (addresses >= limit)
    if bad.any():
        raise tokens.error(int(bad.argmax()), expected)
    return addresses


def parse_decimals(tokens: Tokens) -> Piece:
    """Integers in the narrowest type that holds them, or reals if any token is one."""
    unknown = np.zeros(len(tokens), bool)
    groups, bad, places = [], [], None
    for indices, characters in tokens.by_length():
        if (starts_unknown := _DIGITS[characters[:, 0]] == _UNKNOWN).any():
            flags = starts_unknown & (_DIGITS[characters] == _UNKNOWN).all(axis=1)
            unknown[indices[flags]] = True
            characters[flags] = ord("0")
        values = _integers(characters)
        if values is None:
            values, first_bad = _reals(characters)
            bad += indices[first_bad].tolist()
            places = np.zeros(len(tokens), np.int8) if places is None else places
            places[indices] = _places(characters)
        groups.append((indices, values))
    if bad:
        raise tokens.error(min(bad), "a decimal number")
    data = np.empty(len(tokens), _narrowest(groups, places))
    for indices, values in groups:
        data[indices] = values
    return Piece(data, unknown if unknown.any() else None, tokens.last_line, places=places)


def _integers(characters: Array) -> Array | None:
    digits = characters - np.uint8(ord("0"))
    negative = characters[:, 0] == ord("-")
    if digits.shape[1] > 1:
        digits[negative | (characters[:, 0] == ord("+")), 0] = 0
    if digits.max() > 9 or digits.shape[1] > _MAX_DECIMAL_LENGTH:
        return None
    if digits.shape[1] > _INT64_DIGITS:
        exact = [int(row.tobytes()) for row in characters]
        fits = [
            dtype
            for dtype in (np.int64, np.uint64)
            if np.iinfo(dtype).min <= min(exact) <= max(exact) <= np.iinfo(dtype).max
        ]
        return np.array(exact, fits[0]) if fits else None
    values = digits[:, 0].astype(np.int64)
    for column in digits.T[1:]:
        values *= 10
        values += column
    return np.negative(values, out=values, where=negative)


def _reals(characters: Array) -> tuple[Array, list[int]]:
    """The values, and the index of the first token that is no number, if any."""
    strings = characters.view(f"S{characters.shape[1]}").reshape(-1)
    if characters.min() > 0 and not (characters == ord("_")).any():
        try:
            with np.errstate(over="ignore"):
                return strings.astype(np.float64), []
        except ValueError:
            pass
    values = np.empty(len(strings))
    for index, row in enumerate(characters):
        text = row.tobytes().removesuffix(b"(ind)")  # Microsoft's C prints -nan(ind).
        if not DECIMAL.fullmatch(text):
            return values, [index]
        values[index] = float(text)
    return values, []


def _places(characters: Array) -> Array:
    """The decimal place of each number's last digit. It is negative for ``1.5e+3``."""
    length = characters.shape[1]
    point, exponent = _first(characters == ord(".")), _first(characters | 0x20 == ord("e"))
    places = np.maximum(exponent - point - 1, 0)
    if (exponent < length).any():
        power = np.zeros(len(characters), np.int64)
        for column in range(max(1, length - 4), length):
            digit = characters[:, column] - np.uint8(ord("0"))
            power = np.where((column > exponent) & (digit < 10), 10 * power + digit, power)
        sign = characters[np.arange(len(characters)), np.minimum(exponent + 1, length - 1)]
        places += np.where(sign == ord("-"), power, -power)
    return places.clip(-128, 127)


def _first(flags: Array) -> Array:
    """The column of each row's first flag, or the number of columns."""
    columns = np.flatnonzero(flags[0])
    if len(columns) == 1 and flags[:, columns[0]].all():
        return np.full(len(flags), columns[0])
    return (
        np.where(flags.any(axis=1), flags.argmax(axis=1), flags.shape[1])
        if flags.any()
        else np.full(len(flags), flags.shape[1])
    )


def _narrowest(groups: list[tuple[Array, Array]], places: Array | None) -> np.dtype[np.generic]:
    if places is not None:
        sizes = (np.abs(values[np.isfinite(values)]).max(initial=0) for _, values in groups)
        printed = (
            printed_precision(values, places[which]) for which, values in groups if values.dtype.kind == "f"
        )
        is_short = (
            all(one is None or one.digits <= _FLOAT32_DIGITS for one in printed) and max(sizes) < 1 << 24
        )
        return np.dtype(np.float32 if is_short else np.float64)
    low = min((int(values.min()) for _, values in groups), default=0)
    high = max((int(values.max()) for _, values in groups), default=0)
    return np.dtype(np.uint64) if high >> 63 > 0 else np.min_scalar_type(min(low, -high - 1, -1))
