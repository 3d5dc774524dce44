"""Naming the fault of one wrong layer: apply each known fault, and see which reproduces the dump."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..network import Array, Layer
from .cause import Fault
from .causes import CAUSES, FAULTS, STYLES, SUBTLE_FAULTS
from .evidence import Evidence, Fit, Level
from .probe import Probe
from .result import Finding
from .segment import IMPOSSIBLE, Segment
from .site import Site
from .wording import format_layer

# Work is estimated in seconds and never timed, so that the answer does not depend on the machine's load.
SECONDS_FOR_ONE_LAYER = 6.0
SECONDS_FOR_ALL_LAYERS = 12.0
_SECONDS_PER_MAC = 5e-11
_SECONDS_PER_VALUE = 2e-9
_SECONDS_PER_CALL = 1e-4

_MOST_FULL_TRIALS = 8
_SUBTLE_ERROR = 1e-4


@dataclass(frozen=True, eq=False)
class Trial:
    fault: Fault
    places: tuple[Site, ...]
    fit: Fit
    output: Array | None = None


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """``reproduction`` is the layer's output with the fault, where one was applied.

    ``segment`` is that of ``evidence``, with the rounding that the design was found to use.
    """

    finding: Finding
    evidence: Evidence
    segment: Segment
    reproduction: Array | None = None

    @property
    def strength(self) -> int:
        return (None, "likely", "confirmed").index(self.finding.confidence)


@dataclass(eq=False)
class Search:
    """Diagnoses the layers of one dump in turn, and remembers what it found in earlier ones.

    ``more_faults`` are tried when none of the usual ones reproduces a layer.
    """

    more_faults: Sequence[Fault] = ()
    known_faults: list[Fault] = field(default_factory=list)
    style: Fault | None = None
    seconds: float = 0.0
    was_cut_short: bool = False

    def diagnose(self, bases: Sequence[Evidence]) -> Diagnosis:
        """``bases`` hold one reading, beside the layer as recomputed from different beliefs about its inputs."""
        bases = sorted(bases, key=lambda evidence: evidence.error_rms)
        diagnoses = []
        for attempt in (self.repeat, self._explore):
            for evidence in bases[:1] if bases[0].is_only_rounding else bases:
                if diagnosis := attempt(evidence):
                    if diagnosis.finding.confidence == "confirmed":
                        return diagnosis
                    diagnoses.append(diagnosis)
        return max(diagnoses, key=lambda diagnosis: diagnosis.strength)

    def repeat(self, evidence: Evidence) -> Diagnosis | None:
        """A design that has a fault in one layer usually has it in the next."""
        for segment in dict.fromkeys((evidence.segment.restyled(self.style), evidence.segment)):
            for fault in self.known_faults:
                if segment.style and fault.kind == "style" and fault is not self.style:
                    continue
                base = evidence.segment if fault.kind == "style" else segment
                for places in _placements(base, fault, nearest=2):
                    trial = _run_in_full(evidence, base, fault, places)
                    if evidence.reproduces(trial.fit):
                        return _conclusion(evidence, [trial], base)
        return None

    def _explore(self, plain: Evidence) -> Diagnosis:
        evidence = plain
        if plain.in_codes and (styled := plain.segment.restyled(self.style)) is not plain.segment:
            evidence = Evidence(styled, plain.reading)
        is_subtle = evidence.is_only_rounding and evidence.error_rms <= _SUBTLE_ERROR * evidence.signal_rms
        faults = SUBTLE_FAULTS if is_subtle and not evidence.in_codes else FAULTS
        is_blank = evidence.common > 1 and np.ptp(evidence.reading.values[: evidence.common]) == 0
        trials = [] if is_blank else self._trials(evidence, faults)
        if not is_blank and not any(trial.fit.level is Level.EXACT for trial in trials):
            trials = _best_first(trials + self._trials(evidence, self.more_faults))
        segment = evidence.segment
        if trials and not evidence.reproduces(trials[0].fit) and evidence.in_codes:
            segment, trials = self._in_other_styles(plain, evidence, trials)
        if trials and evidence.reproduces(trials[0].fit):
            return self._remember(_conclusion(evidence, trials, segment), trials[0].fault, segment)

        marks = [finding for cause in CAUSES for mark in cause.marks if (finding := mark(evidence))]
        confirmed = [finding for finding in marks if finding.confidence == "confirmed"]
        if confirmed:
            return Diagnosis(_doubted(confirmed[0], [finding.cause for finding in confirmed]), evidence, segment)
        if trials and (trials[0].fit.level is Level.CLOSE or not marks or marks[0].cause == trials[0].fault.cause):
            return _conclusion(evidence, trials, segment)
        return Diagnosis(marks[0] if marks else self._unknown(evidence), evidence, segment)

    def _trials(self, evidence: Evidence, faults: Sequence[Fault]) -> list[Trial]:
        """The faults that fit at all, best first."""
        if not faults:
            return []
        segment, probe = evidence.segment, Probe(evidence)
        limit = min(self.seconds + SECONDS_FOR_ONE_LAYER, SECONDS_FOR_ALL_LAYERS)
        plans = [
            (rank, fault, places) for fault in faults for rank, places in enumerate(_placements(segment, fault))
        ]
        costs = _costs(segment, probe.share)
        promising = []
        for rank, fault, places in sorted(plans, key=lambda plan: plan[0]):
            is_nearest = rank == 0 and self.seconds < 2 * SECONDS_FOR_ALL_LAYERS
            if self.seconds > limit and not is_nearest:
                self.was_cut_short = True
                break
            fit = probe.fit(fault, places)
            if fit is not None:
                self.seconds += costs[places[0]]
                if fit.level:
                    promising.append(Trial(fault, places, fit))
        chosen = _best_first(promising)
        # Every cause that might reproduce the dump gets a full trial, so that none is confirmed wrongly.
        rivals = {trial.fault.cause: trial for trial in reversed(chosen) if trial.fit.level >= Level.CLOSE}
        chosen = list(dict.fromkeys([*chosen[:_MOST_FULL_TRIALS], *rivals.values()]))
        trials: list[Trial] = []
        for trial in chosen:
            settled = [done for done in trials if done.fit.level is Level.EXACT]
            if not settled or (trial.fit.level is Level.EXACT and all(done.fault.cause != trial.fault.cause for done in settled)):
                trials.append(_run_in_full(evidence, segment, trial.fault, trial.places))
        return _best_first([trial for trial in trials if trial.fit.level])

    def _in_other_styles(self, plain: Evidence, evidence: Evidence, trials: list[Trial]) -> tuple[Segment, list[Trial]]:
        """A fault that nearly fits may fit exactly once the design's own rounding is used as well."""
        best = trials[0]
        if best.fault.kind != "style":
            names = {site.tensor.name for site in best.places}
            probe = Probe(evidence)
            for style in (None, *STYLES):
                try:
                    segment = plain.segment.restyled(style)
                except IMPOSSIBLE:
                    continue
                places = tuple(site for site in segment.sites if site.tensor.name in names)
                fit = probe.fit(best.fault, places, segment) if segment.style is style else None
                if fit and fit.level is Level.EXACT:
                    trial = _run_in_full(evidence, segment, best.fault, places)
                    if trial.fit.level is Level.EXACT:
                        rivals = [replace(other, fit=trial.fit) for other in trials[1:] if other.fit == best.fit]
                        return segment, [trial, *rivals]
        return evidence.segment, trials

    def _remember(self, diagnosis: Diagnosis, fault: Fault, segment: Segment) -> Diagnosis:
        if diagnosis.finding.confidence == "confirmed":
            self.known_faults.insert(0, fault)
        if fault.cause == "rounding" and fault.kind == "style":
            self.style = fault
        elif segment.style:
            self.style = segment.style
        return diagnosis

    def _unknown(self, evidence: Evidence) -> Finding:
        explanation = "No known fault fits."
        if self.was_cut_short:
            explanation = "No fault that was tried fits, but the search was cut short."
        if sum(bool(site.macs) for site in evidence.segment.sites) > 1:
            explanation += " The fault may be in an earlier layer that is not in the dump."
        return Finding("unknown", explanation, None)


