"""A whole verification: read the ports, run the tests, and reduce the first failure."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ...golden.checking.measuring.reading import Observed
from ...golden.checking.measuring.tolerance import EXACT, Tolerance
from ...golden.errors import Macc9Error
from ..regression.executors import Workers, open_cluster
from .corners.coverage import Meter, input_goals, stall_goals
from .corners.stimulus import Stimulus
from .design import Design, Frame, Reading, Run
from .designs.interface import describe_interface
from .explaining import CASE, WAVEFORM, Explainer, compare
from .faults import last_activity
from .part import Part
from .plan import ONE_FRAME, Test, plan_tests
from .reducing import Case, reduce
from .replay import Replay, read_replay
from .result import TestResult, Verification
from .runner import OnProgress, Outcome, Runner

_MOST_AIMED_FRAMES = 32
# A score is the share of right values, plus 1 for a run that ends well. A less usual reading must remove
# more than this share of the errors, because any reading gets a few values right by luck.
_TOP_SCORE, _LUCKY_SHARE = 2, 0.1
_USUAL_FRAMES, _MOST_RANDOM_FRAMES = 12, 400


@dataclass(frozen=True, eq=False, kw_only=True)
class Job:
    """``frames`` are the user's, in place of ours. A failure leaves its files in the folder ``output``."""

    part: Part
    readings: Sequence[Reading]
    frames: Sequence[Frame] = ()
    replay: Path | None = None
    output: Path | None = None
    seed: int = 1
    tolerance: Tolerance = EXACT
    timeout: float | None = None
    scheduler: str | None = None
    on_progress: OnProgress = field(default=lambda done, total, note: None)
    on_interface: Callable[[Sequence[tuple[str, str]]], None] = field(default=lambda lines: None)


def run_job(job: Job) -> Verification:
    if job.scheduler is None or job.replay:
        return _Verifier(job, None).run()
    with open_cluster(job.scheduler, "Run the command again") as workers:
        return _Verifier(job, workers).run()


