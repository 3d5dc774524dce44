"""An integer operation's steps as settings of one build, or the step that the build cannot compute."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from ...golden.formats import Arithmetic, Codes, FixedFormat, Overflow, wrap
from ...golden.formats.accumulation import Accumulation
from ...golden.formats.steps import (
    Bounds,
    Clamp,
    Lookup,
    Multiply,
    Shift,
    Steps,
    Wrap,
    bounds_of,
    every_step,
    fit_steps,
    run_steps,
    signed_bits,
)
from ...golden.integer import IntegerConvolution, Stepped
from ...golden.network import Action, Operation
from .rescaling import ADDITIVE_ROUNDINGS, Declined, Rescaling, changes_nothing, effective_steps, is_by_filter

_PLACES = {"product": "on each product", "window": "on each window", "tile": "on each tile of channels"}


@dataclass(frozen=True, eq=False)
class Finishing:
    """What the requantiser is given, and the steps that the host must then apply to its codes."""

    bias: Codes
    positive: Codes
    negative: Codes
    shift: int
    zero_point: int
    host_steps: Steps = ()


@dataclass(frozen=True, eq=False)
class Chain:
    """What a convolution needs of any build. ``product`` is the shift of each product, if it has one."""

    operation: IntegerConvolution
    product: Shift | None
    rescaling: Rescaling
    host_steps: Steps

    @classmethod
    def of(cls, operation: IntegerConvolution) -> "Chain":
        """Raises :class:`Declined` if no build has its steps."""
        accumulation, weights = operation.accumulation, operation.weights
        # By the formats and not by the weights, so that a network is placed alike without its weights.
        ends = [x * w for x in operation.input_format.limits for w in operation.weight_format.limits]
        terms = (min(ends), max(ends)), weights[0, 0].size, weights.shape[1]
        bounds = accumulation.bounds(*terms)
        running = _running_wrap(accumulation, bounds["running"])
        product = _product_shift(accumulation, bounds, running)
        plain = Accumulation(start=accumulation.start, product=(product,) if product else ())
        total = plain.bounds(*terms)["sum"]
        start = Rescaling.of_sum(_bias(accumulation.start, operation.filters), total)
        steps = (running, *operation.steps) if running else operation.steps
        return cls(operation, product, *merge_steps(start, steps, operation.output_format))

    def on(self, arithmetic: Arithmetic, output: FixedFormat | None = None) -> Finishing:
        """Raises :class:`Declined` if this build cannot give its bits."""
        formats = self.operation.input_format, self.operation.weight_format
        for role, own, built in zip(
            ("inputs", "weights"), formats, (arithmetic.data, arithmetic.weights), strict=True
        ):
            if signed_bits(*own.limits) > built.bits:
                raise Declined(f"its {role} are {own}, and this build's are {built}")
        shift, rounding = arithmetic.product_shift, arithmetic.accumulator.rounding
        built_product = Shift(shift, rounding) if shift > 0 else Shift(shift) if shift else None
        if self.product != built_product:
            wanted, given = (f"'{each}'" if each else "no step" for each in (self.product, built_product))
            raise Declined(f"it has {wanted} on each product, and this build has {given}")
        finishing = set_requantizer(
            self.rescaling, arithmetic, output or arithmetic.data, arithmetic.accumulator.bits
        )
        return replace(finishing, host_steps=finishing.host_steps + self.host_steps)


def _bias(start: Steps, filters: int) -> Codes:
    for step in every_step(start):
        if not isinstance(step, Lookup) and not all(map(is_by_filter, step.operands)):
            raise Declined.step(step, "has a value for each pixel, and the hardware has one for each filter")
    return run_steps(start, np.zeros((1, filters, 1, 1), np.int64)).ravel()


def _running_wrap(accumulation: Accumulation, bounds: Bounds) -> Wrap | None:
    """An adder tree has no order, so the accumulator may only wrap."""
    match effective_steps(accumulation.running, *bounds):
        case ():
            return None
        case (Wrap() as only,):
            return only
        case steps:
            step = next((each for each in steps if not isinstance(each, Wrap)), steps[-1])
            raise Declined.step(step, "acts on the running sum, but the hardware sums with an adder tree")


def _product_shift(
    accumulation: Accumulation, bounds: dict[str, Bounds], running: Wrap | None
) -> Shift | None:
    """The one step inside the sum that the PE has. Any other is declined."""
    shift = None
    for place, words in _PLACES.items():
        steps = list(effective_steps(accumulation.places[place], *bounds.get(place, (0, 0))))
        # A sum that wraps keeps no more bits of its terms.
        while running and steps and isinstance(steps[-1], Wrap) and steps[-1].bits >= running.bits:
            steps.pop()
        match steps:
            case [Shift(int(bits), rounding), *_] if place == "product" and (
                bits < 0 or rounding in ADDITIVE_ROUNDINGS
            ):
                shift = Shift(bits, rounding) if bits > 0 else Shift(bits)
                del steps[0]
        if steps:
            raise Declined.step(steps[0], f"acts {words}, which the PE array cannot do")
    return shift


def merge_steps(rescaling: Rescaling, steps: Steps, output: FixedFormat) -> tuple[Rescaling, Steps]:
    """The form of the first steps, and the rest.

    Only an activation may be left over: a table, or steps on codes that are already as narrow as the output.
    """
    table = next((index for index, step in enumerate(steps) if isinstance(step, Lookup)), len(steps))
    for index, step in enumerate(steps[:table]):
        try:
            rescaling = rescaling.then(step, is_last=index == table - 1)
        except Declined:
            if rescaling.limit is None or signed_bits(*rescaling.result_bounds) > signed_bits(*output.limits):
                raise
            table = index
            break
    rest = steps[table:]
    if rest and rescaling.limit is None and isinstance(lookup := rest[0], Lookup):
        rescaling = rescaling.then(Clamp(lookup.first, lookup.first + lookup.rows.shape[1] - 1), is_last=True)
    if len(rescaling.roundings) > 1:
        raise Declined.step(rescaling.causes[Shift], "rounds one side of zero differently from the other")
    return (rescaling if len(set(rescaling.offset)) == 1 else rescaling.without_offset()), rest


def set_requantizer(
    rescaling: Rescaling, arithmetic: Arithmetic, output: FixedFormat, sum_bits: int
) -> Finishing:
    """For a requantiser that takes sums of ``sum_bits`` bits and gives ``output``."""
    if signed_bits(rescaling.offset[0]) > signed_bits(*output.limits):
        rescaling = rescaling.without_offset()
    if lost := _lost_in_sum(rescaling, sum_bits):
        if not _needs_only_low_bits(rescaling, output, sum_bits):
            raise lost
        assert rescaling.limit
        host_steps: Steps = () if fit_steps(output) == (rescaling.limit,) else (rescaling.limit,)
    else:
        rescaling, host_steps = _limited(rescaling, output)
    if rescaling.roundings - {output.rounding}:
        raise Declined.step(rescaling.causes[Shift], f"is not this build's rounding, {output.rounding.word}")

    (positive, negative), shift = rescaling.multipliers, rescaling.shift

    def bits() -> int:
        return signed_bits(*bounds_of(positive), *bounds_of(negative))

    while (bits() > arithmetic.multiplier_bits or shift > arithmetic.max_shift) and shift:
        if ((positive | negative) & 1).any():
            break
        positive, negative, shift = positive >> 1, negative >> 1, shift - 1
    if bits() > arithmetic.multiplier_bits:
        step = rescaling.causes.get(Multiply) or rescaling.causes[Shift]
        raise Declined.step(
            step, f"needs multipliers of {bits()} bits, and this build's have {arithmetic.multiplier_bits}"
        )
    if shift > arithmetic.max_shift:
        why = f"needs a shift of {shift} bits in all, and this build has up to {arithmetic.max_shift}"
        raise Declined.step(rescaling.causes[Shift], why)
    return Finishing(
        wrap(rescaling.bias, sum_bits), positive, negative, shift, rescaling.offset[0], host_steps
    )


def _lost_in_sum(rescaling: Rescaling, bits: int) -> Declined | None:
    """Why an accumulator of so many bits could hold another sum than the steps do."""
    if rescaling.late_add:
        return Declined.step(
            rescaling.late_add, f"follows '{rescaling.sum_wrap}', but the bias comes before it"
        )
    if rescaling.sum_wrap:
        is_same = rescaling.sum_wrap.bits == bits
        return (
            None
            if is_same
            else Declined.step(rescaling.sum_wrap, f"is not this build's accumulator of {bits} bits")
        )
    needed = signed_bits(*rescaling.sum_bounds)
    return Declined(f"its sums need {needed} bits, and this build's have {bits}") if needed > bits else None


def _needs_only_low_bits(rescaling: Rescaling, output: FixedFormat, sum_bits: int) -> bool:
    """A slice of the sum does not depend on the bits above it, however they wrap."""
    limit = rescaling.limit
    if not (isinstance(limit, Wrap) and rescaling.is_linear and output.overflow is Overflow.WRAP):
        return False
    kept = min(sum_bits, rescaling.sum_wrap.bits) if rescaling.sum_wrap else sum_bits
    return limit.bits <= output.bits and rescaling.shift + limit.bits <= kept


def _limited(rescaling: Rescaling, output: FixedFormat) -> tuple[Rescaling, Steps]:
    """The build's overflow mode stands for the limit, or loses nothing that the limit on the host needs."""
    limit, (low, high) = rescaling.limit, rescaling.bounds
    (built,) = fit_steps(output)
    is_lossless = changes_nothing(built, low, high)
    if limit == built or (is_lossless and (limit is None or changes_nothing(limit, low, high))):
        return rescaling, ()
    if limit is None:
        raise Declined(f"its outputs need {signed_bits(low, high)} bits, and this build's are {output}")
    if isinstance(limit, Clamp) and not limit.to_zero:
        saturates = isinstance(built, Clamp) and not built.to_zero
        least, most = limit.bounds(low, high)
        if low < least == rescaling.offset[0]:
            rescaling, low = rescaling.rectified(), least
        if saturates or changes_nothing(built, low, high):
            given = built.bounds(low, high)
            if given[0] <= least and most <= given[1]:
                return rescaling, () if given == (least, most) else (limit,)
    elif is_lossless or (isinstance(limit, Wrap) and isinstance(built, Wrap) and limit.bits <= built.bits):
        return rescaling, (limit,)
    raise Declined.step(
        rescaling.causes[type(limit)], f"is not what this build does with its outputs, {output}"
    )


def as_stepped(operation: Operation) -> Stepped | None:
    """For a max pool or one of the mover's layers. On codes, each is an exact operation between steps."""
    return (
        cast(Stepped, operation) if operation.is_integer and operation.action is not Action.CONVOLVE else None
    )


def without_input_steps(operation: Operation) -> Operation:
    """The exact operation inside, if no step changes its inputs."""
    stepped = as_stepped(operation)
    if stepped is None:
        return operation
    for format, steps in stepped.inputs:
        for step in effective_steps(steps, *format.limits):
            raise Declined.step(step, "acts on an input, which the hardware takes as it is")
    return stepped.inner
