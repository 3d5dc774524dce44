"""Steps in the requantiser's form as settings of one build's finishers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ...golden.formats import Arithmetic, Codes, FixedFormat, Overflow, Rounding, wrap
from ...golden.formats.steps import (
    Clamp,
    Divide,
    Lookup,
    Multiply,
    MultiplyReal,
    Shift,
    Step,
    Steps,
    Wrap,
    bounds_of,
    every_step,
    fit_steps,
    run_steps,
    signed_bits,
)
from ..spec.units import (
    FIRST_SHIFT,
    MULTIPLIERS,
    TABLE_BITS,
    TABLE_ENTRIES,
    Ties,
    Unit,
    Units,
    max_shift,
    multiplier_bits,
)
from .rescaling import Declined, Rescaling, changes_nothing, is_by_filter

_DIRECTED = (Rounding.FLOOR, Rounding.TO_ZERO)


@dataclass(frozen=True, eq=False)
class Finishing:
    """What the requantiser is given, and the steps that the host must then apply to its codes.

    ``more_records`` and ``more_settings`` are the fields of optional units, in a filter's record and in a
    command. ``tables`` has one row of bytes, or one for each filter.
    """

    bias: Codes
    positive: Codes
    negative: Codes
    shift: int
    zero_point: int
    host_steps: Steps = ()
    more_records: Mapping[str, Codes] = field(default_factory=dict)
    more_settings: Mapping[str, int] = field(default_factory=dict)
    tables: Codes | None = None

    @property
    def records(self) -> dict[str, Codes]:
        return {"bias": self.bias, "positive": self.positive, "negative": self.negative, **self.more_records}

    @property
    def settings(self) -> dict[str, int]:
        return {"shift": self.shift, "zero_point": self.zero_point, **self.more_settings}


def lift(format: FixedFormat, data: FixedFormat, units: Units) -> int:
    """What the unit ``unsigned`` takes off these codes, so that a datapath of ``data`` holds them."""
    is_flipped = Unit.UNSIGNED in units and not format.signed and format.bits == data.bits
    return 1 << data.bits - 1 if is_flipped else 0


def finish(
    rescaling: Rescaling,
    rest: Steps,
    result: FixedFormat,
    arithmetic: Arithmetic,
    output: FixedFormat,
    units: Units,
) -> Finishing:
    """``rescaling`` and then the ``rest``, which end in ``result``, on a build. Raises :class:`Declined`."""
    low, high = rescaling.result_bounds
    shifted = output.overflow in (Overflow.WRAP, Overflow.SATURATE) and low >= 0 and high > output.highest
    codes = replace(output, signed=False) if shifted and Unit.UNSIGNED in units else output
    taken = lift(codes, output, units)
    finishing = set_requantizer(rescaling, arithmetic, codes, arithmetic.accumulator.bits, units)
    if taken and not 0 <= finishing.zero_point < 2 * taken:
        raise Declined(f"its zero point, {finishing.zero_point}, is not a {codes} code")
    steps, tables = finishing.host_steps + rest, None
    settings, steps = clamp_settings(steps, output, taken, units)
    given = lift(result, output, units)
    holds_result = given or signed_bits(*result.limits) <= TABLE_BITS
    if steps and Unit.TABLE in units and holds_result and all(map(_is_same_for_pixels, every_step(steps))):
        entries = run_steps(steps, wrap(np.arange(TABLE_ENTRIES), TABLE_BITS).reshape(1, 1, 1, -1) + taken)
        tables, steps = ((entries[0, :, 0] - given) % TABLE_ENTRIES).astype(np.uint8), ()
    if taken if tables is None else given:
        settings["unsigned_output"] = 1
    zero_point = finishing.zero_point - taken
    return replace(finishing, zero_point=zero_point, host_steps=steps, more_settings=settings, tables=tables)


def clamp_settings(
    steps: Steps, output: FixedFormat, taken: int, units: Units
) -> tuple[dict[str, int], Steps]:
    """The limits of the unit ``clamp`` for codes less ``taken``, and the steps that it leaves."""
    if Unit.CLAMP not in units:
        return {}, steps
    limits = low, high = output.limits
    match steps:
        case (Clamp(int() | None, int() | None, False) as first, *others):
            least, most = (end - taken for end in first.bounds(low + taken, high + taken))
            if low <= least and most <= high:
                limits, steps = (least, most), tuple(others)
    return dict(zip(("low", "high"), limits, strict=True)), steps


def _is_same_for_pixels(step: Step) -> bool:
    return isinstance(step, Lookup) or all(map(is_by_filter, step.operands))


def set_requantizer(
    rescaling: Rescaling,
    arithmetic: Arithmetic,
    output: FixedFormat,
    sum_bits: int,
    units: Units = frozenset(),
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
    _require_units(rescaling, output, units)
    scaling = _for_each_filter if units & MULTIPLIERS else _for_all_filters
    (positive, negative), shift, records = scaling(rescaling, arithmetic, output.rounding, units)

    bits, most = signed_bits(*bounds_of(positive), *bounds_of(negative)), multiplier_bits(arithmetic, units)
    if bits > most:
        why = f"needs multipliers of {bits} bits, and this build's have {most}"
        raise Declined.step(_cause(rescaling, Multiply, MultiplyReal, Divide, Shift), why)
    longest, most = shift + max(records.get("shift", [0])), max_shift(arithmetic, units)
    if longest > most:
        why = f"needs a shift of {longest} bits in all, and this build has up to {most}"
        raise Declined.step(_cause(rescaling, Shift, MultiplyReal, Divide), why)
    bias = wrap(rescaling.bias, sum_bits)
    return Finishing(bias, positive, negative, shift, rescaling.offset[0], host_steps, records)


def _cause(rescaling: Rescaling, *kinds: type[Step]) -> Step:
    return next(rescaling.causes[kind] for kind in kinds if kind in rescaling.causes)


def _require_units(rescaling: Rescaling, output: FixedFormat, units: Units) -> None:
    if rescaling.in_float32:
        step = rescaling.causes[MultiplyReal]
        if Unit.FLOAT_MULTIPLIER not in units:
            raise Declined.lacking(Unit.FLOAT_MULTIPLIER, f"the step '{step}'")
        if output.overflow is Overflow.WRAP:
            raise Declined.step(step, f"needs outputs that saturate, and this build's are {output}")
    if rescaling.second_shifts is not None and Unit.WIDE_MULTIPLIER not in units:
        step = rescaling.causes[Shift]
        raise Declined.lacking(Unit.WIDE_MULTIPLIER, f"the step '{step}' rounds a second time, so it")
    roundings = {ties.rounding(output.rounding) for ties in (Ties if units & MULTIPLIERS else [Ties.BUILT])}
    if rescaling.roundings - roundings:
        step = _cause(rescaling, Shift, Divide)
        raise Declined.step(step, f"is not this build's rounding, {output.rounding.word}")


Scaling = tuple[tuple[Codes, Codes], int, dict[str, Codes]]
"""The two multipliers, the command's shift, and further fields of the records."""


