"""Solving for the input that a convolution read."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...network import Array
from ..diagnosis.evidence import Evidence
from ..diagnosis.orders import StreamOrder
from ..diagnosis.probe import spread
from ..replay.windows import addresses_of, tap_grid
from .kernels import GOOD_MISFIT, LEAST_SPARE, least_squares
from .sums import Inversion, SumSample, inversion_of

_MOST_TERMS = 120_000
_FEWEST_FILTERS = 4
_MOST_RUNS = 8
_ROUNDS = 4
_NEW_PLACES = 96
_MOST_LEFT = 0.5
_MOST_UNKNOWNS = 1100
_MOST_EQUATIONS = 3000
_MOST_VALUES = 48
_LEAST_SPARE_SHARE = 0.1


def reading_convolution(evidence: Evidence) -> Inversion | None:
    """The convolution, if its errors could come from its input: they are in most filters that read it."""
    inversion = inversion_of(evidence)
    if inversion is None or inversion.pool or evidence.is_only_rounding:
        return None
    datapath = inversion.datapath
    groups = len(np.unique(datapath.group_of_filters[inversion.faulty_filters]))
    readers = groups * len(datapath.filters) // datapath.layer.groups
    return inversion if 2 * len(inversion.faulty_filters) >= readers else None


def _terms(sample: SumSample, index: Array) -> tuple[Array, Array]:
    """For each (filter, place, tap): the entry of ``index`` that it reads, or -1, and its weight."""
    read = sample.windows(index, -1).astype(np.int64)
    addresses = np.empty((len(sample.filters), len(read), sample.weights[0].size), np.int64)
    for rows, channels in sample.groups:
        addresses[rows] = read[:, channels].reshape(len(read), -1)
    return addresses, sample.weights.reshape(len(sample.filters), 1, -1)


class RunSearch:
    """Finds the runs of the input, in one ``order``, that were replaced by other values.

    Each sum is a list of terms by address, so running totals give the error of every cut at once.
    """

    def __init__(self, inversion: Inversion, order: StreamOrder, places: Array | None = None) -> None:
        self.inversion, self.order, size = inversion, order, inversion.datapath.weights[0].size
        is_grouped = inversion.datapath.layer.groups > 1
        filters = len(inversion.faulty_filters) if is_grouped else _FEWEST_FILTERS
        count = max(_MOST_TERMS // (size * filters), 16)
        self.sample = inversion.faulty_sample(filters, count)
        if places is not None:
            self.sample = inversion.sample_at(places).part(self.sample.filters, len(places))
        self.x = order.flat(inversion.site.operation.core_inputs(*inversion.site.inputs)[0])
        index = order.shaped(np.arange(self.x.size)).reshape(inversion.datapath.x.shape)
        addresses, weights = _terms(self.sample, index)
        rank = np.argsort(addresses, axis=2)
        self.addresses = np.maximum(np.take_along_axis(addresses, rank, 2), 0)
        self.weights = np.take_along_axis(weights * (addresses >= 0), rank, 2)

    def _errors(self, change: Array) -> Array:
        """``change`` is (filter, place, step)."""
        return np.moveaxis(self.sample.misses(np.moveaxis(change, 2, 0)), 0, 2)

    def _by_cut(self, base: Array, terms: Array, backward: bool) -> Array:
        """The error for each cut, if the ``terms`` before it, or ``backward`` those from it on, are added."""
        way = slice(None, None, -1 if backward else 1)
        totals = np.pad(np.cumsum(terms[..., way], axis=2), [(0, 0), (0, 0), (1, 0)])
        errors = self._errors(base[..., None] + totals)
        steps = np.bincount(self.addresses[..., way].ravel(), np.diff(errors, axis=2).ravel(), self.x.size)
        return (errors[..., 0].sum() + np.append(0, np.cumsum(steps[way])))[way]

    def runs(self, other: Array, only_the_end: bool = False) -> tuple[list[tuple[int, int]], float]:
        """The runs at which the input was ``other``, and the share of the error that they leave."""
        terms = self.weights * (other.astype(np.float64) - self.x)[self.addresses]
        base, runs = np.zeros(terms.shape[:2]), list[tuple[int, int]]()
        first = error = float(self.sample.misses().sum())
        while len(runs) < (1 if only_the_end else _MOST_RUNS) and error > 1e-9 * first:
            ends = [self.x.size] if only_the_end else [self.x.size, self._likeliest_end(base, terms)]
            found, start, end = min(self._settled(base, terms, end, only_the_end) for end in ends)
            if found > (1 - 1 / (2 * _MOST_RUNS)) * error:
                break
            is_inside = (self.addresses >= start) & (self.addresses < end)
            base, terms, error = base + (terms * is_inside).sum(axis=2), terms * ~is_inside, found
            runs.append((start, end))
        return _merged(runs), error / first if first else 1.0

    def _likeliest_end(self, base: Array, terms: Array) -> int:
        """Of the run whose values, each by itself, would remove the most error."""
        gains = self._errors(base[..., None]) - self._errors(base[..., None] + terms)
        totals = np.append(0, np.cumsum(np.bincount(self.addresses.ravel(), gains.ravel(), self.x.size)))
        return int(np.argmax(totals - np.minimum.accumulate(totals)))

    def _settled(self, base: Array, terms: Array, end: int, only_the_end: bool) -> tuple[float, int, int]:
        for _ in range(_ROUNDS):
            errors = self._by_cut(base, terms * (self.addresses < end), True)[: end + 1]
            start = _roundest_of_the_least(errors)
            if only_the_end:
                return float(errors[start]), start, end
            errors = self._by_cut(base, terms * (self.addresses >= start), False)
            errors[:start] = np.inf
            end, before = _roundest_of_the_least(errors), end
            if end == before:
                break
        return float(errors[end]), start, end

    def read(self, other: Array, runs: list[tuple[int, int]]) -> Array:
        """The input with those runs, as the datapath takes it."""
        x = self.x.copy()
        for start, end in runs:
            x[start:end] = other[start:end]
        return self.order.shaped(x).reshape(self.inversion.datapath.x.shape)

    def exact_runs(self, other: Array, only_the_end: bool = False) -> list[tuple[int, int]]:
        """The sample grows by the pixels that the runs still leave wrong, until there are none."""
        search, inversion = self, self.inversion
        for _ in range(_ROUNDS):
            runs, left = search.runs(other, only_the_end)
            if left > _MOST_LEFT:
                return []
            still = inversion.places_left_by(inversion.datapath.run(x=self.read(other, runs)))
            places = np.setdiff1d(still, search.sample.places)
            if not places.size:
                break
            search = RunSearch(
                inversion, self.order, np.union1d(search.sample.places, spread(places, _NEW_PLACES))
            )
        return runs


def _roundest_of_the_least(errors: Array) -> int:
    """Where several cuts fit, an end of the input is likeliest, and then a round place."""
    places = np.flatnonzero(
        errors <= errors.min() + 1e-9 * (np.abs(errors[np.isfinite(errors)]).max() + 1e-30)
    )
    return int(
        places[
            np.argmax(np.where((places == 0) | (places == len(errors) - 1), len(errors), places & -places))
        ]
    )


def _merged(runs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(runs):
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged


def suspect_pixels(inversion: Inversion) -> Array:
    """Flags by (image, row, column): the input pixels that nearly only wrong outputs read."""
    x, is_wrong = inversion.datapath.x, inversion.faulty_pixels
    addresses = addresses_of(*tap_grid(inversion.datapath.window, x.shape), x.shape) + 1
    readers = np.bincount(addresses.ravel(), minlength=x[0, 0].size + 1)[1:]
    suspects = []
    for wrong in is_wrong:
        flags = np.broadcast_to(wrong[:, None, :, None], addresses.shape)
        hits = np.bincount(addresses[flags], minlength=x[0, 0].size + 1)[1:]
        suspects.append((hits > 0) & (hits >= readers - readers // 8))
    return np.reshape(suspects, (len(x), *x.shape[2:]))


@dataclass(frozen=True, eq=False)
class SolvedInput:
    """The input was ``values`` at the flat ``addresses``. That is all of the fault if it ``is_whole``."""

    addresses: Array
    values: Array
    is_whole: bool
    is_sparse: bool


def solved_input(evidence: Evidence) -> SolvedInput | None:
    """Another input that gives the dump around its first errors, where the dump has equations to spare."""
    return evidence.remember(_solved_input) or None


def no_input_fits(evidence: Evidence) -> bool:
    """Whether it is known that no change of the suspect pixels gives the dump."""
    return evidence.remember(_solved_input) is False


def _solved_input(evidence: Evidence) -> SolvedInput | Literal[False] | None:
    if (inversion := reading_convolution(evidence)) is None:
        return None
    datapath, suspects = inversion.datapath, suspect_pixels(inversion)
    x, is_wrong = datapath.x, inversion.faulty_pixels
    index = np.where(suspects[:, None], np.arange(x.size).reshape(x.shape), -1)
    filters = spread(
        inversion.faulty_filters, max(4 * x.shape[1], 16) if datapath.layer.groups == 1 else x.shape[1]
    )
    for places in _around_an_error(is_wrong, _MOST_EQUATIONS // len(filters)):
        read = datapath.windows_at(np.unravel_index(places, is_wrong.shape), index, -1)
        if (unknowns := np.unique(read[read >= 0]).astype(np.int64)).size <= _MOST_UNKNOWNS:
            break
    if not 0 < unknowns.size <= _MOST_UNKNOWNS:
        return None
    sample = inversion.sample_at(places).part(np.unique(filters), len(places))
    addresses, weights = _terms(sample, index)
    terms = np.zeros((*addresses.shape[:2], unknowns.size + 1))
    np.put_along_axis(
        terms, np.where(addresses < 0, unknowns.size, np.searchsorted(unknowns, addresses)), weights, 2
    )
    terms, (_, target, weight) = terms.reshape(-1, unknowns.size + 1)[:, :-1], sample.equations()
    prior, is_whole = 8 * float(np.abs(x).max()) + 1e-30, len(places) == is_wrong.sum()
    for chosen in _likeliest_unknowns(
        terms, target.ravel(), weight.ravel(), is_whole, unknowns // x[0, 0].size
    ):
        fit = least_squares(terms[:, chosen], target.ravel(), weight.ravel(), prior)
        is_sure = (
            fit.spare >= max(LEAST_SPARE, _LEAST_SPARE_SHARE * len(chosen)) and fit.misfit <= GOOD_MISFIT
        )
        if is_sure and sample.left((terms[:, chosen] @ fit.solution).reshape(target.shape)) <= 0.1:
            changed = unknowns[chosen]
            return SolvedInput(
                changed, x.ravel()[changed] + fit.solution, is_whole, len(chosen) < unknowns.size
            )
    is_refuted = fit.spare >= max(LEAST_SPARE, unknowns.size // 2) and fit.misfit > 2 * GOOD_MISFIT
    return False if is_refuted else None


def _around_an_error(is_wrong: Array, most: int) -> Iterator[Array]:
    """Wrong pixels in a square around one of them: fewer each time."""
    wrong = np.argwhere(is_wrong)
    middle = wrong[np.abs(wrong - np.median(wrong, axis=0)).sum(axis=1).argmin()]
    distance = (np.abs(wrong - middle) * [is_wrong.size, 1, 1]).max(axis=1)
    places = np.flatnonzero(is_wrong)[np.argsort(distance, kind="stable")]
    count = min(len(places), max(most, 1))
    while count:
        yield places[:count]
        count = math.floor(count * 0.7)


def _likeliest_unknowns(
    terms: Array, target: Array, weight: Array, is_whole: bool, channel: Array
) -> Iterator[Array]:
    """More and more single values, each the one that most helps; then the likeliest channel; then all."""
    rows, rest, chosen = terms * weight[:, None], target * weight, list[int]()
    first = rest @ rows / (np.linalg.norm(rows, axis=0) + 1e-30)
    for _ in range(min(_MOST_VALUES, terms.shape[1] - 1) if is_whole else 0):
        lengths = np.linalg.norm(rows, axis=0)
        chosen.append(int(np.argmax(np.abs(rest @ rows) / (lengths + 1e-9 * lengths.max() + 1e-30))))
        direction = rows[:, chosen[-1]] / (lengths[chosen[-1]] or 1)
        rows, rest = rows - np.outer(direction, direction @ rows), rest - direction * (direction @ rest)
        if np.square(rest).sum() <= 1.5 * np.count_nonzero(weight):
            yield np.unique(chosen)
            break
    if np.ptp(channel):
        yield np.flatnonzero(channel == np.bincount(channel, np.square(first)).argmax())
    yield np.arange(terms.shape[1])
