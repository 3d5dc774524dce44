"""The rare things that integer steps can do: saturate, wrap, and meet a rounding tie."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from ....golden.formats import Rounding, widen
from ....golden.formats.steps import (
    Bounds,
    Clamp,
    Divide,
    IfNegative,
    MultiplyReal,
    Shift,
    Step,
    Steps,
    Wrap,
    bounds_after,
    follow_steps,
    operand_bounds,
    run_steps,
)
from ....golden.network import Array

SATURATES_UP, SATURATES_DOWN = "saturation upwards", "saturation downwards"
WRAPS_UP, WRAPS_DOWN = "wrapping upwards", "wrapping downwards"
TIE_ABOVE, TIE_BELOW = "rounding ties above zero", "rounding ties below zero"
CUT_AT_ZERO, NEGATIVE_BRANCH = "values cut at zero", "negative values at the activation"
TIES = (TIE_ABOVE, TIE_BELOW)

_NEAREST = frozenset(Rounding) - {Rounding.FLOOR, Rounding.TO_ZERO}


def _rounds_to_nearest(step: Step) -> bool:
    is_exact = isinstance(step, Shift) and operand_bounds(step.bits)[1] <= 0
    return isinstance(step, Shift | Divide | MultiplyReal) and step.rounding in _NEAREST and not is_exact


def _lower_limit_event(step: Clamp) -> str:
    return CUT_AT_ZERO if step.low == 0 else SATURATES_DOWN


def events_in(steps: Steps, values: Array) -> Iterator[tuple[str, Array]]:
    """Each event of each step, and for which values it happens."""
    for step, after in follow_steps(steps, values):
        if isinstance(step, IfNegative):
            yield NEGATIVE_BRANCH, values < 0
            for branch, taken in zip(step.branches, (values < 0, values >= 0), strict=True):
                yield from ((event, mask & taken) for event, mask in events_in(branch, values))
        elif isinstance(step, Clamp):
            kept = run_steps((replace(step, to_zero=False),), values) if step.to_zero else after
            yield from ((SATURATES_UP, kept < values), (_lower_limit_event(step), kept > values))
        elif isinstance(step, Wrap):
            yield from ((WRAPS_UP, after < values), (WRAPS_DOWN, after > values))
        elif _rounds_to_nearest(step):
            up, down = (
                run_steps((replace(cast(Shift, step), rounding=mode),), values)
                for mode in (Rounding.HALF_UP, Rounding.HALF_DOWN)
            )
            yield from ((TIE_ABOVE, (up != down) & (values > 0)), (TIE_BELOW, (up != down) & (values < 0)))
        values = widen(after, 64) if after.dtype != object else after


def possible_events(steps: Steps, bounds: Bounds) -> Iterator[str]:
    """The events that the bounds on the values do not rule out."""
    for step in steps:
        low, high = bounds
        if isinstance(step, IfNegative):
            if low < 0:
                yield from (NEGATIVE_BRANCH, *possible_events(step.steps, (low, min(high, -1))))
            if high >= 0:
                yield from possible_events(step.otherwise, (max(low, 0), high))
        elif isinstance(step, Clamp):
            yield from [SATURATES_UP] * (step.high is not None and high > operand_bounds(step.high)[0])
            yield from [_lower_limit_event(step)] * (
                step.low is not None and low < operand_bounds(step.low)[1]
            )
        elif isinstance(step, Wrap):
            yield from [WRAPS_UP] * (high > step.limits[1]) + [WRAPS_DOWN] * (low < step.limits[0])
        elif _rounds_to_nearest(step):
            yield from [TIE_ABOVE] * (high > 0) + [TIE_BELOW] * (low < 0)
        bounds = bounds_after((step,), *bounds)


def signature(steps: Steps, values: Array) -> tuple[Array, Array]:
    """For each value, a number that changes where a limit or a branch does, and whether it meets a tie."""
    limits, ties = np.zeros(values.shape, np.int64), np.zeros(values.shape, bool)
    for event, mask in events_in(steps, values):
        if event in TIES:
            ties |= mask
        else:
            limits = limits * 3 + mask
    return limits, ties
