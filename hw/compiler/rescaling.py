"""A list of steps in the one form that the requantiser has, if the list means the same.

    limit(round((sum + bias) * multiplier / 2**shift) + offset)

The multiplier depends on the filter, and on the sign of ``sum + bias``. Each step is merged in by a rule
that holds for every value, or is declined. The rounding may be the second of two, or that of a product
in float32; those forms need units of their own.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ...golden.formats import Codes, Rounding
from ...golden.formats.steps import (
    Add,
    Bounds,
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
    bounds_of,
    operand_bounds,
)
from ..spec.units import FLOAT_DIGITS, Unit

# With these, adding a whole number before rounding or after it is the same.
ADDITIVE_ROUNDINGS = (Rounding.FLOOR, Rounding.HALF_UP, Rounding.HALF_DOWN)
_ROUNDS_TWICE = "rounds a second time, and the hardware can do so only after a shift with ties up"
_TWO_SHIFTS_AS_ONE = {
    (Rounding.FLOOR, Rounding.FLOOR),
    (Rounding.FLOOR, Rounding.HALF_UP),
    (Rounding.TO_ZERO, Rounding.TO_ZERO),
}
# Whether a reciprocal must be a little too large for positive and for negative values, and how to round.
_RECIPROCALS = {
    Rounding.FLOOR: (True, False, Rounding.FLOOR),
    Rounding.TO_ZERO: (True, True, Rounding.TO_ZERO),
    Rounding.HALF_UP: (True, False, Rounding.HALF_UP),
    Rounding.HALF_DOWN: (False, True, Rounding.HALF_UP),
    Rounding.HALF_AWAY: (True, True, Rounding.HALF_UP),
    Rounding.HALF_TO_ZERO: (False, False, Rounding.HALF_UP),
}


class Declined(Exception):
    """The hardware cannot give an operation's bits. The message says why."""

    @classmethod
    def step(cls, step: Step, why: str) -> Self:
        return cls(f"the step '{step}' {why}")

    @classmethod
    def lacking(cls, unit: Unit, subject: str = "it") -> Self:
        return cls(f"{subject} needs the unit {unit}, which this build lacks")


class _NoRule(Exception):
    """The message ends a sentence that begins with the step."""


def changes_nothing(step: Step, low: int, high: int) -> bool:
    """Whether the step leaves every value from ``low`` to ``high`` as it is."""
    match step:
        case Add(operand) | Shift(operand):
            return operand_bounds(operand) == (0, 0)
        case Multiply(factor):
            return operand_bounds(factor) == (1, 1)
        case Wrap():
            return step.limits[0] <= low and high <= step.limits[1]
        case Clamp(least, most):
            return (least is None or operand_bounds(least)[1] <= low) and (
                most is None or high <= operand_bounds(most)[0]
            )
        case IfNegative(negative, otherwise):
            sides = (negative, min(low, -1), -1), (otherwise, 0, max(high, 0))
            return not any(effective_steps(*side) for side in sides)
    return False


def effective_steps(steps: Steps, low: int, high: int) -> Steps:
    """The steps that can change a value that starts from ``low`` to ``high``."""
    kept = []
    for step in steps:
        if not changes_nothing(step, low, high):
            kept.append(step)
            low, high = step.bounds(low, high)
    return tuple(kept)


def is_by_filter(operand: Operand) -> bool:
    """Whether it is the same for every pixel."""
    return not isinstance(operand, Table) or operand.values.ndim <= 1 or operand.values.size == 1


def _is_uniform(values: Codes) -> bool:
    return bool((values == values[0]).all())


@dataclass(frozen=True, eq=False)
class Slope:
    """``round(value * multipliers / 2**shift)``, in Python's integers."""

    multipliers: Codes
    shift: int = 0
    rounding: Rounding = Rounding.FLOOR

    @property
    def is_exact(self) -> bool:
        return not (self.multipliers % (1 << self.shift)).any()

    def at_shift(self, shift: int) -> Codes:
        return self.multipliers << shift - self.shift

    def times(self, factors: Codes) -> "Slope":
        if not (self.is_exact or ((factors == 0) | (factors == 1)).all()):
            raise _NoRule("multiplies a rounded value, and the hardware rounds only once")
        return replace(self, multipliers=self.multipliers * factors)

    def shifted(self, bits: int, rounding: Rounding) -> "Slope":
        if not (self.is_exact or (self.rounding, rounding) in _TWO_SHIFTS_AS_ONE):
            raise _NoRule(_ROUNDS_TWICE)
        return Slope(self.multipliers, self.shift + bits, rounding)


