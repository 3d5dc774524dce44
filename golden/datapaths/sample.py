"""Some of a layer's outputs, on which thousands of guesses can be tried in a second."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..formats import Codes, Rounding
from ..formats.accumulation import Accumulation
from ..formats.steps import Steps, run_steps
from ..geometry import Array
from .case import Case
from .datapath import Datapath, Tables

MAX_PRODUCTS = 1_500_000
MOST_VALUES, FEWEST_VALUES = 900, 160
_SAFE_BITS = 61
_SIZE_OF_NO_ERROR = 2**-1.5


class Fit(NamedTuple):
    """``bits`` would state the errors. The other two are of the values above the activation's bend."""

    wrong: int
    bits: float
    upper_bits: float
    drift: int


def first_places(case: Case) -> Array:
    """Random places, with the extreme sums and outputs, where an overflow would show."""
    known = np.arange(case.y.size) if case.known is None else np.flatnonzero(case.known)
    members = np.prod(case.pool.size) if case.pool else 1
    count = int(np.clip(MAX_PRODUCTS // (members * case.weights[0].size), FEWEST_VALUES, MOST_VALUES))
    if len(known) <= count:
        return known
    random, few = np.random.default_rng(0), count // 50
    chosen = [random.choice(known, count * 2 // 3, replace=False)]
    # After a relu, most values may be zeros that tell little.
    unclamped = np.flatnonzero(case.unclamped)
    chosen.append(random.choice(unclamped, min(count // 4, len(unclamped)), replace=False))
    for values in (case.pooled(case.exact_sums(Datapath())), case.y):
        order = np.argpartition(values.ravel()[known], (few, len(known) - few))
        chosen += [known[order[:few]], known[order[-few:]]]
    return np.unique(np.concatenate(chosen))


class Sample:
    """Arrays have a column for each value, and a row for each member of its pool window.

    Steps take axis 1 for the channels, so their tables are given a value for each column.
    """

    def __init__(self, case: Case, places: Array) -> None:
        self.case, self.places = case, places
        self.members = case.members(places)
        self.filters = self.members[1]
        self.y, self.target, self.unclamped, self.upper = (
            values.ravel()[places] for values in (case.y, case.target, case.unclamped, case.upper)
        )
        self.before_pool, self.after_pool = (
            tuple(step.for_channels(self.filters) for step in steps)
            for steps in (case.before_pool, case.after_pool)
        )
        self._upper_places = np.flatnonzero(self.upper)
        self._tables: dict[tuple[int, ...], Tables] = {}
        self._totals: dict[Any, Codes] = {}
        self._terms: dict[Any, Codes] = {}
        self.work = 0.0
        """About the microseconds spent so far. It is counted, so that a search ends alike on any machine."""

    def tables(self, datapath: Datapath) -> Tables:
        if datapath.filter_shifts not in self._tables:
            tables = self.case.tables(datapath)
            self._tables[datapath.filter_shifts] = {name: one[self.filters] for name, one in tables.items()}
        return self._tables[datapath.filter_shifts]

    def fit(self, datapath: Datapath) -> Fit:
        errors = self.errors(datapath)
        if not (wrong := int(np.count_nonzero(errors))):
            return Fit(0, 0, 0, 0)
        # An error of 1 takes 3 bits, and each doubling 2 more.
        bits = np.log2(np.maximum(np.abs(errors, dtype=np.float32), _SIZE_OF_NO_ERROR)) * 2 + 3
        upper = errors.take(self._upper_places)
        drift = int(np.partition(upper, len(upper) // 2)[len(upper) // 2]) if len(upper) else 0
        return Fit(
            wrong, round(float(bits.sum()), 1), round(float(bits.take(self._upper_places).sum()), 1), drift
        )

    def errors(self, datapath: Datapath) -> Codes:
        values = self._run(self.before_pool, self._members(datapath)).max(axis=0, keepdims=True)
        return self._run(self.after_pool, values)[0] - self.y

    def outputs(self, datapath: Datapath) -> Codes:
        """The layer's own, to be set beside :attr:`target`."""
        return self._members(datapath).max(axis=0)

    def _members(self, datapath: Datapath) -> Codes:
        steps, totals = datapath.sum_steps(self.tables(datapath)), self.totals(datapath)
        self.work += 120 + totals.size * len(steps) / 300
        factor = datapath.multiplier * (datapath.slope[0] if datapath.slope else 1)
        bits = self.case.sum_bits + self.case.scale_bits + factor.bit_length() + 3
        if bits <= _SAFE_BITS and datapath.shift < _SAFE_BITS - 20:
            return self._run(steps, totals)
        values = run_steps(steps, totals)
        return values.clip(-1 << 62, 1 << 62).astype(np.int64) if values.dtype == object else values

    def _run(self, steps: Steps, values: Codes) -> Codes:
        """As ``run_steps``, for values that are known to stay within 64 bits."""
        for step in steps:
            if step.branches:
                values = np.where(values < 0, *(self._run(branch, values) for branch in step.branches))
            else:
                values = step.apply(values)
        return values

    def totals(self, datapath: Datapath) -> Codes:
        accumulation = datapath.accumulation(self.tables(datapath))
        key: tuple[Any, ...] = (datapath.input_zero, datapath.weight_zero, datapath.terms)
        if accumulation.running:
            key += (datapath.running, *map(str, (*accumulation.start, *accumulation.running)))
        if key not in self._totals:
            self._totals[key] = self._accumulate(datapath, accumulation)
        return self._totals[key] if accumulation.running else self._run(accumulation.start, self._totals[key])

    def _accumulate(self, datapath: Datapath, accumulation: Accumulation) -> Codes:
        if datapath.is_plain:
            self.work += self.case.y.size / 200
            return self.case.exact_sums(datapath)[self.members].astype(np.int64)
        terms = self.terms(datapath)
        if not accumulation.running:
            return terms.sum(axis=0)
        total = self._run(accumulation.start, np.zeros(terms.shape[1:], np.int64))
        for term in terms:
            total = self._run(accumulation.running, total + term)
        self.work += len(terms) * len(accumulation.running) * (8 + total.size / 500)
        return total

    def terms(self, datapath: Datapath) -> Codes:
        """What is added to the accumulator, in order."""
        channels = datapath.terms.channels
        key = (datapath.input_zero, datapath.weight_zero, channels)
        if key not in self._terms:
            self._terms = {old: terms for old, terms in self._terms.items() if old[:2] == key[:2]}
            self._terms[key] = self._joined(self._products(datapath), channels * self.case.taps)
        terms = self._run(datapath.terms.steps, self._terms[key])
        self.work += terms.size / (1000 if datapath.terms.rounding is Rounding.FLOOR else 300)
        if (datapath.running or 0) > channels:
            return self._joined(terms, (datapath.running or 0) * (1 if channels else self.case.taps))
        return terms

    def _products(self, datapath: Datapath) -> Codes:
        key = (datapath.input_zero, datapath.weight_zero, 0)
        if key not in self._terms:
            pixels, is_inside = self._pixels
            pixels = np.where(is_inside, pixels, self.case.padding_of(datapath)) - datapath.input_zero
            weights = self.case.weights[self.filters].astype(np.int64) - datapath.weight_zero
            products = pixels * weights.transpose(1, 2, 3, 0)[:, :, :, None]
            self._terms[key] = np.ascontiguousarray(products).reshape(-1, *products.shape[3:])
            self.work += products.size / 100
        return self._terms[key]

    def _joined(self, terms: Codes, count: int) -> Codes:
        if count <= 1:
            return terms
        self.work += terms.size / 1000
        return np.array([terms[start : start + count].sum(axis=0) for start in range(0, len(terms), count)])

    @cached_property
    def _pixels(self) -> tuple[Codes, Array]:
        """By channel, kernel row and kernel column; and whether each lies inside the image."""
        case, window, (image, filter, *pixel) = self.case, self.case.window, self.members
        rows, columns = (
            pixel[axis] * window.stride[axis]
            - window.pad_before[axis]
            + (np.arange(window.size[axis]) * window.dilation[axis]).reshape(shape)
            for axis, shape in enumerate([(-1, 1, 1, 1), (1, -1, 1, 1)])
        )
        first = filter // (case.filters // case.groups) * case.depth
        channels = first + np.arange(case.depth).reshape(-1, 1, 1, 1, 1)
        near_rows, near_columns = rows.clip(0, case.x.shape[2] - 1), columns.clip(0, case.x.shape[3] - 1)
        pixels = case.x[image, channels, near_rows, near_columns].astype(np.int64)
        return pixels, (rows == near_rows) & (columns == near_columns)
