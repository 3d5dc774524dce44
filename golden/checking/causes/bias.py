"""``bias``: each channel is off by a constant, before the activation."""

from dataclasses import replace

import numpy as np

from ...formats import wrap
from ...layers import Convolution
from ...layers.activation import per_channel
from ...network import Array
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..diagnosis.fitting import fit_line
from ..replay.datapath import Datapath, FixedDatapath, FloatDatapath
from ..result import Finding
from ..wording import format_span

cause = Cause("bias")

_FACTORS = {0: "is missing", 2: "is added twice", -1: "is subtracted"}
_LIMITS = [2.0**power for power in range(5, -5, -1)]


@cause.in_convolution("The bias {factor}.", factor=_FACTORS)
def multiplied(datapath: Datapath, factor: int) -> Array:
    return datapath.with_bias(datapath.bias * factor)


@cause.in_convolution("The bias {factor}.", FixedDatapath, factor=_FACTORS)
def multiplied_apart_from_the_zero_point(datapath: FixedDatapath, factor: int) -> Array | None:
    term = datapath.zero_point_term
    return datapath.with_bias((datapath.bias - term) * factor + term) if datapath.zero else None


@cause.in_model("Batch norm's shift, the bias in the weights file, {factor}.", factor=_FACTORS)
def multiplied_before_fusing(layer: Convolution, factor: int) -> Convolution | None:
    return replace(layer, bias=layer.bias * factor) if layer.norm else None


@cause.in_convolution(
    "The bias lacks -zero_point * sum(weights), which cancels the input's zero point.", FixedDatapath
)
def without_the_input_zero_point(datapath: FixedDatapath) -> Array | None:
    return datapath.with_bias(datapath.bias - datapath.zero_point_term) if datapath.zero else None


@cause.in_convolution("The output's zero point is not added.", FixedDatapath)
def without_the_output_zero_point(datapath: FixedDatapath) -> Array | None:
    return datapath.finish(datapath.sums, zero_point=0) if datapath.layer.requantizer.zero_point else None


@cause.in_convolution("The bias is added once for every input channel.")
def for_every_channel(datapath: Datapath) -> Array:
    return datapath.with_bias(datapath.bias * datapath.weights.shape[1])


@cause.in_convolution(
    "Each filter has the bias of the {step} one.", step={-1: "previous", 1: "next", None: "first"}
)
def of_another_filter(datapath: Datapath, step: int | None) -> Array:
    others = datapath.filters * 0 if step is None else datapath.filters + step
    return datapath.with_bias(datapath.whole.bias.take(others, mode="wrap"))


@cause.in_convolution(
    "The bias {how} at {bits} bits.", FixedDatapath, how=("wraps", "saturates"), bits=range(32, 3, -1)
)
def too_narrow(datapath: FixedDatapath, how: str, bits: int) -> Array | None:
    bias, limit = datapath.bias, 1 << (bits - 1)
    narrow = wrap(bias, bits) if how == "wraps" else np.clip(bias, -limit, limit - 1)
    return None if np.array_equal(narrow, bias) else datapath.with_bias(narrow)


@cause.in_convolution("The bias wraps at ±{limit:g}.", FloatDatapath, limit=_LIMITS)
def wrapped_real(datapath: FloatDatapath, limit: float) -> Array | None:
    bias = datapath.bias
    return datapath.with_bias((bias + limit) % (2 * limit) - limit) if np.abs(bias).max() >= limit else None


@cause.in_convolution("The bias is added after the activation.")
def after_the_activation(datapath: Datapath) -> Array | None:
    if datapath.after:
        return None
    if not isinstance(datapath, FixedDatapath):
        return datapath.finish(datapath.products) + per_channel(datapath.bias, datapath.x)
    steps = np.rint(per_channel(datapath.bias, datapath.x) * datapath.gain).astype(np.int64)
    return datapath.store(datapath.finish(datapath.products) + steps - datapath.layer.requantizer.zero_point)


@cause.in_convolution(
    "The bias is added after the sum has saturated.", FixedDatapath, with_zero_point=(False, True)
)
def after_saturation(datapath: FixedDatapath, with_zero_point: bool) -> Array | None:
    if with_zero_point and not datapath.zero:
        return None
    early = per_channel(datapath.zero_point_term * with_zero_point, datapath.x)
    zero, format = datapath.layer.requantizer.zero_point, datapath.format
    low, high = (np.rint((end - zero) / datapath.gain) for end in (format.lowest, format.highest))
    sums = np.clip(datapath.products + early, low, high).astype(np.int64)
    return datapath.finish(sums - early + per_channel(datapath.bias, datapath.x))


@cause.in_convolution(
    "The bias is added after the {is_rounded} saturated.",
    FixedDatapath,
    is_rounded={False: "accumulator has", True: "result has been rounded and"},
)
def added_last(datapath: FixedDatapath, is_rounded: bool) -> Array | None:
    bias, step = per_channel(datapath.bias, datapath.x), datapath.layer.requantizer
    if not is_rounded:
        return (
            datapath.finish(datapath.add(datapath.products, bias))
            if datapath.layer.arithmetic.order_matters
            else None
        )
    result = datapath.format.fit(
        datapath.rescale(datapath.products, negative=step.positive) + step.zero_point
    )
    total = result.astype(np.int64) - step.zero_point + datapath.rescale(bias, negative=step.positive)
    return datapath.finish(np.rint(total / datapath.gain).astype(np.int64))


@cause.in_convolution(
    "The bias is added after the sum has saturated at ±{limit:g}.", FloatDatapath, limit=_LIMITS
)
def after_real_saturation(datapath: FloatDatapath, limit: float) -> Array | None:
    if np.abs(datapath.products).max() <= limit:
        return None
    return datapath.finish(np.clip(datapath.products, -limit, limit) + per_channel(datapath.bias, datapath.x))


@cause.mark
def one_offset_for_each_channel(evidence: Evidence) -> Finding | None:
    line = fit_line(evidence)
    if line is None or line.kind not in ("offsets", "output offsets"):
        return None
    where, unit = "before" if line.kind == "offsets" else "after", " LSB" * evidence.in_codes
    return cause.finding(
        f"Each channel is off by a constant {where} the activation ({format_span(line.offset)}{unit})."
    )
