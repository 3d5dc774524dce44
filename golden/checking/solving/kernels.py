"""Solving for the weights that the hardware used, filter by filter, by weighted least squares."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...network import Array
from ..diagnosis.evidence import Evidence
from ..figures import KernelFigure
from .sums import Inversion, SumSample, inversion_of

_MOST_FILTERS = 128
_MOST_WORK = 3e9
_MOST_BLOCKS = 4
_ROUNDS = 6
_FAILURES = 3
# A fit needs so many more equations than unknowns, and may miss them by so many times their uncertainty.
LEAST_SPARE = 12
GOOD_MISFIT = 2.5
_MOST_LEFT = 0.2
_FILTERS_DRAWN, _CHANNELS_DRAWN = 4, 8


class LeastSquares(NamedTuple):
    """``misfit`` is about 1 if all that is left is the rounding of the dump."""

    solution: Array
    misfit: float
    spare: int


def least_squares(terms: Array, target: Array, weight: Array, prior: Array | float) -> LeastSquares:
    """``terms`` are (equation, unknown). An unknown that the equations leave open stays within ``prior``."""
    is_used = weight > 0
    rows, wanted = terms[is_used] * weight[is_used, None] * prior, target[is_used] * weight[is_used]
    gram = rows.T @ rows
    solution = np.linalg.solve(
        gram + np.eye(len(gram)) * (1 + 1e-13 * gram.diagonal().max(initial=0)), rows.T @ wanted
    )
    spare = len(rows) - int(np.count_nonzero(gram.diagonal()))
    rest = np.abs(rows @ solution - wanted)
    misfit = float(np.quantile(rest, 0.8) / 1.3 * np.sqrt(len(rows) / spare)) if spare > 0 else np.inf
    return LeastSquares(solution * prior, misfit, spare)


@dataclass(frozen=True, eq=False)
class SolvedFilter:
    """``weights`` are (channel, tap), and only the ``free`` ones were let differ from the right ones."""

    number: int
    weights: Array
    free: Array
    is_determined: bool
    fits: bool
    left: float


def solved_filters(evidence: Evidence) -> list[SolvedFilter]:
    """The faulty filters in turn, as far as it is worth going."""
    return evidence.remember(_solved_filters)


def _solved_filters(evidence: Evidence) -> list[SolvedFilter]:
    if (inversion := inversion_of(evidence)) is None:
        return []
    sample, size = inversion.sample, inversion.datapath.weights[0].size
    work = (
        len(sample.places)
        * size
        * (size * (size < len(sample.places)) + 200)
        * (_ROUNDS if inversion.pool else 1)
    )
    solved: list[SolvedFilter] = []
    for number in inversion.faulty_filters[: int(np.clip(_MOST_WORK // work, 1, _MOST_FILTERS))]:
        one = sample.part(np.array([number]), len(sample.places))
        vars(one)["patches"] = sample.patches
        solved.append(_solve(inversion, one))
        if len(solved) == _FAILURES and not any(one.fits for one in solved):
            break
    return solved


def _solve(inversion: Inversion, sample: SumSample) -> SolvedFilter:
    """No weights if an offset is enough, else a few, else a few kernels, else all."""
    depth, taps = sample.weights.shape[1:]
    whole = _fit(inversion, sample, np.ones((depth, taps), bool))
    if whole.is_determined and not whole.fits:
        return whole
    if (
        offset := _fit(inversion, sample, np.zeros((depth, taps), bool))
    ).fits and offset.left <= whole.left + 0.05:
        return offset
    for block in dict.fromkeys((1, taps)):
        free, change = np.zeros((depth, taps), bool), np.zeros((1, len(sample.patches)))
        for _ in range(min(_MOST_BLOCKS, depth * taps // block - 1)):
            free = free | _likeliest_block(sample, change, block, free)
            part = _fit(inversion, sample, free)
            if part.fits and (not whole.fits or part.left <= 2 * whole.left + 0.01):
                return part
            change = sample.products(part.weights[None] - sample.weights)
    return whole


def _own_patches(sample: SumSample) -> Array:
    return sample.patches[:, sample.groups[0][1]].reshape(len(sample.patches), -1)


def _likeliest_block(sample: SumSample, change: Array, block: int, free: Array) -> Array:
    """The ``block`` of weights that would remove most of what ``change`` leaves."""
    pixel, target, weight = (one[0] for one in sample.equations(change))
    terms = (_own_patches(sample)[pixel] - sample.datapath.zero) * weight[:, None]
    rest, unit = (target - change[0, pixel]) * weight, weight / (np.linalg.norm(weight) or 1)
    terms = (terms - np.outer(unit, unit @ terms)).reshape(len(pixel), -1, block).transpose(1, 2, 0)
    gram, along = terms @ terms.swapaxes(1, 2), terms @ rest
    gram += np.eye(block) * (1e-9 * gram.max() + 1e-30)
    gain = (np.linalg.solve(gram, along[..., None])[..., 0] * along).sum(axis=1)
    gain[free.reshape(-1, block).all(axis=1)] = -1
    return (np.arange(free.size) // block == gain.argmax()).reshape(free.shape)


def _fit(inversion: Inversion, sample: SumSample, free: Array) -> SolvedFilter:
    """With an offset too, since the bias or the zero point's term may have changed with the weights."""
    number, weights, count = int(sample.filters[0]), sample.weights[0], int(free.sum())
    if np.count_nonzero(sample.equations()[2]) < count + max(LEAST_SPARE, count // 5):
        return SolvedFilter(number, weights, free, False, False, 1.0)
    terms = np.pad(
        _own_patches(sample)[:, free.ravel()] - sample.datapath.zero, [(0, 0), (0, 1)], constant_values=1
    )
    prior = np.append(np.full(count, 8 * np.abs(inversion.sample.weights).max()), 8 * sample.scale) + 1e-30
    change = np.zeros((1, len(terms)))
    for _ in range(_ROUNDS if inversion.pool else 1):
        pixel, target, weight = (one[0] for one in sample.equations(change))
        fit = least_squares(terms[pixel], target, weight, prior)
        change = (terms @ fit.solution)[None]
    solved, left = weights.copy(), float(sample.left(change))
    solved[free] += fit.solution[:-1]
    fits = fit.misfit <= GOOD_MISFIT and left <= (_MOST_LEFT if fit.misfit > 1.5 else 2 * _MOST_LEFT)
    return SolvedFilter(number, solved, free, True, fits, left)


def no_weights_fit(evidence: Evidence) -> bool:
    """Whether the dump is known to be no convolution of the layer's input, whatever the weights."""
    solved = solved_filters(evidence)
    return bool(solved) and all(one.is_determined and one.left > 0.5 for one in solved)


def kernel_sources(evidence: Evidence, kernels: Array) -> dict[tuple[int, int], int] | None:
    """For each (filter, channel) that is not right, the nearest of ``kernels``, which are (kernel, tap)."""
    solved, inversion = solved_filters(evidence), inversion_of(evidence)
    if (
        inversion is None
        or len(solved) < len(inversion.faulty_filters)
        or not all(one.fits for one in solved)
    ):
        return None
    sources: dict[tuple[int, int], int] = {}
    lengths = np.square(kernels).sum(axis=1)
    for one in solved:
        right = inversion.sample.weights[one.number]
        nearest = (lengths - 2 * one.weights @ kernels.T).argmin(axis=1)
        is_nearer = np.square(kernels[nearest] - one.weights).sum(axis=1) < np.square(
            right - one.weights
        ).sum(axis=1)
        sources |= {
            (one.number, int(channel)): int(nearest[channel]) for channel in np.flatnonzero(is_nearer)
        }
    return sources or None


def kernel_figure(evidence: Evidence, used: Callable[[Array], Array] | None = None) -> KernelFigure | None:
    """The solved kernels of the first faulty filters, or else those that ``used`` gives for them."""
    if (inversion := inversion_of(evidence)) is None:
        return None
    right, solved = (
        inversion.datapath.weights,
        [one for one in solved_filters(evidence) if one.fits and one.free.any()],
    )
    if solved:
        filters = np.array([one.number for one in solved[:_FILTERS_DRAWN]])
        kernels = np.stack([one.weights for one in solved[:_FILTERS_DRAWN]]).reshape(-1, *right.shape[1:])
    elif used is not None:
        filters = inversion.faulty_filters[:_FILTERS_DRAWN]
        kernels = used(filters).astype(np.float64)
    else:
        return None
    distance = np.square(kernels - right[filters]).sum(axis=(0, 2, 3))
    channels = np.sort(
        np.argsort(-distance, kind="stable")[: _CHANNELS_DRAWN * (4 if right[0, 0].size == 1 else 1)]
    )
    return KernelFigure(
        filters, channels, right[filters][:, channels].astype(np.float64), kernels[:, channels], bool(solved)
    )
