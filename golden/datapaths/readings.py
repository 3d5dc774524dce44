"""Choosing among the ways to read a layer's files, and seeing through faults that hide its arithmetic."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..formats import wrap
from ..formats.steps import bounds_of
from ..geometry import Array
from .case import Case
from .choices import is_allowed
from .datapath import Stage
from .estimates import disorder
from .search import EFFORT, Found, Search

_MOST_SEARCHES, _USUAL_READINGS = 6, 24
_UNRELATED = 0.7
_EACH_CHANNEL = 16
_SCREENED_FILTERS, _SCREENED_VALUES = 4, 2000
_MARGIN = 0.06


def find_datapath(cases: Sequence[Case], effort: float = EFFORT) -> Found:
    """The best datapath for any of ``cases``, which are readings of the same files, the most usual first.

    Where a common fault hides the arithmetic, the result has the arithmetic that fits with that fault,
    and counts the values that are wrong without it.
    """
    cases = [case for case in cases if case.is_possible] or cases
    scores = {case: disorder(_screened(case)) for case in cases[:_USUAL_READINGS]}
    least, found = min(scores.values()), None
    if least < _UNRELATED or len(cases) == len(scores):
        found = _best_of(scores, effort)
    if found is None or found.wrong:
        others = {case: disorder(_screened(case)) for case in cases[_USUAL_READINGS:]}
        if found is None or min(others.values(), default=1) < 0.9 * least:
            other = _best_of(scores | others, effort)
            found = other if found is None else min(found, other, key=_rank)
    return _judged(found)


def _rank(found: Found) -> tuple[bool, float]:
    return found.wrong > 0, round(found.bits, 6)


def _best_of(scores: dict[Case, float], effort: float) -> Found:
    cases = list(scores)
    least = min(scores.values())
    # The score of a few values is noisy.
    margin = _MARGIN + 1.5 / cases[0].y.size ** 0.5
    near = [case for case in cases if scores[case] <= least + margin]
    likely = sorted(near, key=lambda case: scores[case] > least + margin / 4)
    results: list[Found] = []
    searches: list[Search] = []
    # Sums that have nothing to do with the outputs are searched only if no fault gives better ones.
    if least > _UNRELATED and (faulty := _through_a_fault((likely[0], cases[0]), least)) and faulty.fault:
        return faulty
    for case in likely[:_MOST_SEARCHES]:
        # Another reading may fit too, with plainer arithmetic, if it differs only in a sign.
        exact = next((one for one in results if not one.wrong), None)
        if exact is None or (
            _is_odd(exact) and (case.window, case.pool) == (exact.case.window, exact.case.pool)
        ):
            searches.append(Search(case))
            results.append(searches[-1].run(0))
    best = min(results, key=_rank)
    if not best.wrong:
        return best
    faulty = _through_a_fault((best.case, cases[0]), least)
    if faulty and faulty.fault:
        return faulty
    again = searches[results.index(best)].run(effort)
    return min(filter(None, (again, faulty)), key=_rank)


def _through_a_fault(cases: Sequence[Case], least: float) -> Found | None:
    """The arithmetic with the fault that best orders the outputs, if any does clearly better than none."""
    rows = [
        (disorder(_screened(variant)), case, variant, fault)
        for case in dict.fromkeys(cases)
        for variant, fault in _with_faults(case)
    ]
    if not rows or (best := min(rows, key=lambda row: row[0]))[0] >= 0.75 * least:
        return None
    _, case, variant, fault = best
    found = Search(variant).run(0)
    wrong = len(case.wrong(found.datapath))
    return found._replace(case=case, wrong=wrong, fault=fault * bool(wrong and not found.wrong))


def _is_odd(found: Found) -> bool:
    path = found.datapath
    return bool(path.offset or path.middle or (path.output and path.output.kind == "wrap"))


def _judged(found: Found) -> Found:
    """Some results reproduce the dump and still are no arithmetic."""
    case, path = found.case, found.datapath
    if case.range[0] == case.range[1]:
        return found._replace(fault="Every value of the dump is the same, so it does not show any arithmetic")
    if case.bias is None or not case.bias.any():
        return found
    is_faint = path.bias_at is not None and path.bias_left < 0 and not found.wrong
    fits_without = (is_faint or path.bias_at is None) and not len(case.wrong(path._replace(bias_at=None)))
    if path.bias_at is None or fits_without:
        first = Stage.START if case.stated.has_weights else Stage.SUM
        biased = next(
            (
                one
                for shift in (0, path.shift)
                if is_allowed(one := path._replace(bias_at=first, bias_shift=shift), case)
            ),
            path._replace(bias_at=first, bias_shift=0),
        )
        wrong = len(case.wrong(biased))
        fault = "It fits every value if the bias is left out" * bool(wrong and fits_without)
        return found._replace(datapath=biased, wrong=wrong, fault=fault or found.fault)
    return found


def _screened(case: Case) -> Case:
    """A few of the filters are enough to tell whether the sums have to do with the outputs."""
    count = max(_SCREENED_FILTERS, _SCREENED_VALUES * case.filters // case.y.size)
    per_group = case.filters // case.groups
    groups = min(-(-count // per_group), case.groups)
    count = count if case.groups == 1 else groups * per_group
    if count >= case.filters:
        return case

    def first(values: Array | None) -> Array | None:
        return None if values is None else values[:count]

    return Case(
        x=case.x[:, : groups * case.depth],
        weights=case.weights[:count],
        y=case.target[:, :count],
        known=None if case.known is None else case.known[:, :count],
        window=case.window,
        groups=groups,
        scale=first(case.scale),
        pool=case.pool,
        stated=case.stated,
    )


def _with_faults(case: Case) -> Iterator[tuple[Case, str]]:
    weights, window, fits = case.weights, case.window, "It fits every value if"
    if case.taps > 1:
        yield replace(case, weights=weights[:, :, ::-1, ::-1]), f"{fits} each kernel is turned by 180 degrees"
        yield replace(case, weights=weights[:, :, ::-1]), f"{fits} each kernel's rows are in reverse order"
        yield replace(case, weights=weights[..., ::-1]), f"{fits} each kernel's columns are in reverse order"
    if case.taps > 1 and window.size[0] == window.size[1]:
        yield replace(case, weights=weights.swapaxes(2, 3)), f"{fits} each kernel is transposed"
    few = range(case.depth) if case.depth <= _EACH_CHANNEL else (0, case.depth - 1)
    for channel in few if case.depth > 1 and case.y[:, 0].size > 1 else ():
        kept = (np.arange(case.depth) != channel)[:, None, None]
        yield replace(case, weights=weights * kept), f"{fits} input channel {channel} is left out"
    for name, label in (("x", "input"), ("weights", "weights")):
        low, high = bounds_of(values := getattr(case, name))
        bits = max(-(-max(high, -low - 1).bit_length() // 8) * 8, 8)
        if low < 0 or high >> bits - 1:
            other = {name: wrap(values, bits, low >= 0)}
            yield replace(case, **other), f"{fits} the design reads the {label} as {'un' * (low < 0)}signed"  # type: ignore[arg-type]
    if case.known is None and case.filters > 1 and case.y[0, 0].size > 1:
        images, filters, *sides = case.y.shape
        as_hwc = np.ascontiguousarray(case.y.reshape(images, *sides, filters).transpose(0, 3, 1, 2))
        as_chw = case.y.transpose(0, 2, 3, 1).reshape(case.y.shape)
        for y, order in ((as_hwc, "hwc"), (as_chw, "chw")):
            yield (
                replace(case, y=y),
                f"{fits} the dump is in {order.upper()} order. If it should be, give --layout {order}",
            )
    (top, left), (bottom, right) = window.pad_before, window.pad_after
    for down, across in np.ndindex(3, 3):
        before, after = (top + down - 1, left + across - 1), (bottom - down + 1, right - across + 1)
        if before != window.pad_before and min(*before, *after) >= 0:
            moved = replace(window, pad_before=before, pad_after=after)
            yield (
                replace(case, window=moved),
                f"{fits} the padding is {[*before, *after]} (top, left, bottom, right)",
            )
