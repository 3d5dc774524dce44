"""An integer operation's steps as settings of one build, or the step that the build cannot compute."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from ...golden.formats import Arithmetic, Codes, FixedFormat
from ...golden.formats.accumulation import Accumulation
from ...golden.formats.steps import (
    Bounds,
    Clamp,
    IfNegative,
    Lookup,
    Shift,
    Step,
    Steps,
    Table,
    Wrap,
    every_step,
    run_steps,
    signed_bits,
)
from ...golden.integer import IntegerConvolution, Stepped
from ...golden.network import Action, Operation
from ..spec.units import Unit, Units
from .finishing import Finishing, finish, lift
from .rescaling import ADDITIVE_ROUNDINGS, Declined, Rescaling, effective_steps, is_by_filter

_PLACES = {"product": "on each product", "window": "on each window", "tile": "on each tile of channels"}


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

    @property
    def multiplier(self) -> Units:
        """The unit that its rescaling needs in any formats, if there is one."""
        needs = {
            Unit.WIDE_MULTIPLIER: self.rescaling.second_shifts is not None,
            Unit.FLOAT_MULTIPLIER: self.rescaling.in_float32,
        }
        return frozenset(filter(needs.get, needs))

    def on(
        self, arithmetic: Arithmetic, output: FixedFormat | None = None, units: Units = frozenset()
    ) -> Finishing:
        """Raises :class:`Declined` if this build cannot give its bits."""
        operation = self.operation
        taken = 0 if self.product else lift(operation.input_format, arithmetic.data, units)
        for role, own, built in (
            ("inputs", operation.input_format, arithmetic.data),
            ("weights", operation.weight_format, arithmetic.weights),
        ):
            if signed_bits(*own.limits) > built.bits + (role == "inputs" and taken > 0):
                raise Declined(f"its {role} are {own}, and this build's are {built}")
        shift, rounding = arithmetic.product_shift, arithmetic.accumulator.rounding
        built_product = Shift(shift, rounding) if shift > 0 else Shift(shift) if shift else None
        if self.product != built_product:
            wanted, given = (f"'{each}'" if each else "no step" for each in (self.product, built_product))
            raise Declined(f"it has {wanted} on each product, and this build has {given}")
        rescaling, settings = self.rescaling, {"pad_value": operation.input_zero_point - taken}
        if taken:
            lost = taken * operation.weights.sum(axis=(1, 2, 3), dtype=np.int64).astype(object)
            rescaling = replace(rescaling, bias=rescaling.bias + lost)
            settings["unsigned_input"] = 1
        built_output = output or arithmetic.data
        finishing = finish(
            rescaling, self.host_steps, operation.output_format, arithmetic, built_output, units
        )
        return replace(finishing, more_settings={**finishing.more_settings, **settings})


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
        step = rescaling.causes.get(Shift) or rescaling.causes[IfNegative]
        raise Declined.step(step, "rounds one side of zero differently from the other")
    return (rescaling if len(set(rescaling.offset)) == 1 else rescaling.without_offset()), rest


def as_stepped(operation: Operation) -> Stepped | None:
    """For a max pool or one of the mover's layers. On codes, each is an exact operation between steps."""
    return (
        cast(Stepped, operation) if operation.is_integer and operation.action is not Action.CONVOLVE else None
    )


def same_for_all(step: Step) -> Step:
    """The step for one channel, which stands for all."""

    def first(table: Table) -> Table:
        is_rows = any(isinstance(each, Lookup) and each.table is table for each in every_step((step,)))
        values = np.atleast_2d(table.values) if is_rows else table.values.ravel()
        if (values != values[0]).any():
            raise Declined.step(step, "differs between channels, and the hardware has one value for all")
        return replace(table, values=values[:1])

    return step.with_tables(first)


def without_input_steps(operation: Operation) -> Operation:
    """The exact operation inside, if no step changes its inputs."""
    stepped = as_stepped(operation)
    if stepped is None:
        return operation
    for format, steps in stepped.inputs:
        for step in effective_steps(steps, *format.limits):
            raise Declined.step(step, "acts on an input, which the hardware takes as it is")
    return stepped.inner
