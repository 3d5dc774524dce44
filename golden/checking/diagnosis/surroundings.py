"""The rest of the network and of the dump, for faults that take their values from another layer."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from ...network import Array, Layer, Network
from ..measuring.reading import Reading
from ..replay.segment import IMPOSSIBLE, Segment, hidden_path
from ..replay.site import passed_on

_MOST_TENSORS = 6


@dataclass(frozen=True, eq=False)
class Surroundings:
    """``inputs`` are the network's real inputs, and ``readings`` the dumped layers."""

    network: Network | None = None
    inputs: Mapping[str, Array] = field(default_factory=dict)
    readings: Mapping[str, Reading] = field(default_factory=dict)

    def layers_near(self, name: str) -> list[Layer]:
        """The other layers, nearest first, and of two equally near the earlier."""
        layers = self.network.layers if self.network else ()
        here = next((layer.index for layer in layers if layer.name == name), 0)
        return sorted(
            (one for one in layers if one.name != name), key=lambda one: abs(one.index - here + 0.25)
        )

    def earlier_tensors(self, name: str, size: int | None = None) -> Iterator[tuple[Layer, Array]]:
        """The nearest layers before ``name``, as the design had them. ``size`` is of one image."""
        here = self.network.tensors.get(name) if self.network else None
        if not isinstance(here, Layer):
            return
        earlier = [one for one in self.layers_near(name) if one.index < here.index]
        alike = [one for one in earlier if size in (None, math.prod(one.shape[1:]))]
        for layer in alike[:_MOST_TENSORS]:
            try:
                yield layer, self._values(layer)
            except (*IMPOSSIBLE, KeyError):
                continue

    def _values(self, layer: Layer) -> Array:
        assert self.network is not None
        if reading := self.readings.get(layer.name):
            return passed_on(
                reading.values.reshape(reading.shape), layer.encoding.format if layer.encoding else None
            )
        path = hidden_path(self.network, layer, self.readings)
        if any(isinstance(one, Layer) and self.network.macs(one) for one in path):
            raise ValueError("too much to compute")
        sources = {name for one in path if isinstance(one, Layer) for name in one.inputs}
        dumped = {
            one.name: self._values(one)
            for one in self.network.layers
            if one.name in sources & {*self.readings}
        }
        return Segment.along(path, {**self.inputs, **dumped}, {}).last.output
