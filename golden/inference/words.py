"""The integers that a file's words could stand for, where the file does not record their type."""

from typing import NamedTuple

from ..dumps.contents import Contents
from ..dumps.storage import container_bits
from ..formats import Codes, FixedFormat, wrap
from ..formats.steps import bounds_of, signed_bits

_WIDEST_TELLING_TYPE = 16
_FULL = 0.995


class Reading(NamedTuple):
    """``is_guess`` tells that the same words could be other numbers."""

    values: Codes
    format: FixedFormat
    is_guess: bool = False


def pattern_readings(patterns: Codes, bits: int) -> list[Reading]:
    """For the unsigned ``patterns`` in words of that width, the most usual first.

    Three hex digits may hold 9 to 12 bits, and then the highest bit that is ever set may be the sign.
    """
    used = bounds_of(patterns)[1].bit_length()
    whole = Reading(patterns, FixedFormat(bits, signed=used < bits))
    if used <= max(bits - 4, 1):
        return [whole]
    signed = Reading(wrap(patterns, used), FixedFormat(used), is_guess=True)
    return [signed, whole._replace(is_guess=True)] if used == bits else [whole, signed]


def number_format(values: Codes, contents: Contents | None, least_bits: int) -> FixedFormat:
    """The recorded type, or else the first of the usual widths that holds the values."""
    dtype = values.dtype if contents is None else contents.data.dtype if contents.typed else None
    if dtype is not None and dtype.kind in "iu" and dtype.itemsize < 8:
        return FixedFormat(8 * dtype.itemsize, signed=dtype.kind == "i")
    return fitting_format(values, least_bits)


def fitting_format(values: Codes, least_bits: int) -> FixedFormat:
    low, high = bounds_of(values)
    if low >= 0 and high.bit_length() in (8, 16) and high.bit_length() >= least_bits:
        return FixedFormat(high.bit_length(), signed=False)
    return FixedFormat(min(max(container_bits(signed_bits(low, high)), least_bits), 64))


def likely_output(y: Reading, x: Codes) -> FixedFormat:
    """The type that the design's outputs probably have. A wide type in a file is often only a container."""
    fitting = fitting_format(y.values, min(fitting_format(x, 8).bits, _WIDEST_TELLING_TYPE))
    is_container = y.format.bits > fitting.bits and y.format.bits in (16, 32, 64)
    # An input that reaches the ends of an unusual width shows the width of the design's data.
    (low, high), bits = bounds_of(x), signed_bits(*bounds_of(x))
    is_full = bits % 8 > 1 and max(-low, high + 1) > _FULL * 2 ** (bits - 1)
    if is_full and y.format.bits in (16, 32, 64) and 0 <= bits - signed_bits(*bounds_of(y.values)) <= 1:
        return FixedFormat(bits)
    return fitting if is_container else y.format
