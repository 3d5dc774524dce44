"""``activation``: negative values take another slope."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from ...formats import Rounding
from ...formats.steps import Clamp, IfNegative, Multiply, every_step
from ...layers import Activation
from ...network import Action, Array
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..replay.datapath import FloatDatapath, IntegerDatapath
from ..replay.editing import mapped, rounding_of, spliced, with_slope
from ..replay.site import Site
from ..replay.sum_steps import SumSteps
from ..result import Finding
from ..solving.lines import fit_line

cause = Cause("activation")

_USUAL = ("1/8", "26/256", "25/256", "1/10", "1/16", "3/32", "102/1024", "103/1024", "1/100", "1/5")
_SLOPES = {
    Fraction(1): "The activation is missing.",
    Fraction(0): "The activation is a relu: negative values become 0.",
    **{Fraction(slope): f"Negative values have a slope of {slope}." for slope in _USUAL},
}
# A multiplier of a few bits holds its slope only so well.
_SAME_INTEGER_SLOPE = 2e-3
_LEAST_VALUES = 12
_MOST = 0.5
_CHANCE = 1e-5


def _rectifier(slope: Fraction) -> Activation:
    return Activation("leaky", float(slope))


def _is_ours(slopes: Array | float | None, slope: Fraction, tolerance: float = 1e-6) -> bool:
    return slopes is not None and bool(np.allclose(slopes, float(slope), rtol=tolerance, atol=0))


@cause.in_convolution("{slope}", FloatDatapath, slope=_SLOPES)
def float_slope(datapath: FloatDatapath, slope: Fraction) -> Array | None:
    return None if _is_ours(datapath.slope, slope) else datapath.finish(datapath.sums, _rectifier(slope))


@cause.in_layer("{slope}", Action.ACTIVATE, Action.ADD, slope=_SLOPES)
def float_slope_in_another_layer(site: Site, slope: Fraction) -> Array | None:
    if site.operation.is_integer or site.format:
        return None
    if site.action is Action.ACTIVATE:
        return None if _is_ours(site.setting("slope"), slope) else _rectifier(slope).forward(*site.inputs)
    activation = site.setting("activation")
    if activation is None or _is_ours(activation.negative_slope, slope):
        return None
    return site.with_setting("activation", _rectifier(slope)).output


@cause.in_steps("{slope}", slope=_SLOPES, place=("exact", "multiplier", "sum", "own", "output"))
def integer_slope(steps: SumSteps, slope: Fraction, place: str) -> Array | None:
    if _is_ours(steps.slope, slope, _SAME_INTEGER_SLOPE) or (slope in (0, 1) and place != "sum"):
        return None
    linear, at = steps.linear
    branch = next((step for step in steps.steps if isinstance(step, IfNegative)), None)
    if place == "multiplier":
        if branch is None or len(branch.otherwise) != 1 or not isinstance(branch.otherwise[0], Multiply):
            return None
        negative = Multiply(mapped(branch.otherwise[0].factor, lambda factor: _nearest(factor, slope)))
        return steps.run(spliced(linear, at, replace(branch, steps=(negative,)), replacing=1))
    rounding = None if place == "exact" else Rounding.FLOOR
    if place == "own":
        rounding = next(filter(None, map(rounding_of, every_step(branch.steps if branch else ()))), None)
        if rounding in (None, Rounding.FLOOR):
            return None
    return steps.run(with_slope(linear, steps.rounded_at if place == "output" else at, slope, rounding))


def _nearest(factor: Array, slope: Fraction) -> Array:
    return np.rint(factor.astype(np.float64) * float(slope)).astype(np.int64)


@cause.in_convolution("The sum saturates before the activation, which should come first.", IntegerDatapath)
def after_saturation(datapath: IntegerDatapath) -> Array | None:
    steps = datapath.sum_steps
    if steps.slope is None or not (steps.gain > 0).all() or not steps.slope.any():
        return None
    lowest = (steps.format.lowest - steps.zero - np.rint(steps.offset)) / steps.gain
    return steps.run(sums=np.maximum(steps.sums, np.floor(lowest).astype(np.int64)[:, None, None]))


@cause.in_convolution("The activation is applied twice.", FloatDatapath)
def twice(datapath: FloatDatapath) -> Array:
    return datapath.finish(datapath.layer.activation.forward(datapath.sums))


@cause.in_convolution("The activation stops at 6 (relu6).", FloatDatapath)
def stops_at_six(datapath: FloatDatapath) -> Array:
    return datapath.finish(np.minimum(datapath.sums, 6))


@cause.in_layer("The activation stops at 6 (relu6).", Action.CONVOLVE)
def codes_stop_at_six(site: Site) -> Array | None:
    if site.format is None:
        return None
    six = site.tensor.encode(np.full(site.output.shape, 6.0))
    return np.where(site.tensor.decode(site.output) > 6, six, site.output)


@cause.in_steps("The activation has no upper limit: it is a relu, and should be a relu6 or the like.")
def without_an_upper_limit(steps: SumSteps) -> Array | None:
    last = steps.steps[-1] if steps.steps else None
    if not isinstance(last, Clamp):
        return None
    return steps.run_if_changed((*steps.steps[:-1], replace(last, high=steps.format.highest)))


@cause.in_steps("A relu clamps at the code 0, and should at the output's zero point.")
def relu_at_code_zero(steps: SumSteps) -> Array | None:
    return steps.run((*steps.linear[0], Clamp(0))) if steps.zero and steps.format.signed else None


@cause.mark
def one_ratio_for_negatives(evidence: Evidence) -> Finding | None:
    line, datapath = fit_line(evidence), evidence.site.datapath
    if line is None or line.kind != "negative gain" or line.gain < -1e-3:
        return None
    if datapath is None or datapath.slope is None:
        return cause.finding(f"Negative values are {abs(line.gain):.4g} times what they should be.")
    ours = datapath.slope.mean()
    return cause.finding(f"Negative values have a slope of {abs(line.gain):.4g} instead of {ours:.4g}.")


@cause.mark
def only_negatives(evidence: Evidence) -> Finding | None:
    zero, wrong = evidence.site.zero, evidence.wrong
    count, negative = np.count_nonzero(wrong), evidence.expected < zero
    is_chance = count < _LEAST_VALUES and (count < 2 or negative.mean() ** count > _CHANCE)
    if is_chance or count < _MOST * np.count_nonzero(negative):
        return None
    if max(evidence.expected[wrong].max(), evidence.actual[wrong].max()) > zero or not np.any(
        evidence.expected > zero
    ):
        return None
    return cause.finding("Below zero the activation is another function.")
