"""How unusual a datapath is, in bits. Among those that fit, the least unusual is the best bet for new inputs.

The costs are a judgement of how often engineers make each choice. No data was fitted to set them.
"""

from functools import cache

from ..formats import FixedFormat, Rounding
from .case import Case
from .datapath import Datapath, Limit, Stage, Terms

ROUNDING_COSTS = {
    Rounding.FLOOR: 0.0,
    Rounding.HALF_UP: 1.0,
    Rounding.HALF_EVEN: 2.0,
    Rounding.HALF_AWAY: 2.2,
    Rounding.TO_ZERO: 2.5,
    Rounding.HALF_TO_ZERO: 5.0,
    Rounding.HALF_DOWN: 5.2,
}
USUAL_SLOPES = (0.1, 0.01, 0.2, 0.3)
USUAL_WIDTHS = (8, 16, 32)
_BIAS_COSTS = {Stage.START: 0.0, Stage.SUM: 0.3, Stage.HELD: 0.6, Stage.SHIFTED: 0.9}
_ACTIVATION_COSTS = {Stage.FITTED: 0.0, Stage.HELD: 0.3, Stage.LAST: 0.6}
_NO_BIAS = 12


def cost(datapath: Datapath, case: Case) -> float:
    path = datapath
    total = _terms_cost(path.terms) + _output_cost(path.output, case.stated.output)
    roundings = [path.rounding] * bool(path.last_shift > 0 or path.filter_shifts or path.divisor > 1)
    roundings += [path.terms.rounding] * bool(path.terms.shift)
    if path.first_shift:
        total += 3 if path.first_at is Stage.BETWEEN and path.first_shift in (15, 31) else 7
        roundings.append(path.first_rounding)
    if case.bias is not None and path.bias_at is None:
        total += _NO_BIAS
    elif case.bias is not None and path.bias_at is not None:
        left = path.bias_left
        is_aligned = path.bias_at <= Stage.HELD and path.bias_shift in (0, path.shift)
        total += _BIAS_COSTS.get(path.bias_at, 2) + (
            0 if not left else 1 if is_aligned else 3 + abs(left) / 8
        )
        roundings += [path.bias_rounding] * (left < 0)
    if path.slope:
        total += 1 + _ACTIVATION_COSTS.get(path.activation_at, 1.5)
    if path.slope and path.is_leaky:
        total += slope_cost(path.slope)
        roundings.append(path.slope_rounding)
    # One design tends to round in one way.
    total += sum(ROUNDING_COSTS[mode] for mode in set(roundings)) + 1.5 * len(
        set(roundings[1:]) - {*roundings[:1]}
    )
    total += sum(
        6 + (limit.bits % 4 > 0) + (limit.kind != "wrap") / 4
        for limit in (path.accumulator, path.middle)
        if limit
    )
    total += 0 if path.running is None else 0.5 + _size_cost(path.running) / 4
    total += 4 + 1.2 * path.multiplier.bit_length() if path.multiplier != 1 else 0
    total += 6 + path.divisor.bit_length() if path.divisor > 1 else 0
    total += (2 if case.shifts is not None else 10) * bool(path.filter_shifts) + 3 * path.rounds_offset
    for zero in (path.input_zero, path.weight_zero, path.offset):
        total += 0 if not zero else 5 if abs(zero) == 128 else 10
    return total - _likeness(path, case.stated.earlier)


@cache
def slope_cost(slope: tuple[int, int]) -> float:
    factor, unit = slope
    if factor == 1:
        return 2 if unit.bit_count() == 1 else 6.5
    if any(-1 < factor - usual * unit <= 0.5 and factor > 2 for usual in USUAL_SLOPES):
        return 4 + unit.bit_length() / 8
    return 3 + 1.2 * factor.bit_length()


def _size_cost(channels: int) -> float:
    return 0 if channels < 2 else 2 if channels.bit_count() == 1 else 4


def _terms_cost(terms: Terms) -> float:
    if not terms.shift and not terms.limit:
        return 0
    limit = 7 + (terms.limit.bits % 4 > 0) if terms.limit else 0
    return 7 * bool(terms.shift) + limit + _size_cost(terms.channels) + 2 * terms.rounds_total


@cache
def _output_cost(limit: Limit | None, stored: FixedFormat) -> float:
    """``stored`` is the type that the dump suggests."""
    if limit is None:
        return 0
    high_bits = limit.high.bit_length()
    if limit.high + 1 != 1 << high_bits:
        is_six = limit.high % 6 == 0 and (limit.high // 6).bit_count() == 1
        return (6 if is_six else 11) + 8 * (limit.low not in (0, -limit.high, *stored.limits))
    if limit.low not in (0, -limit.high, -limit.high - 1):
        return 12
    bits = high_bits + (limit.low < 0)
    width = 0 if bits == stored.bits else 2 if bits in USUAL_WIDTHS else 4.5
    mode = {"saturate": 0, "wrap": 1, "zero": 5}[limit.kind] + 2 * (limit.low == -limit.high)
    return width + mode + 1.5 * ((limit.low < 0) != stored.signed)


def _likeness(path: Datapath, earlier: tuple[Datapath, ...]) -> float:
    """The layers of one design tend to share a datapath."""
    if not earlier:
        return 0
    last = earlier[-1]
    same = [
        path.rounding is last.rounding,
        path.bias_at is last.bias_at,
        path.output == last.output,
        path.is_leaky and path.slope == last.slope,
        path.is_leaky
        and (path.slope_rounding, path.activation_at) == (last.slope_rounding, last.activation_at),
        path.terms.shift > 0
        and (path.terms.channels, path.terms.rounding) == (last.terms.channels, last.terms.rounding),
    ]
    return 2.4 * sum(same)
