"""``shifted``: the right map, moved by some pixels or some values."""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ...errors import format_count
from ...network import Action, Array
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..replay.fault import Fault
from ..replay.site import Site
from ..solving.alignment import alignments
from ..solving.sums import inversion_of
from ..solving.taps import tap_maps
from ..wording import format_move

cause = Cause("shifted")

_STEPS = {
    (down, right): format_move(down, right) for down in (0, 1, -1) for right in (0, 1, -1) if down or right
}
_FARTHEST = 4
_CROP = 64
_MOSTLY = 0.9


def _moved(values: Array, steps: tuple[int, ...]) -> np.ma.MaskedArray[Any, Any]:
    """``values`` moved along their last axes, and masked where nothing moved in."""
    moved = np.ma.masked_array(np.zeros_like(values), True)
    target = (..., *(slice(step, None) if step >= 0 else slice(step) for step in steps))
    source = (..., *(slice(-step) if step > 0 else slice(-step, None) for step in steps))
    moved[target] = values[source]
    return moved


def lateness(lag: int) -> str:
    return f"{format_count(abs(lag), 'value')} {'late' if lag > 0 else 'early'}"


@cause.in_layer("The map has moved {step}, and zeros have moved in.", step=_STEPS)
def moved_map(site: Site, step: tuple[int, int]) -> Array | None:
    if site.output.ndim != 4 or min(site.output.shape[2:]) < 2:
        return None
    return _moved(site.output, step).filled(site.zero)


@cause.in_layer(
    "The upsampled map lies {step} of its place, and repeats its edge.", Action.UPSAMPLE, step=_STEPS
)
def upsampled_from_the_neighbour(site: Site, step: tuple[int, int]) -> Array:
    output = site.output
    for axis, move in enumerate(step, 2):
        output = output.take(np.arange(output.shape[axis]) - move, axis, mode="clip")
    return output


@cause.solver
def moved_by_pixels(evidence: Evidence) -> Iterator[Fault]:
    output = evidence.output
    if output.ndim != 4 or evidence.is_only_rounding:
        return
    image, channel = np.unravel_index(evidence.wrong.sum(axis=(2, 3)).argmax(), output.shape[:2])
    right, found, wrong = (
        one[image, channel, :_CROP, :_CROP] for one in (evidence.expected, evidence.actual, evidence.wrong)
    )
    reach = (range(-min(_FARTHEST, side // 2), min(_FARTHEST, side // 2) + 1) for side in right.shape)
    for step in sorted(itertools.product(*reach), key=lambda step: abs(step[0]) + abs(step[1]))[1:]:
        moved = _moved(right, step)
        is_compared = wrong & ~np.ma.getmaskarray(moved)
        if is_compared.any() and evidence.resembles(moved.data, found)[is_compared].mean() > _MOSTLY:
            text, moved = f"The map has moved {format_move(*step)}", _moved(output, step)
            yield cause.solved_output(f"{text}.", evidence.site, moved, 2)
            yield cause.solved_output(
                f"{text}, and zeros have moved in.", evidence.site, moved.filled(evidence.site.zero), 2
            )
            yield cause.solved_output(
                f"{text}, in a circle.", evidence.site, np.roll(output, step, (2, 3)), 2
            )


@cause.solver
def late_or_early(evidence: Evidence) -> Iterator[Fault]:
    for alignment in alignments(evidence):
        if lag := alignment.latency:
            text = f"The stream is {lateness(lag)}{alignment.order.words}: check the pipeline's latency."
            yield cause.solved_output(
                text, evidence.site, alignment.output(), alignment.size, figure=alignment.figure
            )


@cause.slow_solver
def misplaced_windows(evidence: Evidence) -> Iterator[Fault]:
    for taps in tap_maps(evidence):
        if taps.is_one_move and (inversion := inversion_of(evidence)):
            where = format_move(*(int(move[0]) for move in taps.moves))
            text = f"Every window lies {where} of its place, as when the padding is on the wrong side."
            for border, size in taps.borders.items():
                yield cause.solved(text, inversion.site, partial(taps.output, border=border), 1 + size)
