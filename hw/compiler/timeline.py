"""When each job of a run ends: the engine pass by pass, with the buses, the barriers and the memory."""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

from ..spec.accelerator import MAX_BURST, QUEUED_BEATS, AcceleratorConfig
from ..spec.command import Transfer
from ..spec.descriptor import Descriptor, Kind, descriptor_words
from ..spec.engine import QUEUED_JOBS, TAP_WALK, TAPS, WEIGHT_SWAP
from .image import Run
from .jobs import Job
from .memory import MEMORY_LATENCY, Calendar, ReadStream
from .moves import Move
from .schedule import LayerPlan
from .timing import FINISHING, JOB_CHANGE, array_latency

__all__ = ["finishing_times"]

# Fixed costs of the shell's state machines and registers, in clocks.
CHECKING = 3
HANDING_OUT = 2
STARTING_A_JOB = 5
MOVER_PIPELINE = 8
WRITING = 5
STOPPING = 10
WRITTEN_PIECES = 4
"""A job's outputs are booked on the memory in so many parts."""
SAMPLED_SETS = 4


class _Outputs(NamedTuple):
    """They are ready to leave from ``start`` on, and take ``clocks`` if the writer keeps up."""

    transfer: Transfer
    start: float
    clocks: float


def finishing_times(run: Run, config: AcceleratorConfig, rate: float | None) -> list[float]:
    """For each descriptor, the clock at which its outputs are in memory. The last is the end of the run.

    ``rate`` is the beats that the memory moves in a clock, reads and writes together.
    """
    core = _Core(config, rate, len(run.descriptors))
    work = ((step, each) for step in run.steps for each in step.work)
    for descriptor, (step, each) in zip(run.descriptors, work, strict=True):
        if isinstance(each, Move):
            core.move(descriptor, each, step)
        else:
            core.compute(descriptor, each, step)
    core.settle(len(run.descriptors))
    return [*core.stored[:-1], core.stored[-1] + STOPPING]


def _pace(transfer: Transfer, run_clocks: int = 3, burst_clocks: int = 2) -> float:
    """Clocks for a beat. Short runs are slow to cut into bursts."""
    if not transfer.total:
        return 1.0
    return max(1.0, (run_clocks + burst_clocks * (transfer.beats - 1) / MAX_BURST) / transfer.beats)


