"""The pattern of a layer's errors, in words."""

import numpy as np

from ...errors import format_count
from ...network import Array, format_shape
from ..measuring.difference import shown_shape
from ..measuring.reading import Reading
from .evidence import Evidence
from .shape import ErrorShape, shape_of

_MOST_OF_A_SHAPE = 0.75
_LONGEST_SHAPE = 120
_LEAST_FOR_A_PATTERN = 4
_WIDEST_RING = 5
_MOST_OF_A_RING = 0.75


def border_of(evidence: Evidence) -> Array | None:
    """The (rows, columns) whose windows leave the image; with no network, the outer ring."""
    shape, site = evidence.output.shape, evidence.site
    if len(shape) != 4:
        return None
    window = site.window
    if window is None or window.output_size(site.inputs[0].shape) != shape[2:]:
        return None if site.sources or min(shape[2:]) < 3 else _outer_ring(evidence.wrong)
    inside = np.zeros((1, 1, *shape[2:]), int)
    for tap in window.taps(site.inputs[0].shape):
        inside[tap.outputs] += 1
    return inside[0, 0] < window.size[0] * window.size[1]


def _outer_ring(wrong: Array) -> Array:
    """One pixel wide, unless the errors fill just the wider ring that a larger kernel has."""
    is_wrong = np.asarray(wrong.any(axis=(0, 1)))
    rows, columns = (np.minimum(np.arange(side), np.arange(side)[::-1]) for side in is_wrong.shape)
    depth = np.minimum.outer(rows, columns)
    deepest = depth[is_wrong].max(initial=0)
    is_filled = (
        deepest < min(_WIDEST_RING, depth.max()) and is_wrong[depth <= deepest].mean() > _MOST_OF_A_RING
    )
    return depth <= (deepest if is_filled else 0)


def describe_length(reading: Reading) -> str:
    """Nothing if the dump has as many values as the layer."""
    expected = reading.expected_size
    if reading.size != expected and len(reading.given_shape) > 1:
        found = format_shape(shown_shape(reading.given_shape))
        return f"its shape is {found} in the dump, and should be {format_shape(shown_shape(reading.shape))}"
    if reading.is_short:
        return (
            f"the dump has {reading.found:,} of its {expected:,} values"
            if reading.found
            else "the dump has none of it"
        )
    if reading.found > expected:
        return f"the dump has {format_count(reading.found - expected, 'value')} too many"
    return "the dump goes on after it" if reading.is_long else ""


def _share(count: int, total: int | np.intp, what: str) -> str:
    if count == total:
        return f"all {total:,} {what} are wrong"
    return f"{count:,} of {total:,} {what} {'is' if count == 1 else 'are'} wrong"


def _is_worth_telling(shape: ErrorShape, values: int) -> bool:
    """Many scattered places are where the input has something to show, and say nothing of the fault."""
    is_scattered = shape.kind in ("pixels", "runs", "lines") and shape.size > _LONGEST_SHAPE
    return shape.values <= _MOST_OF_A_SHAPE * values and not is_scattered


def describe_errors(evidence: Evidence) -> str:
    wrong, count = evidence.faulty, int(np.count_nonzero(evidence.faulty))
    rest = "exact" if wrong is evidence.unequal else "right except for rounding"
    if count == 0:
        return ""
    shape = shape_of(evidence)
    where = f", all {shape.words}" if shape and _is_worth_telling(shape, wrong.size) else ""
    if evidence.is_only_rounding:
        size = f"{evidence.errors.max():.3g}" + (" LSB" if evidence.in_codes else "")
        return f"{count:,} of {evidence.common:,} values differ{'s' * (count == 1)}, by at most {size}{where}"
    if count >= _LEAST_FOR_A_PATTERN and count < evidence.common:
        border = border_of(evidence)
        if border is not None and not border.all() and not (wrong & ~border).any():
            total = np.count_nonzero(np.broadcast_to(border, wrong.shape))
            if not shape or 2 * shape.values > total:
                return f"{_share(count, total, 'border values')} and the interior is {rest}"
        negative = evidence.expected <= evidence.site.zero
        if not negative.all() and not (wrong & ~negative).any():
            return f"{_share(count, np.count_nonzero(negative), 'negative values')} and the others are {rest}"
    beyond = "" if wrong is evidence.unequal else " by more than rounding"
    return _share(count, evidence.common, "values") + beyond + where


def describe(evidence: Evidence) -> str:
    return ", and ".join(filter(None, (describe_errors(evidence), describe_length(evidence.reading))))
