"""Following a dump through the network, to tell each layer's own error from what it inherits."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ...network import Array, Layer, Tensor
from ..measuring.difference import measure, shown_shape, wrong_value
from ..measuring.reading import Observed, Reading
from ..measuring.tolerance import Tolerance
from ..replay.segment import Segment
from ..replay.site import Site
from ..result import Finding, Row
from .cause import Catalog
from .conclusion import Diagnosis
from .evidence import Evidence
from .hypotheses import Hypotheses
from .search import Search
from .surroundings import Surroundings
from .symptom import describe, describe_length

_MOST_VALUES = 1 << 23
_ALWAYS_SEARCHED = 2
_NOT_SOUGHT = Finding("unknown", "", None)


class Step(NamedTuple):
    """One compared layer. ``expected`` is kept for a layer that cannot be recomputed."""

    tensor: Tensor
    row: Row
    reading: Reading
    expected: Array | None

    @classmethod
    def measured(cls, tensor: Tensor, expected: Array, observed: Observed, tolerance: Tolerance) -> "Step":
        reading = Reading(observed, expected, tensor.encoding)
        label, kind = (tensor.label, tensor.kind) if isinstance(tensor, Layer) else (tensor.name, "")
        row = Row(
            tensor.name, label, kind, shown_shape(expected.shape), measure(expected, reading, tolerance)
        )
        return cls(tensor, row, reading, expected)


@dataclass(eq=False)
class Tracer:
    """Takes layers in order. In a ``joined`` dump, one of the wrong size displaces all later ones.

    ``warnings`` are about layers that pass only by the tolerance. If the whole dump ``passes``, nothing
    else is asked for, so a cause is sought only where the errors may not be harmless.
    """

    hypotheses: Hypotheses
    search: Search
    tolerance: Tolerance
    surroundings: Surroundings
    joined: bool = False
    passes: bool = False
    warnings: list[str] = field(default_factory=list)
    _blames: dict[str, Finding] = field(default_factory=dict)
    _displaced_by: Finding | None = None
    _tolerated: int = 0

    def follow(self, step: Step) -> tuple[Row, Site | None]:
        """The row with its origin and cause, and how the layer was recomputed."""
        row, reading = step.row, step.reading
        if self._displaced_by:
            return self._inheriting(step, self._displaced_by), None
        if reading.found == 0 and reading.is_short:
            self._blame(step, finding := self.search.catalog.wrong_length(reading), changes_size=True)
            return replace(row, origin="own", finding=finding, symptom=describe_length(reading)), None
        if row.name not in self.hypotheses.sources and reading.expected_size > _MOST_VALUES:
            return _too_large(step, self.search.catalog), None
        inherited, bases = self._inherited(row.name), self._bases(step)
        if not bases:
            return self._inheriting(
                step, inherited or Finding("unknown", "Its inputs are missing.", None)
            ), None
        last = bases[-1]
        if last.has_right_size and not last.unequal.any():
            self.hypotheses.hold_right(row.name, last.output)
            if inherited and not row.difference.is_identical:
                row = self._inheriting(step, inherited)
            return row, last.site
        if inherited and not self._is_harmless(inherited) and row.name not in self.hypotheses.sources:
            return self._after_a_fault(step, last, inherited), None
        if self.passes and not self._is_suspicious(bases[0]):
            self.hypotheses.hold_wrong(row.name, Diagnosis(_NOT_SOUGHT, bases[0]), is_harmless=True)
            return row, bases[0].site
        diagnosis = self._diagnose(bases)
        if row.match:
            self._warn_of(row, diagnosis)
        self.hypotheses.hold_wrong(row.name, diagnosis, self._is_harmless(diagnosis.finding))
        return self._diagnosed(
            step, diagnosis, inherited, is_from_the_dump=diagnosis.evidence is bases[0]
        ), diagnosis.evidence.site

    def _is_harmless(self, finding: Finding) -> bool:
        return self.search.catalog.is_harmless(finding)

    def _is_suspicious(self, evidence: Evidence) -> bool:
        """A rule of rounding gives an integer layer exactly, so the first ones are always searched."""
        self._tolerated += 1
        is_exact = evidence.in_codes and bool(evidence.site.sources) and self._tolerated <= _ALWAYS_SEARCHED
        return is_exact or bool(evidence.remember(self.search.catalog.objection))

    def _warn_of(self, row: Row, diagnosis: Diagnosis) -> None:
        finding, objection = diagnosis.finding, diagnosis.evidence.remember(self.search.catalog.objection)
        if self._is_harmless(finding) or not (objection or finding.confidence == "confirmed"):
            return
        sentences = [
            f"Warning: layer {row.layer} passes only by the tolerance, and its errors are not rounding"
            + (f": {objection}." if objection and not diagnosis.trial else "."),
            *(
                [finding.explanation, f"Cause: {finding.cause}, {finding.confidence}."]
                if finding.confidence
                else []
            ),
        ]
        self.warnings.append(" ".join(sentences))

    def _inherited(self, name: str) -> Finding | None:
        """The fault of a layer that this one reads, preferring one that is not harmless."""
        blames = [
            self._blames[source]
            for source in self.hypotheses.sources.get(name, self._blames)
            if source in self._blames
        ]
        return min(blames, key=self._is_harmless, default=None)

    def _bases(self, step: Step) -> list[Evidence]:
        """The layer recomputed under each hypothesis, up to the first that agrees with the dump."""
        if step.row.name not in self.hypotheses.sources:
            assert step.expected is not None
            return [Evidence(Segment.given(step.tensor, step.expected), step.reading)]
        bases = []
        for segment in self.hypotheses.segments(step.row.name):
            if segment.can_run:
                bases.append(evidence := Evidence(segment, step.reading, self.surroundings))
                if not evidence.unequal.any():
                    break
        self.hypotheses.release_sources(step.row.name)
        return bases

    def _diagnose(self, bases: list[Evidence]) -> Diagnosis:
        for evidence in bases:
            if not evidence.has_right_size and evidence.is_only_rounding:
                return Diagnosis(self.search.catalog.wrong_length(evidence.reading), evidence)
        return self.search.diagnose(bases)

    def _after_a_fault(self, step: Step, evidence: Evidence, inherited: Finding) -> Row:
        """A layer that cannot be recomputed has no known origin, unless it repeats the fault."""
        diagnosis = self.search.repeat(evidence)
        self.hypotheses.hold_wrong(
            step.row.name, diagnosis or Diagnosis(inherited, evidence), is_harmless=False
        )
        self._blames[step.row.name] = inherited
        return replace(step.row, finding=diagnosis.finding if diagnosis else None, symptom=describe(evidence))

    def _diagnosed(
        self, step: Step, diagnosis: Diagnosis, inherited: Finding | None, is_from_the_dump: bool
    ) -> Row:
        row, evidence, finding = step.row, diagnosis.evidence, diagnosis.finding
        is_harmless = self._is_harmless(finding)
        if inherited and not self._is_harmless(inherited) and is_harmless and is_from_the_dump:
            return self._inheriting(step, inherited)
        output = diagnosis.trial.output if diagnosis.trial else None
        self._blame(
            step, finding, changes_size=output is not None and output.size != step.reading.expected_size
        )
        if row.match:
            return row
        own = measure(evidence.output, step.reading, self.tolerance)
        if inherited and own.match:
            return self._inheriting(step, inherited if is_harmless else self._blames[row.name])
        if own.first and own.first.index < (first := int(evidence.faulty.argmax())):
            own = replace(own, first=wrong_value(first, evidence.output, step.reading))
        is_own = row.name in self.hypotheses.sources or not inherited
        return replace(
            row,
            origin="own" if is_own else None,
            finding=finding,
            own_difference=own,
            symptom=describe(evidence),
        )

    def _blame(self, step: Step, finding: Finding, *, changes_size: bool) -> None:
        blame = replace(finding, layer=step.row.layer) if finding.layer is None else finding
        self._blames[step.row.name] = blame
        if self.joined and (changes_size or step.reading.is_short):
            self._displaced_by = blame

    def _inheriting(self, step: Step, blame: Finding) -> Row:
        row, difference = step.row, step.row.difference
        self._blames[row.name] = blame
        if row.match:
            return row
        symptom = f"{difference.mismatches:,} of {difference.values:,} values are wrong"
        if blame.layer not in (None, row.layer):
            symptom += f", by an error inherited from layer {blame.layer}"
        return replace(
            row, origin="inherited", finding=blame, symptom=describe_length(step.reading) or symptom
        )


def _too_large(step: Step, catalog: Catalog) -> Row:
    """A search takes many times the memory of its layer, and so long an array is usually several layers."""
    row, difference = step.row, step.row.difference
    if row.match:
        return row
    if difference.mismatches == max(difference.values - difference.found, 0):
        return replace(
            row,
            origin="own",
            finding=catalog.wrong_length(step.reading),
            symptom=describe_length(step.reading),
        )
    explanation = (
        f"No cause is sought in more than {_MOST_VALUES:,} values. --model splits a dump into layers."
    )
    symptom = f"{difference.mismatches:,} of {difference.values:,} values are wrong"
    return replace(row, origin="own", finding=Finding("unknown", explanation, None), symptom=symptom)
