"""What to tell the user about a datapath that fits: the choices that the data leaves open, and odd ones."""

from collections.abc import Iterable, Iterator
from itertools import islice, product

import numpy as np

from ..formats import Codes, Rounding
from ..formats.steps import bounds_of, run_steps, signed_bits
from .case import Case
from .choices import (
    RELU,
    activation_places,
    bias_places,
    is_allowed,
    other_roundings,
    slopes_near,
    term_sizes,
    with_terms,
)
from .datapath import Datapath, Stage
from .estimates import MULTIPLIER_BITS, gain_of, with_gain
from .sample import Sample, first_places

FEW_VALUES = 64
_PROBES = 4000


def undecided_in(datapath: Datapath, case: Case) -> list[str]:
    """A sentence for each choice that could be another without changing any value of the dump."""
    rivals = _Rivals(datapath, case)
    count = case.y.size if case.known is None else int(case.known.sum())
    few = [f"The dump has only {count} values, so check this layer on another input."] * (count < FEW_VALUES)
    if not case.stated.scaled:
        return few
    parts = (
        rivals.output,
        rivals.accumulator,
        rivals.roundings,
        rivals.two_shifts,
        rivals.bias,
        rivals.activation,
        rivals.factors,
    )
    return [*few, *(sentence for part in parts for sentence in part())]


def remarks_on(datapath: Datapath, case: Case) -> list[str]:
    """A sentence for each choice that is arithmetic in one design and a fault in another."""
    path, remarks = datapath, []
    term = ("A product", "A window's sum", "A tile's sum")[min(path.terms.channels, 2)]
    limits = [
        (term, path.terms.limit, path._replace(terms=path.terms._replace(limit=None))),
        ("The accumulator", path.accumulator, path._replace(accumulator=None, running=None)),
        ("An inner value", path.middle, path._replace(middle=None)),
        (
            "The output",
            path.output if path.output and path.output.kind == "wrap" else None,
            path._replace(output=None),
        ),
    ]
    for name, limit, free in limits:
        if limit and (count := len(case.wrong(free))):
            values = f"{count:,} value{'s' * (count > 1)}"
            verb = "wraps" if limit.kind == "wrap" else "saturates"
            remarks.append(f"{name} overflows {limit.bits} bits and {verb}, which changes {values}.")
    if case.bias is not None and path.bias_at is not None and abs(path.bias_left) == 1:
        remarks.append(f"The bias is {'doubled' if path.bias_left > 0 else 'halved'} before it is added.")
    if path.weight_zero:
        remarks.append(f"{path.weight_zero} is subtracted from every weight, as a zero point would be.")
    if path.offset:
        remarks.append(f"{path.offset} is added to every output, as a zero point would be.")
    if path.input_zero:
        remarks.append(f"{path.input_zero} is subtracted from every input, as a zero point would be.")
    if path.filter_shifts and case.shifts is None:
        remarks.append(
            "The filters have different shifts, which were measured. Compare them with your table."
        )
    if path.multiplier != 1:
        remarks.append(f"The multiplier {path.multiplier} is in none of your files. It was measured.")
    return remarks


def _either(words: Iterable[object]) -> str:
    *others, last = map(str, words)
    return f"{', '.join(others)} and {last}" if others else last


