"""What the design's later layers may have read, given what its dump shows.

A wrong layer may have been wrong in the design, so that the next layer read the wrong values, or only
in the dump, as with another layout. Both hypotheses are kept, and each layer is recomputed under both.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from ...network import Array, Layer, Network, Tensor
from ..replay.segment import IMPOSSIBLE, Segment, hidden_path
from .conclusion import Diagnosis

# The share of a layer's rounding noise by which the design's intact copy may differ from ours.
_INTACT_UNCERTAINTY = 1 / 8


@dataclass(eq=False)
class Hypothesis:
    """What the design had in each dumped tensor, and by how much that may be off."""

    values: dict[str, Array]
    uncertainty: dict[str, float] = field(default_factory=dict)

    def hold(self, name: str, values: Array, uncertainty: float = 0.0) -> None:
        self.values[name], self.uncertainty[name] = values, uncertainty


class Hypotheses:
    """``sources`` has each ``dumped`` layer that can be recomputed, with the dumped ones that it reads."""

    def __init__(self, network: Network | None, inputs: Mapping[str, Array], dumped: Collection[str]) -> None:
        self._as_dumped, self._intact = Hypothesis(dict(inputs)), Hypothesis(dict(inputs))
        self._paths = dict(_runnable_paths(network, inputs, dumped)) if network else {}
        self.sources = {
            name: sorted(
                {
                    source
                    for step in path
                    if isinstance(step, Layer)
                    for source in step.inputs
                    if source in dumped
                }
            )
            for name, path in self._paths.items()
        }
        self._readers = Counter(source for sources in self.sources.values() for source in sources)

    def segments(self, name: str) -> Iterator[Segment]:
        """The way to a layer under each hypothesis, or none if a source is missing."""
        dumped, intact = self._as_dumped, self._intact
        if all(source in intact.values for source in self.sources[name]):
            agree = all(intact.values[source] is dumped.values[source] for source in self.sources[name])
            for hypothesis in [dumped] if agree else [dumped, intact]:
                with suppress(*IMPOSSIBLE):
                    yield Segment.along(self._paths[name], hypothesis.values, hypothesis.uncertainty)

    def release_sources(self, name: str) -> None:
        for source in self.sources.get(name, ()):
            self._readers[source] -= 1
            if self._readers[source] == 0:
                self._as_dumped.values.pop(source, None)
                self._intact.values.pop(source, None)

    def hold_right(self, name: str, values: Array) -> None:
        self._as_dumped.hold(name, values)
        self._intact.hold(name, values)

    def hold_wrong(self, name: str, diagnosis: Diagnosis, is_harmless: bool) -> None:
        evidence, trial = diagnosis.evidence, diagnosis.trial
        reading, right = evidence.reading, (trial.segment if trial else evidence.segment).last.output
        model = trial.output if trial else None
        if model is None or model.ndim != right.ndim or np.ma.is_masked(model):
            model = right
        # Our own value is better than the dump's where the dump only has it to some digits, or not at all.
        ours, common = np.ma.getdata(model).ravel(), min(model.size, reading.size)
        differs = ~reading.agrees(ours[:common])
        if reading.is_blank is not None:
            differs &= ~reading.is_blank[:common]
        values = ours.astype(np.float64)
        np.copyto(values[:common], reading.values[:common], where=differs)
        dumped, uncertainty = (
            evidence.site.passed_on(values.reshape(model.shape)),
            evidence.printing * differs.any(),
        )
        self._as_dumped.hold(name, dumped, uncertainty)
        if is_harmless:
            self._intact.hold(name, dumped, uncertainty)
        else:
            is_exact = evidence.in_codes or (model is not right and not differs.any())
            self._intact.hold(name, right, 0.0 if is_exact else _INTACT_UNCERTAINTY * evidence.largest_noise)


def _runnable_paths(
    network: Network, inputs: Collection[str], dumped: Collection[str]
) -> Iterator[tuple[str, list[Tensor]]]:
    def can_run(tensor: Tensor) -> bool:
        if isinstance(tensor, Layer):
            return network.has_weights or tensor.operation.moves_values
        return tensor.name in inputs

    for layer in network.layers:
        if layer.name in dumped and all(map(can_run, path := hidden_path(network, layer, dumped))):
            yield layer.name, path
