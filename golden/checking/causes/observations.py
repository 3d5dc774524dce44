"""What can be said of errors whatever their cause, and what rules out rounding."""

import numpy as np

from ...network import Action, Array
from ..diagnosis.cause import Observation
from ..diagnosis.evidence import Evidence, other_axes
from ..diagnosis.shape import shape_of
from ..solving.alignment import alignments
from ..solving.bits import bit_figure, bit_maps
from ..solving.kernels import kernel_figure, no_weights_fit
from ..wording import format_numbered
from .stuck_bit import is_a_few_bits

_ALIKE_IN_ALL_CHANNELS = (Action.CONVOLVE, Action.MAX_POOL, Action.AVERAGE, Action.ADD, Action.ACTIVATE)
_LEAST_ERRORS = 12
_ONE_SIGN = 0.97
# Were the errors spread evenly, so many would lie outside the lanes that have them.
_MISSED_ERRORS = 16
_MOST_TRUNCATED = 0.75
_FEW_CHANNELS = 0.25


def _can_round(evidence: Evidence) -> Array:
    """The values that another rule of rounding could change: not zeros after a relu, nor saturated ones."""
    right, format = evidence.expected, evidence.site.format
    return (right != evidence.site.zero) & ~np.isin(right, (format.lowest, format.highest) if format else ())


def _by_lane(evidence: Evidence) -> str | None:
    # A head or a route treats its channels differently, and without the model any float layer may be one.
    site = evidence.site
    if site.action not in _ALIKE_IN_ALL_CHANNELS and (site.sources or not evidence.in_codes):
        return None
    can_round, faulty = _can_round(evidence), evidence.faulty
    for shape in filter(
        None, (shape_of(evidence, kind) for kind in ("channels", "lanes", "columns", "rows", "lines"))
    ):
        region = shape.region()
        inside, outside = np.count_nonzero(can_round & region), np.count_nonzero(can_round & ~region)
        # Where each filter has its own multiplier, only some of them may meet ties.
        is_regular = bool(shape.period) or (
            evidence.in_codes and inside <= _FEW_CHANNELS * (inside + outside) and faulty[region].mean() > 0.1
        )
        is_regular &= shape.kind != "lines" or (evidence.in_codes and faulty[region].mean() > 0.25)
        if is_regular and np.count_nonzero(faulty) * outside >= _MISSED_ERRORS * int(inside or 1):
            return f"they lie only {shape.words}"
    return None


def _by_bit(evidence: Evidence) -> str | None:
    for bits, shape in bit_maps(evidence):
        output = (
            np.where(shape.region(), bits(evidence.output), evidence.output)
            if shape
            else bits(evidence.output)
        )
        changed = (output != evidence.output) & np.broadcast_to(
            evidence.faulty.any(axis=other_axes(evidence.faulty), keepdims=True), output.shape
        )
        is_exact = np.array_equal(output[changed], evidence.actual[changed])
        if is_a_few_bits(bits) and is_exact and changed.sum() >= _LEAST_ERRORS:
            words = bits.words(f"the results {shape.words}" if shape else "each result")
            return words[0].lower() + words[1:-1]
    return None


def _by_sign(evidence: Evidence) -> str | None:
    """Truncation has errors of one sign too. But it leaves some values alone, and is found if it is tried."""
    if not evidence.in_codes or not (sign := evidence.sign_of_errors(_ONE_SIGN)):
        return None
    words = f"they are all {'positive' if sign > 0 else 'negative'}"
    if evidence.faulty.sum() > _MOST_TRUNCATED * _can_round(evidence).sum():
        return f"{words}, and in nearly every value"
    return f"{words}, and truncation does not give them" if evidence.is_exactly_known else None


def against_rounding(evidence: Evidence) -> str | None:
    """The pattern by lane, bit or sign that no rule of rounding gives, if the errors have one."""
    if evidence.faulty.ndim < 2 or not evidence.faulty.any():
        return None
    return _by_bit(evidence) or _by_lane(evidence) or _by_sign(evidence)


def right_channels(evidence: Evidence) -> Observation | None:
    right = np.flatnonzero(~evidence.faulty_channels)
    if evidence.faulty.ndim < 3 or not right.size:
        return None
    words = format_numbered("filter" if evidence.site.datapath else "channel", right)
    return Observation(f"{words.capitalize()} {'is' if right.size == 1 else 'are'} right.")


def signs_and_bits(evidence: Evidence) -> Observation | None:
    figure, sign = evidence.remember(bit_figure), evidence.sign_of_errors(_ONE_SIGN)
    sentences = [f"The wrong values are nearly all too {'high' if sign > 0 else 'low'}."] * bool(sign)
    if figure and evidence.in_codes and figure.values:
        changed = np.flatnonzero(figure.wrongly_set + figure.wrongly_clear)
        if 0 < len(changed) < len(figure.wrongly_set):
            sentences.append(
                f"Only {format_numbered('bit', changed)} of the codes differ{'s' * (len(changed) == 1)}."
            )
        elif figure.values >= _LEAST_ERRORS:
            sentences.append("No one bit explains the errors.")
    return Observation(" ".join(sentences), figure)


def other_weights(evidence: Evidence) -> Observation | None:
    if no_weights_fit(evidence) and evidence.faulty.any(axis=1).mean() > 0.5:
        return Observation("No other weights would give these values.")
    figure = kernel_figure(evidence)
    if figure is None:
        return None
    return Observation(
        f"Other weights would give the values of {format_numbered('filter', figure.filters)}.", figure
    )


def moved_values(evidence: Evidence) -> Observation | None:
    for alignment in alignments(evidence):
        moved = sum(run.end - run.start for run in alignment.runs if run.lag)
        if moved >= max(_LEAST_ERRORS, np.count_nonzero(evidence.faulty) / 10):
            return Observation(
                f"{moved:,} values are right but at another place{alignment.order.words}.", alignment.figure
            )
    return None


OBSERVERS = (right_channels, signs_and_bits, other_weights, moved_values)