class _Rivals:
    def __init__(self, datapath: Datapath, case: Case) -> None:
        self.path, self.case, self.sample = datapath, case, Sample(case, first_places(case))
        self.sum_bounds = bounds_of(case.totals(datapath))

    def fits(self, other: Datapath) -> bool:
        """Whether it gives this dump too, although it would not give the same values for all inputs."""
        if other == self.path or not is_allowed(other, self.case) or self.sample.errors(other).any():
            return False
        return self._can_differ(other) and not len(self.case.wrong(other))

    def _can_differ(self, other: Datapath) -> bool:
        if (other.terms, other.running) != (self.path.terms, self.path.running):
            return True
        # Sums of every size, many with zeros in their low bits, so that ties occur.
        random, filters = np.random.default_rng(0), min(self.case.filters, 8)
        bits = signed_bits(*self.sum_bounds) + 1
        sums = random.integers(-(1 << bits), 1 << bits, (2, _PROBES, filters)) >> random.integers(
            0, bits, (2, _PROBES, 1)
        )
        zeros = random.integers(0, bits, (_PROBES, 1))
        sums = np.concatenate([sums[0], sums[1] >> zeros << zeros])

        def outputs(path: Datapath, shift: Codes) -> Codes:
            tables = {name: values[:filters] for name, values in self.case.tables(path).items()}
            return run_steps((*path.accumulation(tables).start, *path.sum_steps(tables)), sums - shift)

        tables = {name: values[:filters] for name, values in self.case.tables(self.path).items()}
        start = run_steps(self.path.accumulation(tables).start, np.zeros((1, filters), np.int64))
        return any((outputs(self.path, shift) != outputs(other, shift)).any() for shift in (0 * start, start))

    def output(self) -> Iterator[str]:
        path, limit = self.path, self.path.output
        if limit is None:
            return
        if not len(self.case.wrong(path._replace(output=None))):
            yield (
                f"No output overflowed, so wrap and saturate both fit, in any width that holds "
                f"{self.case.range[0]} to {self.case.range[1]}."
            )
            return
        ends = {"lower": limit._replace(low=-1 << 62), "upper": limit._replace(high=1 << 62)}
        for name, other in ends.items():
            is_hidden = name == "lower" and path.slope == RELU
            if (
                limit.kind == "saturate"
                and not is_hidden
                and not len(self.case.wrong(path._replace(output=other)))
            ):
                example = ", as in a symmetric clamp" * (name == "lower" and limit.low == -limit.high - 1)
                yield f"No output passed the {name} limit, so that limit may be another{example}."

    def accumulator(self) -> Iterator[str]:
        path = self.path
        if path.accumulator is None and self.case.stated.has_weights:
            yield (
                "The accumulator never overflowed, so wrap and saturate both fit it. "
                f"The sums need {signed_bits(*self.sum_bounds)} bits."
            )
        sizes = (
            [None, *term_sizes(self.case)] if path.accumulator and path.accumulator.kind == "saturate" else []
        )
        if any(self.fits(path._replace(running=size)) for size in sizes):
            yield "The accumulator could also saturate after another number of products."
        if path.terms.shift and any(
            self.fits(with_terms(path, path.terms._replace(channels=size))) for size in term_sizes(self.case)
        ):
            yield "The shift inside the sum also fits after another number of products."

    def roundings(self) -> Iterator[str]:
        others = {mode: other_roundings(self.path, mode) for mode in Rounding}
        for place in others[Rounding.FLOOR]:
            if fitting := [mode.word for mode in Rounding if self.fits(others[mode][place])]:
                yield f"The rounding of {place} could also be {_either(fitting).replace(' and ', ' or ')}."

    def two_shifts(self) -> Iterator[str]:
        """As TFLite rounds after its multiplier."""
        path = self.path
        if self.case.scale is None or path.first_shift:
            return
        for bits, mode in product((31, 15), (path.rounding, Rounding.HALF_AWAY)):
            split = path._replace(first_at=Stage.BETWEEN, first_shift=bits, first_rounding=Rounding.HALF_UP)
            if split.last_shift > 0 and self.fits(split._replace(rounding=mode)):
                yield f"Two shifts in a row fit too: {bits} bits half-up, and then the rest {mode.word}."
                return

    def bias(self) -> Iterator[str]:
        path, case = self.path, self.case
        if case.bias is None or path.bias_at is None:
            return
        if not case.bias.any():
            yield "Every bias is 0, so any place and any scale fit it."
            return
        if any(self.fits(path._replace(bias_shift=path.bias_shift + step)) for step in (-1, 1)):
            yield "The bias changes too few values to show its scale."
        if any(map(self.fits, bias_places(path, case))):
            yield "The bias also fits at another place among the steps."

    def activation(self) -> Iterator[str]:
        path, case = self.path, self.case
        if case.stated.activation is None:
            kinds = {"linear": None, "relu": RELU, "leaky": (1, 8)}
            plain = path._replace(activation_at=Stage.FITTED)
            own = "leaky" if path.is_leaky else "relu" if path.slope else "linear"
            if fitting := [
                name
                for name, slope in kinds.items()
                if name != own and self.fits(plain._replace(slope=slope))
            ]:
                yield f"No value shows the activation, so {_either([own, *fitting])} fit alike."
        if path.is_leaky and any(map(self.fits, activation_places(path, case))):
            yield "The leaky slope also fits at another place among the steps."

    def factors(self) -> Iterator[str]:
        path = self.path
        if path.slope and path.is_leaky:
            slopes = [
                one for one in dict.fromkeys(slopes_near(path.slope[0] / path.slope[1])) if one != path.slope
            ]
            near = (f"{one[0]}/{one[1]}" for one in slopes if self.fits(path._replace(slope=one)))
            if fitting := list(islice(near, 3)):
                yield f"The slope could also be a near one, such as {' or '.join(fitting)}."
        nearby = (with_gain(path, gain_of(path) * (1 + sign * 2.0**-MULTIPLIER_BITS * 4)) for sign in (-1, 1))
        if path.multiplier != 1 and any(map(self.fits, nearby)):
            yield "Longer multipliers near this one fit too. Put in your design's own."
