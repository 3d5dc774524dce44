"""``bias``: each channel is off by a constant, before the activation."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ...formats import wrap
from ...formats.steps import Add, Clamp, Shift, Table, fit_steps, run_steps
from ...layers import Convolution
from ...network import Array
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..diagnosis.sizes import subset_size
from ..replay.datapath import Datapath, FloatDatapath, IntegerDatapath
from ..replay.editing import after_bias, spliced
from ..replay.fault import Fault
from ..replay.sum_steps import SumSteps
from ..result import Finding
from ..solving.lines import fit_line
from ..solving.offsets import sum_offsets, with_offsets
from ..solving.sums import inversion_of
from ..wording import format_numbered, format_span

cause = Cause("bias")

_FACTORS = {0: "is missing", 2: "is added twice", -1: "is subtracted"}
_BITS_OF_AN_OFFSET = 10
_LIMITS = [2.0**power for power in range(5, -5, -1)]


@cause.in_convolution("The bias {factor}.", factor=_FACTORS)
def multiplied(datapath: Datapath, factor: int) -> Array:
    return datapath.with_bias(datapath.bias * factor)


@cause.in_convolution("The bias {factor}.", IntegerDatapath, factor=_FACTORS)
def multiplied_apart_from_the_zero_point(datapath: IntegerDatapath, factor: int) -> Array | None:
    term = datapath.zero_point_term
    return datapath.with_bias((datapath.bias - term) * factor + term) if term.any() else None


@cause.in_model("Batch norm's shift, the bias in the weights file, {factor}.", factor=_FACTORS)
def multiplied_before_fusing(layer: Convolution, factor: int) -> Convolution | None:
    return replace(layer, bias=layer.bias * factor) if layer.norm else None


@cause.in_convolution(
    "The bias lacks -zero_point * sum(weights), which cancels the input's zero point.", IntegerDatapath
)
def without_the_input_zero_point(datapath: IntegerDatapath) -> Array | None:
    return (
        datapath.finish(datapath.add(datapath.sums, -datapath.zero_point_term[:, None, None]))
        if datapath.zero
        else None
    )


@cause.in_steps("The output's zero point is not added.")
def without_the_output_zero_point(steps: SumSteps) -> Array | None:
    return steps.run_if_changed(
        tuple(step for step in steps.steps if not steps.zero or step != Add(steps.zero))
    )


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
    "The bias {how} at {bits} bits.", IntegerDatapath, how=("wraps", "saturates"), bits=range(32, 3, -1)
)
def too_narrow(datapath: IntegerDatapath, how: str, bits: int) -> Array | None:
    bias, limit = datapath.bias, 1 << (bits - 1)
    narrow = wrap(bias, bits) if how == "wraps" else np.clip(bias, -limit, limit - 1)
    return None if np.array_equal(narrow, bias) else datapath.with_bias(narrow)


@cause.in_convolution("The bias wraps at ±{limit:g}.", FloatDatapath, limit=_LIMITS)
def wrapped_real(datapath: FloatDatapath, limit: float) -> Array | None:
    bias = datapath.bias
    return datapath.with_bias((bias + limit) % (2 * limit) - limit) if np.abs(bias).max() >= limit else None


@cause.in_convolution("The bias is added after the activation.", FloatDatapath)
def after_the_activation(datapath: FloatDatapath) -> Array | None:
    return None if datapath.after else datapath.finish(datapath.products) + datapath.bias_in_sums


def _late_bias(datapath: IntegerDatapath) -> Add | None:
    """The step that adds the bias in units of the output, if the bias is in the sums."""
    if not datapath.bias_in_sums.any():
        return None
    steps = datapath.sum_steps
    rounded = run_steps(steps.linear[0][: steps.rounded_at], datapath.bias_in_sums)
    return Add(Table("bias", rounded.ravel().astype(np.int64)))


@cause.in_convolution("The bias is added after the activation.", IntegerDatapath)
def after_the_integer_activation(datapath: IntegerDatapath) -> Array | None:
    own = datapath.sum_steps
    if bias := _late_bias(datapath):
        return own.run((*own.steps, bias, *fit_steps(own.format)), datapath.products)
    if not (end := after_bias(own.steps)):
        return None
    return own.run((*spliced(own.steps, end - 1, replacing=1), own.steps[end - 1], *fit_steps(own.format)))


@cause.in_convolution(
    "The bias is added after the sum has saturated.", IntegerDatapath, with_zero_point=(False, True)
)
def after_saturation(datapath: IntegerDatapath, with_zero_point: bool) -> Array | None:
    own = datapath.sum_steps
    if (with_zero_point and not datapath.zero) or not datapath.bias_in_sums.any() or not (own.gain > 0).all():
        return None
    early = datapath.zero_point_term[:, None, None] * with_zero_point
    low, high = (
        np.rint((end - own.zero) / own.gain).astype(np.int64)
        for end in (own.format.lowest, own.format.highest)
    )
    sums = run_steps((Clamp(Table("low", low), Table("high", high)),), datapath.products + early)
    return datapath.finish(sums - early + datapath.bias_in_sums)


@cause.in_convolution("The bias is added after the accumulator has saturated.", IntegerDatapath)
def added_last(datapath: IntegerDatapath) -> Array | None:
    if not datapath.layer.accumulation.order_matters:
        return None
    return datapath.finish(datapath.add(datapath.products, datapath.bias_in_sums))


@cause.in_convolution("The bias is added after the result has been rounded and saturated.", IntegerDatapath)
def added_to_the_result(datapath: IntegerDatapath) -> Array | None:
    own, bias = datapath.sum_steps, _late_bias(datapath)
    if bias is None or not (own.gain > 0).all():
        return None
    total = run_steps((*own.linear[0], Add(-own.zero), bias), datapath.products)
    return datapath.finish(np.rint(total / own.gain[:, None, None]).astype(np.int64))


@cause.in_convolution(
    "The bias is added after the sum has saturated at ±{limit:g}.", FloatDatapath, limit=_LIMITS
)
def after_real_saturation(datapath: FloatDatapath, limit: float) -> Array | None:
    if np.abs(datapath.products).max() <= limit:
        return None
    return datapath.finish(np.clip(datapath.products, -limit, limit) + datapath.bias_in_sums)


@cause.in_convolution("The bias loses its lowest {bits} bits.", IntegerDatapath, bits=range(2, 17))
def without_its_low_bits(datapath: IntegerDatapath, bits: int) -> Array | None:
    coarse = run_steps((Shift(bits), Shift(-bits)), datapath.bias)
    return None if 1 << bits > 2 * np.abs(datapath.whole.bias).max() else datapath.with_bias(coarse)


@cause.slow_solver
def any_offsets_in_the_sums(evidence: Evidence) -> Iterator[Fault]:
    offsets, inversion = sum_offsets(evidence), inversion_of(evidence)
    if offsets is None or inversion is None or not (filters := np.flatnonzero(offsets)).size:
        return
    text = (
        f"In {format_numbered('filter', filters)}, every sum is off by a constant, "
        f"of about {format_span(offsets[filters])}. Look at the bias and its scale."
    )
    is_one = np.ptp(offsets[filters]) <= 0.02 * np.abs(offsets).max()
    size = subset_size(offsets != 0) + _BITS_OF_AN_OFFSET * (1 if is_one else len(filters))
    # One offset in most filters is also what truncation gives, and that is far more common.
    size += 16 * (2 * len(filters) > len(offsets))
    yield cause.solved(text, inversion.site, partial(with_offsets, offsets), size)


@cause.mark
def one_offset_for_each_channel(evidence: Evidence) -> Finding | None:
    line = fit_line(evidence)
    if line is None or line.kind not in ("offsets", "output offsets"):
        return None
    where, unit = "before" if line.kind == "offsets" else "after", " LSB" * evidence.in_codes
    return cause.finding(
        f"Each channel is off by a constant {where} the activation ({format_span(line.offset)}{unit})."
    )
