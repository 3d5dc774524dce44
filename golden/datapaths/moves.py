"""The datapaths that differ from a given one in one group of choices. Choices that interact move together."""

from collections.abc import Callable, Iterable, Iterator
from itertools import product
from typing import Literal, Protocol

import numpy as np

from ..formats import Rounding
from ..formats.steps import bounds_of, signed_bits
from .case import Case
from .choices import (
    RELU,
    SLOPE_BITS,
    activation_places,
    bias_places,
    binary_slope,
    is_allowed,
    other_roundings,
    slopes_near,
    stages_of,
    term_sizes,
    unsplit,
    with_rounding,
    with_terms,
)
from .datapath import Datapath, Limit, Stage, Terms
from .estimates import MULTIPLIER_BITS, gain_of, with_gain
from .plausibility import USUAL_WIDTHS
from .sample import MAX_PRODUCTS, Fit, Sample

MAX_DIVISOR = 1000
MAIN_ROUNDINGS: tuple[Rounding, ...] = (Rounding.FLOOR, Rounding.HALF_UP, Rounding.TO_ZERO)
_KINDS: tuple[Literal["saturate", "wrap"], ...] = ("saturate", "wrap")


class Judge(Protocol):
    case: Case
    sample: Sample

    def fit(self, datapath: Datapath) -> Fit: ...

    def best(self, datapaths: Iterable[Datapath], count: int) -> list[Datapath]: ...

    def best_above_bend(self, datapaths: Iterable[Datapath]) -> Datapath: ...


Move = Callable[[Datapath, Judge], Iterable[Datapath]]


def centred(paths: Iterable[Datapath], judge: Judge) -> Iterator[Datapath]:
    """Each datapath, and also with the offset that takes out its usual error."""
    for path in paths:
        yield path
        if drift := judge.fit(path).drift:
            yield path._replace(offset=path.offset - drift)


def outputs(path: Datapath, judge: Judge) -> Iterator[Datapath]:
    case = judge.case
    (low, high), needed = case.range, signed_bits(*case.range)
    widths = {max(needed - 1, 2), max(needed, 2), needed + 1, case.stated.output.bits, *USUAL_WIDTHS}
    limits = [Limit.of(kind, bits, signed) for kind, bits, signed in product(_KINDS, widths, (True, False))]
    limits += [Limit.of("zero", bits) for bits in widths]
    limits += [one._replace(low=-one.high) for one in limits if one.kind == "saturate" and one.low]
    # One value at a limit could be a faulty value.
    lows, highs = ([end] * bool(np.count_nonzero(case.target == end) > 2) for end in (low, high))
    highs += [high] * (high % 6 == 0)
    usual = [
        one for one in limits if one.kind == "saturate" and one.bits <= max(needed, case.stated.output.bits)
    ]
    limits += [Limit("saturate", one.low, end) for one in usual for end in highs]
    limits += [Limit("saturate", end, top) for end in lows for top in (*highs, *(one.high for one in usual))]
    for limit in dict.fromkeys(limits):
        if limit.low <= low and high <= limit.high and limit.low < limit.high and limit.bits <= 62:
            yield path._replace(output=limit)
            if not path.is_leaky:
                yield path._replace(
                    output=limit, slope=None if path.slope else RELU, activation_at=Stage.FITTED
                )
            if path.slope and limit.kind == "wrap":
                yield path._replace(output=limit, activation_at=Stage.LAST)


def roundings(path: Datapath, judge: Judge) -> Iterator[Datapath]:
    for mode, placed in product(Rounding, bias_places(path, judge.case)):
        yield from centred([placed._replace(rounding=mode)], judge)
        if path.offset:
            yield placed._replace(rounding=mode, offset=0, rounds_offset=False)
            yield placed._replace(rounding=mode, rounds_offset=not path.rounds_offset)
    for mode in Rounding:
        yield from other_roundings(path, mode).values()
        yield path._replace(rounding=mode, slope_rounding=mode, terms=with_rounding(path.terms, mode))
        if path.is_leaky:
            yield from activation_places(path._replace(slope_rounding=mode), judge.case)
    yield from activation_places(path, judge.case)


def biases(path: Datapath, judge: Judge) -> Iterator[Datapath]:
    if judge.case.bias is None:
        return
    yield path._replace(bias_at=None, bias_shift=0)
    start = path if path.bias_at is not None else path._replace(bias_at=Stage.HELD)
    for placed in bias_places(start, judge.case):
        shifts = {placed.bias_shift - placed.bias_left, *range(placed.bias_shift - 4, placed.bias_shift + 5)}
        for shift, mode in product(shifts, {path.rounding, *MAIN_ROUNDINGS[:2]}):
            moved = placed._replace(bias_shift=shift, rounding=mode)
            yield moved
            if 0 < abs(path.offset) < 8:
                yield moved._replace(offset=0, rounds_offset=False)
            if moved.bias_left < 0 and shift == placed.bias_shift:
                yield from (moved._replace(bias_rounding=other) for other in Rounding)
    if (
        path.bias_at is not None
        and path.bias_at <= Stage.HELD
        and path.bias_left < 0
        and not path.first_shift
    ):
        # The sum may instead be shifted left, to meet a finer bias.
        yield path._replace(first_shift=path.bias_left, first_at=Stage.CUT, bias_at=Stage.CUT)


