"""``overflow``: a value wraps or saturates where the golden model's does not."""

from dataclasses import replace

import numpy as np

from ...formats import FixedFormat, Overflow
from ...formats.steps import Clamp, Shift, Wrap, bounds_of, fit_steps, run_steps
from ...network import Array
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..replay.datapath import FloatDatapath, IntegerDatapath
from ..replay.editing import rounding_of, spliced, with_overflow, word_of
from ..replay.site import Site
from ..replay.sum_steps import SumSteps
from ..result import Finding
from ..wording import format_number

cause = Cause("overflow")

MODES = {
    Overflow.WRAP: "wrap (AP_WRAP)",
    Overflow.SATURATE: "saturate (AP_SAT)",
    Overflow.SYMMETRIC: "saturate symmetrically (AP_SAT_SYM)",
    Overflow.ZERO: "become 0 (AP_SAT_ZERO)",
}
_HOW = {Overflow.WRAP: "wraps", Overflow.SATURATE: "saturates"}
_LIMITS = [2.0**power for power in range(15, -3, -1)]
_LEAST_VALUES = 4


def _limited(values: Array, word: FixedFormat) -> Array | None:
    """``None`` if all values fit."""
    low, high = bounds_of(values)
    return None if word.lowest <= low and high <= word.highest else run_steps(fit_steps(word), values)


@cause.in_steps("Results that do not fit {mode}.", mode=MODES)
def other_mode(steps: SumSteps, mode: Overflow) -> Array | None:
    places = [index for index, step in enumerate(steps.steps) if word_of(step, steps.format)]
    if not places:
        return None
    other = with_overflow(steps.steps[places[-1]], steps.format, mode)
    return steps.run_if_changed(spliced(steps.steps, places[-1], *other, replacing=1))


@cause.in_steps(
    "The {end} limit of saturation is 1 too {step}.",
    end={"high": "upper", "low": "lower"},
    step={1: "high", -1: "low"},
)
def limit_off_by_one(steps: SumSteps, end: str, step: int) -> Array | None:
    last = steps.steps[-1] if steps.steps else None
    if not (isinstance(last, Clamp) and word_of(last, steps.format)):
        return None
    return steps.run((*steps.steps[:-1], replace(last, **{end: getattr(last, end) + step})))


@cause.in_convolution(
    "The accumulator {how} at {bits} bits{late_bias}.",
    IntegerDatapath,
    how=_HOW,
    late_bias={False: "", True: ", before the bias is added"},
    bits=range(48, 3, -1),
)
def narrow_accumulator(datapath: IntegerDatapath, how: Overflow, bits: int, late_bias: bool) -> Array | None:
    if late_bias and (how is Overflow.SATURATE or not datapath.bias_in_sums.any()):
        return None  # The first is a fault of the bias.
    sums = _limited(datapath.products if late_bias else datapath.sums, FixedFormat(bits, overflow=how))
    if sums is None:
        return None
    return datapath.finish(sums + datapath.bias_in_sums if late_bias else sums)


@cause.in_convolution(
    "Partial sums and results {mode}{more_bits}.",
    IntegerDatapath,
    mode=dict(list(MODES.items())[:2]),
    more_bits={0: "", 16: ", and the accumulator is wider (see --acc-format)"},
)
def other_accumulator(datapath: IntegerDatapath, mode: Overflow, more_bits: int) -> Array | None:
    layer, format = datapath.layer, datapath.sum_steps.format
    if datapath.accumulator_bits > 2 * format.bits + 8 or not layer.accumulation.running:
        return None
    inner = Overflow.WRAP if more_bits else mode
    running = tuple(
        new for step in layer.accumulation.running for new in with_overflow(step, format, inner, more_bits)
    )
    if running == layer.accumulation.running:
        return None
    sums = datapath.accumulate(accumulation=replace(layer.accumulation, running=running))
    steps = tuple(new for step in datapath.sum_steps.steps for new in with_overflow(step, format, mode))
    return datapath.sum_steps.run(steps, sums)


@cause.in_steps("The product of sum and multiplier wraps at 32 bits.")
def narrow_product(steps: SumSteps) -> Array | None:
    places = [
        at for at, step in enumerate(steps.steps) if at and isinstance(step, Shift) and rounding_of(step)
    ]
    return steps.run(spliced(steps.steps, places[0], Wrap(32))) if places else None


@cause.in_convolution("The sum {how} at ±{limit:g}.", FloatDatapath, how=_HOW, limit=_LIMITS)
def narrow_real_sum(datapath: FloatDatapath, how: Overflow, limit: float) -> Array | None:
    sums = _limited_real(datapath.sums, how, limit)
    return None if sums is None else datapath.finish(sums)


@cause.in_convolution("The sum wraps at ±{limit:g}, before the bias is added.", FloatDatapath, limit=_LIMITS)
def narrow_real_products(datapath: FloatDatapath, limit: float) -> Array | None:
    sums = _limited_real(datapath.products, Overflow.WRAP, limit)
    return None if sums is None else datapath.finish(sums + datapath.bias_in_sums)


@cause.in_layer("The output {how} at ±{limit:g}.", how=_HOW, limit=_LIMITS)
def narrow_output(site: Site, how: Overflow, limit: float) -> Array | None:
    return None if site.is_input or site.output.dtype.kind != "f" else _limited_real(site.output, how, limit)


@cause.in_layer(
    "The output {how} at {bits} bits.",
    how=_HOW | {Overflow.ZERO: "becomes 0 (AP_SAT_ZERO)"},
    bits=range(16, 3, -1),
)
def narrow_codes(site: Site, how: Overflow, bits: int) -> Array | None:
    if site.is_input or site.output.dtype.kind == "f":
        return None
    return _limited(
        site.output, FixedFormat(bits, overflow=how, signed=not site.format or site.format.signed)
    )


def _limited_real(values: Array, how: Overflow, limit: float) -> Array | None:
    if -limit <= values.min() and values.max() < limit:
        return None
    if how is Overflow.SATURATE:
        return np.clip(values, -limit, limit)
    return values - np.floor((values + limit) / (2 * limit)) * (2 * limit)


@cause.mark
def wrapped_where_we_saturate(evidence: Evidence) -> Finding | None:
    """For when the layer cannot be recomputed, so that the value before saturation is not known."""
    right, found = evidence.expected[evidence.wrong], evidence.actual[evidence.wrong]
    low, high = evidence.expected.min(), evidence.expected.max()
    at_rail = ((right == low) | (right == high)) & (right != 0)
    if evidence.site.datapath or right.size < _LEAST_VALUES or not at_rail.all() or np.ptp(found) == 0:
        return None
    if np.mean(np.sign(found) != np.sign(right)) < 0.75:
        return None
    return cause.finding(
        f"Only values that saturate (at {format_number(right[0])}) are wrong, as when they wrap instead."
    )


@cause.mark
def multiples_of_a_power_of_two(evidence: Evidence) -> Finding | None:
    error = (evidence.actual - evidence.expected)[evidence.wrong]
    if error.size < _LEAST_VALUES or not np.isfinite(error).all():
        return None
    period = 2.0 ** np.rint(np.log2(np.abs(error).min()))
    is_multiple = evidence.resembles(error, np.rint(error / period) * period)
    is_large = np.abs(evidence.expected[evidence.wrong]) >= period / 2 - evidence.largest_noise
    is_too_fine = period < max(16 * evidence.largest_noise, np.abs(evidence.actual[evidence.wrong]).max() / 2)
    if is_too_fine or not (is_multiple & is_large).all():
        return None
    return cause.finding(f"The errors are multiples of {format_number(period)}, so something wraps there.")
