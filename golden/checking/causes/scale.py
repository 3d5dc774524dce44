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
        text = f"The sums are {ratio:.5g} times what they should be, and the bias is not."
        datapath = evidence.site.datapath
        has_one_norm = (
            isinstance(datapath, FloatDatapath) and datapath.layer.norm and len(datapath.filters) == 1
        )
        return Finding("batch-norm", text) if has_one_norm else cause.finding(text)
    power = round(math.log2(abs(ratio)))
    text = f"Every value is {ratio:.6g} times what it should be."
    if abs(ratio / 2.0**power - 1) < 0.01 and power:
        ratio = 2.0**power
        text = f"Every value is 2^{power} times the right one: the binary point is off (see --fraction-bits)."
    zero = evidence.site.zero
    scaled = (evidence.expected - zero) * ratio + zero
    confidence = evidence.confidence_in(np.floor(scaled) if evidence.in_codes else scaled.astype(np.float32))
    return cause.finding(text, confidence or "likely")
