"""``overflow``: a value wraps or saturates where the golden model's does not."""

from dataclasses import replace

import numpy as np

from ...formats import Overflow, wrap
from ...layers.activation import per_channel
from ...network import Array
from ...quantization import FixedConvolution, FixedSum
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..replay.datapath import FixedDatapath, FloatDatapath
from ..replay.site import Site
from ..result import Finding
from ..wording import format_number

cause = Cause("overflow")

MODES = {
    Overflow.WRAP: "wrap (AP_WRAP)",
    Overflow.SATURATE: "saturate (AP_SAT)",
    Overflow.SYMMETRIC: "saturate symmetrically (AP_SAT_SYM)",
    Overflow.ZERO: "become 0 (AP_SAT_ZERO)",
}
_HOW = ("wraps", "saturates")
_LIMITS = [2.0**power for power in range(15, -3, -1)]
_LEAST_VALUES = 4


def _limited(values: Array, how: str, bits: int) -> Array | None:
    """``None`` if all values fit."""
    limit = 1 << (bits - 1)
    if -limit <= values.min() and values.max() < limit:
        return None
    if how == "wraps":
        return wrap(values, bits)
    clipped = np.clip(values, -limit, limit - 1)
    return clipped if how == "saturates" else np.where(clipped == values, values, 0)


@cause.in_convolution("Results that do not fit {mode}.", FixedDatapath, mode=MODES)
def other_mode(datapath: FixedDatapath, mode: Overflow) -> Array | None:
    format = datapath.format
    return (
        None
        if format.overflow is mode
        else datapath.finish(datapath.sums, format=replace(format, overflow=mode))
    )


@cause.in_layer("Sums that do not fit {mode}.", mode=MODES)
def other_mode_in_a_shortcut(site: Site, mode: Overflow) -> Array | None:
    layer = site.operation
    if not isinstance(layer, FixedSum) or layer.requantizer.format.overflow is mode:
        return None
    step = replace(layer.requantizer, format=replace(layer.requantizer.format, overflow=mode))
    return replace(layer, requantizer=step).forward(*site.inputs)


@cause.in_convolution(
    "The accumulator {how} at {bits} bits{late_bias}.",
    FixedDatapath,
    how=_HOW,
    late_bias={False: "", True: ", before the bias is added"},
    bits=range(48, 3, -1),
)
def narrow_accumulator(datapath: FixedDatapath, how: str, bits: int, late_bias: bool) -> Array | None:
    if late_bias and how == "saturates":
        return None  # That is a fault of the bias.
    sums = _limited(datapath.products if late_bias else datapath.sums, how, bits)
    if sums is None:
        return None
    return datapath.finish(sums + per_channel(datapath.bias, sums) if late_bias else sums)


@cause.in_convolution(
    "Partial sums and results {mode}{extra}.",
    FixedDatapath,
    mode=dict(list(MODES.items())[:2]),
    extra={0: "", 16: ", and the accumulator is wider (see --acc-format)"},
)
def other_accumulator(datapath: FixedDatapath, mode: Overflow, extra: int) -> Array | None:
    layer: FixedConvolution = datapath.layer
    accumulator = layer.arithmetic.accumulator
    if (
        not accumulator.is_ap_fixed
        or accumulator.bits + extra > 63
        or (not extra and accumulator.overflow is mode)
    ):
        return None
    if extra:
        arithmetic = layer.with_accumulator_bits(accumulator.bits + extra).arithmetic
    else:
        arithmetic = replace(layer.arithmetic, accumulator=replace(accumulator, overflow=mode))
    return datapath.finish(
        datapath.accumulate(arithmetic=arithmetic), format=replace(datapath.format, overflow=mode)
    )


@cause.in_convolution("The product of sum and multiplier wraps at 32 bits.", FixedDatapath)
def narrow_product(datapath: FixedDatapath) -> Array | None:
    product = _limited(datapath.multiplied, "wraps", 32)
    return None if product is None else datapath.finish_product(product)


@cause.in_convolution("The sum {how} at ±{limit:g}.", FloatDatapath, how=_HOW, limit=_LIMITS)
def narrow_real_sum(datapath: FloatDatapath, how: str, limit: float) -> Array | None:
    sums = _limited_real(datapath.sums, how, limit)
    return None if sums is None else datapath.finish(sums)


@cause.in_convolution("The sum wraps at ±{limit:g}, before the bias is added.", FloatDatapath, limit=_LIMITS)
def narrow_real_products(datapath: FloatDatapath, limit: float) -> Array | None:
    sums = _limited_real(datapath.products, "wraps", limit)
    return None if sums is None else datapath.finish(sums + per_channel(datapath.bias, sums))


@cause.in_layer("The output {how} at ±{limit:g}.", how=_HOW, limit=_LIMITS)
def narrow_output(site: Site, how: str, limit: float) -> Array | None:
    return None if site.is_input or site.output.dtype.kind != "f" else _limited_real(site.output, how, limit)


@cause.in_layer(
    "The output {how} at {bits} bits.", how=(*_HOW, "becomes 0 (AP_SAT_ZERO)"), bits=range(16, 3, -1)
)
def narrow_codes(site: Site, how: str, bits: int) -> Array | None:
    if site.is_input or site.output.dtype.kind == "f":
        return None
    return _limited(site.output.astype(np.int64), how, bits)


def _limited_real(values: Array, how: str, limit: float) -> Array | None:
    if -limit <= values.min() and values.max() < limit:
        return None
    if how == "saturates":
        return np.clip(values, -limit, limit)
    return values - np.floor((values + limit) / (2 * limit)) * (2 * limit)


@cause.mark
def wrapped_where_we_saturate(evidence: Evidence) -> Finding | None:
    """For when the layer cannot be recomputed, so that the value before saturation is not known."""
    right, said = evidence.expected[evidence.wrong], evidence.actual[evidence.wrong]
    low, high = evidence.expected.min(), evidence.expected.max()
    at_rail = ((right == low) | (right == high)) & (right != 0)
    if evidence.site.datapath or right.size < _LEAST_VALUES or not at_rail.all() or np.ptp(said) == 0:
        return None
    if np.mean(np.sign(said) != np.sign(right)) < 0.75:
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