def _placements(segment: Segment, fault: Fault, nearest: int | None = None) -> Iterator[tuple[Site, ...]]:
    """Where to try ``fault``: the dumped layer, the input, all layers at once, then the others."""
    if fault.kind == "style":
        yield segment.sites
        return
    sites = [site for site in reversed(segment.sites) if fault.kind == "layer" or site.datapath]
    if fault.cause == "input":
        sites = [site for site in sites if site.is_input]
    layers = tuple(site for site in reversed(sites) if not site.is_input)
    alone = [(site,) for site in sites[:nearest]]
    yield from alone[:2]
    if len(layers) > 1 and (fault.kind == "convolution" or fault.cause == "pool") and len(segment.sites) > 2:
        yield layers
    yield from alone[2:]


def _costs(segment: Segment, share: float) -> dict[Site, float]:
    """For each site, the estimated seconds that it takes to run from there to the end."""
    costs, total = {}, 0.0
    for site in reversed(segment.sites):
        work = _SECONDS_PER_MAC * site.macs + _SECONDS_PER_VALUE * site.output.size
        total += _SECONDS_PER_CALL + work * (share if site is segment.last else 1)
        costs[site] = total
    return costs


def _run_in_full(evidence: Evidence, segment: Segment, fault: Fault, places: tuple[Site, ...]) -> Trial:
    output = segment.run(fault, places)
    return Trial(fault, places, Fit(Level.NONE) if output is None else evidence.judge(output), output)


