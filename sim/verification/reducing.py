"""From a failure to the simplest case that still fails, and that case in words."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ..streams import NEVER, Pauses
from .design import POWER_UP_RESET_CLOCKS, Design, Run
from .runner import Outcome, Runner

Side = Literal["gaps", "back_pressure"]

_NOTE = "reducing the failure"
_CONFIRMATIONS = 3
_MOST_BATCHES = 3
_STALL_LENGTHS = (1, 2, 3, 4, 8, 16, 64, 256)


@dataclass(frozen=True, eq=False)
class Case:
    """Runs from power-up. The last one fails, with this ``outcome``."""

    runs: Sequence[Run]
    outcome: Outcome

    @property
    def is_plain(self) -> bool:
        """Whether it is one frame from power-up, with no stalls."""
        run = self.runs[-1]
        return len(self.runs) == len(run.frames) == 1 and not (run.gaps or run.back_pressure)


def attempt(runner: Runner, runs: Sequence[Run]) -> Case | None:
    outcomes = runner.run(runs, _NOTE)
    failed = next((number for number, outcome in enumerate(outcomes) if outcome.problem), None)
    return None if failed is None else Case(runs[: failed + 1], outcomes[failed])


def reduce(runner: Runner, case: Case) -> Case:
    """Fewer frames and kinds of stall, and then a single stall in place of random ones."""
    run = case.runs[-1]
    if case.is_plain:
        return case
    simpler = list(_simpler_runs(case))
    if found := _first_failing(runner, simpler):
        for side in ("back_pressure", "gaps"):
            found = _first_failing(runner, list(_single_stalls(runner, found, side))) or found
        return found
    if len(case.runs) > 1:
        before = case.runs[-2]
        calm = Run(before.frames[-1:] if before.cut is None else before.frames, cut=before.cut)
        for runs in ((calm, simpler[0]), (before, simpler[0]), (before, run)):
            if found := attempt(runner, runs):
                return found
    return case


def _first_failing(runner: Runner, runs: Sequence[Run]) -> Case | None:
    """They are tried together, which is quick. One that fails is tried alone: it may have inherited that."""
    confirmations = 0
    has_reset = bool(runner.design.bench.wiring.resets)
    batches = runner.batches(runs) if has_reset else ([run] for run in runs)
    for batch in itertools.islice(batches, _MOST_BATCHES if has_reset else 12):
        suspects = (
            batch
            if len(batch) == 1
            else [one.run for one in runner.impatient.run(batch, _NOTE, keep_going=True) if one.problem]
        )
        for run in suspects:
            if found := attempt(runner, [run]):
                return found
            if (confirmations := confirmations + (len(batch) > 1)) == _CONFIRMATIONS:
                return None
    return None


def _simpler_runs(case: Case) -> Iterator[Run]:
    run, problem = case.runs[-1], case.outcome.problem
    assert problem is not None
    at = problem.frame
    spans = [
        (at, at + 1),
        (max(at - 1, 0), at + 1),
        (at, at + 2),
        (0, at + 1),
        (0, at + 2),
        (0, len(run.frames)),
    ]
    frame_sets = list(dict.fromkeys(run.frames[start:stop] for start, stop in spans))

    def kinds(pauses: Pauses) -> list[Pauses]:
        others = [replace(pauses, seed=pauses.seed + 500)] if 0 < pauses.share < 1 else []
        return [Pauses(), *([pauses, *others] if pauses else [])]

    runs = [
        Run(frames, back_to_back, gaps, stalls)
        for frames in frame_sets
        for back_to_back in dict.fromkeys((False, run.back_to_back and len(frames) > 1))
        for gaps in kinds(run.gaps)
        for stalls in kinds(run.back_pressure)
    ]
    yield from sorted(
        runs, key=lambda one: (bool(one.gaps) + bool(one.back_pressure), len(one.frames), one.back_to_back)
    )


def _single_stalls(runner: Runner, case: Case, side: Side) -> Iterator[Run]:
    """The same run with one stall, the shortest first, where a frame starts, ends or went wrong."""
    (run,), problem, plain = case.runs, case.outcome.problem, runner.plain
    if not getattr(run, side) or plain is None or problem is None:
        return
    moved = [plain.streams[link.packing.stream.name] for link in runner.design.links]
    anchors = [clock - plain.start for one in moved for clock in (one.first, one.last)]
    if problem.stream in plain.streams and problem.beat is not None:
        anchors[:0] = (
            plain.streams[problem.stream].clocks[problem.beat :][:1].astype(int) - plain.start
        ).tolist()
    spread = np.linspace(0, runner.frame_clocks * len(run.frames), 12 * len(run.frames)).astype(int).tolist()
    starts = _unique(
        max(clock, 0) for clock in (*(one + n for n in (-1, 0, -2, 1, -3) for one in anchors), *spread)
    )
    room = max(_MOST_BATCHES * runner.batch_clocks // (runner.clocks(run) * len(_STALL_LENGTHS)), 2)
    for length in _STALL_LENGTHS:
        for start in starts[: min(room, 64)]:
            yield replace(run, **{side: Pauses(1.0, start=start, stop=start + length)})  # type: ignore[arg-type]


def _unique(numbers: Iterable[int]) -> list[int]:
    return list(dict.fromkeys(numbers))


def describe(design: Design, case: Case) -> str:
    """When the design fails. What the case has and a simpler one lacks was seen to be needed."""
    run, problem = case.runs[-1], case.outcome.problem
    assert problem is not None
    conditions = [*_pauses(design, case, "gaps"), *_pauses(design, case, "back_pressure")]
    if run.back_to_back and len(run.frames) > 1:
        conditions.append("frames follow each other back to back")
    if len(case.runs) > 2:
        return (
            f"It fails only after {len(case.runs) - 1} earlier runs, with a reset after each. "
            "No simpler case was found."
        )
    if len(case.runs) == 2:
        when = "a reset in mid-frame" if case.runs[0].cut else "a reset that follows a whole frame"
        return (
            "Right from power-up. It fails only after "
            f"{when}{''.join(f', when {one}' for one in conditions)}: the reset leaves something behind."
        )
    if run.gaps or run.back_pressure:
        return f"Right without stalls. It fails when {' and '.join(conditions)}."
    if conditions:
        return f"Right when frames are apart. It fails when {conditions[0]}."
    if len(run.frames) > 1:
        which = (
            "the second frame" if problem.frame == 1 else f"frame {problem.frame + 1} of {len(run.frames)}"
        )
        return f"Each frame is right by itself. Only {which} fails, with no stalls."
    return f"It fails on a single frame with no stalls. The input is: {run.frames[0].name}."


def _pauses(design: Design, case: Case, side: Side) -> Iterator[str]:
    pauses: Pauses = getattr(case.runs[-1], side)
    if not pauses:
        return
    streams = [
        one
        for one in design.bench.wiring.streams
        if one.name in design.paused and one.is_input == (side == "gaps")
    ]
    ports = [str(port) for one in streams[:2] for port in (one.valid if one.is_input else one.ready)]
    subject = f"{' and '.join(ports)} {'are' if len(ports) > 1 else 'is'}"
    if pauses.after_valid:
        yield f"{subject} low until the design shows valid"
    elif pauses.stop == NEVER:
        yield (
            f"{subject} low on {pauses.share:.0%} of the clocks"
            + f", {2**pauses.burst} or more in a row" * bool(pauses.burst)
        )
    else:
        length, first = pauses.stop - pauses.start, case.outcome.record.start + pauses.start + 1
        yield (
            f"{subject} low for {f'{length} clocks from' if length > 1 else 'one clock, at'} clock {first:,}"
        )


def lacks_reset(runner: Runner, case: Case) -> bool:
    """Whether the case passes when Verilator's registers start at zero, and not at random."""
    is_random = runner.design.bench.simulator.random_init
    return is_random and not any(one.problem for one in runner.run(case.runs, _NOTE, from_zero=True))


