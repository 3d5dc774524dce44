"""A network's layers while a reader merges them."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

from ..network import Layer, Network, Operation, Tensor


class Draft:
    """Layers that no output needs are left out. Outputs are never merged into a later layer."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.outputs = {layer.name for layer in network.outputs}
        needed = set(self.outputs)
        for layer in reversed(network.layers):
            needed.update(layer.inputs if layer.name in needed else ())
        self.layers = {layer.name: layer for layer in network.layers if layer.name in needed}
        self._readers: dict[str, set[str]] = defaultdict(set)
        for layer in self.layers.values():
            self._connect(layer)

    def __iter__(self) -> Iterator[Layer]:
        """Each layer in its present form, unless it has been merged away meanwhile."""
        return (self.layers[name] for name in list(self.layers) if name in self.layers)

    def tensor(self, name: str) -> Tensor:
        return self.layers.get(name) or self.network.tensors[name]

    def reader_names(self, name: str) -> set[str]:
        return self._readers[name]

    def sole_reader(self, layer: Layer) -> Layer | None:
        """The one layer that reads ``layer``, if nothing else needs its values."""
        names = self._readers[layer.name]
        return self.layers[min(names)] if len(names) == 1 and layer.name not in self.outputs else None

    def update(self, layer: Layer) -> Layer:
        self._disconnect(self.layers[layer.name])
        self.layers[layer.name] = layer
        self._connect(layer)
        return layer

    def merge(self, group: Sequence[Layer], operation: Operation, inputs: tuple[str, ...] = ()) -> Layer:
        """One layer for ``group``, with the name of its last. By default it reads what the first one read."""
        *inner, last = group
        for layer in inner:
            self._disconnect(self.layers.pop(layer.name))
        parts = (part for layer in inner for part in (*layer.parts, replace(layer, parts=())))
        merged = replace(
            last,
            operation=operation,
            inputs=inputs or group[0].inputs,
            parts=(*parts, *last.parts),
            origin=max(group, key=lambda layer: layer.parameter_count).origin,
            parameter_count=sum(layer.parameter_count for layer in group),
        )
        return self.update(merged)

    def finish(self, unnamed: Container[str] = ()) -> Network:
        """Inner tensors that are ``unnamed`` in the model's file stay only if another is made from them."""
        layers: list[Layer] = []
        for layer in self:
            parts: list[Layer] = []
            read: set[str] = set()
            for part in reversed(layer.parts):
                if part.name in read or part.name not in unnamed:
                    parts.append(replace(part, index=len(layers)))
                    read.update(part.inputs)
            layers.append(replace(layer, index=len(layers), parts=tuple(reversed(parts))))
        return replace(self.network, layers=tuple(layers))

    def _connect(self, layer: Layer) -> None:
        for name in layer.inputs:
            self._readers[name].add(layer.name)

    def _disconnect(self, layer: Layer) -> None:
        for name in layer.inputs:
            self._readers[name].discard(layer.name)
