"""Naming the fault of one wrong layer: apply each known fault, and see which reproduces the dump."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from ...network import Tensor
from ..causes import FAULTS, SUBTLE_FAULTS
from ..measuring.reading import Reading
from ..replay.fault import Fault
from ..replay.segment import Segment
from .conclusion import Diagnosis, conclude, unknown
from .evidence import Evidence, Level
from .trials import Budget, Trial, best_first, in_other_styles, placements, run_in_full, try_faults

_SUBTLE_ERROR = 1e-4
_SECONDS_FOR_SECOND_BELIEFS = 2
_PLACES_FOR_A_REPEAT = 3


@dataclass(eq=False)
class Search:
    """Diagnoses the layers of one dump in turn, and remembers what it found in earlier ones.

    ``more_faults`` are costly, so they are tried in the first wrong layer only, if no other fits it.
    ``style`` is the design's way of rounding.
    """

    more_faults: Sequence[Fault] = ()
    known_faults: list[Fault] = field(default_factory=list)
    style: Fault | None = None
    budget: Budget = field(default_factory=Budget)

    def diagnose(self, bases: Sequence[Evidence]) -> Diagnosis:
        """``bases`` hold one reading, beside the layer as recomputed from each belief about its inputs."""
        bases = sorted(bases, key=lambda evidence: evidence.error_rms)
        bases = bases[:1] if bases[0].is_only_rounding else bases
        if repeated := next(filter(None, map(self.repeat, bases)), None):
            return repeated
        diagnoses = []
        for evidence in bases if self.budget.spent < _SECONDS_FOR_SECOND_BELIEFS else bases[:1]:
            diagnoses.append(diagnosis := self._explore(evidence))
            if diagnosis.finding.confidence == "confirmed":
                return diagnosis
        best = max(diagnoses, key=lambda diagnosis: diagnosis.strength)
        return self._as_real_values(best) if best.evidence.reading.is_between_codes else best

    def repeat(self, evidence: Evidence) -> Diagnosis | None:
        """A design that has a fault in one layer usually has it in the next."""
        plain = evidence.segment
        for fault in self.known_faults:
            for segment in dict.fromkeys(
                (plain.restyled(None if fault.kind == "style" else self.style), plain)
            ):
                for places in islice(placements(segment, fault), _PLACES_FOR_A_REPEAT):
                    trial = run_in_full(evidence, segment, fault, places)
                    if evidence.reproduces(trial.fit):
                        return conclude(evidence, [trial])
        return None

    def _explore(self, plain: Evidence) -> Diagnosis:
        evidence = plain
        if plain.in_codes and (styled := plain.segment.restyled(self.style)) is not plain.segment:
            evidence = Evidence(styled, plain.reading)
        trials = self._trials(evidence)
        if trials and evidence.in_codes and not evidence.reproduces(trials[0].fit):
            trials = in_other_styles(plain.segment, evidence, trials)
        diagnosis = conclude(evidence, trials) or unknown(evidence, self.budget.ran_out)
        if trial := diagnosis.trial:
            if diagnosis.finding.confidence == "confirmed":
                self.known_faults.insert(0, trial.fault)
            is_style = trial.fault.cause == "rounding" and trial.fault.kind == "style"
            self.style = trial.fault if is_style else trial.segment.style or self.style
        return diagnosis

    def _trials(self, evidence: Evidence) -> list[Trial]:
        # Many faults can give a constant map, but one that has not saturated was more likely never written.
        said, format = evidence.reading.values[: evidence.common], evidence.site.format
        if said.size > 1 and np.ptp(said) == 0 and not (format and said[0] == format.highest):
            return []
        is_subtle = evidence.is_only_rounding and evidence.error_rms <= _SUBTLE_ERROR * evidence.signal_rms
        trials = try_faults(
            evidence, SUBTLE_FAULTS if is_subtle and not evidence.in_codes else FAULTS, self.budget
        )
        more, self.more_faults = self.more_faults, ()
        if more and not any(trial.fit.level is Level.EXACT for trial in trials):
            trials = best_first(trials + try_faults(evidence, more, self.budget))
        return trials

    def _as_real_values(self, in_codes: Diagnosis) -> Diagnosis:
        """Values that are no codes were changed after decoding, as by the script that wrote the dump."""
        evidence, tensor = in_codes.evidence, in_codes.evidence.site.tensor
        right = tensor.decode(evidence.output).astype(np.float32)
        segment = Segment.given(Tensor(name=tensor.name, shape=tensor.shape), right)
        real = Evidence(segment, Reading(evidence.reading.observed, right))
        if real.is_only_rounding:
            return in_codes
        other = Search(budget=self.budget).diagnose([real])
        is_better = other.strength > in_codes.strength or other.finding.cause == "layout"
        return Diagnosis(other.finding, evidence) if is_better else in_codes
