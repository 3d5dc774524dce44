"""First guesses from regression: the gain from a sum to an output, the bias's scale, and the zero points."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..geometry import Array
from .case import Case
from .datapath import Datapath, Stage
from .plausibility import cost

MULTIPLIER_BITS = 20
_MOST_POINTS = 40_000
_BINS_PER_BIT, _LEAST_GAIN_BITS, _MOST_GAIN_BITS = 16, -80, 16
_GUESSES_PER_GAIN = 8


class Points(NamedTuple):
    """A row for each filter: its sums times its multiplier, and its outputs, or NaN for useless ones."""

    sums: Array
    outputs: Array


def disorder(case: Case) -> float:
    """Near 0 if each filter's outputs are some function of its sums, and near 1 if they are unrelated."""
    scores = []
    for weight_zero in _weight_zeros(case)[:2] if case.weights.min() >= 0 else [0]:
        sums, outputs = _points(case, Datapath(weight_zero=weight_zero), case.unclamped)
        # Ranks make the score the same for a signed and an unsigned reading of the outputs.
        ranks = np.searchsorted(np.sort(outputs, axis=None), outputs)
        outputs = np.where(np.isnan(outputs), np.nan, ranks)
        ordered = np.take_along_axis(outputs, np.argsort(sums, axis=1), axis=1)
        shuffled = np.take_along_axis(outputs, np.argsort(sums * 0 + _noise(sums.shape), axis=1), axis=1)
        steps, chance = (np.nansum(np.sqrt(np.abs(np.diff(one)))) for one in (ordered, shuffled))
        scores.append(float(steps / chance) if chance else 1.0)
    return min(scores)


def _noise(shape: tuple[int, ...]) -> Array:
    return np.random.default_rng(0).random(shape)


def first_guesses(case: Case) -> list[Datapath]:
    """Linear datapaths, with no limits."""
    if not case.stated.scaled:
        return [Datapath()]
    guesses: list[Datapath] = []
    for weight_zero in _weight_zeros(case):
        base = Datapath(weight_zero=weight_zero)
        for flags in (case.upper, case.unclamped):
            points = _points(case, base, flags)
            for scaled in dict.fromkeys(_scalings(case, base, points)):
                guesses += _with_offsets(case, scaled, points)
    return list(dict.fromkeys(guesses)) or [Datapath()]


def with_gain(datapath: Datapath, gain: float, bits: int = MULTIPLIER_BITS) -> Datapath:
    """``gain`` as a multiplier of at most that many bits, and a shift."""
    shift = bits - math.frexp(gain)[1]
    multiplier = round(math.ldexp(gain, shift))
    zeros = (multiplier & -multiplier).bit_length() - 1
    return datapath._replace(multiplier=multiplier >> zeros, shift=shift - zeros, divisor=1)


def gain_of(datapath: Datapath) -> float:
    return math.ldexp(datapath.multiplier / datapath.divisor, -datapath.shift)


