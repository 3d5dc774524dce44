"""Values as lines of text, a batch at a time."""

from collections.abc import Iterator

import numpy as np

from ....network import Array
from ...storage import Storage
from ..form import StoredArray

_BATCH_WORDS = 1 << 16
_CHARACTERS = np.frombuffer(b"0123456789abcdef", np.uint8)


def batches(array: StoredArray) -> Iterator[Array]:
    flat, pack = array.values.reshape(-1), array.storage.pack
    step = _BATCH_WORDS // pack * pack
    for start in range(0, len(flat), step):
        yield flat[start : start + step]


def word_digits(words: Array, bits: int, radix: int) -> Array:
    """Rows of little-endian bytes as rows of characters, in radix 2, 8 or 16."""
    digit_bits = radix.bit_length() - 1
    count = -(-bits // digit_bits)
    if radix == 16:
        digits = np.stack([words & 15, words >> 4], axis=2).reshape(len(words), -1)[:, :count]
    else:
        flags = np.unpackbits(words, axis=1, count=count * digit_bits, bitorder="little")
        digits = np.packbits(flags.reshape(len(words), count, digit_bits), axis=2, bitorder="little")[..., 0]
    return _CHARACTERS[digits[:, ::-1]]


def memory_digits(values: Array, storage: Storage, radix: int) -> Array:
    """Each word's bit pattern as a row of characters. Decimal ones are unsigned, and padded with spaces."""
    if radix != 10:
        return word_digits(storage.to_words(values), storage.word_bits, radix)
    width = len(str(1 << storage.word_bits))
    text = number_lines(storage.to_unsigned(values), f"%{width}d")
    return np.frombuffer(text, np.uint8).reshape(-1, width)


def join_columns(*columns: Array | bytes) -> bytes:
    """Rows of characters side by side. Bytes repeat on every row."""
    rows = max(len(column) for column in columns if not isinstance(column, bytes))
    return np.hstack(
        [np.tile(np.frombuffer(c, np.uint8), (rows, 1)) if isinstance(c, bytes) else c for c in columns]
    ).tobytes()


def real_format(dtype: np.dtype[np.generic]) -> str:
    """Enough digits to give back the same bits."""
    return "%.16e" if dtype == np.float64 else "%.8e"


def number_lines(numbers: Array, format: str) -> bytes:
    return (format * len(numbers) % tuple(numbers.tolist())).encode()
