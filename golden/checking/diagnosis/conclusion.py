"""What the trials and marks of one layer add up to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ...network import Layer
from ..causes import CAUSES
from ..result import Finding, Label
from .evidence import Evidence, Level
from .trials import Trial

# A rival is as good as the best fault if it leaves at most so many times as much of the error.
_AS_GOOD = 4
_MOSTLY = 0.7


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """``trial`` is the one that reproduced the dump, if any did."""

    finding: Finding
    evidence: Evidence
    trial: Trial | None = None

    @property
    def strength(self) -> int:
        return (None, "likely", "confirmed").index(self.finding.confidence)


def conclude(evidence: Evidence, trials: Sequence[Trial]) -> Diagnosis | None:
    """A fault that reproduces the dump, else a mark that does, else whichever comes nearest."""
    trials = [trial for trial in trials if _fits_a_resized_map(evidence, trial)]
    if trials and evidence.reproduces(trials[0].fit):
        return _reproduced(evidence, trials)
    marks = [finding for cause in CAUSES for mark in cause.marks if (finding := mark(evidence))]
    if confirmed := [finding for finding in marks if finding.confidence == "confirmed"]:
        return Diagnosis(_doubted(confirmed[0], (finding.cause for finding in confirmed)), evidence)
    # Any error is partly rounding, so that cause must come closer than the others.
    if trials := [one for one in trials if one.fault.cause != "rounding" or one.fit.explained > _MOSTLY]:
        best, is_close = trials[0], trials[0].fit.level is Level.CLOSE
        if is_close or not marks or marks[0].cause == best.fault.cause:
            explanation, layer = _explained(best)
            explanation += (
                f" That gives the dump {'to within rounding' if is_close else 'for the most part'}."
            )
            return Diagnosis(Finding(best.fault.cause, explanation, "likely", layer), evidence)
    return Diagnosis(marks[0], evidence) if marks else None


def unknown(evidence: Evidence, was_cut_short: bool) -> Diagnosis:
    explanation = "No known fault fits."
    if was_cut_short:
        explanation = "No fault that was tried fits, but the search was cut short."
    unit = " LSB" * evidence.in_codes
    explanation += (
        f" The error's rms is {evidence.error_rms:.3g}{unit}, and the layer's {evidence.signal_rms:.3g}."
    )
    if sum(bool(site.macs) for site in evidence.segment.sites) > 1:
        explanation += " The fault may be in an earlier layer that is not in the dump."
    if not evidence.site.sources:
        explanation += " To try faults inside the layer, give --model, --weights and -i."
    return Diagnosis(Finding("unknown", explanation, None), evidence)


def _fits_a_resized_map(evidence: Evidence, trial: Trial) -> bool:
    """A map whose recorded rows and columns are fewer is whole, and no beginning of a larger one."""
    reading = evidence.reading
    is_resized = len(reading.given_shape) > 2 and reading.given_shape[-2:] != reading.shape[-2:]
    if not is_resized or reading.size == reading.expected_size:
        return True
    return trial.output is not None and trial.output.size == reading.size


def _reproduced(evidence: Evidence, trials: Sequence[Trial]) -> Diagnosis:
    best = trials[0]
    explanation, layer = _explained(best)
    rivals = (
        trial.fault.cause
        for trial in trials
        if trial.fit.level is best.fit.level
        and 1 - trial.fit.explained <= _AS_GOOD * (1 - best.fit.explained)
    )
    return Diagnosis(
        _doubted(Finding(best.fault.cause, explanation, "confirmed", layer), rivals), evidence, best
    )


def _doubted(finding: Finding, causes: Iterable[str]) -> Finding:
    """Where several causes give the same dump, none of them is confirmed."""
    others = [cause for cause in dict.fromkeys(causes) if cause != finding.cause]
    if not others:
        return finding
    note = f" A fault of another kind ({', '.join(others)}) would give the same values."
    return replace(finding, explanation=finding.explanation + note, confidence="likely")


def _explained(trial: Trial) -> tuple[str, Label | None]:
    """The fault in words, and its layer if that is not the dumped one."""
    fault, segment, site = trial.fault, trial.segment, trial.places[0]
    text = fault.explanation
    if segment.style:
        text += f" Rounding differs too: {segment.style.explanation}"
    if fault.kind == "style" or site is segment.last:
        return text, None
    if len(trial.places) > 1:
        return f"{text} This is so in the earlier layers too, which are not in the dump.", None
    if isinstance(site.tensor, Layer):
        where = f"layer {site.tensor.label} ({site.operation.kind})"
        return f"The fault is in {where}, which is not in the dump. {text}", site.tensor.label
    return (
        text if fault.cause == "input" else f"The fault is in the network's input. {text}",
        site.tensor.name,
    )