def _points(case: Case, base: Datapath, flags: Array) -> Points:
    flags = case.by_filter(flags & case.interior)
    columns = np.arange(flags.shape[1])
    if len(columns) > (most := max(_MOST_POINTS // case.filters, 64)):
        columns = np.random.default_rng(0).choice(columns, most, replace=False)
    sums = case.exact_sums(base).astype(np.float64)
    if case.scale is not None:
        sums = sums * case.scale[:, None, None]
    sums, outputs = (case.by_filter(one)[:, columns] for one in (case.pooled(sums), case.target))
    return Points(*(np.where(flags[:, columns], one, np.nan) for one in (sums, outputs)))


def _weight_zeros(case: Case) -> list[int]:
    if not case.stated.has_weights:
        return [0]
    is_unsigned = case.weights.min() >= 0
    middle = round(float(case.weights.mean())) if is_unsigned else 0
    # The window's plain sum is a second regressor, whose coefficient is the zero point times the gain.
    plain = case if case.pool is None else replace(case, scale=None)
    sums, outputs = _points(plain, Datapath(weight_zero=middle), case.upper)
    lower = _points(plain, Datapath(weight_zero=middle - 1), case.upper).sums
    columns = np.stack([_centred(one) for one in (sums, lower - sums, outputs)], axis=-1)
    columns = columns[np.isfinite(columns).all(axis=-1)]
    gain = extra = 0.0
    for _ in range(3 * (len(columns) > 8)):
        gain, extra = np.linalg.lstsq(columns[:, :2], columns[:, 2])[0]
        errors = np.abs(columns @ (gain, extra, -1))
        columns = columns[errors <= 4 * np.median(errors)]
    found = (
        middle - round(extra / gain) if gain > 0 and abs(extra) < gain * np.ptp(case.weights) / 2 else middle
    )
    return list(
        dict.fromkeys([0, found, (1 << int(case.weights.max()).bit_length() >> 1) * int(is_unsigned)])
    )


def _centred(values: Array) -> Array:
    counts = np.isfinite(values).sum(axis=1, keepdims=True)
    return values - np.nansum(values, axis=1, keepdims=True) / counts.clip(1)


def _scalings(case: Case, base: Datapath, points: Points) -> Iterator[Datapath]:
    """Each gain that the points suggest: as a power of two, and as a multiplier if it is none."""
    tables = [] if case.shifts is None else [case.shifts - case.shifts.min(), case.shifts.max() - case.shifts]
    votes = _slope_votes(points)
    if votes.any() and case.filters > 1:
        tables.append(_filter_shifts(votes))
    for shifts in dict.fromkeys([(), *(tuple(table.tolist()) for table in tables if table.any())]):
        scaled = base._replace(filter_shifts=shifts)
        even = Points(points.sums * _filter_gains(scaled), points.outputs)
        for gain in _gains(case, even, _slope_votes(even) if shifts else votes):
            yield scaled._replace(shift=-round(math.log2(gain)))
            if abs(math.log2(gain) - round(math.log2(gain))) > 0.003:
                yield with_gain(scaled, gain)


def _filter_gains(datapath: Datapath) -> Array:
    return np.exp2(-np.array(datapath.filter_shifts or (0,), np.float64))[:, None]


def _slope_votes(points: Points) -> Array:
    """For each filter, a histogram of the logarithms of the slopes between pairs of its points.

    A bend, a wrap or a fault spoils only some of the pairs, so the true gain is a sharp peak.
    """
    order = np.argsort(points.sums, axis=1)
    sums, outputs = (np.take_along_axis(one, order, axis=1) for one in points)
    bins = (_MOST_GAIN_BITS - _LEAST_GAIN_BITS) * _BINS_PER_BIT
    votes = np.zeros(len(sums) * bins)
    for lag in (1 << bit for bit in range((sums.shape[1] - 1).bit_length())):
        run, rise = (one[:, lag:] - one[:, :-lag] for one in (sums, outputs))
        filters, _ = places = np.nonzero((run > 0) & (rise > 0))
        found = np.rint((np.log2(rise[places] / run[places]) - _LEAST_GAIN_BITS) * _BINS_PER_BIT)
        weights = rise[places].clip(max=24) ** 1.5
        votes += np.bincount(filters * bins + found.clip(0, bins - 1).astype(int), weights, len(votes))
    rows = votes.reshape(-1, bins)
    return 2 * rows + np.roll(rows, 1, axis=1) + np.roll(rows, -1, axis=1)


def _filter_shifts(votes: Array) -> Array:
    by_bit = votes.reshape(len(votes), -1, _BINS_PER_BIT)
    bits = by_bit[:, :, by_bit.sum(axis=(0, 1)).argmax()]
    has_votes, peaks = bits.any(axis=1), bits.argmax(axis=1)
    peaks = np.where(has_votes, peaks, int(np.median(peaks[has_votes])))
    return peaks.max() - peaks


def _gains(case: Case, points: Points, votes: Array) -> Iterator[float]:
    if np.isfinite(points.sums).sum(axis=1).max() < 8:
        yield from _gains_across_filters(case, points)
    total = votes.sum(axis=0)
    highest = total.max()
    for _ in range(2):
        if total[peak := int(total.argmax())] > highest / 5:
            yield _refined(points, 2 ** (peak / _BINS_PER_BIT + _LEAST_GAIN_BITS))
        total[max(peak - _BINS_PER_BIT // 2, 0) : peak + _BINS_PER_BIT // 2] = 0


def _gains_across_filters(case: Case, points: Points) -> Iterator[float]:
    """A connected layer has one value for each filter, so the bias cannot be taken out first."""
    filters, _ = places = np.nonzero(np.isfinite(points.sums))
    sums, outputs = points.sums[places], points.outputs[places]
    if not sums.any() or not outputs.any():
        return
    ratio = math.log2(np.abs(outputs).mean() / np.abs(sums).mean())
    yield from (2.0 ** (round(ratio) + bits) for bits in range(-4, 4))
    biases = [] if case.bias is None else [case.bias, case.bias * (1.0 if case.scale is None else case.scale)]
    for more in ([], [np.ones(case.filters)], [np.ones(case.filters), case.weight_sums(Datapath())]):
        for bias in biases or [np.zeros(case.filters)]:
            columns = np.stack([sums, *(one[filters] for one in (bias, *more))], axis=1).astype(np.float64)
            sizes = np.abs(columns).max(axis=0).clip(1)
            if (gain := np.linalg.lstsq(columns / sizes, outputs)[0][0] / sizes[0]) > 2.0**_LEAST_GAIN_BITS:
                yield float(gain)


def _refined(points: Points, gain: float) -> float:
    for _ in range(4):
        sums, outputs = (_centred(np.where(_on_the_line(points, gain), one, np.nan)) for one in points)
        if (spread := np.nansum(sums**2)) > 0 and (fitted := np.nansum(sums * outputs) / spread) > 0:
            gain = float(fitted)
    return gain


def _on_the_line(points: Points, gain: float) -> Array:
    """Flags for the points near each filter's densest line of this slope."""
    residues = points.outputs - gain * points.sums
    ordered, counts = np.sort(residues, axis=1), np.isfinite(residues).sum(axis=1, keepdims=True)
    ends = np.arange(ordered.shape[1]) + counts * 2 // 5
    tops = np.take_along_axis(ordered, ends.clip(max=ordered.shape[1] - 1), axis=1)
    widths = np.where(ends < counts, tops - ordered, np.inf)
    start = widths.argmin(axis=1, keepdims=True)
    low, width = (np.take_along_axis(one, start, axis=1) for one in (ordered, widths))
    width = np.where(np.isfinite(width), width, 0)
    return np.abs(residues - (low + width / 2)) <= 1 + 3 * width


def _with_offsets(case: Case, scaled: Datapath, points: Points) -> list[Datapath]:
    """The ways in which a bias and zero points could give each filter's intercept, the best first."""
    gain, shifted = gain_of(scaled), np.broadcast_to(_filter_gains(scaled)[:, 0], case.filters)
    points = Points(points.sums * shifted[:, None], points.outputs)
    on_line = _on_the_line(points, gain)
    counts = on_line.sum(axis=1)
    if not (seen := counts > 0).any():
        return []
    # Rounding adds between -1/2 and 0 on average.
    intercepts = (
        np.where(on_line, points.outputs - gain * points.sums, 0).sum(axis=1)[seen] / counts[seen] + 0.25
    )
    gains = gain * shifted * (1 if case.scale is None else case.scale)
    zero_term, trust = -(gains * case.weight_sums(scaled))[seen], counts[seen].clip(max=6) / 3
    period = 2.0 ** (case.range[1] - case.range[0]).bit_length()

    def folded(values: Array) -> Array:
        return (values + period / 2) % period - period / 2

    stages, shifts, terms = zip(*_bias_terms(case, gains, shifted, period), strict=True)
    rest = intercepts - np.array(terms)[:, seen]
    zeros = [np.zeros(len(rest))]
    if case.stated.has_weights:
        zeros += [np.full(len(rest), 128 if case.x.min() >= 0 else -128)] * bool(np.ptp(case.x) < 256)
        for column in (zero_term, zero_term - zero_term.mean()):
            slopes = rest @ (column * trust) / max(column @ (column * trust), 1e-30)
            zeros.append(np.rint(slopes).clip(min(case.x.min(), 0) - 128, case.x.max() + 128))
    scored = []
    for zero in zeros:
        left = rest - zero[:, None] * zero_term
        for offset in (
            np.zeros(len(rest)),
            np.rint(folded(np.median(left, axis=1))),
            np.rint(np.median(left, axis=1)),
        ):
            misfit = np.log2(1 + (folded(left - offset[:, None]) / 0.4) ** 2) @ trust
            for row in np.argsort(misfit)[:_GUESSES_PER_GAIN]:
                guess = scaled._replace(
                    bias_at=stages[row],
                    bias_shift=shifts[row],
                    input_zero=int(zero[row]),
                    offset=int(offset[row]),
                )
                scored.append((misfit[row] + cost(guess, case), guess))
    scored.sort(key=lambda pair: pair[0])
    return list(dict.fromkeys(guess for _, guess in scored))[:_GUESSES_PER_GAIN]


def _bias_terms(
    case: Case, gains: Array, shifted: Array, period: float
) -> Iterator[tuple[Stage, int, Array]]:
    """What the bias adds to the outputs, at each place and scale at which it is neither lost nor huge."""
    first = Stage.START if case.stated.has_weights else Stage.SUM
    if case.bias is None or not case.bias.any():
        yield first, 0, np.zeros(case.filters)
        return
    places = {first: gains, Stage.SHIFTED: np.ones(case.filters)}
    if case.scale is not None and np.ptp(shifted):
        places[Stage.SCALED] = shifted
    for stage, factors in places.items():
        term = case.bias * factors
        size = math.log2(np.abs(term).max() or 1)
        for shift in sorted({0, *range(math.floor(-2 - size), math.ceil(math.log2(period) + 5 - size))}):
            yield stage, shift, term * 2.0**shift
