"""Following a dump through the network, to tell each layer's own error from what it inherits.

A wrong layer may have been wrong in the design, so that the next layer read the wrong values, or only
in the dump, as with another layout. Both beliefs are kept, and each layer is recomputed under both.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ..network import Array, Layer, Network, Tensor
from .causes.truncated import wrong_length
from .difference import Difference, measure
from .evidence import Evidence
from .reading import Reading
from .result import Finding, Row
from .search import Diagnosis, Search
from .segment import IMPOSSIBLE, Segment, hidden_path
from .site import Site
from .symptom import describe, describe_length
from .tolerance import Tolerance
from .wording import format_layer

_INTACT_DOUBT = 1 / 8


@dataclass(eq=False)
class Belief:
    """What the design had in each dumped tensor, and by how much that may be off."""

    values: dict[str, Array]
    doubts: dict[str, float] = field(default_factory=dict)

    def hold(self, name: str, values: Array, doubt: float = 0.0) -> None:
        self.values[name], self.doubts[name] = values, doubt


class Tracer:
    """Takes the ``dumped`` layers in order. With no ``network`` or ``inputs``, it recomputes what it can.

    In a ``joined`` dump, a layer of the wrong size displaces all later ones.
    """

    def __init__(
        self,
        network: Network | None,
        inputs: Mapping[str, Array],
        dumped: Mapping[str, Tensor],
        search: Search,
        tolerance: Tolerance,
        *,
        joined: bool = False,
        is_second_dump: bool = False,
    ) -> None:
        self.search, self.tolerance, self.joined, self.is_second_dump = search, tolerance, joined, is_second_dump
        self.as_dumped, self.intact = Belief(dict(inputs)), Belief(dict(inputs))
        self.paths: dict[str, list[Tensor]] = {}
        for name, layer in dumped.items():
            if network is not None and network.has_weights and isinstance(layer, Layer):
                path = hidden_path(network, layer, dumped)
                if all(isinstance(tensor, Layer) or tensor.name in inputs for tensor in path):
                    self.paths[name] = path
        self.sources = {
            name: list(dict.fromkeys(source for step in path if isinstance(step, Layer) for source in step.inputs if source in dumped))
            for name, path in self.paths.items()
        }
        self.readers = Counter(source for sources in self.sources.values() for source in sources)
        self.blame: dict[str, Finding] = {}
        self.derailed: Finding | None = None
        self.site: Site | None = None
        """How the last layer was recomputed."""

    def follow(self, tensor: Tensor, row: Row, reading: Reading, fallback: Array | None = None) -> Row:
        """``row`` with its origin and cause. ``fallback`` is the right output, if it cannot be recomputed."""
        self.site = None
        sources = self.sources.get(row.name, list(self.blame))
        blames = [self.blame[source] for source in sources if source in self.blame]
        blame = min(blames, key=lambda finding: finding.cause == "rounding", default=None)
        if self.derailed:
            return self._inheriting(row, reading, self.derailed)
        if reading.found == 0 and reading.is_short:
            finding = wrong_length(reading, is_second_dump=False)
            self.derailed = replace(finding, layer=row.layer) if self.joined else None
            return replace(row, origin="own", finding=finding, symptom=describe_length(reading))
        bases = self._bases(tensor, reading, fallback)
        self._release(row.name)
        if not bases:
            return self._inheriting(row, reading, blame or Finding("unknown", "Its inputs are missing.", None))

        exact = next((evidence for evidence in bases if not evidence.unequal.any()), None)
        if exact and (exact.output.size == reading.found != reading.expected_size or not (reading.is_short or reading.is_long)):
            self.site = exact.site
            self.as_dumped.hold(row.name, exact.output)
            self.intact.hold(row.name, exact.output)
            return self._inheriting(row, reading, blame) if blame and row.difference.by_channel is not None else row
        is_recomputed = row.name in self.paths
        if not is_recomputed and blame and blame.cause != "rounding":
            diagnosis = self.search.repeat(bases[0])
            if diagnosis is None:
                self._believe(row.name, Diagnosis(blame, bases[0], bases[0].segment))
                return replace(row, symptom=describe(bases[0]))
        else:
            diagnosis = self._diagnose(bases, exact)
        evidence, finding = diagnosis.evidence, diagnosis.finding
        self.site = evidence.site
        self._believe(row.name, diagnosis)
        own = measure(evidence.output, reading, self.tolerance)
        is_overshadowed = finding.cause == "rounding" and blame is not None and blame.cause != "rounding"
        if is_overshadowed and evidence is not bases[0]:
            is_overshadowed = False
        if blame and is_overshadowed:
            return self._inheriting(row, reading, blame)
        self.blame[row.name] = replace(finding, layer=row.layer if finding.layer is None else finding.layer)
        changes_size = diagnosis.reproduction is not None and diagnosis.reproduction.size != reading.expected_size
        if self.joined and (changes_size or reading.is_short):
            self.derailed = self.blame[row.name]
        if row.match:
            return row
        if blame and own.match:
            return self._inheriting(row, reading, blame if finding.cause == "rounding" else self.blame[row.name])
        origin = "own" if is_recomputed or not blame else None
        return replace(row, origin=origin, finding=finding, own_difference=own, symptom=describe(evidence))

    def _bases(self, tensor: Tensor, reading: Reading, fallback: Array | None) -> list[Evidence]:
        if tensor.name not in self.paths:
            assert fallback is not None
            return [Evidence(Segment.given(tensor, fallback), reading)]
        sources = self.sources[tensor.name]
        if any(source not in self.intact.values for source in sources):
            return []
        beliefs = [self.as_dumped]
        if any(self.intact.values[source] is not self.as_dumped.values[source] for source in sources):
            beliefs.append(self.intact)
        bases = []
        for belief in beliefs:
            try:
                bases.append(Evidence(Segment.along(self.paths[tensor.name], belief.values, belief.doubts), reading))
            except IMPOSSIBLE:
                continue
            if not bases[-1].unequal.any():
                break
        return bases

    def _diagnose(self, bases: list[Evidence], exact: Evidence | None) -> Diagnosis:
        reading = bases[0].reading
        if reading.is_short or reading.is_long:
            right = exact or next((evidence for evidence in bases if evidence.is_only_rounding), None)
            if right and not (right.output.size == reading.found != reading.expected_size):
                return Diagnosis(wrong_length(reading, is_second_dump=self.is_second_dump), right, right.segment)
        return self.search.diagnose(bases)

    def _believe(self, name: str, diagnosis: Diagnosis) -> None:
        evidence, model = diagnosis.evidence, diagnosis.reproduction
        site, reading = evidence.site, evidence.reading
        right = diagnosis.segment.last.output
        if model is None or model.ndim != right.ndim or np.ma.is_masked(model):
            model = right
        # Our own value is better than the dump's where the dump only has it to some digits, or not at all.
        values, common = np.ma.getdata(model).astype(np.float64).ravel(), min(model.size, reading.size)
        differs = ~reading.agrees(np.ma.getdata(model).ravel()[:common])
        if reading.is_blank is not None:
            differs &= ~reading.is_blank[:common]
        np.copyto(values[:common], reading.values[:common], where=differs)
        dumped, doubt = site.passed_on(values.reshape(model.shape)), evidence.printing if differs.any() else 0.0
        self.as_dumped.hold(name, dumped, doubt)
        if diagnosis.finding.cause == "rounding":
            self.intact.hold(name, dumped, doubt)
        else:
            is_exact = evidence.in_codes or (model is not right and not differs.any())
            self.intact.hold(name, right, 0.0 if is_exact else _INTACT_DOUBT * evidence.largest_noise)

    def _release(self, name: str) -> None:
        self.readers.subtract(self.sources.get(name, ()))
        for source in self.sources.get(name, ()):
            if self.readers[source] == 0:
                self.as_dumped.values.pop(source, None)
                self.intact.values.pop(source, None)

    def _inheriting(self, row: Row, reading: Reading, blame: Finding) -> Row:
        self.blame[row.name] = blame
        if row.match:
            return row
        source = "" if blame.layer in (None, row.layer) else f", by an error inherited from {format_layer(blame.layer or 0)}"
        symptom = describe_length(reading) or _count(row.difference) + source
        return replace(row, origin="inherited", finding=blame, symptom=symptom)


def _count(difference: Difference) -> str:
    return f"{difference.mismatches:,} of {difference.values:,} values are wrong"