def zero_points(path: Datapath, judge: Judge) -> Iterator[Datapath]:
    yield from (path._replace(offset=offset) for offset in (0, path.offset - 1, path.offset + 1))
    if judge.case.stated.has_weights:
        zeros = {0, *range(path.input_zero - 2, path.input_zero + 3)}
        for zero, mode in product(zeros, dict.fromkeys((path.rounding, *MAIN_ROUNDINGS[:2]))):
            yield from centred([path._replace(input_zero=zero, rounding=mode)], judge)
    if path.weight_zero:
        yield from centred([path._replace(weight_zero=0)], judge)
        yield from centred((path._replace(weight_zero=path.weight_zero + step) for step in (-1, 1)), judge)


def bends(path: Datapath, judge: Judge) -> Iterator[Datapath]:
    """A zero point moves the bend of a leaky activation, so the slope is found again for each."""
    if path.is_leaky and (path.input_zero or path.offset) and judge.fit(path).wrong:
        moves = list(zero_points(path, judge))
        for zero in dict.fromkeys(one.input_zero for one in moves):
            moved = judge.best_above_bend(one for one in moves if one.input_zero == zero)
            yield from activations(moved, judge)


def activations(path: Datapath, judge: Judge) -> Iterator[Datapath]:
    case, sample = judge.case, judge.sample
    linear = path._replace(slope=None, slope_rounding=Rounding.FLOOR, activation_at=Stage.FITTED)
    yield from (linear, *activation_places(linear._replace(slope=RELU), case))
    before = (sample.outputs(linear._replace(output=None, middle=None)) - path.offset).astype(np.float64)
    is_telling = (before < 0) & (before >= (path.output.low if path.output else -np.inf) - path.offset)
    if is_telling.sum() < 20:
        is_telling = before < 0
    if not is_telling.any() or case.stated.activation in ("linear", "relu"):
        yield linear._replace(slope=case.stated.slope or (1, 8))
        return
    negative, found = before[is_telling], sample.target[is_telling] - path.offset
    far = negative <= np.median(negative)
    slope = float(np.clip(np.median((found[far] + 0.25) / negative[far]), 2**-9, 1))
    if slope > 0.95 and not case.stated.activation:
        return

    def tuned(leaky: Datapath) -> float:
        value = slope
        for _ in range(0 if case.stated.slope else 3):
            errors = (
                sample.outputs(leaky._replace(slope=binary_slope(value, SLOPE_BITS)))[is_telling]
                - path.offset
                - found
            )
            value = float(np.clip(value - _step(errors, negative), 2**-10, 0.99))
        return value

    nearest = {}
    for mode in dict.fromkeys((*MAIN_ROUNDINGS, path.rounding, path.slope_rounding)):
        for leaky in activation_places(linear._replace(slope=(1, 8), slope_rounding=mode), case):
            if is_allowed(leaky._replace(slope=case.stated.slope or (1, 8)), case):
                slopes = [case.stated.slope] if case.stated.slope else slopes_near(value := tuned(leaky))
                likely = [
                    one for one in slopes if case.stated.slope or abs(one[0] / one[1] / value - 1) < 0.04
                ]
                (best,) = judge.best((leaky._replace(slope=one) for one in (*likely[:4], slopes[-1])), 1)
                nearest[best] = slopes
    for best in judge.best(nearest, 3):
        yield from (best._replace(slope=one) for one in nearest[best])


def _step(errors: np.ndarray, gradient: np.ndarray) -> float:
    """One step of least squares, in which a few large errors count little."""
    reach = 1 + 3 * np.median(np.abs(errors))
    return float(errors.clip(-reach, reach) @ gradient / max(gradient @ gradient, 1e-30))


def multipliers(path: Datapath, judge: Judge) -> Iterable[Datapath]:
    """A new multiplier makes up for almost any small error, so it is tried only among the slow moves."""
    return gains(path, judge) if path.multiplier != 1 or path.divisor != 1 else ()


