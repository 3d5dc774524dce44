"""``signedness``: a negative number is taken for a large positive one."""

import numpy as np

from ...layers import MaxPool
from ...layers.convolution import convolve
from ...network import Array
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..replay.datapath import FixedDatapath, FloatDatapath
from ..replay.site import Site
from ..result import Finding
from ..wording import format_number

cause = Cause("signedness")

_LEAST_VALUES = 4
_NEARLY_ALL = 0.9


def _unsigned(values: Array, bits: int) -> Array:
    return values.astype(np.int64) & ((1 << bits) - 1)


def _exact_sums(datapath: FixedDatapath, x: Array, weights: Array) -> Array:
    """Sums of products of a padded ``x``, for operands too wide for the layer's formats."""
    return convolve(x.astype(np.int64), weights.astype(np.int64), datapath.bare_window, datapath.layer.groups)


@cause.in_convolution(
    "The multiplier takes the {operands} as unsigned.",
    FixedDatapath,
    operands=("pixels", "weights", "pixels and weights"),
)
def unsigned_operands(datapath: FixedDatapath, operands: str) -> Array | None:
    arithmetic, x, weights = datapath.layer.arithmetic, datapath.padded(), datapath.weights
    wide_x = _unsigned(x, arithmetic.data.bits) if "pixels" in operands else x
    wide_weights = _unsigned(weights, arithmetic.weights.bits) if "weights" in operands else weights
    # Only bits above the operands change, so each product is rounded as before.
    extra = _exact_sums(datapath, wide_x, wide_weights) - _exact_sums(datapath, x, weights)
    shift = arithmetic.product_shift
    return datapath.finish(datapath.add(datapath.sums, extra >> shift if shift > 0 else extra << -shift))


@cause.in_convolution("Products are widened with zeros instead of their sign.", FixedDatapath)
def zero_extended_products(datapath: FixedDatapath) -> Array | None:
    arithmetic = datapath.layer.arithmetic
    bits = arithmetic.product_bits - arithmetic.product_shift
    if bits >= min(arithmetic.accumulator.bits, 48):
        return None
    x, weights = np.sign(datapath.padded()), np.sign(datapath.weights)
    negatives = (_exact_sums(datapath, np.abs(x), np.abs(weights)) - _exact_sums(datapath, x, weights)) // 2
    return datapath.finish(datapath.add(datapath.sums, negatives << bits))


@cause.in_convolution(
    "The bias is widened from {bits} bits with zeros instead of its sign.", FixedDatapath, bits=(8, 16, 24)
)
def zero_extended_bias(datapath: FixedDatapath, bits: int) -> Array | None:
    bias = datapath.bias
    return datapath.with_bias(_unsigned(bias, bits)) if -(1 << bits - 1) <= bias.min() < 0 else None


@cause.in_convolution("The accumulator is taken as unsigned, so no sum is negative.", FixedDatapath)
def unsigned_accumulator(datapath: FixedDatapath) -> Array:
    return datapath.finish(_unsigned(datapath.sums, min(datapath.accumulator.bits, 62)))


@cause.in_convolution(
    "The last shift is logical (>> for >>>), so negative sums turn large and positive.",
    FixedDatapath,
    bits=(62, 32, None),
    rounds_first=(False, True),
)
def logical_shift(datapath: FixedDatapath, bits: int | None, rounds_first: bool) -> Array:
    product = datapath.multiplied
    is_negative = (datapath.rescale(datapath.sums) if rounds_first else product) < 0
    return datapath.finish_product(
        product + is_negative * (1 << (bits or min(datapath.accumulator.bits, 62)))
    )


@cause.in_convolution(
    "The {operands} lose their sign bit.", FloatDatapath, operands=("pixels", "weights", "sums")
)
def lost_sign(datapath: FloatDatapath, operands: str) -> Array:
    if operands == "sums":
        return datapath.finish(np.abs(datapath.sums))
    return (
        datapath.run(x=np.abs(datapath.x))
        if operands == "pixels"
        else datapath.run(weights=np.abs(datapath.weights))
    )


@cause.in_layer("The results lose their sign bit.")
def lost_output_sign(site: Site) -> Array | None:
    return np.abs(site.output) if site.output.dtype.kind == "f" and site.output.min() < 0 else None


@cause.in_layer("The pool compares its values as unsigned, so negative ones win.")
def unsigned_comparison(site: Site) -> Array | None:
    if not isinstance(site.operation, MaxPool):
        return None
    (x,) = site.inputs
    if site.format is not None:
        return site.passed_on(site.operation.reference(_unsigned(x, site.format.bits)))
    return site.operation.reference(x.view(np.uint32)).view(np.float32)


@cause.in_layer("The picture's bytes are taken as signed, so bright pixels turn negative.")
def signed_pixels(site: Site) -> Array | None:
    x = site.inputs[0]
    if not site.is_input or x.min() < 0 or x.max() > 1:
        return None
    return site.operation.forward(np.where(x >= 127.5 / 255, x - np.float32(256 / 255), x))


@cause.in_convolution(
    "Leaky shifts by {places} logically (>> for >>>), so negative results turn positive.",
    FixedDatapath,
    places=(3, 4),
)
def logical_leaky(datapath: FixedDatapath, places: int) -> Array:
    linear = datapath.rescale(datapath.sums, negative=datapath.layer.requantizer.positive)
    return datapath.store(
        np.where(linear < 0, _unsigned(datapath.format.fit(linear), datapath.format.bits) >> places, linear)
    )


@cause.mark
def negatives_lifted(evidence: Evidence) -> Finding | None:
    negative = evidence.expected < 0
    lift = (evidence.actual - evidence.expected)[negative & evidence.wrong]
    if lift.size == 0 or not (lift > 0).all():
        return None
    period = 2.0 ** np.rint(np.log2(np.median(lift)))
    lifted = np.where(negative, evidence.expected + period, evidence.expected)
    confidence = evidence.confidence_in(lifted if evidence.in_codes else lifted.astype(np.float32))
    if period < -evidence.expected.min() or not confidence:
        return None
    text = f"Negative values are {format_number(period)} too large: they were printed or read as unsigned"
    return cause.finding(f"{text} (see --signed and --width).", confidence)


@cause.mark
def negatives_turned_positive(evidence: Evidence) -> Finding | None:
    right, said = evidence.expected - evidence.site.zero, evidence.actual - evidence.site.zero
    negative = right < -evidence.largest_noise
    if np.count_nonzero(negative) < _LEAST_VALUES or (evidence.wrong & (right > 0)).any():
        return None
    if np.mean(said[negative] > -right[negative]) < _NEARLY_ALL:
        return None
    return cause.finding(
        "They have turned large and positive, as after an unsigned operand or a logical shift."
    )
