"""What a user is told about a failing case, and the files that it leaves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ...golden.checking import Result
from ...golden.checking.diagnosis.tracing import Step
from ...golden.checking.inquiry import Inquiry
from ...golden.checking.measuring.reading import Observed
from ...golden.errors import Macc9Error, warn
from ..streams import CLOCK_NS
from .design import Frame
from .faults import last_activity
from .part import Part
from .reducing import Case, advice, describe, lacks_reset
from .replay import Replay, write_replay
from .result import Failure
from .runner import Runner

WAVEFORM, CASE = "failure.fst", "failure.npz"
_CLOCKS_BEFORE, _CLOCKS_AFTER = 2000, 64
_REGISTERS_NAMED = 8
_NO_RESET = (
    "The case passes when all registers start at zero, so one that matters has no reset and no initial "
    "value. With --simulator icarus, such registers are named."
)


def compare(part: Part, runner: Runner, frame: Frame, observed: Mapping[str, Observed]) -> Result:
    """One frame through the diagnosis."""
    runner.on_progress(0, 1, "diagnosing")
    steps = [
        Step.measured(layer, frame.values[layer.name], observed[layer.name], runner.tolerance)
        for layer in part.outputs
    ]
    given = {tensor.name: frame.values[tensor.name] for tensor in part.inputs}
    result = Inquiry(runner.tolerance).answer(steps, part.network, given_tensors=given)
    return replace(
        result, expected=f"{part.network.source} ({part.network.arithmetic})", actual=runner.design.name
    )


@dataclass(frozen=True, eq=False)
class Explainer:
    """``hints`` are settings that were seen to make the first frame pass."""

    part: Part
    runner: Runner
    hints: Sequence[str]
    has_own_frames: bool

    def explain(self, test: str, case: Case) -> tuple[Failure, Result | None]:
        runner, problem = self.runner, case.outcome.problem
        assert problem is not None
        condition = describe(runner.design, case)
        if runner.plain and self.has_own_frames and case.is_plain:
            condition = f"Right on the first random frame. {condition}"
        failure = Failure(
            test=test,
            kind=problem.kind,
            condition=condition,
            symptom=problem.sentence,
            stream=problem.stream,
            frame=problem.frame,
            beat=problem.beat,
            clock=last_activity(case.outcome.record) if problem.kind == "hang" else problem.clock,
        )
        if not self.hints and lacks_reset(runner, case):
            return replace(failure, cause="a register has no reset", advice=[_NO_RESET]), None
        failure = replace(failure, advice=self.hints or list(advice(runner, case)))
        if not problem.observed:
            return failure, None
        result = compare(self.part, runner, case.runs[-1].frames[problem.frame], problem.observed)
        if not case.is_plain:
            # The same frame is right by itself, so a cause that is only likely would mislead.
            rows = (
                row if row.confidence == "confirmed" else replace(row, finding=None) for row in result.rows
            )
            result = replace(result, rows=tuple(rows), trace=None)
        row = result.first_fault or result.first_mismatch
        return replace(failure, cause=str(row.finding) if row and row.confidence else None), result

    def with_files(self, failure: Failure, case: Case, folder: Path, reading: int) -> Failure:
        """The verdict stands even if they cannot be made."""
        runner, waveform = self.runner, folder / WAVEFORM
        window = max(failure.clock - _CLOCKS_BEFORE, 0), failure.clock + _CLOCKS_AFTER
        try:
            write_replay(
                Replay(case.runs, reading, runner.seed, runner.design.timing.linger), self.part, folder / CASE
            )
            failure = replace(failure, case=folder / CASE)
            runner.on_progress(0, 1, "building for the waveform")
            runner.run(case.runs, "writing the waveform", waves=(waveform, *window))
        except (Macc9Error, OSError) as error:
            warn(f"the waveform was not written: {error}")
        if not waveform.exists():
            return failure
        if failure.kind == "unknown" and (names := _never_known(waveform, failure.clock)):
            shown = ", ".join(names[:_REGISTERS_NAMED]) + "..." * (len(names) > _REGISTERS_NAMED)
            sentence = (
                f"These registers have been X all through the waveform, so one may lack a reset: {shown}"
            )
            failure = replace(failure, advice=[*failure.advice, sentence])
        return replace(failure, waveform=waveform)


def _never_known(waveform: Path, clock: int) -> list[str]:
    """The registers that hold an X until ``clock``. The narrowest come first, as counters and flags are."""
    from pywellen import Waveform

    file = Waveform(str(waveform), multi_threaded=False)
    end = clock * CLOCK_NS * 10 ** (-9 - file.timescale.unit.to_exponent()) / file.timescale.factor
    unknown = [
        one
        for one in file.all_vars()
        if one.var_type.lower() in ("reg", "logic")
        and all(isinstance(value, str) for time, value in one.signal if time < end)
    ]
    return [one.full_name.partition(".dut.")[2] for one in sorted(unknown, key=lambda one: one.bitwidth)]