def _best_first(trials: Sequence[Trial]) -> list[Trial]:
    order = [cause.name for cause in CAUSES]
    return sorted(trials, key=lambda trial: (-trial.fit.level, -trial.fit.explained, order.index(trial.fault.cause)))


def _doubted(finding: Finding, causes: Sequence[str]) -> Finding:
    """Where several causes give the same dump, none of them is confirmed."""
    others = [cause for cause in dict.fromkeys(causes) if cause != finding.cause]
    if not others:
        return finding
    note = f" A fault of another kind ({', '.join(others)}) would give the same values."
    return replace(finding, explanation=finding.explanation + note, confidence="likely")


def _conclusion(evidence: Evidence, trials: Sequence[Trial], segment: Segment) -> Diagnosis:
    best = trials[0]
    explanation, faulty = best.fault.explanation, None
    site = best.places[0]
    if best.fault.kind != "style" and len(best.places) > 1:
        explanation += " This is so in the earlier layers too, which are not in the dump."
    elif best.fault.kind != "style" and site is not segment.last:
        faulty = site.tensor.label if isinstance(site.tensor, Layer) else site.tensor.name
        if not site.is_input:
            where = f"{format_layer(faulty)} ({site.operation.kind})"
            explanation = f"The fault is in {where}, which is not in the dump. {explanation}"
        elif best.fault.cause != "input":
            explanation = f"The fault is in the network's input. {explanation}"
    if segment.style and segment.style is not best.fault:
        explanation += f" Rounding differs too: {segment.style.explanation}"
    if not evidence.reproduces(best.fit):
        how = "to within rounding" if best.fit.level is Level.CLOSE else "for the most part"
        finding = Finding(best.fault.cause, f"{explanation} That gives the dump {how}.", "likely", faulty)
        return Diagnosis(finding, evidence, segment)
    finding = Finding(best.fault.cause, explanation, "confirmed", faulty)
    rivals = [trial.fault.cause for trial in trials if trial.fit.level is best.fit.level and _as_good(trial.fit, best.fit)]
    return Diagnosis(_doubted(finding, rivals), evidence, segment, best.output)


def _as_good(fit: Fit, best: Fit) -> bool:
    return 1 - fit.explained <= 4 * (1 - best.explained)
