"""Changes to a list of steps. Each gives a new list, which the one interpreter then runs."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

import numpy as np

from ...formats import FixedFormat, Overflow, Rounding
from ...formats.steps import (
    Add,
    Clamp,
    Divide,
    IfNegative,
    Multiply,
    MultiplyReal,
    Operand,
    Shift,
    Step,
    Steps,
    Table,
    Wrap,
    every_step,
    fit_steps,
    operand_bounds,
    tables_in,
)
from ...network import Array

# Extra fraction bits, which hold any usual slope that is a binary fraction.
_SLOPE_BITS = 12


def edited(steps: Steps, change: Callable[[Step], Steps]) -> Steps:
    """Each step replaced by the steps that ``change`` gives for it, inside branches too."""
    result: list[Step] = []
    for step in steps:
        if isinstance(step, IfNegative):
            step = IfNegative(*(edited(branch, change) for branch in step.branches))
        result += change(step)
    return tuple(result)


def spliced(steps: Steps, index: int, *new: Step, replacing: int = 0) -> Steps:
    return *steps[:index], *new, *steps[index + replacing :]


def mapped(operand: Operand, change: Callable[[Array], Array]) -> Operand:
    if isinstance(operand, Table):
        return Table(operand.name, change(operand.values.astype(np.int64)))
    return int(change(np.array(operand, object)))


def rounding_of(step: Step) -> Rounding | None:
    """``None`` for a step that loses no fraction."""
    if isinstance(step, Shift):
        return step.rounding if operand_bounds(step.bits)[1] > 0 else None
    return step.rounding if isinstance(step, Divide | MultiplyReal) else None


def rounding_places(steps: Steps) -> list[int]:
    return [index for index, step in enumerate(steps) if rounding_of(step)]


def with_rounding(steps: Steps, mode: Rounding) -> Steps:
    def change(step: Step) -> Steps:
        is_rounding = isinstance(step, Shift | Divide | MultiplyReal) and rounding_of(step)
        return (replace(step, rounding=mode),) if is_rounding else (step,)  # type: ignore[type-var]

    return edited(steps, change)


def word_of(step: Step, output: FixedFormat) -> FixedFormat | None:
    """The word that ``step`` makes its values fit, if that is what it does."""
    if isinstance(step, Wrap):
        return FixedFormat(min(step.bits, 64), overflow=Overflow.WRAP, signed=step.signed)
    if not (isinstance(step, Clamp) and isinstance(step.low, int) and isinstance(step.high, int)):
        return None
    signed = output.signed if step.high == output.highest else step.low < 0
    bits = step.high.bit_length() + signed
    if step.high & (step.high + 1) or not 1 < bits <= 64:
        return None
    overflow = Overflow.SYMMETRIC if step.low == -step.high else Overflow.SATURATE
    return FixedFormat(bits, overflow=Overflow.ZERO if step.to_zero else overflow, signed=signed)


def with_overflow(step: Step, output: FixedFormat, mode: Overflow, more_bits: int = 0) -> Steps:
    """A relu that shares a clamp with the saturation stays."""
    word = word_of(step, output)
    if word is None or (word.overflow is mode and not more_bits):
        return (step,)
    has_relu = isinstance(step, Clamp) and isinstance(step.low, int) and step.low > word.lowest
    relu = (Clamp(step.low),) if isinstance(step, Clamp) and has_relu else ()
    return *relu, *fit_steps(replace(word, bits=min(word.bits + more_bits, 64), overflow=mode))


def without_wrapping(steps: Steps) -> Steps:
    return edited(steps, lambda step: () if isinstance(step, Wrap) else (step,))


def without_limits(steps: Steps) -> Steps:
    return edited(steps, lambda step: () if isinstance(step, Wrap | Clamp) else (step,))


def after_bias(steps: Steps) -> int:
    """The first place at which the bias has joined."""
    return max((index + 1 for index, step in enumerate(steps) if "bias" in tables_in((step,))), default=0)


def with_finer_input(steps: Steps, bits: int) -> Steps:
    """The steps for values with so many more fraction bits, which are kept up to the first rounding."""

    def finer(operand: Operand) -> Operand:
        return mapped(operand, lambda values: values << bits)

    for index, step in enumerate(steps):
        if isinstance(step, Shift) and rounding_of(step):
            return spliced(
                steps, index, replace(step, bits=mapped(step.bits, lambda n: n + bits)), replacing=1
            )
        if isinstance(step, MultiplyReal):
            factors = replace(step.factors, values=np.ldexp(step.factors.values, -bits))
            return spliced(steps, index, replace(step, factors=factors), replacing=1)
        if isinstance(step, Add):
            steps = spliced(steps, index, Add(finer(step.value)), replacing=1)
        elif isinstance(step, Wrap):
            steps = spliced(steps, index, replace(step, bits=step.bits + bits), replacing=1)
        elif not all(isinstance(one, IfNegative | Multiply | Shift) for one in every_step((step,))):
            return spliced(steps, index, Shift(bits))
    return *steps, Shift(bits)


def without_activation(steps: Steps, output: FixedFormat, zero: int) -> tuple[Steps, int]:
    """The steps with negative values treated as positive ones are, and where the activation stood."""
    linear: list[Step] = []
    place = None
    for step in steps:
        if isinstance(step, IfNegative):
            place = len(linear) if place is None else place
            linear += step.otherwise
        elif isinstance(step, Clamp) and step.low in (0, zero) and step.low != output.lowest:
            if step.high is not None:
                linear.append(replace(step, low=output.lowest if step.high == output.highest else None))
        else:
            linear.append(step)
    return tuple(linear), after_bias(tuple(linear)) if place is None else place


def with_slope(steps: Steps, place: int, slope: Fraction, rounding: Rounding | None) -> Steps:
    """Linear ``steps`` with a slope at ``place``. With no ``rounding``, the next one rounds for it too."""
    if rounding is not None:
        leaky = IfNegative((Multiply(slope.numerator), Divide(slope.denominator, rounding)))
        return spliced(steps, place, leaky)
    leaky = IfNegative((Multiply(round(slope * (1 << _SLOPE_BITS))),), (Multiply(1 << _SLOPE_BITS),))
    return *steps[:place], leaky, *with_finer_input(steps[place:], _SLOPE_BITS)
