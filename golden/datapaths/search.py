"""From the first guesses to the simplest datapath that gives every value, or else to the nearest one."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ..formats import Rounding
from .case import Case
from .choices import RELU, is_allowed, simplified, usual_output
from .datapath import Datapath
from .estimates import first_guesses
from .moves import QUICK_MOVES, SLOW_MOVES, Move, activations, outputs
from .plausibility import cost
from .sample import Fit, Sample, first_places

EFFORT = 4e6
"""The work after which a search that has found nothing exact ends. See ``Sample.work``."""

_STARTS, _DETOURS, _MOST_ROUNDS, _NEW_VALUES = 6, 2, 12, 100
_COST_TO_DOUBLE = 60
_REFUSED = Fit(1 << 30, np.inf, np.inf, 0)


class Found(NamedTuple):
    """``wrong`` counts all values that differ. ``bits`` would state the datapath and its errors, per value.

    ``fault`` is a sentence on why the datapath is no answer, where that is known.
    """

    case: Case
    datapath: Datapath
    wrong: int
    bits: float
    fault: str = ""


class Search:
    """A local search on a sample. Values outside the sample that a result gets wrong are added to it."""

    def __init__(self, case: Case) -> None:
        self.case, self.effort = case, 0.0
        self._use(first_places(case))
        self._starts = self._first_steps()

    def _use(self, places: np.ndarray) -> None:
        self.sample = Sample(self.case, places)
        self._fits: dict[Datapath, Fit] = {}
        self._costs: dict[Datapath, float] = {}
        self._moved: dict[tuple[Move, Datapath], list[Datapath]] = {}
        self._ceiling = np.inf

    def run(self, effort: float) -> Found:
        """With no effort, it only descends from the best start. A later run uses what this one learned."""
        self.effort = effort
        path = self._explore(self._starts)
        for _ in range(_MOST_ROUNDS):
            wrong = self.case.wrong(path)
            if not len(wrong) or self.fit(path).wrong:
                break
            more = np.random.default_rng(0).permutation(wrong)[:_NEW_VALUES]
            self._use(np.union1d(self.sample.places, more))
            self._starts = [path]
            path = self._explore(self._starts)
        else:
            wrong = self.case.wrong(path)
        if self.fit(path).wrong and self.fit(path) is not _REFUSED:
            wrong = self.case.wrong(path := self._nearest())
        return Found(
            self.case,
            path,
            len(wrong) + self._drops_bias(path),
            self._rank(path)[1] / len(self.sample.places),
        )

    def _nearest(self) -> Datapath:
        """Where nothing fits, an odd choice must remove a share of the errors, or it only hides a fault."""
        tried = (pair for pair in self._fits.items() if pair[1] is not _REFUSED)
        return min(
            tried,
            key=lambda pair: (pair[1].bits + _COST_TO_DOUBLE) * (1 + self._cost(pair[0]) / _COST_TO_DOUBLE),
        )[0]

    def fit(self, datapath: Datapath) -> Fit:
        if datapath not in self._fits:
            # Once a datapath fits, only less unusual ones are of interest.
            is_wanted = is_allowed(datapath, self.case) and self._cost(datapath) <= self._ceiling
            self._fits[datapath] = self.sample.fit(datapath) if is_wanted else _REFUSED
            if self._drops_bias(datapath):
                self._fits[datapath] = self._fits[datapath]._replace(wrong=self._fits[datapath].wrong + 1)
        return self._fits[datapath]

    def _drops_bias(self, datapath: Datapath) -> bool:
        """Such a datapath is a fault. It may be the nearest, but never ends the search."""
        return datapath.bias_at is None and self.case.bias is not None

    def best(self, datapaths: Iterable[Datapath], count: int) -> list[Datapath]:
        return sorted(dict.fromkeys(datapaths), key=self._rank)[:count]

    def best_above_bend(self, datapaths: Iterable[Datapath]) -> Datapath:
        return min(
            datapaths,
            key=lambda one: (
                np.inf if (fit := self.fit(one)) is _REFUSED else fit.upper_bits + self._cost(one)
            ),
        )

    def _cost(self, datapath: Datapath) -> float:
        if datapath not in self._costs:
            self._costs[datapath] = cost(datapath, self.case)
        return self._costs[datapath]

    def _rank(self, datapath: Datapath) -> tuple[bool, float]:
        fit = self.fit(datapath)
        return fit.wrong > 0, np.inf if fit is _REFUSED else fit.bits + self._cost(datapath)

    def _first_steps(self) -> list[Datapath]:
        """The first guesses that come nearest above the bend, each with its best limit and activation."""
        stated, sample = self.case.stated, self.sample
        slope = {"relu": RELU, "leaky": stated.slope or (1, 8)}.get(stated.activation or "")
        period = 1 << (self.case.range[1] - self.case.range[0]).bit_length()
        output = usual_output(self.case)

        @cache
        def misfit(guess: Datapath) -> float:
            errors = (sample.outputs(guess) - sample.target)[sample.upper]
            sizes = np.abs((errors + period // 2) % period - period // 2)
            return float(2 * np.log2(1 + sizes).sum() + (sizes != np.abs(errors)).sum() / 2) + self._cost(
                guess
            )

        guesses = [
            guess for guess in first_guesses(self.case) if is_allowed(guess._replace(slope=slope), self.case)
        ]
        rounded = (min(one, one._replace(rounding=Rounding.HALF_UP), key=misfit) for one in guesses)
        nearest = sorted(rounded, key=misfit) or [Datapath(bias_at=None)]
        shaped = (
            self._step(self._step(one._replace(slope=slope, output=output), outputs), activations)
            for one in nearest[:_STARTS]
        )
        return self.best(shaped, _STARTS)

    def _explore(self, starts: Sequence[Datapath]) -> Datapath:
        """Descend from the best start. If that ends short, go on from other starts and from near misses."""
        best = self._descend(starts[0], (*QUICK_MOVES, *SLOW_MOVES))
        waiting, visited = [*starts[1:]], {starts[0]}
        while self.fit(best).wrong and self.sample.work < self.effort:
            if plainer := [one for one in simplified(best, self.case) if one not in visited]:
                visited.add(plainer[0])
                moved = min((self._step(plainer[0], move) for move in SLOW_MOVES), key=self._rank)
                best = min(best, self._descend(moved, (*QUICK_MOVES, *SLOW_MOVES)), key=self._rank)
                continue
            detours = [one for move in (*SLOW_MOVES, *QUICK_MOVES) for one in self._detours(best, move)]
            fresh = [one for one in (*waiting[:1], *detours, *waiting[1:]) if one not in visited]
            if not fresh:
                break
            visited.add(fresh[0])
            reached = self._descend(fresh[0], QUICK_MOVES)
            if self._rank(reached) < self._rank(best) or (
                fresh[0] in waiting and self._is_near(reached, best)
            ):
                best = min(best, self._descend(reached, (*QUICK_MOVES, *SLOW_MOVES)), key=self._rank)
        if self.fit(best).wrong:
            return best
        plainer = [
            self._descend(one, QUICK_MOVES) for one in starts if self._cost(one) < self._cost(best) - 3
        ]
        return self._plainest(min([best, *plainer], key=self._rank))

    def _plainest(self, path: Datapath) -> Datapath:
        """An odd choice may fit by chance, in place of a usual one that is more than one move away."""
        moves = (*QUICK_MOVES, *SLOW_MOVES)
        rivals = [self._step(one, move) for one in simplified(path, self.case) for move in moves]
        best = min([path, *rivals], key=self._rank)
        return path if best == path else self._plainest(self._descend(best, QUICK_MOVES))

    def _is_near(self, path: Datapath, best: Datapath) -> bool:
        return self._rank(path)[1] < 1.5 * self._rank(best)[1] + 50

    def _detours(self, path: Datapath, move: Move) -> list[Datapath]:
        """The best neighbours that give other values than ``path`` does."""
        by_fit = {self.fit(one): one for one in reversed(self._neighbours(path, move))}
        others = [one for fit, one in by_fit.items() if fit not in (self.fit(path), _REFUSED)]
        return self.best(others, _DETOURS)

    def _neighbours(self, path: Datapath, move: Move) -> list[Datapath]:
        if (move, path) not in self._moved:
            found = list(move(path, self))
            if move in SLOW_MOVES and path.is_leaky and found and self.fit(path).wrong:
                # The slope was tuned to make up for what this move may have found.
                found += activations(self.best_above_bend(found), self)
            self._moved[move, path] = self.best(found, 40)
        return self._moved[move, path]

    def _step(self, path: Datapath, move: Move) -> Datapath:
        if not self.fit(path).wrong:
            self._ceiling = min(self._ceiling, self._cost(path))
        return min((path, *self._neighbours(path, move)[:1]), key=self._rank)

    def _descend(self, path: Datapath, moves: Sequence[Move]) -> Datapath:
        """Quick moves go round until they stall. A slow move that helps starts them again."""
        while True:
            start = path
            for move in moves:
                if move in SLOW_MOVES and (path != start or self.sample.work > self.effort + EFFORT):
                    break
                path = self._step(path, move)
            if path == start:
                return path
