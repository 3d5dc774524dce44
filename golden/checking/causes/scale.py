"""``scale``: the binary point is in the wrong place."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...formats.steps import Add, Multiply, MultiplyReal, Shift, Step, Table, every_step, fit_steps, run_steps
from ...integer import as_integer
from ...network import Action, Array
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..replay.datapath import Datapath, FloatDatapath
from ..replay.editing import mapped, rounding_places, spliced
from ..replay.fault import Fault
from ..replay.site import Site
from ..replay.sum_steps import SumSteps
from ..result import Finding
from ..solving.lines import fit_line

cause = Cause("scale")

_LEAST_RATIO = 2.0**-32
_EPSILON_REACH = 0.005
_NORM_REACH = 16
_POWERS = {
    sign * bits: f"{2**bits} times too {size}: the binary point is {bits} place{'s' * (bits > 1)} off"
    for bits in range(1, 9)
    for sign, size in ((1, "large"), (-1, "small"))
}


@cause.in_convolution("The results are {power}.", FloatDatapath, power=_POWERS)
def float_results(datapath: FloatDatapath, power: int) -> Array:
    return datapath.finish(datapath.sums * np.float32(2.0**power))


@cause.in_steps("The results are {power}.", power=_POWERS, is_last=(True, False))
def other_shift(steps: SumSteps, power: int, is_last: bool) -> Array | None:
    places = rounding_places(steps.steps)
    if not is_last and len(places) < 2:
        return None
    at = places[-1 if is_last else 0] if places else 0
    step = steps.steps[at] if places else None
    if isinstance(step, Shift):
        other: Step = replace(step, bits=mapped(step.bits, lambda bits: bits - power))
    elif isinstance(step, MultiplyReal):
        other = replace(step, factors=replace(step.factors, values=np.ldexp(step.factors.values, power)))
    else:
        return steps.run(spliced(steps.steps, at, Shift(-power)))
    return steps.run(spliced(steps.steps, at, other, replacing=1))


@cause.in_steps("The rounded results are {power}.", power=_POWERS, with_zero_point=(False, True))
def rounded_results(steps: SumSteps, power: int, with_zero_point: bool) -> Array | None:
    if steps.after or (with_zero_point and not steps.zero):
        return None
    origin = 0 if with_zero_point else steps.zero
    return steps.run((*steps.steps, Add(-origin), Shift(-power), Add(origin), *fit_steps(steps.format)))


@cause.in_convolution("The products, but not the bias, are {power}.", power=_POWERS)
def products(datapath: Datapath, power: int) -> Array | None:
    sums = datapath.products
    if not datapath.bias_in_sums.any():
        return None
    scaled = sums * np.float32(2.0**power) if sums.dtype.kind == "f" else run_steps((Shift(-power),), sums)
    return datapath.finish(datapath.add(scaled, datapath.bias_in_sums))


@cause.in_layer(
    "Every channel has the multiplier and shift of the {end} one, but the model has them per channel.",
    Action.CONVOLVE,
    end={0: "first", -1: "last"},
)
def one_scale_for_all(site: Site, end: int) -> Array | None:
    if (layer := as_integer(site.operation)) is None:
        return None
    scaling = (step for step in every_step(layer.steps) if isinstance(step, Multiply | MultiplyReal | Shift))
    tables = [
        one for step in scaling for one in step.operands if isinstance(one, Table) and one.values.ndim == 1
    ]
    if not any(np.ptp(table.values) for table in tables):
        return None
    for table in tables:
        layer = layer.with_table(table.name, np.full_like(table.values, table.values[end]))
    return layer.forward(*site.inputs)


def _one_ratio(evidence: Evidence) -> tuple[float, str] | None:
    line = fit_line(evidence)
    if line is None or line.kind != "gain" or abs(line.gain) < _LEAST_RATIO:
        return None
    if power := _power_of_two(float(line.gain)):
        text = f"Every value is 2^{power} times the right one: the binary point is off (see --fraction-bits)."
        return 2.0**power, text
    return float(line.gain), f"Every value is {line.gain:.8g} times what it should be."


def _may_be_an_epsilon(evidence: Evidence, ratio: float) -> bool:
    return evidence.output.shape[1] == 1 and abs(ratio - 1) < _EPSILON_REACH and _may_have_one_norm(evidence)


@cause.solver
def times_one_ratio(evidence: Evidence) -> Iterator[Fault]:
    if (found := _one_ratio(evidence)) is None or _may_be_an_epsilon(evidence, found[0]):
        return
    (ratio, text), zero = found, evidence.site.zero
    scaled = (evidence.expected - zero) * ratio + zero
    output = np.floor(scaled) if evidence.in_codes else scaled.astype(np.float32)
    yield cause.solved_output(text, evidence.site, output, 4 if _power_of_two(ratio) else 24)


@cause.mark
def one_ratio(evidence: Evidence) -> Finding | None:
    if found := _one_ratio(evidence):
        ratio, text = found
        if _may_be_an_epsilon(evidence, ratio):
            return Finding("batch-norm", f"{text} Another epsilon does that.")
        return cause.finding(text)
    line = fit_line(evidence)
    if line is None or line.kind != "sum gain" or abs(line.gain) < _LEAST_RATIO:
        return None
    return _ratio_of_sums(evidence, float(line.gain))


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
