"""Applying faults wherever they could sit: first to a sample, then the promising ones in full."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ...network import Array
from ..causes import CAUSES, STYLES
from ..replay.fault import Fault
from ..replay.segment import IMPOSSIBLE, Segment
from ..replay.site import Site
from .evidence import Evidence, Fit, Level
from .probe import Probe

_SECONDS_FOR_ONE_LAYER = 6.0
_SECONDS_FOR_ALL_LAYERS = 12.0
_SECONDS_PER_MAC = 5e-11
_SECONDS_PER_VALUE = 2e-9
_SECONDS_PER_CALL = 1e-4
_FIXED_POINT_FACTOR = 2
_MOST_FULL_TRIALS = 8
_ORDER = {cause.name: number for number, cause in enumerate(CAUSES)}


@dataclass(frozen=True, eq=False)
class Trial:
    """``segment`` run with ``fault`` in ``places``."""

    segment: Segment
    fault: Fault
    places: tuple[Site, ...]
    fit: Fit
    output: Array | None = None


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
    sites = [site for site in reversed(segment.sites) if fault.kind == "layer" or site.datapath]
    if fault.cause == "input":
        sites = [site for site in sites if site.is_input]
    layers = tuple(site for site in reversed(sites) if not site.is_input)
    is_shared_by_layers = fault.kind == "convolution" or fault.cause == "pool"
    yield from ((site,) for site in sites[:2])
    if is_shared_by_layers and len(layers) > 1 and len(segment.sites) > 2:
        yield layers
    yield from ((site,) for site in sites[2:])


def run_in_full(evidence: Evidence, segment: Segment, fault: Fault, places: tuple[Site, ...]) -> Trial:
    output = segment.run(fault, places)
    return Trial(
        segment, fault, places, Fit(Level.NONE) if output is None else evidence.judge(output), output
    )


def best_first(trials: Sequence[Trial]) -> list[Trial]:
    return sorted(
        trials, key=lambda trial: (-trial.fit.level, -trial.fit.explained, _ORDER[trial.fault.cause])
    )


def try_faults(evidence: Evidence, faults: Sequence[Fault], budget: Budget) -> list[Trial]:
    """The faults that fit at all, best first."""
    promising = best_first(list(_probed(evidence, faults, budget)))
    # Every cause that might reproduce the dump gets a full trial, so that none is confirmed wrongly.
    rivals = {trial.fault.cause: trial for trial in reversed(promising) if trial.fit.level >= Level.CLOSE}
    trials, exact_causes = [], set[str]()
    for trial in dict.fromkeys([*promising[:_MOST_FULL_TRIALS], *rivals.values()]):
        if exact_causes and (trial.fit.level is not Level.EXACT or trial.fault.cause in exact_causes):
            continue
        trials.append(trial := run_in_full(evidence, trial.segment, trial.fault, trial.places))
        if trial.fit.level is Level.EXACT:
            exact_causes.add(trial.fault.cause)
    return best_first([trial for trial in trials if trial.fit.level])


def _probed(evidence: Evidence, faults: Sequence[Fault], budget: Budget) -> Iterator[Trial]:
    """The likeliest place of each fault comes first, and has twice the allowance for all layers."""
    segment, probe = evidence.segment, Probe(evidence)
    limit, costs = (
        min(budget.spent + _SECONDS_FOR_ONE_LAYER, _SECONDS_FOR_ALL_LAYERS),
        _costs(segment, probe.share),
    )
    plans = [
        (rank, fault, places) for fault in faults for rank, places in enumerate(placements(segment, fault))
    ]
    for rank, fault, places in sorted(plans, key=lambda plan: plan[0]):
        if budget.spent > (limit if rank else 2 * _SECONDS_FOR_ALL_LAYERS):
            budget.ran_out = True
            return
        if fit := probe.fit(segment, fault, places):
            budget.spent += costs[places[0]]
            if fit.level:
                yield Trial(segment, fault, places, fit)


def _costs(segment: Segment, share: float) -> dict[Site, float]:
    """For each site, the estimated seconds that it takes to run from there to the end."""
    costs, total = {}, 0.0
    for site in reversed(segment.sites):
        work = _SECONDS_PER_MAC * site.macs + _SECONDS_PER_VALUE * site.output.size
        work *= _FIXED_POINT_FACTOR if site.format else 1
        total += _SECONDS_PER_CALL + work * (share if site is segment.last else 1)
        costs[site] = total
    return costs


def in_other_styles(plain: Segment, evidence: Evidence, trials: list[Trial]) -> list[Trial]:
    """A fault that nearly fits may fit exactly once the design's own rounding is used as well."""
    best, *others = trials
    if best.fault.kind == "style":
        return trials
    names, probe = {site.tensor.name for site in best.places}, Probe(evidence)
    for style in (None, *STYLES):
        try:
            segment = plain.restyled(style)
        except IMPOSSIBLE:
            continue
        places = tuple(site for site in segment.sites if site.tensor.name in names)
        fit = probe.fit(segment, best.fault, places) if segment.style is style else None
        if fit and fit.level is Level.EXACT:
            trial = run_in_full(evidence, segment, best.fault, places)
            if trial.fit.level is Level.EXACT:
                return [trial, *(replace(other, fit=trial.fit) for other in others if other.fit == best.fit)]
    return trials
