"""Naming the fault of one wrong layer: apply faults, listed or solved for, and see which gives the dump."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from weakref import WeakKeyDictionary

import numpy as np

from ...network import Tensor
from ..measuring.reading import Reading
from ..replay.fault import Fault
from ..replay.segment import IMPOSSIBLE, Segment
from .cause import Catalog, Cause, Solver
from .conclusion import Diagnosis, conclude, unknown
from .evidence import Evidence, Level
from .trials import Budget, Trial, Trials, best_first, placements

_SUBTLE_ERROR = 1e-4
_SECONDS_FOR_SECOND_HYPOTHESES = 2
_PLACES_FOR_A_REPEAT = 3
_MOST_UNSOLVED_LAYERS = 3
# Errors so many times the size of their explanation leave no room for a rival by chance.
_BEYOND_CHANCE = 50


@dataclass(eq=False)
class Search:
    """Diagnoses the layers of one dump in turn, and remembers what it found in earlier ones.

    ``more_faults`` are costly, so they are tried in the first wrong layer only, if no other fits it.
    ``style`` is the design's way of rounding. Slow solvers are given up after a few ``unsolved`` layers.
    """

    catalog: Catalog
    more_faults: Sequence[Fault] = ()
    known_faults: list[Fault] = field(default_factory=list)
    known_solvers: list[Solver] = field(default_factory=list)
    style: Fault | None = None
    budget: Budget = field(default_factory=Budget)
    unsolved: int = 0
    _solver_of: WeakKeyDictionary[Fault, Solver] = field(default_factory=WeakKeyDictionary)

    def diagnose(self, bases: Sequence[Evidence]) -> Diagnosis:
        """``bases`` hold one reading, beside the layer as recomputed under each hypothesis on its inputs."""
        bases = sorted(bases, key=lambda evidence: evidence.error_rms)
        bases = bases[:1] if bases[0].is_only_rounding else bases
        if repeated := next(filter(None, map(self.repeat, bases)), None):
            return repeated
        diagnoses = []
        for evidence in bases if self.budget.spent < _SECONDS_FOR_SECOND_HYPOTHESES else bases[:1]:
            diagnoses.append(diagnosis := self._explore(evidence))
            if diagnosis.finding.confidence == "confirmed":
                return diagnosis
        best = max(diagnoses, key=lambda diagnosis: (diagnosis.strength, diagnosis.trial is not None))
        return self._as_real_values(best) if best.evidence.reading.is_between_codes else best

    def repeat(self, evidence: Evidence) -> Diagnosis | None:
        """A design that has a fault in one layer usually has it in the next."""
        evidence.is_thorough = self.unsolved < _MOST_UNSOLVED_LAYERS
        plain, trials = evidence.segment, Trials(evidence, self.catalog, self.budget)
        for fault in self.known_faults:
            styled = plain.restyled(None if fault.kind == "style" else self.style)
            for segment in dict.fromkeys((styled, plain)):
                for places in islice(placements(segment, fault), _PLACES_FOR_A_REPEAT):
                    trial = trials.run_in_full(segment, fault, places)
                    if evidence.reproduces(trial.fit) and trial.channels is None:
                        return conclude(evidence, [trial], self.catalog)
        found = trials.run(self._solved(evidence, self.known_solvers)) if self.known_solvers else []
        return (
            conclude(evidence, found, self.catalog)
            if found and _is_beyond_chance(evidence, found[0])
            else None
        )

    def _explore(self, plain: Evidence) -> Diagnosis:
        evidence, catalog = plain, self.catalog
        if plain.in_codes and (styled := plain.segment.restyled(self.style)) is not plain.segment:
            evidence = Evidence(styled, plain.reading, plain.surroundings)
        evidence.is_thorough = self.unsolved < _MOST_UNSOLVED_LAYERS
        trials = Trials(evidence, catalog, self.budget)
        found = self._fitting_faults(trials)
        if found and evidence.in_codes and not evidence.reproduces(found[0].fit):
            found = trials.in_other_styles(plain.segment, found)
        diagnosis = conclude(evidence, found, catalog) or unknown(evidence, catalog, self.budget.ran_out)
        if trial := diagnosis.trial:
            if diagnosis.finding.confidence == "confirmed" and trial.fault.at is None:
                self.known_faults.insert(0, trial.fault)
            if (solver := self._solver_of.get(trial.fault)) and solver not in self.known_solvers:
                self.known_solvers.append(solver)
            is_style = trial.fault.kind == "style" and catalog.is_harmless(trial.fault)
            self.style = trial.fault if is_style else trial.segment.style or self.style
        elif not catalog.is_harmless(diagnosis.finding):
            self.unsolved += 1
        return diagnosis

    def _fitting_faults(self, trials: Trials) -> list[Trial]:
        evidence = trials.evidence
        # Many faults can give a constant map, but one that has not saturated was more likely never written.
        found, format = evidence.reading.values[: evidence.common], evidence.site.format
        if found.size > 1 and np.ptp(found) == 0 and not (format and found[0] == format.highest):
            return []
        causes = self._possible_causes(evidence)
        listed = [fault for cause in causes for fault in cause.faults]
        fitting = trials.run(
            [*self._solved(evidence, (one for cause in causes for one in cause.solvers)), *listed]
        )
        if evidence.is_thorough and not any(_is_beyond_chance(evidence, trial) for trial in fitting):
            fitting += trials.run(
                self._solved(evidence, (one for cause in causes for one in cause.slow_solvers))
            )
        more, self.more_faults = self.more_faults, ()
        # A mistake in preparing the model shows as other weights, so a solved fault does not rule it out.
        if more and not any(trial.fit.level is Level.EXACT and not trial.fault.at for trial in fitting):
            fitting += trials.run(more)
        return best_first(fitting, self.catalog)

    def _solved(self, evidence: Evidence, solvers: Iterable[Solver]) -> list[Fault]:
        found: dict[Fault, Solver] = {}
        for solver in solvers:
            with suppress(*IMPOSSIBLE):
                found |= dict.fromkeys(solver(evidence), solver)
        self._solver_of.update(found)
        return list(found)

    def _possible_causes(self, evidence: Evidence) -> list[Cause]:
        is_subtle = evidence.is_only_rounding and evidence.error_rms <= _SUBTLE_ERROR * evidence.signal_rms
        return [
            cause for cause in self.catalog.causes if cause.is_subtle or evidence.in_codes or not is_subtle
        ]

    def _as_real_values(self, in_codes: Diagnosis) -> Diagnosis:
        """Values that are no codes were changed after decoding, as by the script that wrote the dump."""
        evidence, tensor = in_codes.evidence, in_codes.evidence.site.tensor
        right = tensor.decode(evidence.output).astype(np.float32)
        segment = Segment.given(Tensor(name=tensor.name, shape=tensor.shape), right)
        real = Evidence(segment, Reading(evidence.reading.observed, right))
        if real.is_only_rounding:
            return in_codes
        other = Search(self.catalog, budget=self.budget).diagnose([real])
        is_better = other.strength > in_codes.strength or self.catalog.cause_of(other.finding).moves_values
        is_better |= other.trial is not None and in_codes.trial is None
        return Diagnosis(other.finding, evidence) if is_better else in_codes


def _is_beyond_chance(evidence: Evidence, trial: Trial) -> bool:
    is_in_the_layer = trial.fault.kind in ("style", "input") or trial.places == (trial.segment.last,)
    return (
        is_in_the_layer
        and evidence.reproduces(trial.fit)
        and evidence.size_of_errors >= _BEYOND_CHANCE * trial.size
    )