def _for_all_filters(rescaling: Rescaling, arithmetic: Arithmetic, built: Rounding, units: Units) -> Scaling:
    (positive, negative), shift = rescaling.multipliers, rescaling.shift
    while shift and not ((positive | negative) & 1).any():
        bits = signed_bits(*bounds_of(positive), *bounds_of(negative))
        if bits <= arithmetic.multiplier_bits and shift <= arithmetic.max_shift:
            break
        positive, negative, shift = positive >> 1, negative >> 1, shift - 1
    return (positive, negative), shift, {}


def _for_each_filter(rescaling: Rescaling, arithmetic: Arithmetic, built: Rounding, units: Units) -> Scaling:
    """A filter that rounds twice must drop 31 bits first. Any other takes its smallest multiplier."""
    (rounding,) = rescaling.roundings or {built}
    seconds, reach = rescaling.second_shifts, max(map(abs, rescaling.sum_bounds))
    reach = max(reach, 1 << rescaling.sum_wrap.bits) if rescaling.sum_wrap else reach
    rows = []
    for index, pair in enumerate(zip(*rescaling.multipliers, strict=True)):
        twice = seconds is not None and seconds[index] > 0
        bits = pair[0] | pair[1] | 1 << rescaling.shift
        shift = rescaling.shift - ((bits & -bits).bit_length() - 1)
        if seconds is not None and twice:
            if shift > FIRST_SHIFT + seconds[index]:
                raise Declined.step(rescaling.causes[Shift], f"follows a shift of over {FIRST_SHIFT} bits")
            shift = FIRST_SHIFT + seconds[index]
        positive, negative = (each << shift >> rescaling.shift for each in pair)
        # Under a quarter, even two roundings give zero.
        if rounding not in _DIRECTED and 4 * reach * max(abs(positive), abs(negative)) < 1 << shift:
            positive = negative = shift = twice = 0
        own = rounding if twice or seconds is None else Rounding.HALF_UP
        rows.append((positive, negative, shift, Ties.BUILT if own is built else Ties[own.name], twice))
    positive, negative, shifts, ties, twice = np.array(rows, object).T
    records = {"shift": shifts, "ties": ties}
    if Unit.WIDE_MULTIPLIER in units:
        records["twice"] = twice
    if Unit.FLOAT_MULTIPLIER in units:
        records["in_float32"] = np.full(len(rows), rescaling.in_float32)
    return (positive, negative), 0, records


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
