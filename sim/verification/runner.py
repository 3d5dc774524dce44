"""Simulating runs on a design, and judging them."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ...golden.checking.measuring.tolerance import EXACT, Tolerance
from ..regression.executors import Workers
from ..streams import Record
from .cluster import simulate_batches
from .design import Design, Run
from .faults import Problem
from .judging import judge

OnProgress = Callable[[float, float, str], None]

# Starting a simulator costs about as much as a tenth of these clocks.
_BATCH_CLOCKS = {"verilator": 2_000_000, "icarus": 20_000}


@dataclass(frozen=True, eq=False)
class Outcome:
    run: Run
    record: Record
    problem: Problem | None


@dataclass(frozen=True, eq=False)
class Runner:
    """``plain`` is the record of one frame with no stalls, once that is known."""

    design: Design
    tolerance: Tolerance = EXACT
    seed: int = 1
    on_progress: OnProgress = field(default=lambda done, total, note: None)
    timeout: float | None = None
    plain: Record | None = None
    workers: Workers | None = None

    @property
    def batch_clocks(self) -> int:
        return _BATCH_CLOCKS[self.design.bench.simulator.name]

    @property
    def frame_clocks(self) -> int:
        if self.plain is None or not self.plain.streams:
            return max(link.packing.count for link in self.design.links)
        return max(max(one.last for one in self.plain.streams.values()) - self.plain.start, 1)

    def clocks(self, run: Run) -> int:
        """An estimate."""
        share = min(max(run.gaps.share, run.back_pressure.share), 0.75)
        return run.cut or int(len(run.frames) * self.frame_clocks / (1 - share)) + self.design.timing.linger

    def with_timing(self, **changes: int) -> "Runner":
        return replace(self, design=replace(self.design, timing=replace(self.design.timing, **changes)))

    @property
    def impatient(self) -> "Runner":
        """For trying many runs that may hang. A hang that it finds must be confirmed."""
        if self.plain is None or not any(len(one.clocks) for one in self.plain.streams.values()):
            return self
        return self.with_timing(patience=min(self.design.timing.patience, 256 + 8 * self.plain.longest_idle))

    def run(
        self,
        runs: Sequence[Run],
        note: str,
        *,
        designs: Sequence[Design] = (),
        keep_going: bool = False,
        waves: tuple[Path, int, int] | None = None,
        from_zero: bool = False,
    ) -> list[Outcome]:
        """One simulation from power-up. It ends at a hang or a broken rule, unless told to ``keep_going``.

        ``designs`` has another reading of the design's ports for each run.
        """
        designs = designs or [self.design] * len(runs)
        total = sum(map(self.clocks, runs))
        records = self.design.bench.run(
            [
                design.segment(run, is_first=n == 0)
                for n, (design, run) in enumerate(zip(designs, runs, strict=True))
            ],
            on_progress=lambda clocks: self.on_progress(min(clocks, total), total, note),
            timeout=self.timeout,
            keep_going=keep_going,
            waves=waves,
            seed=self.seed,
            from_zero=from_zero,
        )
        return self._judged(designs, runs, records)

    def run_in_batches(
        self, runs: Sequence[Run], note: Callable[[Run], str], *, keep_going: bool = False
    ) -> Generator[tuple[Sequence[Run], list[Outcome]]]:
        """Each batch in order, with its outcomes. A cluster's ``workers`` simulate several at once."""
        if self.workers is None:
            for batch in self.batches(runs):
                yield batch, self.run(batch, note(batch[0]), keep_going=keep_going)
            return
        options = {"timeout": self.timeout, "keep_going": keep_going, "seed": self.seed}
        done, total = 0, sum(map(self.clocks, runs))
        self.on_progress(done, total, "on the cluster")
        with closing(simulate_batches(self.workers, self.design, self.batches(runs), **options)) as results:
            for sent, records in results:
                done += sum(map(self.clocks, sent))
                self.on_progress(done, total, note(sent[0]))
                yield sent, self._judged([self.design] * len(sent), sent, records)

    def _judged(self, designs: Sequence[Design], runs: Sequence[Run], records: list[Record]) -> list[Outcome]:
        return [
            Outcome(
                run,
                record if len(runs) == 1 and self.plain is None else _without_beats(record),
                judge(design, run, record, self.tolerance),
            )
            for design, run, record in zip(designs, runs, records, strict=False)
        ]

    def batches(self, runs: Sequence[Run]) -> Iterator[list[Run]]:
        """As many runs as are worth one start of the simulator. A run that is cut stays with the next."""
        batch: list[Run] = []
        clocks = 0
        for run in runs:
            batch.append(run)
            clocks += self.clocks(run)
            if clocks >= self.batch_clocks and run.cut is None:
                yield batch
                batch, clocks = [], 0
        yield from filter(None, [batch])


def _without_beats(record: Record) -> Record:
    """Once they are judged, only the counts are needed."""
    nothing = np.zeros(0, np.uint8)
    streams = {
        name: replace(one, beats=nothing, unknown=nothing, clocks=nothing)
        for name, one in record.streams.items()
    }
    return replace(record, streams=streams)
