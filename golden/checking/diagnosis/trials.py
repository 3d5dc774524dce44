"""Applying faults wherever they could sit: first to a sample, then the promising ones in full."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...network import Array
from ..replay.fault import Fault
from ..replay.segment import IMPOSSIBLE, Segment, can_sit_in
from ..replay.site import Site
from .cause import Catalog
from .evidence import Evidence, Fit, Level
from .probe import Probe
from .sizes import subset_size

_SECONDS_FOR_ONE_LAYER = 6.0
_SECONDS_FOR_ALL_LAYERS = 12.0
_SECONDS_PER_MAC = 5e-11
_SECONDS_PER_VALUE = 2e-9
_SECONDS_PER_CALL = 1e-4
_FIXED_POINT_FACTOR = 2
_MOST_FULL_TRIALS = 8


@dataclass(frozen=True, eq=False)
class Trial:
    """``segment`` run with ``fault`` in ``places``, and only in the ``channels`` so flagged, if any are.

    ``size`` is the number of bits that all this takes to state, with the values that it leaves open.
    """

    segment: Segment
    fault: Fault
    places: tuple[Site, ...]
    fit: Fit
    size: float
    output: Array | None = None
    channels: Array | None = None

    @property
    def suspicion(self) -> tuple[str, ...]:
        """Trials with the same suspicion are not rivals."""
        return self.fault.cause, *(site.name for site in self.places)


@dataclass
class Budget:
    """Work is estimated in seconds and never timed, so that the answer does not depend on the machine."""

    spent: float = 0.0
    ran_out: bool = False


def placements(segment: Segment, fault: Fault) -> Iterator[tuple[Site, ...]]:
    """Where to try ``fault``: the dumped layer, the one before, all layers at once, then the others."""
    if fault.kind == "style":
        yield segment.sites
        return
    sites = [site for site in reversed(segment.sites) if can_sit_in(site, fault)]
    yield from ((site,) for site in sites[:2])
    is_in_a_shared_unit = fault.kind in ("convolution", "steps") or fault.actions
    if is_in_a_shared_unit and len(sites) > 1:
        yield tuple(reversed(sites))
    yield from ((site,) for site in sites[2:])


def best_first(trials: Sequence[Trial], catalog: Catalog) -> list[Trial]:
    def key(trial: Trial) -> tuple[float, ...]:
        return -trial.fit.level, -trial.fit.explained, trial.size, catalog.rank.get(trial.fault.cause, 0)

    return sorted(trials, key=key)


@dataclass(eq=False)
class Trials:
    """Tries faults on one layer's ``evidence``."""

    evidence: Evidence
    catalog: Catalog
    budget: Budget

    def run_in_full(self, segment: Segment, fault: Fault, places: tuple[Site, ...]) -> Trial:
        """A fault that spoils channels which are right may still be the fault of the other channels."""
        evidence, output = self.evidence, segment.run(fault, places)
        if output is None:
            return Trial(segment, fault, places, Fit(Level.NONE), fault.size)
        size = fault.size + evidence.size_of_open_values(output)
        whole = Trial(segment, fault, places, evidence.judge(output), size, output)
        channels = evidence.faulty_channels
        if evidence.reproduces(whole.fit) or channels.all() or output.shape != evidence.output.shape:
            return whole
        if self.catalog.is_harmless(fault) or fault.kind == "input":
            return whole
        # Very many faults can turn a few channels to 0, so that says nothing of which one did.
        if (evidence.actual[evidence.faulty] == evidence.site.zero).all():
            return whole
        if not evidence.in_codes:
            channels = channels | evidence.channels_helped_by(output)
        choose = np.ma.where if np.ma.is_masked(output) else np.where
        output = choose(channels.reshape(-1, *[1] * (output.ndim - 2)), output, segment.last.output)
        size += subset_size(channels)
        part = Trial(segment, fault, places, evidence.judge(output), size, output, channels)
        is_better = evidence.reproduces(part.fit) or (fault.at and part.fit > whole.fit)
        # Of so many faults and sets of channels, one would fit a few errors by chance.
        return part if is_better and evidence.is_far_larger_than(size) else whole

    def run(self, faults: Sequence[Fault]) -> list[Trial]:
        """The faults that fit at all, and are smaller than the errors, best first."""
        evidence = self.evidence
        worthwhile = [fault for fault in faults if evidence.is_worth(fault.size)]
        promising = best_first(list(self._probed(worthwhile)), self.catalog)
        # Every cause and place that might reproduce the dump gets a full trial, so none is confirmed wrongly.
        close = [trial for trial in promising if trial.fit.level >= Level.CLOSE]
        rivals = {trial.suspicion: trial for trial in reversed(close)}
        solved = [trial for trial in close if trial.fault.at]
        trials, exact = [], dict[tuple[str, ...], float]()
        for trial in dict.fromkeys(
            [*promising[:_MOST_FULL_TRIALS], *rivals.values(), *solved[:_MOST_FULL_TRIALS]]
        ):
            if exact and (
                trial.fit.level is not Level.EXACT or exact.get(trial.suspicion, np.inf) <= trial.size
            ):
                continue
            trial = self.run_in_full(trial.segment, trial.fault, trial.places)
            if trial.fit.level and evidence.is_worth(trial.size):
                trials.append(trial)
                if trial.fit.level is Level.EXACT:
                    exact[trial.suspicion] = trial.size
        return best_first(trials, self.catalog)

    def _probed(self, faults: Sequence[Fault]) -> Iterator[Trial]:
        """The likeliest place of each fault comes first, and has twice the allowance for all layers."""
        segment, probe, budget = self.evidence.segment, self.evidence.remember(Probe), self.budget
        limit = min(budget.spent + _SECONDS_FOR_ONE_LAYER, _SECONDS_FOR_ALL_LAYERS)
        costs = _costs(segment, probe.share)
        plans = [
            (rank, fault, places)
            for fault in faults
            for rank, places in enumerate(placements(segment, fault))
        ]
        for rank, fault, places in sorted(plans, key=lambda plan: plan[0]):
            if budget.spent > (limit if rank else 2 * _SECONDS_FOR_ALL_LAYERS):
                budget.ran_out = True
                return
            if fit := probe.fit(segment, fault, places):
                budget.spent += costs[places[0]]
                if fit.level:
                    yield Trial(segment, fault, places, fit, fault.size)

    def in_other_styles(self, plain: Segment, trials: list[Trial]) -> list[Trial]:
        """A fault that nearly fits may fit exactly once the design's own rounding is used as well."""
        best, *others = trials
        if best.fault.kind == "style" or (best.fault.at and best.fault.kind == "layer"):
            return trials
        names, probe = {site.name for site in best.places}, self.evidence.remember(Probe)
        for style in (None, *self.catalog.styles):
            try:
                segment = plain.restyled(style)
            except IMPOSSIBLE:
                continue
            places = tuple(site for site in segment.sites if site.name in names)
            fit = probe.fit(segment, best.fault, places) if segment.style is style else None
            if fit and fit.level is Level.EXACT:
                trial = self.run_in_full(segment, best.fault, places)
                if trial.fit.level is Level.EXACT:
                    alike = (replace(other, fit=trial.fit) for other in others if other.fit == best.fit)
                    return [trial, *alike]
        return trials


def _costs(segment: Segment, share: float) -> dict[Site, float]:
    """For each site, the estimated seconds that it takes to run from there to the end."""
    costs, total = {}, 0.0
    for site in reversed(segment.sites):
        work = _SECONDS_PER_MAC * site.macs + _SECONDS_PER_VALUE * site.output.size
        work *= _FIXED_POINT_FACTOR if site.format else 1
        total += _SECONDS_PER_CALL + work * (share if site is segment.last else 1)
        costs[site] = total
    return costs
