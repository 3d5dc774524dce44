"""What the trials and the patterns of one layer add up to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..replay.site import Site
from ..result import Finding, Label
from ..wording import format_list, format_numbered
from .cause import Catalog, Mark
from .evidence import Evidence, Level
from .trials import Trial

# A rival is as good as the best fault if it leaves at most so many times as much of the error,
_AS_GOOD = 4
# and takes at most so many more bits to state.
_RIVAL_MARGIN = 24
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


def conclude(evidence: Evidence, trials: Sequence[Trial], catalog: Catalog) -> Diagnosis | None:
    """A fault that reproduces the dump, else a pattern, else whichever fault comes nearest."""
    trials = [trial for trial in trials if _is_possible(evidence, trial, catalog)]
    exact = _reproduced(evidence, trials) if trials and evidence.reproduces(trials[0].fit) else None
    # A long explanation that is hardly smaller than the errors gives way to a pattern.
    if exact and exact.trial and evidence.is_far_larger_than(exact.trial.size - _RIVAL_MARGIN):
        return exact
    causes = [cause for cause in catalog.causes if not (cause.is_harmless and _objection(evidence, catalog))]
    marks = list(_found(evidence, (mark for cause in causes for mark in cause.marks)))
    if confirmed := [finding for finding in marks if finding.confidence == "confirmed"]:
        return Diagnosis(_beside_rivals(confirmed[0], (finding.cause for finding in confirmed)), evidence)
    if exact:
        return Diagnosis(marks[0], evidence) if marks and marks[0].cause != exact.finding.cause else exact
    # Any error is partly harmless, so such a cause must come closer than the others.
    if trials := [one for one in trials if not catalog.is_harmless(one.fault) or one.fit.explained > _MOSTLY]:
        best = min(
            (trial for trial in trials if trial.fit.level is trials[0].fit.level),
            key=lambda trial: trial.size + (1 - trial.fit.explained) * evidence.size_of_errors,
        )
        if best.fit.level is Level.CLOSE or not marks or marks[0].cause == best.fault.cause:
            finding = _finding(best, _how_near(evidence, best))
            return Diagnosis(_with_suspects(finding, evidence, _suspects_of(best)), evidence)
    weak = (mark for cause in causes for mark in cause.weak_marks)
    if found := next(iter(marks), None) or next(iter(_found(evidence, weak)), None):
        suspects = [site for site in evidence.segment.sites if site.label in found.suspects]
        return Diagnosis(_with_suspects(found, evidence, suspects), evidence)
    return None


def unknown(evidence: Evidence, catalog: Catalog, was_cut_short: bool) -> Diagnosis:
    """With all that was found out on the way."""
    unit = " LSB" * evidence.in_codes
    observations = list(filter(None, (observe(evidence) for observe in catalog.observers)))
    objection = _objection(evidence, catalog) if evidence.is_only_rounding else None
    sentences = [
        "No fault that was tried fits, but the search was cut short."
        if was_cut_short
        else "No known fault fits.",
        f"The error's rms is {evidence.error_rms:.3g}{unit}, and the layer's {evidence.signal_rms:.3g}.",
        objection and f"The errors are small, but no rule of rounding gives them: {objection}.",
        *(observation.text for observation in observations),
        "" if evidence.site.sources else "To try faults inside the layer, give --model, --weights and -i.",
    ]
    figures = tuple(observation.figure for observation in observations if observation.figure)
    finding = Finding("unknown", " ".join(filter(None, sentences)), None, figures=figures)
    # Every filter reads the whole input, so where some are right, the input was too.
    datapath, is_right = evidence.site.datapath, ~evidence.faulty_channels
    is_inside = (
        datapath and datapath.layer.groups == 1 and evidence.faulty.ndim == 4 and is_right.mean() >= 0.25
    )
    is_inside = is_inside and not evidence.is_only_rounding and evidence.faulty[:, ~is_right].mean() > 0.1
    return Diagnosis(_with_suspects(finding, evidence, [] if is_inside else evidence.layers), evidence)


def _objection(evidence: Evidence, catalog: Catalog) -> str | None:
    return evidence.remember(catalog.objection)


def _found(evidence: Evidence, marks: Iterable[Mark]) -> Iterable[Finding]:
    return filter(None, (mark(evidence) for mark in marks))


def _is_possible(evidence: Evidence, trial: Trial, catalog: Catalog) -> bool:
    if (
        catalog.is_harmless(trial.fault)
        and trial.fit.level is not Level.EXACT
        and _objection(evidence, catalog)
    ):
        return False
    # A map whose recorded rows and columns are fewer is whole, and no beginning of a larger one.
    reading = evidence.reading
    is_resized = len(reading.given_shape) > 2 and reading.given_shape[-2:] != reading.shape[-2:]
    if not is_resized or reading.size == reading.expected_size:
        return True
    return trial.output is not None and trial.output.size == reading.size


def _as_good_as_the_first(trials: Sequence[Trial]) -> list[Trial]:
    closest = trials[0].fit
    return [
        trial
        for trial in trials
        if trial.fit.level is closest.level and 1 - trial.fit.explained <= _AS_GOOD * (1 - closest.explained)
    ]


def _reproduced(evidence: Evidence, trials: Sequence[Trial]) -> Diagnosis:
    """Confirmed only if the explanation is far smaller than the errors, and has no rival."""
    fitting = _as_good_as_the_first(trials)
    best = min(fitting, key=lambda trial: trial.size)
    rivals = [trial for trial in fitting if trial.size <= best.size + _RIVAL_MARGIN]
    finding = _beside_rivals(_finding(best), (trial.fault.cause for trial in rivals))
    suspects = [site for trial in rivals for site in _suspects_of(trial)] if _suspects_of(best) else []
    finding = _with_suspects(finding, evidence, suspects)
    # Values that are left open count twice, since they are not reproduced at all.
    open_size = 0 if best.output is None else evidence.size_of_open_values(best.output)
    if not evidence.confirms(best.size + open_size):
        note = " That fits the dump, but too few values show it to be sure."
        finding = replace(finding, explanation=finding.explanation + note)
    elif {trial.fault.cause for trial in rivals} == {finding.cause} and not finding.suspects:
        finding = replace(finding, confidence="confirmed")
    return Diagnosis(finding, evidence, best)


def _beside_rivals(finding: Finding, causes: Iterable[str]) -> Finding:
    """Where several causes give the same dump, none of them is confirmed."""
    others = [cause for cause in dict.fromkeys(causes) if cause != finding.cause]
    if not others:
        return finding
    note = f" A fault of another kind ({', '.join(others)}) would give the same values."
    return replace(finding, explanation=finding.explanation + note, confidence="likely")


def _suspects_of(trial: Trial) -> list[Site]:
    """The layers in which this fault would look the same."""
    if len(trial.places) > 1 or trial.fault.kind == "style" or trial.places[0].is_input:
        return []
    (site,) = trial.places
    producer = (
        trial.segment.producer_of(site) if trial.fault.changes_input and trial.channels is None else None
    )
    return [site, producer] if producer else [site]


def _with_suspects(finding: Finding, evidence: Evidence, suspects: Sequence[Site]) -> Finding:
    names = {site.name for site in suspects}
    layers = [site for site in evidence.layers if site.name in names]
    if len(layers) < 2:
        return replace(finding, suspects=())
    listed = format_list([f"{site.label} ({site.operation.kind})" for site in layers], "or")
    note = (
        f" The dump cannot tell whether the fault is in layer {listed}."
        f" Dump layer {layers[(len(layers) - 1) // 2].label} next."
    )
    return replace(
        finding, explanation=finding.explanation + note, suspects=tuple(site.label for site in layers)
    )


def _how_near(evidence: Evidence, trial: Trial) -> str:
    if trial.fit.level is Level.CLOSE or trial.output is None:
        return "This gives the dump, except for rounding."
    share = evidence.share_explained(trial.output)
    if share < _MOSTLY:
        return "This removes most of the error, but not all of it."
    return f"This explains {min(int(100 * share), 99)}% of the wrong values."


def _finding(trial: Trial, ending: str = "") -> Finding:
    """The fault in words, with its layer if that is not the dumped one."""
    fault, segment, site = trial.fault, trial.segment, trial.places[0]
    sentences = [fault.explanation]
    layer: Label | None = None
    if trial.channels is not None:
        noun = "filter" if segment.last.datapath else "output channel"
        sentences.append(f"This happens only in {format_numbered(noun, np.flatnonzero(trial.channels))}.")
    if segment.style:
        sentences.append(f"Rounding differs too: {segment.style.explanation}")
    if fault.kind != "style" and len(trial.places) > 1:
        sentences.append("This is so in the earlier layers too, which are not in the dump.")
    elif fault.kind != "style" and site is not segment.last:
        layer = site.label
        if not site.is_input:
            sentences.insert(
                0, f"The fault is in layer {layer} ({site.operation.kind}), which is not in the dump."
            )
        elif fault.kind != "input":
            sentences.insert(0, "The fault is in the network's input.")
    figures = (fault.figure,) if fault.figure else ()
    return Finding(
        fault.cause, " ".join(filter(None, [*sentences, ending])), "likely", layer, figures=figures
    )