def advice(runner: Runner, case: Case) -> Iterator[str]:
    """What else was seen to make the case pass, and settings for designs that work that way on purpose."""
    design, run, problem = runner.design, case.runs[-1], case.outcome.problem
    assert problem is not None
    wiring = design.bench.wiring
    short, long = design.timing.reset_clocks, POWER_UP_RESET_CLOCKS
    if len(case.runs) > 1 and short < long and not attempt(runner.with_timing(reset_clocks=long), case.runs):
        yield (
            f"The case passes if the reset lasts {long} clocks, and not {short}. "
            f"If the design needs that, give --set reset_clocks={long}."
        )
    inputs = [link.packing.stream for link in design.links if link.packing.stream.is_input]
    if run.back_to_back and len(run.frames) > 1 and not all(stream.ready for stream in inputs):
        yield "If the design needs a pause between frames, give --set frame_gap=CLOCKS."
    if problem.kind == "hang" and runner.plain is None:
        streams = case.outcome.record.streams
        if wiring.resets and not any(streams[link.packing.stream.name].count for link in design.outputs):
            reset = wiring.resets[0]
            level, other = ("low", "high") if reset.inverted else ("high", "low")
            yield (
                f"No output came at all. {reset.name} was taken as active {level}: if that is wrong, "
                f"give --set reset_level={other}."
            )
        elif all(stream.valid and not streams[stream.name].valid for stream in inputs):
            yield (
                "If the design needs more input beats to push out its last results, "
                "give --set input.flush=BEATS."
            )
