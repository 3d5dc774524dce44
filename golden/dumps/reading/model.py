"""What the network tells about the arrays that a dump of it may hold."""

import numpy as np

from ...network import Inputs, Layer, Network, Tensor, run_layers
from ...network.running import fit_inputs
from ..naming import blob_stems, identifier, layers_by_name, name_key, pick_names
from ..result import DumpLayer
from .fitting import Fit, Slot, fit_one
from .sources import STAGES, Source


class Model:
    """``blobs`` are the layers and what is hidden in them. ``picked`` are those that the user listed."""

    def __init__(self, network: Network, inputs: Inputs | None, layers: str | None) -> None:
        self.network, self.inputs = network, inputs
        self.blobs = layers_by_name(network)
        self.picked = pick_names(network, layers) if layers else []
        self.layers_by_kind: dict[str, list[Layer]] = {}
        for layer in network.layers:
            self.layers_by_kind.setdefault(layer.kind, []).append(layer)
        self._by_stem = {stem: name for name, stem in blob_stems(network).items() if name in self.blobs}
        self._by_key: dict[str, set[str]] = {}
        for stem, name in self._by_stem.items():
            for spelling in (stem, name):
                self._by_key.setdefault(name_key(spelling), set()).add(name)
        for alias, name in network.aliases.items():
            self._by_key.setdefault(name_key(alias), set()).add(name)
        # A tensor that is no map is stored alike in every layout, so it is said to have that of the maps.
        self._map_axes = next((one.axes for one in network.tensors.values() if one.axes), ())
        first = network.inputs[0]
        self._batch = first.shape[0] if inputs is None else len(fit_inputs(network, inputs)[first.name])

    def find(self, name: str) -> str | None:
        """The blob, input or inner stage that ``name`` spells, as it is or as a file name can."""
        owner, _, stage = name.rpartition(".")
        if name in self.blobs or (owner if stage in STAGES else name) in self.network.tensors:
            return name
        if stem := self._by_stem.get(identifier(name)):
            return stem
        found, *others = self._by_key.get(name_key(name), [None])
        # Where the model only numbers its layers, layer1 may count in another way than our layer_01.
        is_count = isinstance(self.network.layers[0].label, int) and not identifier(name).lower().startswith(
            found or ""
        )
        return None if others or is_count else found

    def owner(self, name: str) -> Tensor:
        """The tensor whose shape a result of :meth:`find` has."""
        tensors = self.network.tensors
        return (
            self.network.parts.get(name)
            or self.blobs.get(name)
            or tensors.get(name)
            or tensors[name.rpartition(".")[0]]
        )

    def adopt_batch(self, source: Source, name: str) -> None:
        """With no inputs to say so, a recorded shape tells how many images there are."""
        shape, own = source.load().shape, self.owner(name).shape
        follows_batch = own[0] == self.network.inputs[0].shape[0]
        if self.inputs is None and shape and shape[0] and shape[1:] == own[1:] and follows_batch:
            self._batch = shape[0]

    def slot(self, name: str) -> Slot:
        owner = self.owner(name)
        follows_batch = owner.shape[0] == self.network.inputs[0].shape[0]
        shape = (self._batch, *owner.shape[1:]) if follows_batch else owner.shape
        tensor = owner if owner.name == name else None
        is_extra = not isinstance(tensor, Layer) or name in self.network.parts
        return Slot(
            name, shape, tensor, is_extra=is_extra, axes=owner.axes or self._map_axes * (len(shape) != 4)
        )

    def fit(self, source: Source, name: str) -> Fit:
        return fit_one(source.load(), self.slot(name), source.options)

    def resembles(self, found: DumpLayer) -> bool:
        """Whether the values are near those of the layer that they were taken for."""
        if self.inputs is None or not self.network.has_weights or found.tensor is None:
            return False
        outputs = run_layers(self.network, self.inputs)
        layer, output = next(pair for pair in outputs if pair[0] is found.tensor)
        expected, values = layer.decode(output).astype(np.float64), found.values
        if expected.shape != values.shape:
            return False
        usable = np.isfinite(values) & np.isfinite(expected)
        errors = np.abs(values[usable] - expected[usable])
        return bool(usable.any() and np.median(errors) < 0.1 * np.abs(expected[usable]).mean())
