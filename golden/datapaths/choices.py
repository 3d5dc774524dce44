"""Which datapaths a layer may have, and the ways to change one choice without disturbing the others."""

from typing import Any

import numpy as np

from ..formats import Rounding
from .case import Case
from .datapath import Datapath, Limit, Stage, Terms
from .estimates import gain_of, with_gain
from .plausibility import USUAL_SLOPES, slope_cost

RELU = (0, 1)
SLOPE_BITS = 18
_TILE_SIZES = (*range(2, 11), 12, 14, 16, 18, 20, 24, 28, 32, 48, 64, 96, 128, 256, 512)


def is_allowed(path: Datapath, case: Case) -> bool:
    """Whether the steps can be written, agree with what the user stated, and are not a well-known fault."""
    stated, stages = case.stated, stages_of(path, case)
    name = "leaky" if path.is_leaky else "relu" if path.slope else "linear"
    if stated.activation not in (None, name) or (path.is_leaky and stated.slope not in (None, path.slope)):
        return False
    if (
        not stated.scaled
        and path._replace(slope=None, slope_rounding=Rounding.FLOOR, output=None) != Datapath()
    ):
        return False
    if not -32 < path.shift < 90 or (path.last_shift < 0 and (path.terms.shift or path.first_shift > 0)):
        return False
    if path.input_zero and not (path.is_plain or stated.is_alone):
        return False
    if case.bias is not None and path.bias_at is not None:
        # A bias that is shifted out, or added after the activation, is a fault.
        if (
            path.bias_at not in stages
            or not -max(case.bias_bits - 3, 0) <= path.bias_left <= 60 - case.bias_bits
        ):
            return False
        if path.slope and path.activation_at < path.bias_at:
            return False
    if path.slope and path.activation_at not in stages:
        return False
    if path.rounds_offset and (path.last_shift < 1 or path.filter_shifts or path.is_leaky or not path.offset):
        return False
    if path.running is not None and (path.accumulator is None or path.accumulator.kind != "saturate"):
        return False
    size = path.terms.channels
    return (
        path.running is None
        or path.running == size
        or (path.running > size < 2 and not path.terms.rounds_total)
    )


def stages_of(path: Datapath, case: Case) -> list[Stage]:
    """Those that this datapath has. The others would only repeat one of them."""
    is_present = {
        Stage.START: case.stated.has_weights,
        Stage.SUM: path.running is not None or path.terms.rounds_total or not case.stated.has_weights,
        Stage.CUT: path.first_shift and path.first_at is Stage.CUT,
        Stage.SCALED: case.scale is not None or path.multiplier != 1,
        Stage.BETWEEN: path.first_shift and path.first_at is Stage.BETWEEN,
        Stage.FUSED: path.is_leaky and path.last_shift > 0 and not path.filter_shifts and path.divisor == 1,
    }
    return [stage for stage in Stage if is_present.get(stage, True)]


def bias_places(path: Datapath, case: Case) -> list[Datapath]:
    """The bias at each place, at about the scale that it has now."""
    if case.bias is None or path.bias_at is None:
        return [path]
    across = round(np.log2(gain_of(path)) + case.scale_bits - np.mean(path.filter_shifts or 0))
    in_products = path.bias_shift - across * (path.bias_at > Stage.CUT)
    absent = {Stage.FUSED, Stage.LAST} | ({Stage.FITTED} if path.middle is None else set())
    absent |= {Stage.HELD} if path.accumulator is None or path.running is not None else set()
    return [
        path._replace(
            bias_at=stage,
            bias_shift=in_products + across * (stage > Stage.CUT),
            activation_at=path.activation_at if path.activation_at >= stage else Stage.FITTED,
        )
        for stage in stages_of(path, case)
        if stage not in absent
    ]


def activation_places(path: Datapath, case: Case) -> list[Datapath]:
    absent = {Stage.START, Stage.SUM} | ({Stage.SHIFTED} if path.middle is None else set())
    stages = [stage for stage in stages_of(path, case) if stage not in absent]
    return [path._replace(activation_at=stage) for stage in stages] if path.slope else [path]


def with_rounding(terms: Terms, mode: Rounding) -> Terms:
    return terms._replace(rounding=mode) if terms.shift else terms


