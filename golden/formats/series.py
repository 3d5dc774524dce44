"""The exponential and the reciprocal in 32-bit fixed point, with the bits that TFLite's kernels give.

Arguments are int64 arrays of 32-bit words. Results have 31 fraction bits.
"""

import math

import numpy as np

from .modes import Codes

ONE = 1 << 31


def high(a: Codes | int, b: Codes | int) -> Codes:
    """The product of two words, less 31 fraction bits, with ties up."""
    return (np.multiply(a, b) + (ONE >> 1)) >> 31


def down(values: Codes, bits: Codes | int) -> Codes:
    """A right shift, with ties away from zero."""
    return np.sign(values) * ((np.abs(values) + (1 << bits >> 1)) >> bits)


def saturate(values: Codes) -> Codes:
    return np.minimum(np.maximum(values, -ONE), ONE - 1)


def exponential(x: Codes, integer_bits: int) -> Codes:
    """``exp(x)`` for ``x <= 0``: a polynomial on the last quarter, times a factor for each bit above it."""
    quarter = 1 << 29 - integer_bits
    part = x % quarter - quarter
    u = (part << integer_bits) + (ONE >> 3)
    u2 = high(u, u)
    series = u + down(high(down(high(u2, u2), 2) + high(u2, u), round(ONE / 3)) + u2, 1)
    centre = round(ONE * math.exp(-1 / 8))
    result = centre + high(centre, series)
    for power in range(-2, integer_bits):
        is_set = (part - x) >> (31 - integer_bits + power) & 1
        result = np.where(is_set, high(result, round(ONE * math.exp(-(2.0**power)))), result)
    return np.where(x == 0, ONE - 1, result)


def _twice_reciprocal(x: Codes) -> Codes:
    """``2 / (1 + x)`` with 29 fraction bits, by three steps of Newton's method."""
    one, half_divisor = 1 << 29, (x + ONE) >> 1
    guess = round(one * 48 / 17) + high(half_divisor, round(-one * 32 / 17))
    for _ in range(3):
        guess = guess + saturate(4 * high(guess, one - high(half_divisor, guess)))
    return guess


def reciprocal(x: Codes) -> Codes:
    """``1 / (1 + x)``, for ``x`` from 0 to 1."""
    return saturate(2 * _twice_reciprocal(x))


def logistic(x: Codes, integer_bits: int) -> Codes:
    upper = reciprocal(exponential(-np.abs(x), integer_bits))
    return np.where(x == 0, ONE >> 1, np.where(x < 0, ONE - 1 - upper, upper))


def tanh(x: Codes, integer_bits: int) -> Codes:
    return np.sign(x) * saturate(
        4 * (_twice_reciprocal(exponential(-np.abs(x), integer_bits + 1)) - (1 << 29))
    )
