"""What a verification found."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

from ...golden.checking import Result
from ..streams import CLOCK_NS
from .corners.coverage import Goal

JSON_VERSION = 1
Status = Literal["passed", "failed", "skipped", "not run"]


@dataclass(frozen=True)
class TestResult:
    __test__ = False

    name: str
    status: Status
    frames: int = 0
    clocks: int = 0
    reason: str = ""
    kind: str = ""


@dataclass(frozen=True, eq=False, kw_only=True)
class Failure:
    """The simplest case that was found to fail.

    ``kind`` is one of docs/verify.md. ``condition`` says when the design fails, and ``symptom`` how.
    ``frame`` and ``beat`` count from 0. ``clock`` is that of the first wrong beat in the ``waveform``;
    for a hang, of the last beat that moved. ``case`` is the file that repeats it. ``cause`` is in a few
    words, where it is known.
    """

    test: str
    kind: str
    condition: str
    symptom: str
    stream: str
    frame: int
    beat: int | None
    clock: int
    cause: str | None = None
    advice: Sequence[str] = ()
    waveform: Path | None = None
    case: Path | None = None

    @property
    def time_ns(self) -> int:
        return self.clock * CLOCK_NS

    def lines(self) -> list[str]:
        what = {"hang": "The last beat moved", "assertion": "That run ended"}.get(self.kind, "This happens")
        return [
            self.condition,
            self.symptom,
            f"{what} at clock {self.clock:,} ({self.time_ns:,} ns).",
            *self.advice,
        ]


@dataclass(frozen=True, eq=False, kw_only=True)
class Verification:
    """What :func:`verify` found. ``str()`` of it is the verdict with its reasons.

    ``interface`` has a line for each thing that was found among the ports. ``result`` compares one frame
    with the model and names the cause, as :func:`macc9.golden.check` does: the failing frame, if its values
    are wrong. ``coverage`` is that of a pass.
    """

    design: str
    interface: Sequence[tuple[str, str]]
    tests: Sequence[TestResult]
    failure: Failure | None
    result: Result | None
    coverage: Sequence[Goal] = ()
    values: int = 0
    assumed: Sequence[str] = ()
    layers: Sequence[int | str] = ()
    unchosen_layers: Sequence[int | str] = ()
    tolerance: str = "exact"

    @property
    def match(self) -> bool:
        return self.failure is None

    def __bool__(self) -> bool:
        return self.match

    @property
    def never_reached(self) -> list[str]:
        return [f"{goal.what} ({goal.where})" for goal in self.coverage if not goal.count]

    def headline(self) -> str:
        if self.failure:
            cause = f": {self.failure.cause}" if self.failure.cause else ""
            return f'Check error! {self.design} fails the test "{self.failure.test}"{cause}.'
        frames = sum(test.frames for test in self.tests)
        how = "exactly" if self.tolerance == "exact" else f"within {self.tolerance}"
        return (
            f"Check done! {self.design} matches the model {how}: "
            f"{self.values:,} values in {frames:,} frame{'s' * (frames != 1)}."
        )

    def scope(self) -> list[str]:
        """What the verdict rests on, and what it leaves out."""
        lines = []
        if self.assumed and (self.match or self.tests[0].status == "failed"):
            lines.append(f"The ports allow several readings. This one was used: {' '.join(self.assumed)}.")
        if self.unchosen_layers:
            lines.append(
                f"--layers left out {len(self.unchosen_layers)} of the layers, which are not verified."
            )
        if self.match:
            lines += [
                f"Not tested: {test.name}, since {test.reason}."
                for test in self.tests
                if test.status == "skipped"
            ]
        return lines

    def coverage_lines(self) -> Iterator[str]:
        for where, goals in groupby((goal for goal in self.coverage if goal.count), lambda goal: goal.where):
            yield f"Reached in the {where}:" if where in ("input", "streams") else f"Reached in {where}:"
            yield from (f"  {goal}" for goal in goals)
        if self.never_reached:
            yield "Never reached:"
            yield from (f"  {what}" for what in self.never_reached)

    def causes(self) -> list[str]:
        return [
            line for row in (self.result.headline_rows if self.result else ()) for line in row.sentences()
        ]

    def diagnosis(self) -> list[str]:
        return [*(self.failure.lines() if self.failure else ()), *self.causes()]

    def test_rows(self) -> list[tuple[str, str, str, str]]:
        """Name, frames, clocks and status."""
        return [
            (test.name, *(f"{count:,}" if count else "" for count in (test.frames, test.clocks)), test.status)  # type: ignore[misc]
            for test in self.tests
        ]

    def as_result(self) -> Result:
        """For the HTML page: ``result`` under this verdict."""
        result = self.result or Result((), actual=self.design)
        return _Verdict(**vars(result), passed=self.match, title=self.headline())

    def sections(self) -> dict[str, list[Sequence[str]]]:
        """For the HTML page: tables by title, each with its headings first."""
        goals = [
            (goal.where, goal.what, goal.note or f"{goal.count:,}" if goal.count else "never")
            for goal in self.coverage
        ]
        return {
            "Tests": [("Test", "Frames", "Clocks", "Result"), *self.test_rows()],
            **({"Coverage": [("Where", "What", "Reached"), *goals]} if goals else {}),
            "Ports": [
                ("Role", "Found"),
                *((name, text.replace("\n", "; ")) for name, text in self.interface),
            ],
        }

    def __str__(self) -> str:
        return "\n".join([self.headline(), *self.diagnosis(), *self.scope()])

    __repr__ = __str__

    def to_json(self) -> dict[str, Any]:
        """The keys of ``check``'s JSON for the frame in ``result``, and those of the whole verification."""
        failure = self.failure
        paths = {
            key: path and str(path)
            for key in ("waveform", "case")
            if failure
            for path in [getattr(failure, key)]
        }
        return {
            **(
                self.result.to_json()
                if self.result
                else {"first_mismatch": None, "first_fault": None, "layers": []}
            ),
            "version": JSON_VERSION,
            "match": self.match,
            "verdict": " ".join([self.headline(), *self.scope()]),
            "diagnosis": self.diagnosis(),
            "design": self.design,
            "interface": [f"{name}: {text}" for name, text in self.interface],
            "assumed": list(self.assumed),
            "rtl_layers": list(self.layers),
            "unchosen_layers": list(self.unchosen_layers),
            "tests": [vars(test) for test in self.tests],
            "failure": failure
            and {**vars(failure), "advice": list(failure.advice), "time_ns": failure.time_ns, **paths},
            "coverage": [vars(goal) for goal in self.coverage],
            "never_reached": self.never_reached,
        }


@dataclass(frozen=True, eq=False, kw_only=True)
class _Verdict(Result):
    passed: bool
    title: str

    @property
    def match(self) -> bool:
        return self.passed

    def headline(self) -> str:
        return self.title