class _Verifier:
    def __init__(self, job: Job, workers: Workers | None) -> None:
        self.job, self.part = job, job.part
        self.reading = 0
        self.runner = Runner(
            job.readings[0].design, job.tolerance, job.seed, job.on_progress, job.timeout, workers=workers
        )
        self.outcomes: dict[Run, Outcome] = {}
        self.hints: list[str] = []

    def run(self) -> Verification:
        job = self.job
        if job.replay:
            return self._replay(read_replay(job.replay, self.part))
        self._remove_old_files()
        stimulus = Stimulus(self.part, np.random.default_rng(job.seed))
        usual = job.frames or stimulus.random_frames(_USUAL_FRAMES)
        first = Run((usual[0],))
        tests = [Test(usual[0].name if job.frames else ONE_FRAME, [first])]
        job.on_progress(0, 1, "building")
        outcome = self.outcomes[first] = self._choose_reading(first)
        job.on_interface(describe_interface(self.runner.design))
        if outcome.problem:
            self._other_inputs(tests, job.frames[1:])
            return self._conclude(tests, [Case([first], outcome)])
        linger = self.runner.design.timing.linger + min(2 * outcome.record.longest_idle, 4096)
        self.runner = replace(self.runner.with_timing(linger=linger), plain=outcome.record)
        if job.frames:
            cases = self._other_inputs(tests, usual[1:])
            tests += plan_tests(self.runner, usual, {})
            return self._conclude(tests, cases or self._first_failure(tests[len(usual) :]))
        job.on_progress(0, 1, "making inputs")
        count = min(self.runner.batch_clocks // (8 * self.runner.frame_clocks), _MOST_RANDOM_FRAMES)
        usual = [*usual, *stimulus.random_frames(count, len(usual))]
        tests += plan_tests(self.runner, usual, self._special_frames(stimulus, usual))
        return self._conclude(tests, self._first_failure(tests[1:]))

    def _remove_old_files(self) -> None:
        """They would be taken for this run's."""
        for name in (WAVEFORM, CASE) if self.job.output else ():
            assert self.job.output is not None
            if self.job.output.is_file():
                raise Macc9Error(f"{self.job.output} is a file. Name a folder for the files of a failure")
            (self.job.output / name).unlink(missing_ok=True)

    def _choose_reading(self, run: Run) -> Outcome:
        """The first reading under which one frame is right, or else the first that comes about nearest."""
        readings, runner = self.job.readings, self.runner
        outcomes = runner.run([run], ONE_FRAME)
        if outcomes[0].problem is None or len(readings) == 1:
            return outcomes[0]
        patience = replace(runner, plain=outcomes[0].record).impatient.design.timing.patience
        others = [
            replace(one.design, timing=replace(one.design.timing, patience=patience)) for one in readings[1:]
        ]
        for designs in [others] if runner.design.bench.wiring.resets else ([one] for one in others):
            outcomes += runner.run(
                [run] * len(designs), "trying other packings", designs=designs, keep_going=True
            )
        scores = [math.inf if one.problem is None else one.problem.share_right for one in outcomes]
        allowed = [number for number in range(len(outcomes)) if not readings[number].hints]
        top = max(scores[number] for number in allowed)
        luck = 0 if top == math.inf else _LUCKY_SHARE * (_TOP_SCORE - top)
        best = next(number for number in allowed if scores[number] >= top - luck)
        hinted = next(
            (one.hints for one, score in zip(readings, scores, strict=False) if score == math.inf), ()
        )
        if hinted and scores[best] < math.inf:
            flags = " ".join(f"--set {setting}" for hint in hinted for setting in hint.split())
            self.hints.append(
                f"This frame is right with {flags}. If the design is meant to work that way, give that."
            )
        self.reading = best
        self.runner = replace(runner, design=readings[best].design)
        return self.runner.run([run], ONE_FRAME)[0] if best else outcomes[0]

    def _special_frames(self, stimulus: Stimulus, usual: Sequence[Frame]) -> dict[str, list[Frame]]:
        most = min(max(self.runner.batch_clocks // (2 * self.runner.frame_clocks), 8), _MOST_AIMED_FRAMES)
        groups = {
            "random frames": list(usual[3:6]),
            "special codes": stimulus.special_codes(2 * most),
            "impulses": stimulus.impulses(),
            "extreme inputs": stimulus.extremes(),
            "largest and smallest sums": stimulus.extreme_sums(most),
            "ties and limits": stimulus.ties_and_limits(most),
        }
        known = [frame for frames in groups.values() for frame in frames]
        return groups | {"inputs found for later layers": stimulus.searched(known, most)}

    def _other_inputs(self, tests: list[Test], frames: Sequence[Frame]) -> list[Case]:
        """Each of the user's inputs is a test, and all are run."""
        runs = [Run((frame,)) for frame in frames]
        tests += [Test(run.frames[0].name, [run]) for run in runs]
        cases = []
        for batch, outcomes in self.runner.run_in_batches(runs, lambda run: "inputs", keep_going=True):
            for number, outcome in enumerate(outcomes):
                self.outcomes[outcome.run] = outcome
                cases += [Case(batch[: number + 1], outcome)] * bool(outcome.problem)
        return cases

    def _first_failure(self, tests: Sequence[Test]) -> list[Case]:
        names = {run: test.name for test in tests for run in test.runs}
        for batch, outcomes in self.runner.run_in_batches(list(names), names.__getitem__):
            for number, outcome in enumerate(outcomes):
                self.outcomes[outcome.run] = outcome
                if outcome.problem:
                    return [Case(batch[: number + 1], outcome)]
            assert len(outcomes) == len(batch)
        return []

    def _replay(self, replay: Replay) -> Verification:
        if not 0 <= replay.reading < len(self.job.readings):
            raise Macc9Error(f"{self.job.replay} was made for a design with other ports or settings")
        self.reading = replay.reading
        runner = replace(self.runner, design=self.job.readings[replay.reading].design, seed=replay.seed)
        self.runner = runner.with_timing(linger=replay.linger)
        self.job.on_interface(describe_interface(self.runner.design))
        outcomes = self.runner.run(replay.runs, "repeating the case")
        self.outcomes = {outcome.run: outcome for outcome in outcomes}
        cases = [Case(replay.runs[: n + 1], outcome) for n, outcome in enumerate(outcomes) if outcome.problem]
        tests = [
            Test("the saved case", replay.runs),
            Test("everything else", reason="--replay runs only the saved case"),
        ]
        return self._conclude(tests, cases)

    def _conclude(self, tests: Sequence[Test], cases: Sequence[Case]) -> Verification:
        design, part = self.runner.design, self.part
        whole = [run for run in self.outcomes if run.cut is None]
        frames = list(dict.fromkeys(frame for run in whole for frame in run.frames))
        verification = Verification(
            design=design.name,
            interface=describe_interface(design),
            tests=[*map(self._test_result, tests), *_skipped_rules(design)],
            failure=None,
            result=None,
            assumed=design.assumed,
            layers=[layer.label for layer in part.layers],
            unchosen_layers=[layer.label for layer in part.network.layers if layer not in part.layers],
            tolerance=str(self.job.tolerance),
        )
        if cases:
            test = next(test.name for test in tests if cases[0].runs[-1] in test.runs)
            explainer = Explainer(part, self.runner, self.hints, has_own_frames=not self.job.frames)
            case = cases[0] if self.job.replay else reduce(self.runner, cases[0])
            failure, result = explainer.explain(test, case)
            if self.job.output:
                failure = explainer.with_files(failure, case, self.job.output, self.reading)
            return replace(verification, failure=failure, result=result)
        self.job.on_progress(0, 1, "measuring coverage")
        stalls = stall_goals(design, [(run, outcome.record) for run, outcome in self.outcomes.items()])
        return replace(
            verification,
            result=compare(
                part,
                self.runner,
                frames[0],
                {layer.name: Observed(frames[0].values[layer.name]) for layer in part.outputs},
            ),
            coverage=[]
            if self.job.replay
            else [*input_goals(part, frames), *Meter(part).goals(frames), *stalls],
            values=sum(len(run.frames) for run in whole)
            * sum(math.prod(layer.shape) for layer in part.outputs),
        )

    def _test_result(self, test: Test) -> TestResult:
        if not test.runs:
            return TestResult(test.name, "skipped", reason=test.reason)
        outcomes = [self.outcomes[run] for run in test.runs if run in self.outcomes]
        frames = sum(len(one.run.frames) for one in outcomes if one.run.cut is None)
        clocks = sum(last_activity(one.record) - one.record.start for one in outcomes)
        if problem := next((one.problem for one in outcomes if one.problem), None):
            return TestResult(test.name, "failed", frames, clocks, problem.sentence, problem.kind)
        if len(outcomes) < len(test.runs):
            return TestResult(test.name, "not run", reason="an earlier test failed")
        return TestResult(test.name, "passed", frames, clocks)


def _skipped_rules(design: Design) -> Iterator[TestResult]:
    for key, name in (
        ("handshake", "the handshake rules"),
        ("framing", "last, keep and done"),
        ("extra beats", "extra beats"),
    ):
        if key in design.untested:
            yield TestResult(name, "skipped", reason=design.untested[key])
