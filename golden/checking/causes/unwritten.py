"""``unwritten``: values that the design never stored, or that never arrived."""

from collections.abc import Iterator

import numpy as np

from ...errors import format_count
from ...network import Action, Array
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..diagnosis.orders import stream_orders
from ..diagnosis.shape import shapes_of
from ..diagnosis.sizes import choice_size
from ..diagnosis.symptom import border_of
from ..replay.fault import Fault
from ..replay.site import Site
from ..result import Finding
from ..wording import format_number

cause = Cause("unwritten")

_SHORTEST_RUN = 4
_MOSTLY = 0.75
_SHAPES = 3
_ADVICE = "as if never written. Look at cache flushes, DMA lengths and write enables."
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


def _constant(evidence: Evidence) -> float | None:
    """The value that most of the wrong ones have, unless a relu or saturation gave it."""
    found = evidence.actual[evidence.wrong]
    if found.size < _SHORTEST_RUN or np.isnan(found).any():
        return None
    values, counts = np.unique(found[:: max(1, found.size // _SAMPLE)], return_counts=True)
    constant = float(values[counts.argmax()])
    is_everywhere = (evidence.actual == constant).ravel()[: evidence.common].all()
    return (
        constant
        if is_everywhere or (2 * counts.max() > counts.sum() and not _is_clipped(evidence, constant))
        else None
    )


def _runs(is_constant: Array, wrong: Array) -> tuple[Array, Array]:
    """The runs of the constant that hold wrong values, as flags, and how many each holds."""
    run = np.cumsum(np.diff(is_constant, prepend=False))
    counts = np.bincount(run[is_constant & wrong], minlength=run[-1] + 1)
    return counts[run] > 0, counts[counts > 0]


def _is_on_the_border(evidence: Evidence) -> bool:
    return (border := border_of(evidence)) is not None and not (evidence.wrong & ~border).any()


@cause.solver
def regions_of_a_constant(evidence: Evidence) -> Iterator[Fault]:
    if (constant := evidence.remember(_constant)) is None or _is_on_the_border(evidence):
        return
    is_constant, size = evidence.actual == constant, 0 if constant in (0, evidence.site.zero) else 16
    regions = [(shape.words, shape.region(), shape.size) for shape in shapes_of(evidence)[:_SHAPES]]
    for order in stream_orders(evidence):
        flags, lengths = _runs(order.flat(is_constant), order.flat(evidence.wrong))
        words = f"in {format_count(lengths.size, 'run')}{order.words}, from value {flags.argmax():,} on"
        regions.append(
            (words, order.shaped(flags), choice_size(min(2 * lengths.size, flags.size // 2), flags.size) + 8)
        )
    for words, region, bits in regions:
        output = np.where(region, constant, evidence.output).astype(
            evidence.output.dtype if not evidence.in_codes else np.float64
        )
        yield cause.solved_output(
            f"The dump has {format_number(constant)} {words}, {_ADVICE}",
            evidence.site,
            output,
            size + bits - 4,
        )


@cause.mark
def runs_of_a_constant(evidence: Evidence) -> Finding | None:
    if (constant := evidence.remember(_constant)) is None:
        return None
    is_constant, number = evidence.actual == constant, format_number(constant)
    if is_constant.ravel()[: evidence.common].all():
        return cause.finding(f"Every value is {number}: the layer was never written, or never read back.")
    for order in stream_orders(evidence):
        lengths = _runs(order.flat(is_constant), order.flat(evidence.wrong))[1]
        runs = lengths[lengths >= _SHORTEST_RUN]
        if runs.sum() >= _MOSTLY * np.count_nonzero(evidence.wrong):
            text = f"The dump has {number} there, in {format_count(runs.size, 'run')}{order.words}, {_ADVICE}"
            return cause.finding(
                text + " On the border, padding may give the same." * _is_on_the_border(evidence)
            )
    return None


@cause.in_layer(
    "The upsampling writes only the first {axes} of each block, and the rest stays 0.",
    Action.UPSAMPLE,
    axes={(2, 3): "pixel", (2,): "row", (3,): "column"},
    is_code=(False, True),
)
def holes_in_an_upsampled_map(site: Site, axes: tuple[int, ...], is_code: bool) -> Array | None:
    if is_code and not site.zero:
        return None
    output = site.output.copy()
    for axis in axes:
        stride = output.shape[axis] // site.inputs[0].shape[axis]
        output.swapaxes(0, axis)[np.arange(output.shape[axis]) % stride > 0] = 0 if is_code else site.zero
    return output


@cause.solver
def an_undumped_layer(evidence: Evidence) -> Iterator[Fault]:
    for site in evidence.layers[:-1]:
        for zero in {0, site.zero}:
            yield cause.solved_output(
                "Its output is 0 everywhere, as if never written.", site, np.full_like(site.output, zero), 2
            )


def _is_clipped(evidence: Evidence, constant: float) -> bool:
    """Relu and saturation make runs too, but they catch one kind of value and nothing else."""
    actual, right, site = evidence.actual, evidence.expected[evidence.wrong], evidence.site
    if site.format and constant in (site.format.lowest, site.format.highest) and constant != site.zero:
        return True
    return bool(right.max() < constant == actual.min() or right.min() > constant == actual.max())
