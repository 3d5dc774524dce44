"""The golden model's steps on symbolic integers. test_steps.py holds this to their interpreter."""

from macc9.golden.formats.modes import Rounding, rounding_offsets
from macc9.golden.formats.steps import Add, Clamp, IfNegative, Multiply, Shift, Table, Wrap

from .verdicts import NotProved
from .words import Word, choose


def after_steps(steps, value, tables):
    """``tables`` has a word for the name of each table."""

    def word(operand):
        return tables[operand.name] if isinstance(operand, Table) else Word.of(operand)

    for step in steps:
        match step:
            case Add():
                value = value + word(step.value)
            case Multiply():
                value = value * word(step.factor)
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
                value = choose(value < 0, *(after_steps(each, value, tables) for each in step.branches))
            case _:
                raise NotProved(f"the proofs have no rule for the step '{step}'")
    return value


def _shifted(value, bits, rounding):
    unrounded = value << (-bits)[: bits.width] if bits.signed else value
    return choose(bits > 0, _rounded(value, bits, rounding), unrounded)


def _rounded(value, bits, rounding):
    offset, if_negative = rounding_offsets((Word.of(1) if isinstance(bits, Word) else 1) << bits, rounding)
    if rounding is Rounding.HALF_EVEN:
        return value + offset + (value >> bits)[0] >> bits
    return value + choose(value < 0, if_negative, offset) >> bits