def gains(path: Datapath, judge: Judge) -> Iterator[Datapath]:
    """A constant multiplier, tuned on the errors, and then the shorter ones near it."""
    sample = judge.sample
    yield from (path._replace(shift=path.shift + step) for step in (-1, 1))
    values = sample.outputs(path._replace(offset=0, rounds_offset=False))[sample.upper].astype(np.float64)
    if not values.any():
        return
    for mode in dict.fromkeys((path.rounding, *MAIN_ROUNDINGS[:2])):
        gain, rounded = gain_of(path), path._replace(rounding=mode)
        for _ in range(4):
            errors = (sample.outputs(with_gain(rounded, gain)) - sample.target)[sample.upper]
            gain *= 1 - np.clip(_step(errors, values), -0.3, 0.3)
        yield from (with_gain(rounded, gain, bits) for bits in range(1, MULTIPLIER_BITS + 1))
        if (
            1 / MAX_DIVISOR < gain < 0.4
            and abs(round(1 / gain) * gain - 1) < 0.01
            and round(1 / gain).bit_count() > 1
        ):
            divided = path._replace(multiplier=1, shift=0, divisor=round(1 / gain))
            yield from (divided._replace(rounding=one) for one in MAIN_ROUNDINGS)


def filter_shifts(path: Datapath, judge: Judge) -> Iterator[Datapath]:
    """Each filter takes the shift that suits it best."""
    case, sample = judge.case, judge.sample
    if not path.filter_shifts or case.shifts is not None:
        return
    if path.is_plain or 16 * case.weights.size < MAX_PRODUCTS:
        places = case.by_filter(np.arange(case.y.size).reshape(case.y.shape))
        order = np.argsort(~case.by_filter(case.unclamped), axis=1, kind="stable")
        chosen = np.take_along_axis(places, np.hstack([order[:, :12], order[:, -4:]]), axis=1).ravel()
        chosen = chosen if case.known is None else chosen[case.known.ravel()[chosen]]
        sample = Sample(case, np.union1d(chosen, sample.places))
    steps, now = np.array([0, -1, 1, -2, 2, -3, 3, -4, 4, -5, 5]), np.array(path.filter_shifts)
    errors = (sample.errors(path._replace(filter_shifts=tuple((now + step).tolist()))) for step in steps)
    misfits = [np.bincount(sample.filters, np.log2(1 + np.abs(one)), case.filters) for one in errors]
    shifts = now + steps[np.argmin(misfits, axis=0)]
    least = int(shifts.min())
    is_scaled = path.bias_at in (Stage.SCALED, Stage.BETWEEN)
    yield path._replace(
        shift=path.shift + least,
        bias_shift=path.bias_shift - least * is_scaled,
        filter_shifts=tuple((shifts - least).tolist()) if np.ptp(shifts) else (),
    )


def new_filter_shifts(path: Datapath, judge: Judge) -> Iterator[Datapath]:
    """Rounding inside the sum can hide them from the first guesses. They usually come with multipliers."""
    case = judge.case
    if case.scale is not None and not path.filter_shifts and case.y[:, 0].size > 8 and judge.fit(path).wrong:
        yield from filter_shifts(path._replace(filter_shifts=(0,) * case.filters), judge)


def limits(path: Datapath, judge: Judge) -> Iterator[Datapath]:
    """Limits that act once, before the output's."""
    case = judge.case
    free = path._replace(accumulator=None, running=None)
    yield from (free, path._replace(middle=None))
    if path.accumulator:
        yield path._replace(running=None)
    needed = signed_bits(*bounds_of(judge.sample.totals(free)))
    for kind, bits in product(_KINDS, range(max(needed - 6, 4), needed + 1)):
        yield from bias_places(free._replace(accumulator=Limit.of(kind, bits)), case)
    needed = signed_bits(*case.range)
    for kind, bits in product(_KINDS, range(max(needed - 1, 4), needed + 5)):
        for placed in bias_places(path._replace(middle=Limit.of(kind, bits), middle_at=Stage.FITTED), case):
            yield from activation_places(placed, case) if path.is_leaky else [placed]
    if path.first_shift and path.first_at is Stage.CUT:
        needed = signed_bits(*bounds_of(judge.sample.totals(path))) - path.first_shift
        for kind, bits in product(_KINDS, range(max(needed - 5, 4), needed + 1)):
            yield path._replace(middle=Limit.of(kind, bits), middle_at=Stage.CUT)


