"""What the network tells about the arrays that a dump of it may hold."""

import numpy as np

from ...network import Inputs, Layer, Network, Tensor, run_layers
from ...network.running import fit_inputs
from ..naming import pick_layers
from ..result import DumpLayer
from .fitting import Fit, Slot, fit_one
from .sources import Source


class Model:
    """``picked`` are the layers that the user listed, if any."""

    def __init__(self, network: Network, inputs: Inputs | None, layers: str | None) -> None:
        self.network, self.inputs = network, inputs
        self.picked = pick_layers(network, layers) if layers else None
        first = network.inputs[0]
        self._batch = first.shape[0] if inputs is None else len(fit_inputs(network, inputs)[first.name])

    def adopt_batch(self, source: Source, tensor: Tensor) -> None:
        """With no inputs to say so, a recorded shape tells how many images there are."""
        shape = source.load().shape
        follows_batch = tensor.shape[0] == self.network.inputs[0].shape[0]
        if self.inputs is None and shape and shape[0] and shape[1:] == tensor.shape[1:] and follows_batch:
            self._batch = shape[0]

    def slot(self, tensor: Tensor) -> Slot:
        follows_batch = tensor.shape[0] == self.network.inputs[0].shape[0]
        return Slot(tensor.name, (self._batch, *tensor.shape[1:]) if follows_batch else tensor.shape, tensor)

    def fit(self, source: Source, layer: Layer) -> Fit:
        return fit_one(source.load(), self.slot(layer), source.options)

    def resembles(self, found: DumpLayer) -> bool:
        """Whether the values are near those of the layer that they were taken for."""
        if self.inputs is None or not self.network.has_weights:
            return False
        outputs = run_layers(self.network, self.inputs)
        layer, output = next(pair for pair in outputs if pair[0] is found.tensor)
        expected, values = layer.decode(output).astype(np.float64), found.values
        if expected.shape != values.shape:
            return False
        usable = np.isfinite(values) & np.isfinite(expected)
        errors = np.abs(values[usable] - expected[usable])
        return bool(usable.any() and np.median(errors) < 0.1 * np.abs(expected[usable]).mean())
