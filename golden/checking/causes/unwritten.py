"""``unwritten``: values that the design never stored, or that never arrived."""

from collections.abc import Iterator

import numpy as np

from ...network import Array
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..diagnosis.symptom import border_of, stream_orders
from ..replay.fault import Fault
from ..result import Finding
from ..wording import format_count, format_number

cause = Cause("unwritten")

_SHORTEST_RUN = 4
_LONG_RUN = 8
_MOSTLY = 0.75
_NEARLY_ALL = 0.9
_SAMPLE = 4096


@cause.mark
def not_numbers(evidence: Evidence) -> Finding | None:
    blank = np.isnan(evidence.actual) & evidence.unequal
    count, others = int(np.count_nonzero(blank)), np.count_nonzero(evidence.wrong & ~blank)
    if count == 0 or (others > count and evidence.reading.unknown is None):
        return None
    what = "NaN" if evidence.reading.unknown is None else "X, or a skipped address,"
    text = f"The dump has {what} for {format_count(count, 'value')}, never written or made from such."
    return cause.finding(text, "likely" if others else "confirmed")


@cause.mark
def runs_of_a_constant(evidence: Evidence) -> Finding | None:
    found = evidence.actual[evidence.wrong]
    if found.size < _SHORTEST_RUN or np.isnan(found).any():
        return None
    values, counts = np.unique(found[:: max(1, found.size // _SAMPLE)], return_counts=True)
    constant = values[counts.argmax()]
    is_constant, number = evidence.actual == constant, format_number(constant)
    if is_constant.ravel()[: evidence.common].all():
        return cause.finding(f"Every value is {number}: the layer was never written, or never read back.")
    if _is_clipped(evidence, constant):
        return None
    for order, words in stream_orders(is_constant.ndim).items():
        lengths = _run_lengths(is_constant.transpose(order).ravel(), evidence.wrong.transpose(order).ravel())
        runs = lengths[lengths >= _SHORTEST_RUN]
        if runs.sum() >= _MOSTLY * found.size:
            is_all = lengths.sum() == found.size
            is_clear = runs.max() >= _LONG_RUN and runs.sum() >= _NEARLY_ALL * found.size
            text = f"The dump has {number} there, in {format_count(runs.size, 'run')}{words},"
            advice = "as if never written. Look at cache flushes, DMA lengths and write enables."
            if (border := border_of(evidence)) is not None and not (evidence.wrong & ~border).any():
                return cause.finding(f"{text} {advice} On the border, padding may give the same.")
            return cause.finding(f"{text} {advice}", "confirmed" if is_all and is_clear else "likely")
    return None


@cause.solver
def constant_runs(evidence: Evidence) -> Iterator[Fault]:
    finding, found = runs_of_a_constant(evidence), evidence.actual[evidence.wrong]
    if finding and np.ptp(found) == 0:
        output = np.where(evidence.actual == found[0], found[0], evidence.output).astype(
            evidence.output.dtype
        )
        if finding.confidence == "confirmed":
            yield cause.solved_output(finding.explanation, evidence.site, output, 12)


def _run_lengths(is_constant: Array, wrong: Array) -> Array:
    """How many wrong values each run of the constant holds."""
    run = np.cumsum(np.diff(is_constant, prepend=False))
    counts = np.bincount(run[is_constant & wrong])
    return counts[counts > 0]


def _is_clipped(evidence: Evidence, constant: float) -> bool:
    """Relu and saturation make runs too, but they catch one kind of value and nothing else."""
    actual, right, site = evidence.actual, evidence.expected[evidence.wrong], evidence.site
    if site.format and constant in (site.format.lowest, site.format.highest) and constant != site.zero:
        return True
    return bool(right.max() < constant == actual.min() or right.min() > constant == actual.max())
