"""``activation``: negative values take another slope."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from ...formats import Requantizer
from ...layers import Activation, Shortcut
from ...layers.activation import per_channel
from ...network import Array
from ...quantization import FixedSum
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..diagnosis.fitting import fit_line
from ..replay.datapath import FixedDatapath, FloatDatapath
from ..replay.site import Site
from ..result import Finding

cause = Cause("activation")

_SLOPES = {
    Fraction(1): "The activation is missing.",
    Fraction(0): "The activation is a relu: negative values become 0.",
    **{
        Fraction(slope): f"Negative values have a slope of {slope}."
        for slope in (
            "1/8",
            "26/256",
            "25/256",
            "1/10",
            "1/16",
            "3/32",
            "102/1024",
            "103/1024",
            "1/100",
            "1/5",
        )
    },
}
_FINE_BITS = 12
_LEAST_VALUES = 12
_MOST = 0.5
_CHANCE = 1e-5


def _rectifier(slope: Fraction) -> Activation:
    return Activation("leaky", float(slope))


def _sloped(step: Requantizer, slope: Fraction) -> Requantizer:
    """With extra bits, which hold a binary fraction exactly."""
    positive = step.positive.astype(np.int64) << _FINE_BITS
    negative = np.rint(positive * float(slope)).astype(np.int64)
    return replace(step, positive=positive, negative=negative, shift=step.shift + _FINE_BITS)


def _is_ours(slopes: Array | float | None, slope: Fraction) -> bool:
    return slopes is not None and bool(np.allclose(slopes, float(slope), rtol=1e-6, atol=0))


@cause.in_convolution("{slope}", FloatDatapath, slope=_SLOPES)
def float_slope(datapath: FloatDatapath, slope: Fraction) -> Array | None:
    return None if _is_ours(datapath.slope, slope) else datapath.finish(datapath.sums, _rectifier(slope))


@cause.in_convolution("{slope}", FixedDatapath, slope=_SLOPES, place=("exact", "multiplier", "sum", "output"))
def fixed_slope(datapath: FixedDatapath, slope: Fraction, place: str) -> Array | None:
    sums, step = datapath.sums, datapath.layer.requantizer
    if _is_ours(datapath.slope, slope) or (slope in (0, 1) and place != "exact"):
        return None
    if place == "exact":
        return datapath.finish(sums, **vars(_sloped(step, slope)))
    if place == "multiplier":
        return datapath.finish(sums, negative=np.rint(step.positive * float(slope)).astype(np.int64))
    values = sums if place == "sum" else datapath.rescale(sums, negative=step.positive)
    values = np.where(values < 0, values * slope.numerator // slope.denominator, values)
    return datapath.finish(values, negative=step.positive) if place == "sum" else datapath.store(values)


@cause.in_convolution("The sum saturates before the activation, which should come first.", FixedDatapath)
def after_saturation(datapath: FixedDatapath) -> Array | None:
    step = datapath.layer.requantizer
    floor = (datapath.format.lowest - step.zero_point) / datapath.gain
    return datapath.finish(np.maximum(datapath.sums, np.floor(floor)).astype(np.int64))


@cause.in_convolution("The activation is applied twice.", FloatDatapath)
def twice(datapath: FloatDatapath) -> Array:
    return datapath.finish(datapath.layer.activation.forward(datapath.sums))


@cause.in_convolution("The activation stops at 6 (relu6).", FloatDatapath)
def stops_at_six(datapath: FloatDatapath) -> Array:
    return datapath.finish(np.minimum(datapath.sums, 6))


@cause.in_layer("The activation stops at 6 (relu6).")
def codes_stop_at_six(site: Site) -> Array | None:
    if not isinstance(site.datapath, FixedDatapath):
        return None
    return np.where(
        site.tensor.decode(site.output) > 6, site.tensor.encode(np.full(site.output.shape, 6.0)), site.output
    )


@cause.in_convolution("A relu clamps at the code 0, and should at the output's zero point.", FixedDatapath)
def relu_at_code_zero(datapath: FixedDatapath) -> Array | None:
    return np.maximum(datapath.finish(datapath.sums), 0) if datapath.layer.requantizer.zero_point else None


@cause.in_layer("{slope}", slope=_SLOPES)
def in_another_layer(site: Site, slope: Fraction) -> Array | None:
    layer = site.operation
    if not isinstance(layer, Activation | Shortcut | FixedSum):
        return None
    if _is_ours((layer if isinstance(layer, Activation) else layer.activation).negative_slope, slope):
        return None
    if isinstance(layer, Activation):
        return _rectifier(slope).forward(*site.inputs)
    if isinstance(layer, Shortcut):
        return replace(layer, activation=_rectifier(slope)).forward(*site.inputs)
    return replace(layer, requantizer=_sloped(layer.requantizer, slope)).forward(*site.inputs)


@cause.mark
def one_ratio_for_negatives(evidence: Evidence) -> Finding | None:
    line, datapath = fit_line(evidence), evidence.site.datapath
    if line is None or line.kind != "negative gain" or line.gain < -1e-3:
        return None
    if datapath is None or datapath.slope is None:
        return cause.finding(f"Negative values are {abs(line.gain):.4g} times what they should be.")
    ours = per_channel(datapath.slope, datapath.sums).mean()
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