def term_shifts(path: Datapath, judge: Judge) -> Iterator[Datapath]:
    """Rounding inside the sum: first with the main modes, then with all modes around the best."""
    case = judge.case
    yield with_terms(path, Terms())
    free = path._replace(accumulator=None, running=None) if path.running is not None else path
    free = unsplit(free) if path.first_at is Stage.CUT else free
    # Rounding errors of the terms add up, and cannot be much larger than the errors that are seen.
    seen = (
        np.percentile(np.abs(judge.sample.outputs(path) - judge.sample.target)[judge.sample.upper], 70)
        if judge.sample.upper.any()
        else 0
    )
    gain = np.log2(gain_of(path)) + case.scale_bits - np.mean(path.filter_shifts or 0)
    tried: list[Datapath] = []
    for size in term_sizes(case):
        count = -(-case.depth // size) if size else case.depth * case.taps
        most = max(int(np.log2((4 * seen + 4) / np.sqrt(count / 12)) - gain), path.terms.shift)
        for shift in range(max(most - 15, 1), min(most, path.shift) + 1):
            # Products have many zeros in their low bits, so ties are common.
            for mode in Rounding if size == 0 or shift < 4 else MAIN_ROUNDINGS:
                moved = with_terms(free, Terms(size, shift, mode))
                lasts = MAIN_ROUNDINGS[:2] * (moved.last_shift > 0)
                lasts += (Rounding.HALF_EVEN,) * (0 < moved.last_shift < 4)
                for last in dict.fromkeys((path.rounding, *lasts)):
                    tried += centred([moved._replace(rounding=last)], judge)
    for best in [*judge.best(tried, 3), judge.best_above_bend(tried)] if tried else []:
        for mode in Rounding:
            moved = best._replace(terms=best.terms._replace(rounding=mode))
            yield from centred(bias_places(moved, case), judge)
            yield from (moved._replace(rounding=mode), with_terms(path, moved.terms))


def first_shifts(path: Datapath, judge: Judge) -> Iterator[Datapath]:
    """The shift in two parts, with the multiplier, the bias or the activation between them."""
    case = judge.case
    plain = unsplit(path)
    yield from bias_places(plain, case)
    places = [Stage.CUT, *[Stage.BETWEEN] * (Stage.SCALED in stages_of(path, case))]
    tried: list[Datapath] = []
    for stage, bits, mode in product(places, range(1, plain.last_shift + 1), MAIN_ROUNDINGS):
        is_seen = (
            plain.last_shift - bits - (case.scale_bits + np.log2(path.multiplier)) * (stage is Stage.CUT) < 14
        )
        if is_seen:
            split = plain._replace(first_at=stage, first_shift=bits, first_rounding=mode)
            tried += [split._replace(rounding=last) for last in {path.rounding, *MAIN_ROUNDINGS[:2]}]
            tried += [one for one in bias_places(split, case) if one.bias_at is stage]
            tried += [split._replace(activation_at=stage)] * path.is_leaky
    for best in judge.best(tried, 4):
        yield from (
            best._replace(first_rounding=one, rounding=last) for one, last in product(Rounding, Rounding)
        )


def inner_limits(path: Datapath, judge: Judge) -> Iterator[Datapath]:
    """Limits on each term, or on the accumulator after each, and an accumulator that rounds itself."""
    case, sample, terms = judge.case, judge.sample, path.terms
    free = with_terms(path._replace(accumulator=None, running=None), terms._replace(limit=None))
    if terms.limit:
        yield with_terms(path, terms._replace(limit=None) if terms.shift else Terms())
    if terms.shift:
        for mode in set(Rounding) - {Rounding.FLOOR, Rounding.HALF_UP, Rounding.HALF_DOWN}:
            yield with_terms(path, terms._replace(rounding=mode, rounds_total=not terms.rounds_total))
    if not judge.fit(path).wrong:
        if path.running is not None:
            yield from (path._replace(running=size) for size in term_sizes(case))
        return
    tried: list[Datapath] = []
    for size in term_sizes(case):
        if terms.shift and size != terms.channels and not terms.channels < min(size, 2):
            continue
        if size == terms.channels or not terms.shift:
            needed = signed_bits(
                *bounds_of(sample.terms(free._replace(terms=terms._replace(channels=size, limit=None))))
            )
            for kind, bits in product(_KINDS, range(max(needed - 3, 4), needed)):
                tried.append(with_terms(path, terms._replace(channels=size, limit=Limit.of(kind, bits))))
        partial = sample.terms(free._replace(running=size)).cumsum(axis=0) >> terms.shift * terms.rounds_total
        needed = max(signed_bits(*bounds_of(partial)), signed_bits(*bounds_of(sample.totals(free))))
        for bits in range(max(needed - 4, 4), needed + 1):
            running = free._replace(accumulator=Limit.of("saturate", bits), running=size)
            tried += [
                one
                for one in bias_places(running, case)
                if one.bias_at in (Stage.START, Stage.SUM, path.bias_at)
            ]
    for best in judge.best(tried, 3):
        yield from bias_places(best, case)


QUICK_MOVES: tuple[Move, ...] = (
    outputs,
    roundings,
    activations,
    filter_shifts,
    biases,
    zero_points,
    limits,
    multipliers,
)
SLOW_MOVES: tuple[Move, ...] = (term_shifts, first_shifts, inner_limits, new_filter_shifts, bends, gains)
