"""Aligning the dump's stream with the right one: the fewest drops, repeats and delays between them.

An edit distance would not do: it charges each value of a lost beat apart, and knows no tolerance. The dump
is cut instead into runs that copy the right stream at some lag, each as long as it can be.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...network import Array
from ..diagnosis.evidence import Evidence
from ..diagnosis.orders import StreamOrder, stream_orders
from ..diagnosis.sizes import number_size
from ..figures import AlignmentFigure

_MOST_RUNS = 600
_NEAR = 2048
_MOST_LAGS = 4096
_LONGEST_BEAT = 64
# A run counts if chance would need so many more bits to give it than its lag takes to state.
_BEYOND_CHANCE = 14
_WEIGHED_VALUES = 512
_SAMPLE = 8192
# Each search of the whole stream costs its length, so all of them may look at so many values.
_FAR_VALUES = 20_000_000


class Run(NamedTuple):
    """The dump from ``start`` to ``end`` has the right values, so many places late."""

    start: int
    end: int
    lag: int


class Edit(NamedTuple):
    """At this ``place`` in the dump, the lag grows by ``change``, after so many values of ``filling``."""

    place: int
    change: int
    filling: int


@dataclass(frozen=True, eq=False)
class Alignment:
    """``right`` and ``found`` are the two streams in ``order``."""

    order: StreamOrder
    right: Array
    found: Array
    runs: list[Run]

    @cached_property
    def edits(self) -> list[Edit]:
        pairs = zip([Run(0, 0, 0), *self.runs], self.runs, strict=False)
        edits = (
            Edit(before.end, after.lag - before.lag, after.start - before.end) for before, after in pairs
        )
        return [edit for edit in edits if edit.change]

    @property
    def latency(self) -> int:
        """The lag, if the whole stream has the same one, perhaps in a circle. Otherwise 0."""
        length, longest = len(self.right), max(self.runs, key=lambda run: run.end - run.start)
        is_one = all((run.lag - longest.lag) % length == 0 for run in self.runs)
        return longest.lag if is_one and self.runs[0].start <= abs(longest.lag) else 0

    @property
    def beat(self) -> int:
        return math.gcd(*(edit.change for edit in self.edits))

    @property
    def period(self) -> int:
        """The distance in the dump at which the edits repeat, or 0."""
        edits = self.edits
        for count in (1, 2):
            distances = [
                after.place - before.place for before, after in zip(edits, edits[count:], strict=False)
            ]
            is_alike = all(
                one.change == other.change for one, other in zip(edits, edits[count:], strict=False)
            )
            # Equal neighbours leave the place of an edit open by a few values.
            if len(distances) > 2 * count and is_alike and np.std(distances) <= np.mean(distances) / 8:
                return round(float(np.mean(distances)))
        return 0

    @cached_property
    def _sources(self) -> Array:
        sources = np.full(len(self.right), -1)
        for start, end, lag in self.runs:
            sources[start:end] = np.arange(start - lag, end - lag)
        return sources

    @property
    def constant_filling(self) -> float | None:
        filling = self.found[(self._sources < 0) & ~np.isnan(self.found)]
        return float(filling[0]) if filling.size and np.ptp(filling) == 0 else None

    def output(self) -> Array:
        """Masked where the dump has values from nowhere, unless those are one constant."""
        is_open, output = self._sources < 0, self.right[self._sources]
        if (constant := self.constant_filling) is not None:
            return self.order.shaped(np.where(is_open, constant, output))
        return self.order.shaped(np.ma.masked_array(output, is_open))

    @property
    def size(self) -> float:
        place = math.log2(len(self.right))
        if self.latency:
            return number_size(self.latency) + 2 * (len(self.runs) - 1)
        changes = sum(number_size(change) for change in {edit.change for edit in self.edits})
        places = 2 * place + 2 * len(self.runs) if self.period else place * len(self.runs)
        return changes + places

    @property
    def figure(self) -> AlignmentFigure:
        return AlignmentFigure(self.order.words.strip(), len(self.right), np.array(self.runs))


def alignments(evidence: Evidence) -> list[Alignment]:
    """One for each order in which some of the dump lies at another place than it should."""
    return evidence.remember(_alignments)


def _alignments(evidence: Evidence) -> list[Alignment]:
    if evidence.is_only_rounding:
        return []
    tolerance = evidence.printing + (0 if evidence.in_codes else evidence.largest_noise)
    is_known = np.pad(evidence.is_present, (0, evidence.output.size - evidence.common)).reshape(
        evidence.output.shape
    )
    found = []
    for order in stream_orders(evidence):
        right, known = order.flat(evidence.output), order.flat(is_known)
        stream = np.where(known, order.flat(evidence.actual), np.nan)
        runs = _Parser(right, stream, known, tolerance).runs()
        if any(run.lag for run in runs):
            found.append(Alignment(order, right, stream, runs))
    return found


class _Parser:
    """Values of the dump that are not ``known``, such as padding, agree with any."""

    def __init__(self, right: Array, found: Array, known: Array, tolerance: float) -> None:
        self.right, self.found, self.known, self.tolerance = right, found, known, tolerance
        self.sample = np.sort(right[:: len(right) // _SAMPLE | 1].astype(np.float64))
        self.far_searches = min(_FAR_VALUES // len(right) + 1, 40)

    def _agrees(self, places: Array, lags: Array | int) -> Array:
        sources: Array = places - lags
        inside = (sources >= 0) & (sources < len(self.right)) & (places >= 0) & (places < len(self.found))
        found, known = self.found.take(places, mode="clip"), self.known.take(places, mode="clip")
        return inside & (~known | (np.abs(self.right.take(sources, mode="clip") - found) <= self.tolerance))

    def _lengths(self, start: int, lags: Array, direction: int = 1) -> Array:
        """How far the streams agree from ``start`` on, at each lag."""
        lengths, alive, done = np.zeros(len(lags), int), np.arange(len(lags)), 0
        while alive.size:
            count = min(max(4 * done, 4), (1 << 18) // alive.size + 4)
            agrees = self._agrees(start + direction * np.arange(done, done + count), lags[alive, None])
            goes_on = agrees.all(axis=1)
            lengths[alive] += np.where(goes_on, count, agrees.argmin(axis=1))
            alive, done = alive[goes_on], done + count
            # Where many lags agree so far, the values are all alike, and the first few are enough.
            alive = alive[:4] if done > _WEIGHED_VALUES else alive
        return lengths

    def _surprise(self, start: int, end: int) -> Array:
        """The bits that chance needs to give the dump from ``start`` on, up to each place."""
        values = self.found[start : min(end, start + _WEIGHED_VALUES)]
        alike = np.searchsorted(self.sample, values + self.tolerance, "right") - np.searchsorted(
            self.sample, values - self.tolerance
        )
        bits = np.log2(len(self.sample) / np.maximum(alike, 1))
        is_news = np.abs(np.diff(values, prepend=np.inf)) > self.tolerance
        return np.append(0, np.cumsum(bits * is_news))

    def _best(self, start: int, lags: Array, usual: int) -> Run | None:
        """``lags`` are nearest first. The ``usual`` one costs nothing to state, and 0 costs little."""
        lengths = self._lengths(start, lags)
        surprise = self._surprise(start, start + int(lengths.max(initial=0)))
        cost = np.where(lags == 0, 2, 2 * np.log2(np.abs(lags - usual) + 1))
        is_long = lengths >= _WEIGHED_VALUES
        gain = surprise[np.minimum(lengths, len(surprise) - 1)] - cost + is_long * (_BEYOND_CHANCE + lengths)
        if not gain.size or gain.max() < _BEYOND_CHANCE:
            return None
        best = int(gain.argmax())
        return Run(start, start + int(lengths[best]), int(lags[best]))

    def _run_at(self, start: int, usual: int) -> Run | None:
        near = usual + (np.arange(2 * _NEAR) + 1) // 2 * np.resize([-1, 1], 2 * _NEAR)
        near = np.append(near, 0)
        if run := self._best(start, near[self._agrees(np.array(start), near)], usual):
            return run
        if len(self.right) <= _NEAR or not self.far_searches:
            return None
        self.far_searches -= 1
        lags = start - np.flatnonzero(np.abs(self.right - self.found[start]) <= self.tolerance)
        for ahead in range(1, 16):
            lags = lags[self._agrees(np.array(start + ahead), lags)] if len(lags) > _MOST_LAGS else lags
        return self._best(start, lags[np.argsort(np.abs(lags - usual))[:_MOST_LAGS]], usual)

    def runs(self) -> list[Run]:
        runs = [Run(0, int(self._lengths(0, np.array([0]))[0]), 0)]
        for _ in range(_MOST_RUNS):
            start, skip, run = runs[-1].end, 0, None
            while run is None and start + skip < len(self.found):
                run, skip = self._run_at(start + skip, runs[-1].lag), max(2 * skip, 1)
            if run is None:
                break
            # The run may begin earlier, and so take the place of short ones that fitted by chance.
            reach = run.start - int(self._lengths(run.start - 1, np.array([run.lag]), -1)[0])
            while len(runs) > 1 and reach <= runs[-1].start:
                runs.pop()
            before = runs.pop()
            runs += self._joined(before, run._replace(start=reach))
        return [run for run in runs if run.end > run.start]

    def _joined(self, before: Run, after: Run) -> Iterator[Run]:
        """Two runs with the border between them settled, and any beat from nearby that fills their gap."""
        change = after.lag - before.lag
        is_chance = before.start == before.lag == 0 and self._surprise(0, before.end)[-1] < _BEYOND_CHANCE
        if after.start <= before.end:
            first = max(after.start, before.start)
            is_latency = first == 0 or (is_chance and first <= change)
            border = first if is_latency else _roundest(first, before.end, abs(change))
            yield from (before._replace(end=0 if is_latency else border), after._replace(start=border))
            return
        if is_chance and after.start <= change:
            before = before._replace(end=0)
        elif after.start - before.end < change:
            # A delay whose first or last values happen to be right.
            end = _roundest(max(after.start - change, before.start), before.end, change)
            before, after = before._replace(end=end), after._replace(start=min(end + change, after.end))
        yield before
        gap = after.start - before.end
        if not change and gap <= _LONGEST_BEAT:
            lags = before.lag + np.array(
                [sign * size for size in range(1, _LONGEST_BEAT + 1) for sign in (1, -1)]
            )
            lags = lags[self._lengths(before.end, lags) >= gap]
            if (
                lags.size
                and self._surprise(before.end, after.start)[-1] > number_size(lags[0] - before.lag) + 2
            ):
                yield Run(before.end, after.start, int(lags[0]))
        yield after


def _roundest(first: int, last: int, beat: int) -> int:
    """Of the places that all fit, one at the start of a beat, and then the most aligned."""
    places = np.arange(max(first, last - _NEAR), last + 1)
    whole = places[places % max(beat, 1) == 0]
    places = whole if whole.size else places
    return int(places[np.argmax(places & -places)])
