"""``signedness``: a negative number is taken for a large positive one, or the other way round."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...formats import FixedFormat, Rounding, wrap
from ...formats.steps import IfNegative, Shift, Step, Steps, Wrap, bounds_of, operand_bounds
from ...layers import MaxPool
from ...network import Action, Array
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..replay.datapath import IntegerDatapath
from ..replay.editing import edited, rounding_of, rounding_places, spliced
from ..replay.fault import Fault
from ..replay.site import Site
from ..replay.sum_steps import SumSteps
from ..result import Finding
from ..wording import format_number

cause = Cause("signedness")

_LEAST_VALUES = 4
_NEARLY_ALL = 0.9


def _other_sign(codes: Array, format: FixedFormat) -> Array:
    return wrap(codes, format.bits, not format.signed)


@cause.in_convolution(
    "The multiplier takes the {operands} as {was_signed}.",
    IntegerDatapath,
    operands=("pixels", "weights", "pixels and weights"),
    was_signed={True: "unsigned", False: "signed"},
)
def operands_of_the_other_sign(datapath: IntegerDatapath, operands: str, was_signed: bool) -> Array | None:
    layer, x, weights = datapath.layer, datapath.padded(), datapath.weights
    formats = {"pixels": layer.input_format, "weights": layer.weight_format}
    if any(
        format.signed != was_signed or format.bits > 32
        for name, format in formats.items()
        if name in operands
    ):
        return None
    x = _other_sign(x, layer.input_format) if "pixels" in operands else x
    weights = _other_sign(weights, layer.weight_format) if "weights" in operands else weights
    return datapath.run(x=x, weights=weights, window=datapath.bare_window)


@cause.in_convolution("Products are widened with zeros instead of their sign.", IntegerDatapath)
def zero_extended_products(datapath: IntegerDatapath) -> Array | None:
    layer, bits = datapath.layer, datapath.layer.input_format.bits + datapath.layer.weight_format.bits
    if 2**bits * datapath.product_gain.min() >= 2 ** min(datapath.accumulator_bits, 48):
        return None
    product = (Wrap(bits, signed=False), *layer.accumulation.product)
    return datapath.run(accumulation=replace(layer.accumulation, product=product))


@cause.in_convolution(
    "The bias is widened from {bits} bits with zeros instead of its sign.", IntegerDatapath, bits=range(4, 33)
)
def zero_extended_bias(datapath: IntegerDatapath, bits: int) -> Array | None:
    table, (low, high) = datapath.layer.tables().get("bias"), bounds_of(datapath.whole.bias)
    is_a_usual_width = bits % 8 == 0 or (table and table.format and table.format.bits == bits)
    if not (is_a_usual_width and -(1 << bits - 1) <= low < 0 and high < 1 << bits - 1):
        return None
    return datapath.with_bias(wrap(datapath.bias, bits, signed=False))


@cause.in_convolution("The accumulator is taken as unsigned, so no sum is negative.", IntegerDatapath)
def unsigned_accumulator(datapath: IntegerDatapath) -> Array:
    steps = datapath.sum_steps.steps
    place = int(bool(steps) and isinstance(steps[0], Wrap))
    return datapath.sum_steps.run(spliced(steps, place, Wrap(datapath.accumulator_bits, signed=False)))


@cause.in_convolution(
    "{is_leaky} is logical (>> for >>>), so negative sums turn large and positive.",
    IntegerDatapath,
    is_leaky={False: "The last shift", True: "The activation's shift"},
    bits=(62, 32, "accumulator", "output"),
    rounds_first=(False, True),
)
def logical_shift(
    datapath: IntegerDatapath, is_leaky: bool, bits: int | str, rounds_first: bool
) -> Array | None:
    own = datapath.sum_steps
    width = {"accumulator": datapath.accumulator_bits, "output": own.format.bits}.get(str(bits)) or int(bits)

    def logical(step: Step) -> Steps:
        if not (isinstance(step, Shift) and rounding_of(step)) or width <= (
            most := operand_bounds(step.bits)[1]
        ):
            return (step,)
        return (step, Wrap(width - most, signed=False)) if rounds_first else (Wrap(width, signed=False), step)

    if is_leaky:
        return own.run_if_changed(
            tuple(edited((step,), logical)[0] if isinstance(step, IfNegative) else step for step in own.steps)
        )
    last = max(rounding_places(own.steps), default=None)
    return (
        None
        if last is None
        else own.run_if_changed(spliced(own.steps, last, *logical(own.steps[last]), replacing=1))
    )


@cause.in_steps(
    "Leaky shifts by {places} logically (>> for >>>), so negative results turn positive.", places=(3, 4)
)
def logical_leaky(steps: SumSteps, places: int) -> Array:
    leaky = IfNegative((Wrap(steps.format.bits, signed=False), Shift(places, Rounding.FLOOR)))
    return steps.run((*steps.linear[0], leaky))


@cause.in_layer(
    "The pool compares its values as unsigned, so negative ones win{is_finished}.",
    Action.MAX_POOL,
    is_finished={True: "", False: ", and its relu lets them pass"},
)
def unsigned_comparison(site: Site, is_finished: bool) -> Array | None:
    (x,), window = site.inputs, site.window
    if window is None or x.dtype.kind not in "if" or not (is_finished or site.sum_steps):
        return None
    largest = MaxPool(window).reference(x.view(f"u{x.itemsize}")).view(x.dtype)
    return site.after_maximum(largest) if is_finished else largest


@cause.in_input("The picture's bytes are taken as signed, so bright pixels turn negative.")
def signed_pixels(site: Site) -> Array | None:
    x = site.inputs[0]
    if x.min() < 0 or x.max() > 1:
        return None
    return site.operation.forward(np.where(x >= 127.5 / 255, x - np.float32(256 / 255), x))


@cause.solver
def printed_with_the_other_sign(evidence: Evidence) -> Iterator[Fault]:
    """The whole range of the word is added to each negative value, or taken from each large one."""
    right, format = evidence.expected, evidence.site.format
    lift = (evidence.actual - right)[evidence.wrong]
    if lift.size == 0 or not np.isfinite(lift).all() or not ((lift > 0).all() or (lift < 0).all()):
        return
    span = 2.0 ** np.rint(np.log2(np.abs(np.median(lift))))
    if span < (2**format.bits if format else 2 * np.abs(right).max() if lift[0] > 0 else right.max()):
        return
    if lift[0] > 0:
        output, words = np.where(right < 0, right + span, right), "Negative values are {} too large"
    else:
        output, words = np.where(right >= span / 2, right - span, right), "Large values are {} too small"
    text = (
        f"{words.format(format_number(span))}: they were printed or read as {'un' * bool(lift[0] > 0)}signed"
    )
    output = output if evidence.in_codes else output.astype(np.float32)
    yield cause.solved_output(f"{text} (see --signed and --width).", evidence.site, output)


@cause.solver
def offset_by_half_the_range(evidence: Evidence) -> Iterator[Fault]:
    """Signed hardware holds uint8 codes less 128, and unsigned hardware holds int8 codes plus 128."""
    if (format := evidence.site.format) is None or not evidence.in_codes or not 1 < format.bits <= 32:
        return
    offset = 2 ** (format.bits - 1) * (1 if format.signed else -1)
    if np.mean(evidence.actual - evidence.expected == offset) > _NEARLY_ALL:
        text = (
            f"Every code is off by {offset:+d}: the dump holds {'un' * format.signed}signed codes for this "
            f"{format} tensor, with the zero point moved. Its real values may be right."
        )
        yield cause.solved_output(text, evidence.site, evidence.expected + offset)


@cause.mark
def negatives_turned_positive(evidence: Evidence) -> Finding | None:
    right, found = evidence.expected - evidence.site.zero, evidence.actual - evidence.site.zero
    negative = right < -evidence.largest_noise
    if np.count_nonzero(negative) < _LEAST_VALUES or (evidence.wrong & (right > 0)).any():
        return None
    if np.mean(found[negative] > -right[negative]) < _NEARLY_ALL:
        return None
    return cause.finding(
        "Negative values have turned large and positive, as after an unsigned operand or a logical shift."
    )