def other_roundings(path: Datapath, mode: Rounding) -> dict[str, Datapath]:
    """The datapath with this mode at each place that rounds, by the name of the place."""
    has_shift = path.last_shift > 0 or path.filter_shifts or path.divisor > 1
    places = {
        "the shift inside the sum": path.terms.shift and path._replace(terms=with_rounding(path.terms, mode)),
        "the bias": path.bias_at is not None and path.bias_left < 0 and path._replace(bias_rounding=mode),
        "the first shift": path.first_shift > 0 and path._replace(first_rounding=mode),
        "the shift": has_shift and path._replace(rounding=mode),
        "the leaky slope": path.is_leaky and path._replace(slope_rounding=mode),
    }
    return {name: other for name, other in places.items() if isinstance(other, Datapath)}


def binary_slope(value: float, bits: int, up: float = 0.5) -> tuple[int, int]:
    factor = max(int(value * 2**bits + up), 1)
    common = min(factor & -factor, 1 << bits)
    return factor // common, (1 << bits) // common


def slopes_near(value: float) -> list[tuple[int, int]]:
    """The most usual come first, and the nearest is last."""
    centres = [value, *(usual for usual in USUAL_SLOPES if abs(usual / value - 1) < 0.05)]
    found = {binary_slope(one, bits, up) for one in centres for bits in range(1, 17) for up in (0, 1)}
    found |= {(1, round(1 / value))}
    near = [one for one in found if one[0] < one[1] and abs(one[0] / one[1] - value) < 0.004 + value / 8]
    return [*sorted(near, key=lambda one: (slope_cost(one), one)), binary_slope(value, SLOPE_BITS)]


def term_sizes(case: Case) -> list[int]:
    """0 for a product, and then numbers of channels."""
    if not case.stated.has_weights:
        return []
    tiles = {*_TILE_SIZES, *(case.depth // parts for parts in (2, 3, 4) if case.depth % parts == 0)}
    return [0, *[1] * (case.taps > 1 and case.depth > 1), *sorted(n for n in tiles if 1 < n < case.depth)]


def with_terms(path: Datapath, terms: Terms) -> Datapath:
    """Limits on the accumulator keep their real size."""
    limit, running = path.accumulator, path.running
    if limit and (bits := limit.bits + path.terms.shift - terms.shift) > 1:
        limit = Limit.of(limit.kind, bits)
    if running is not None and (terms.channels > 1 or running < terms.channels):
        running = terms.channels
    is_gone = path.bias_at is Stage.SUM and running is None and not terms.rounds_total
    return path._replace(
        terms=terms, accumulator=limit, running=running, bias_at=Stage.START if is_gone else path.bias_at
    )


def unsplit(path: Datapath) -> Datapath:
    moved: dict[Any, Stage] = {Stage.CUT: Stage.HELD, Stage.BETWEEN: Stage.SCALED}
    return path._replace(
        first_shift=0,
        first_rounding=Rounding.FLOOR,
        first_at=Stage.CUT,
        middle=None if path.middle_at is Stage.CUT else path.middle,
        bias_at=moved.get(path.bias_at, path.bias_at),
        activation_at=moved.get(path.activation_at, path.activation_at),
    )


def usual_output(case: Case) -> Limit:
    return Limit.of("saturate", min(case.stated.output.bits, 62), case.stated.output.signed)


def simplified(path: Datapath, case: Case) -> list[Datapath]:
    """Without each choice that may only make up for another that is still missing."""
    plain = with_terms(unsplit(path)._replace(accumulator=None, running=None, middle=None), Terms())
    power = 2.0 ** round(np.log2(gain_of(path)))
    found = [
        with_gain(unsplit(path), power),
        with_gain(unsplit(path), power)._replace(offset=0, rounds_offset=False),
        path._replace(output=usual_output(case)),
        path._replace(accumulator=None, running=None, middle=None),
        with_terms(path, Terms()),
        with_gain(plain._replace(offset=0, rounds_offset=False), power),
        plain._replace(input_zero=0),
    ]
    return [one for one in dict.fromkeys(found) if one != path and is_allowed(one, case)]