@dataclass(frozen=True, eq=False)
class Rescaling:
    """``bias`` and ``offset`` have a Python integer for each filter.

    ``sum_bounds`` hold for the sum with its bias. ``sum_wrap`` acts on that, and ``late_add`` is a step
    that was moved into the bias although it follows that wrap. ``bounds`` hold for what enters ``limit``.
    With ``second_shifts``, the product is first rounded, ties up, to so many fraction bits for each filter.
    ``causes`` has the last step of each class, for messages.
    """

    bias: Codes
    sum_bounds: Bounds
    negative: Slope
    positive: Slope
    offset: Codes
    bounds: Bounds
    sum_wrap: Wrap | None = None
    late_add: Step | None = None
    limit: Wrap | Clamp | None = None
    second_shifts: Codes | None = None
    in_float32: bool = False
    causes: Mapping[type[Step], Step] = field(default_factory=dict)

    @classmethod
    def of_sum(cls, bias: Codes, bounds: Bounds) -> Self:
        """No step yet, on sums that lie within ``bounds`` with their ``bias``."""
        bias = bias.astype(object)
        return cls(bias, bounds, Slope(bias * 0 + 1), Slope(bias * 0 + 1), bias * 0, bounds)

    @property
    def shift(self) -> int:
        return max(self.negative.shift, self.positive.shift)

    @property
    def multipliers(self) -> tuple[Codes, Codes]:
        """The positive and the negative ones, for the common ``shift``."""
        return self.positive.at_shift(self.shift), self.negative.at_shift(self.shift)

    @property
    def roundings(self) -> set[Rounding]:
        """Empty if no value is ever rounded."""
        return {slope.rounding for slope in (self.negative, self.positive) if not slope.is_exact}

    @property
    def is_linear(self) -> bool:
        """Whether adding to the sum always adds in proportion to the result."""
        is_one_line = np.array_equal(*self.multipliers) and len(self.roundings) <= 1
        return is_one_line and self.roundings <= set(ADDITIVE_ROUNDINGS) and not self._is_scaled_for_good

    @property
    def _is_scaled_for_good(self) -> bool:
        return self.in_float32 or self.second_shifts is not None

    @property
    def is_identity(self) -> bool:
        return not self._is_scaled_for_good and all(
            (each == 1 << self.shift).all() for each in self.multipliers
        )

    @property
    def result_bounds(self) -> Bounds:
        return self.limit.bounds(*self.bounds) if self.limit else self.bounds

    def then(self, step: Step, *, is_last: bool = False) -> Self:
        """With one more step, or :class:`Declined`. The last limit is kept even if it never acts."""
        is_kept = is_last and self.limit is None and isinstance(step, Wrap | Clamp)
        if changes_nothing(step, *self.result_bounds) and not is_kept:
            return self
        try:
            merged = self._merge(step, is_last)
        except _NoRule as error:
            raise Declined.step(step, str(error)) from None
        return replace(merged, causes={**merged.causes, type(step): step})

    def without_offset(self) -> Self:
        """The same, with the offset moved into the bias."""
        try:
            return self._folded()
        except _NoRule:
            raise Declined.step(self.causes[Add], "can be neither a bias nor a zero point") from None

    def rectified(self) -> Self:
        """With zero in place of every negative value before the offset."""
        positive, negative = self.positive.multipliers, self.negative.multipliers
        return replace(
            self,
            positive=replace(self.positive, multipliers=np.maximum(positive, 0)),
            negative=replace(self.negative, multipliers=np.minimum(negative, 0)),
        )

    def _merge(self, step: Step, is_last: bool) -> Self:
        if not isinstance(step, Add | Multiply | MultiplyReal | Divide | Shift | IfNegative | Wrap | Clamp):
            raise _NoRule("has no unit in the hardware")
        if not all(map(is_by_filter, step.operands)):
            raise _NoRule("has a value for each pixel, and the hardware has one for each filter")
        if self.limit is not None:
            return self._after_limit(step)
        if isinstance(step, Wrap):
            return self._wrapped(step, is_last)
        if isinstance(step, Clamp):
            return self._clamped(step)
        if self._is_scaled_for_good and not isinstance(step, Add):
            raise _NoRule("scales a value that the hardware has already rounded twice")
        match step:
            case MultiplyReal():
                merged = self._times_real(step)
            case Divide(divisor, rounding):
                merged = self._divided(self._by_filter(divisor), rounding)
            case Add(value):
                merged = replace(self, offset=self.offset + self._by_filter(value))
            case Multiply(factor):
                merged = self._times(self._by_filter(factor))
            case Shift(bits, rounding):
                merged = self._shifted(self._by_filter(bits), rounding)
            case IfNegative():
                merged = self._branched(step)
        return replace(merged, bounds=step.bounds(*self.bounds))

    def _by_filter(self, operand: Operand) -> Codes:
        return self.bias * 0 + (
            operand.values.ravel().astype(object) if isinstance(operand, Table) else operand
        )

    def _folded(self) -> Self:
        if not self.offset.any():
            return self
        multipliers, scaled = self.multipliers[0], self.offset << self.shift
        extra = scaled // np.where(multipliers == 0, 1, multipliers)
        if not self.is_linear or (extra * multipliers != scaled).any():
            raise _NoRule(f"follows '{self.causes[Add]}', which cannot be moved into the bias")
        least, most = bounds_of(extra)
        return replace(
            self,
            bias=self.bias + extra,
            offset=self.offset * 0,
            sum_bounds=(self.sum_bounds[0] + least, self.sum_bounds[1] + most),
            late_add=self.causes[Add] if self.sum_wrap else None,
        )

    def _times(self, factors: Codes) -> Self:
        negative, positive = self.negative.times(factors), self.positive.times(factors)
        return replace(self, negative=negative, positive=positive, offset=self.offset * factors)

    def _shifted(self, bits: Codes, rounding: Rounding) -> Self:
        """One shift serves all filters: those that shift less get a larger multiplier."""
        shift = max(bits.max(), 0)
        if shift and self.roundings == {Rounding.HALF_UP} and bits.min() >= 0 and not self.offset.any():
            total, (positive, negative) = (
                self.shift + shift,
                (each << shift - bits for each in self.multipliers),
            )
            slopes = {
                "positive": Slope(positive, total, rounding),
                "negative": Slope(negative, total, rounding),
            }
            return replace(self, second_shifts=bits, **slopes)  # type: ignore[arg-type]
        if shift and self.roundings and not _is_uniform(bits):
            raise _NoRule(_ROUNDS_TWICE)
        scaled = self._times(1 << shift - bits)
        if shift == 0:
            return scaled
        ready, rounding = next(scaled._ways_to_shift(shift, rounding), None) or (scaled._folded(), rounding)
        negative, positive = (slope.shifted(shift, rounding) for slope in (ready.negative, ready.positive))
        return replace(ready, negative=negative, positive=positive, offset=ready.offset >> shift)

    def _bare_sum(self) -> Self:
        start = self._folded()
        if not start.is_identity:
            raise _NoRule("follows another scale, and the hardware can apply it only to the sum itself")
        return start

    def _times_real(self, step: MultiplyReal) -> Self:
        if step.factors.values.dtype != np.float32 or step.rounding is not Rounding.HALF_EVEN or step.offset:
            raise _NoRule("has no unit in the hardware")
        fractions, exponents = np.frexp(step.factors.values.ravel().astype(np.float64))
        digits = np.ldexp(fractions, FLOAT_DIGITS).astype(np.int64).astype(object)
        shifts = FLOAT_DIGITS - exponents.astype(object)
        shift = max(shifts.max(), 0)
        slope = Slope(self.bias * 0 + (digits << shift - shifts), shift, Rounding.HALF_EVEN)
        return replace(self._bare_sum(), positive=slope, negative=slope, in_float32=True)

    def _divided(self, divisors: Codes, rounding: Rounding) -> Self:
        """By a reciprocal whose error decides ties, and is too small to decide anything else."""
        if rounding not in _RECIPROCALS:
            raise _NoRule("has no unit in the hardware")
        *too_large, rounding = _RECIPROCALS[rounding]
        shift = (2 * divisors.max() * max(map(abs, self.bounds))).bit_length()
        positive, negative = (
            Slope((1 << shift) // divisors + 1 if above else ((1 << shift) - 1) // divisors, shift, rounding)
            for above in too_large
        )
        return replace(self._bare_sum(), positive=positive, negative=negative)

    def _ways_to_shift(self, shift: int, rounding: Rounding) -> Iterator[tuple[Self, Rounding]]:
        """Forms whose offset can pass through the shift."""
        if self.sum_wrap is None:
            with suppress(_NoRule):
                yield self._folded(), rounding
        dropped = self.offset % (1 << shift)
        if rounding in ADDITIVE_ROUNDINGS and not dropped.any():
            yield self, rounding
        if rounding is Rounding.FLOOR and (dropped == 1 << shift - 1).all():
            yield self, Rounding.HALF_UP
        if rounding is Rounding.FLOOR:
            with suppress(_NoRule):
                yield self._folded(), rounding
            with suppress(_NoRule):
                yield replace(self, offset=self.offset - (1 << shift - 1))._folded(), Rounding.HALF_UP

    def _branched(self, step: IfNegative) -> Self:
        start, (low, high) = self._folded(), self.bounds
        if any((each < 0).any() for each in start.multipliers):
            raise _NoRule("follows a negative multiplier, and the hardware tests the sign of the sum")
        ends = []
        for steps, bounds in ((step.steps, (min(low, 0), 0)), (step.otherwise, (0, max(high, 0)))):
            end = replace(start, bounds=bounds)
            for inner in steps:
                end = end.then(inner)
            if end.offset.any() or end.limit or end.bias is not start.bias or end.sum_wrap != start.sum_wrap:
                raise _NoRule("does more than multiply and shift on one side of zero")
            if end._is_scaled_for_good:
                raise _NoRule("rounds twice on one side of zero")
            ends.append(end)
        causes = {**ends[1].causes, **ends[0].causes}
        return replace(start, negative=ends[0].negative, positive=ends[1].positive, causes=causes)

    def _wrapped(self, step: Wrap, is_last: bool) -> Self:
        """A wrap of the bare sum is the accumulator's."""
        replaces_earlier = self.sum_wrap is None or step.bits <= self.sum_wrap.bits
        if is_last or not (step.signed and self.is_identity and replaces_earlier):
            return replace(self, limit=step)
        return replace(self._folded(), sum_wrap=step, late_add=None, bounds=step.limits)

    def _clamped(self, step: Clamp) -> Self:
        low, high = (None if each is None else self._by_filter(each) for each in (step.low, step.high))
        if low is not None and high is None and not step.to_zero:
            # A lower limit at the offset is a multiplier of zero, and leaves room for further steps.
            with suppress(_NoRule):
                start = self if low.any() else self._folded()
                if (start.offset == low).all():
                    return replace(start.rectified(), bounds=step.bounds(*self.bounds))
        if not all(each is None or _is_uniform(each) for each in (low, high)):
            raise _NoRule("has limits for each filter, and the hardware has one pair")
        least, most = (None if each is None else each[0] for each in (low, high))
        if least is not None and most is not None and least > most:
            raise _NoRule("has a lower limit above its upper limit")
        return replace(self, limit=Clamp(least, most, step.to_zero))

    def _after_limit(self, step: Step) -> Self:
        """Only a constant or a narrower clamp can join a clamp."""
        if isinstance(self.limit, Clamp) and not self.limit.to_zero:
            match step:
                case Add(int(value)):
                    low, high = (
                        None if end is None else operand_bounds(end)[0] + value
                        for end in (self.limit.low, self.limit.high)
                    )
                    bounds = step.bounds(*self.bounds)
                    return replace(self, offset=self.offset + value, bounds=bounds, limit=Clamp(low, high))
                case Clamp(int() | None, int() | None, False):
                    return replace(self, limit=Clamp(*step.bounds(*self.result_bounds)))
        raise _NoRule(f"follows '{self.limit}', which is the last thing that the hardware does")
