"""The golden model's steps on symbolic integers. test_steps.py holds this to their interpreter."""

from operator import mul

import numpy as np

from macc9.golden.formats.modes import Rounding, rounding_offsets
from macc9.golden.formats.steps import Add, Clamp, IfNegative, Multiply, MultiplyReal, Shift, Table, Wrap

from .verdicts import NotProved
from .words import Word, choose

FLOAT32_DIGITS = 24


def after_steps(steps, value, tables, multiply=mul):
    """``tables`` has a word for the name of each table. For a float32 factor ``a / 2**b`` it has both words.

    Every product comes from ``multiply``, so that a proof can cut there.
    """

    def word(operand):
        return tables[operand.name] if isinstance(operand, Table) else Word.of(operand)

    for step in steps:
        match step:
            case Add():
                value = value + word(step.value)
            case Multiply():
                value = multiply(value, word(step.factor))
            case MultiplyReal(offset=0) if step.factors.values.dtype == np.float32:
                significand, bits = word(step.factors)
                value = _shifted(_in_float32(multiply(_in_float32(value), significand)), bits, step.rounding)
            case Shift(bits=Table()):
                value = _shifted(value, word(step.bits), step.rounding)
            case Shift():
                bits = int(step.bits)
                value = _rounded(value, bits, step.rounding) if bits > 0 else value << -bits
            case Wrap():
                value = Word(value.resized(step.bits).term, signed=step.signed)
            case Clamp():
                kept = value
                if step.low is not None:
                    kept = choose(kept < word(step.low), word(step.low), kept)
                if step.high is not None:
                    kept = choose(kept > word(step.high), word(step.high), kept)
                value = choose(kept == value, value, 0) if step.to_zero else kept
            case IfNegative():
                value = choose(
                    value < 0, *(after_steps(each, value, tables, multiply) for each in step.branches)
                )
            case _:
                raise NotProved(f"the proofs have no rule for the step '{step}'")
    return value


def _in_float32(value):
    """The nearest float32, which is a whole number too."""
    size, nearest = choose(value < 0, -value, value), value
    for dropped in range(1, value.width - FLOAT32_DIGITS + 1):
        rounded = _rounded(value, dropped, Rounding.HALF_EVEN) << dropped
        nearest = choose(size[FLOAT32_DIGITS + dropped - 1], rounded, nearest)
    return nearest


def _shifted(value, bits, rounding):
    unrounded = value << (-bits)[: bits.width] if bits.signed else value
    return choose(bits > 0, _rounded(value, bits, rounding), unrounded)


def _rounded(value, bits, rounding):
    offset, if_negative = rounding_offsets((Word.of(1) if isinstance(bits, Word) else 1) << bits, rounding)
    if rounding is Rounding.HALF_EVEN:
        return value + offset + (value >> bits)[0] >> bits
    return value + choose(value < 0, if_negative, offset) >> bits