class _Core:
    """Takes the jobs in order. Their writes are booked as late as possible, so they yield to the reads."""

    def __init__(self, config: AcceleratorConfig, rate: float | None, jobs: int) -> None:
        self._engine, self._words = config.engine, descriptor_words(config)
        self._memory = [Calendar(rate)] if rate else []
        buses = [Calendar() for _ in range(config.buses)]
        self._inputs, self._weights, self._descriptors = (
            ReadStream([bus, *self._memory]) for bus in (buses[0], buses[-1], buses[-1])
        )
        self._words_left = jobs * self._words
        self._descriptors.ask(self._words_left, 0)
        self._handed_out = self._sequencer_free = self._pass_start = self._array_free = 0.0
        self._written = 0.0
        self._free_halves = deque([0.0, 0.0])
        self._follows_a_move = False
        self._leaving: list[_Outputs] = []
        self._drained: list[float] = []
        self.stored: list[float] = []

    def compute(self, descriptor: Descriptor, job: Job, step: LayerPlan) -> None:
        number = len(self._leaving)
        self._hand_out(descriptor, drains=self._follows_a_move)
        accepted = max(self._handed_out, self._drained_at(number - QUEUED_JOBS))
        self._sequencer_free, self._follows_a_move = accepted + HANDING_OUT, False

        # The weights go first on a bus that they share, and their reader takes all that it has room for.
        self._weights.ask(job.weights.beats, self._handed_out)
        earliest = max(accepted + STARTING_A_JOB, self._pass_start + JOB_CHANGE) + TAP_WALK
        self._wait(earliest)
        self._run_passes(descriptor, job, step, accepted + STARTING_A_JOB)

        ready = self._pass_start + job.pixels + array_latency(self._engine)
        if job.weights.beats:
            records = job.weights.beats - job.passes * self._engine.pass_beats
            wanted_at = self._weights.used_at + job.output.count
            ready = max(ready, self._weights.use(records, self._handed_out, wanted_at) - job.drain_clocks)
        self._leaving.append(_Outputs(descriptor.output, ready, job.drain_clocks))

    def move(self, descriptor: Descriptor, move: Move, step: LayerPlan) -> None:
        is_early = move.kind is Kind.LOAD_TABLES and not self._follows_a_move
        self._hand_out(replace(descriptor, barrier=False), drains=not is_early)
        if is_early:
            fetched = max(self._inputs.used_at, self._weights.used_at) + CHECKING + HANDING_OUT
            self._handed_out = max(self._handed_out, fetched)
        self._sequencer_free, self._follows_a_move = self._handed_out + HANDING_OUT, True
        sources = [(self._weights, descriptor.weights), (self._inputs, descriptor.input)]
        for stream, transfer in sources:
            stream.ask(min(transfer.total, MAX_BURST), self._handed_out)
        first = max(stream.use(min(each.total, 1), self._handed_out, 0) for stream, each in sources)
        last = max(
            stream.use(max(each.total - 1, 0), self._handed_out, first, _pace(each))
            for stream, each in sources
        )
        clocks = max(move.clocks, last - first)
        if is_early:
            first, clocks = last, 0
        self._leaving.append(_Outputs(descriptor.output, first + MOVER_PIPELINE - FINISHING, clocks))

    def settle(self, count: int) -> None:
        """Let the outputs of the first ``count`` jobs leave."""
        for transfer, start, clocks in self._leaving[len(self.stored) : max(count, 0)]:
            start = max([start, *self._drained[-1:]])
            burst = min(transfer.beats, MAX_BURST)
            piece, pace = transfer.total / WRITTEN_PIECES, _pace(transfer, run_clocks=4, burst_clocks=3)
            # A burst starts only when all its beats are at hand.
            first = start + FINISHING + clocks * burst / max(transfer.total, 1)
            for number in range(WRITTEN_PIECES):
                begins = max(
                    self._written, first + (clocks - (first - start - FINISHING)) * number / WRITTEN_PIECES
                )
                self._written = max(
                    [begins + piece * pace, *(each.book(begins, piece) for each in self._memory)]
                )
            beat_clocks = (self._written - begins) / piece if self._memory and piece else pace
            self._written = max(self._written, start + FINISHING + clocks + burst)
            self._drained.append(max(start + clocks, self._written - FINISHING - QUEUED_BEATS * beat_clocks))
            stored = self._written + WRITING + MEMORY_LATENCY * bool(transfer.total)
            self.stored.append(max([stored, *self.stored[-1:]]))

    def _drained_at(self, number: int) -> float:
        self.settle(number + 1)
        return self._drained[number] if number >= 0 else 0.0

    def _hand_out(self, descriptor: Descriptor, *, drains: bool) -> None:
        pace = _pace(Transfer(0, self._words))
        self._handed_out = self._descriptors.use(self._words, 0, self._sequencer_free, pace) + CHECKING
        self._words_left -= self._words
        self._descriptors.ask(self._words_left, 0)
        if drains or descriptor.barrier:
            awaited = len(self._leaving) - (0 if drains else descriptor.slack)
            self.settle(awaited)
            self._handed_out = max([self._handed_out, *self.stored[awaited - 1 : awaited]])

    def _run_passes(self, descriptor: Descriptor, job: Job, step: LayerPlan, known_at: float) -> None:
        """Set by set of lines. In a long job, the middle sets go at the pace of those before them."""
        is_pointwise = step.task is not None and step.task.is_pointwise
        channels = self._engine.lanes * (TAPS if is_pointwise else 1)
        sets = job.loads or job.passes
        set_passes, weights = job.passes // sets, self._engine.pass_beats * bool(job.weights.beats)
        lines, pace = job.input.beats * channels, _pace(descriptor.input)
        results_free = self._drained_at(len(self._leaving) - 2) + 2
        skipped = max(sets - 3 * SAMPLED_SETS, 0)
        starts: list[float] = []
        for number in (*range(min(sets, 2 * SAMPLED_SETS)), *range(2 * SAMPLED_SETS + skipped, sets)):
            if skipped and len(starts) == 2 * SAMPLED_SETS:
                # Sets alternate between two halves, and earlier writes may have slowed some.
                period = min(starts[-n] - starts[-n - 2] for n in range(1, SAMPLED_SETS)) / 2
                clocks = skipped * period
                # Lines that are kept load at their own pace, since they wait for no half.
                self._inputs.skip(skipped * lines, skipped * lines * pace if job.keeps else clocks)
                self._weights.skip(skipped * set_passes * weights, clocks)
                self._pass_start, self._array_free = self._pass_start + clocks, self._array_free + clocks
                self._free_halves = deque(time + clocks * (not job.keeps) for time in self._free_halves)
            is_last = number == sets - 1
            self._load_weights(weights, known_at)
            if job.loads:
                half_free = 0.0 if job.keeps and number else self._free_halves.popleft()
                wanted_at = max(half_free, known_at, self._inputs.used_at + (not number))
                beats = job.input.total - number * lines if is_last else lines
                self._wait(self._inputs.use(beats, self._handed_out, wanted_at, pace) + 2)
            for index in range(set_passes):
                if index:
                    self._load_weights(weights, known_at)
                if is_last and index == set_passes - 1:
                    self._wait(results_free)
                self._pass_start = self._array_free
                self._array_free += job.pass_clocks
            if not job.keeps and (job.loads or is_last):
                self._free_halves.append(self._pass_start + job.pixels + 2)
            starts.append(self._pass_start)

    def _wait(self, until: float) -> None:
        self._array_free = max(self._array_free, until)

    def _load_weights(self, beats: int, known_at: float) -> None:
        if beats:
            wanted_at = max(self._pass_start + WEIGHT_SWAP - 2, known_at)
            self._wait(self._weights.use(beats, self._handed_out, wanted_at) + 2)
