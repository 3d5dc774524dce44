"""``unwritten``: values that the design never stored, or that never arrived."""

import numpy as np

from ...network import Array
from ..cause import Cause
from ..evidence import Evidence
from ..result import Finding
from ..wording import format_count, format_number

cause = Cause("unwritten")

_SHORTEST_RUN = 4
_MOSTLY = 0.75


@cause.mark
def not_numbers(evidence: Evidence) -> Finding | None:
    blank = np.isnan(evidence.actual) & evidence.unequal
    count, others = np.count_nonzero(blank), np.count_nonzero(evidence.wrong & ~blank)
    if count == 0 or (others > count and evidence.reading.unknown is None):
        return None
    what = "NaN" if evidence.reading.unknown is None else "X, or skipped by an address"
    text = f"{format_count(count, 'value')} {'is' if count == 1 else 'are'} {what}: never written, or made from ones that were not."
    return cause.finding(text, "likely" if others else "confirmed")


@cause.mark
def runs_of_a_constant(evidence: Evidence) -> Finding | None:
    wrong = evidence.wrong
    said = evidence.actual[wrong]
    if said.size < _SHORTEST_RUN or np.isnan(said).any():
        return None
    values, counts = np.unique(said[:: max(1, said.size // 4096)], return_counts=True)
    constant, format = values[counts.argmax()], evidence.site.format
    is_constant = evidence.actual == constant
    if is_constant.ravel()[: evidence.common].all():
        return cause.finding(f"Every value is {format_number(constant)}: the layer was never written, or never read back.")
    if format and constant in (format.lowest, format.highest) and constant != evidence.site.zero:
        return None
    orders = [(0, 1, 2, 3), (0, 2, 3, 1)] if wrong.ndim == 4 else [tuple(range(wrong.ndim))]
    for order in orders:
        lengths = _run_lengths(is_constant.transpose(order).ravel(), wrong.transpose(order).ravel())
        in_runs = lengths[lengths >= _SHORTEST_RUN]
        # Relu and clipping make runs too, but they catch one kind of value and nothing else.
        if in_runs.sum() >= _MOSTLY * said.size and not _is_clipped(evidence, constant):
            text = (
                f"The dump has {format_number(constant)} there, in {format_count(in_runs.size, 'run')}"
                f"{' in HWC order' * (order[-1] == 1 and len(order) == 4)}, as if never written. "
                "Look at cache flushes, DMA lengths and write enables."
            )
            return cause.finding(text, "confirmed" if lengths.sum() == said.size and lengths.max() >= 2 * _SHORTEST_RUN and in_runs.sum() >= 0.9 * said.size else "likely")
    return None


def _run_lengths(is_constant: Array, wrong: Array) -> Array:
    """How many wrong values each run of the constant holds."""
    run = np.cumsum(np.diff(is_constant, prepend=False))
    counts = np.bincount(run[is_constant & wrong])
    return counts[counts > 0]


def _is_clipped(evidence: Evidence, constant: float) -> bool:
    actual, right = evidence.actual, evidence.expected[evidence.wrong]
    return bool((actual.min() == constant and right.max() < constant) or (actual.max() == constant and right.min() > constant))
