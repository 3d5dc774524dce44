"""``scale``: the binary point is in the wrong place."""

import math

import numpy as np

from ...layers.activation import per_channel
from ...network import Array
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..diagnosis.fitting import fit_line
from ..replay.datapath import Datapath, FixedDatapath, FloatDatapath
from ..result import Finding

cause = Cause("scale")

_LEAST_RATIO = 2.0**-32
_EPSILON_REACH = 0.005
_NORM_REACH = 16
_POWERS = {
    sign * bits: f"{2**bits} times too {size}: the binary point is {bits} place{'s' * (bits > 1)} off"
    for bits in range(1, 9)
    for sign, size in ((1, "large"), (-1, "small"))
}


def _times(values: Array, power: int) -> Array:
    if values.dtype.kind == "f":
        return values * np.float32(2.0**power)
    return values << power if power > 0 else values >> -power


@cause.in_convolution("The results are {power}.", power=_POWERS)
def results(datapath: Datapath, power: int) -> Array:
    if not isinstance(datapath, FixedDatapath):
        return datapath.finish(_times(datapath.sums, power))
    step = datapath.layer.requantizer
    if power <= step.shift:
        return datapath.finish(datapath.sums, shift=step.shift - power)
    return datapath.finish(_times(datapath.sums, power))


@cause.in_convolution(
    "The rounded results are {power}.", FixedDatapath, power=_POWERS, with_zero_point=(False, True)
)
def rounded_results(datapath: FixedDatapath, power: int, with_zero_point: bool) -> Array | None:
    zero = datapath.layer.requantizer.zero_point
    if datapath.after or (with_zero_point and not zero):
        return None
    origin = 0 if with_zero_point else zero
    return datapath.format.fit(
        _times(datapath.finish(datapath.sums).astype(np.int64) - origin, power) + origin
    )


@cause.in_convolution("The products, but not the bias, are {power}.", power=_POWERS)
def products(datapath: Datapath, power: int) -> Array:
    return datapath.finish(
        datapath.add(_times(datapath.products, power), per_channel(datapath.bias, datapath.x))
    )


@cause.mark
def one_ratio(evidence: Evidence) -> Finding | None:
    line = fit_line(evidence)
    if line is None or line.kind not in ("gain", "sum gain") or abs(line.gain) < _LEAST_RATIO:
        return None
    ratio = float(line.gain)
    if line.kind == "sum gain":
        return _ratio_of_sums(evidence, ratio)
    text = f"Every value is {ratio:.8g} times what it should be."
    if evidence.output.shape[1] == 1 and abs(ratio - 1) < _EPSILON_REACH and _may_have_one_norm(evidence):
        return Finding("batch-norm", f"{text} Another epsilon does that.")
    if power := _power_of_two(ratio):
        ratio = 2.0**power
        text = f"Every value is 2^{power} times the right one: the binary point is off (see --fraction-bits)."
    zero = evidence.site.zero
    scaled = (evidence.expected - zero) * ratio + zero
    confidence = evidence.confidence_in(np.floor(scaled) if evidence.in_codes else scaled.astype(np.float32))
    return cause.finding(text, confidence or "likely")


def _power_of_two(ratio: float) -> int:
    """0 if ``ratio`` is no such power."""
    power = round(math.log2(abs(ratio)))
    return power if abs(ratio / 2.0**power - 1) < 0.01 else 0


def _may_have_one_norm(evidence: Evidence) -> bool:
    """Whether one gain can be batch norm's: the layer has a single filter, or its inside is not known."""
    datapath = evidence.site.datapath
    if isinstance(datapath, FloatDatapath):
        return datapath.layer.norm is not None and len(datapath.filters) == 1
    return not evidence.site.sources


def _ratio_of_sums(evidence: Evidence, ratio: float) -> Finding | None:
    if ratio < 0:
        return None
    text = f"The sums are {ratio:.8g} times what they should be, and the bias is not."
    if not evidence.site.sources and math.isclose(max(ratio, 1 / ratio), 255, rel_tol=1e-3):
        return Finding("input", f"{text} One input runs from 0 to 255, and the other from 0 to 1.")
    if _may_have_one_norm(evidence) and not _power_of_two(ratio) and max(ratio, 1 / ratio) < _NORM_REACH:
        return Finding("batch-norm", text)
    return cause.finding(text)
