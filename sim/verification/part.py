"""The layers of a model that a design computes, as a network of their own."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice

import numpy as np

from ...golden.dumps import pick_layers
from ...golden.errors import Macc9Error, brief_names
from ...golden.network import Array, Inputs, Layer, Network, Tensor, run_layers
from ...golden.network.running import blank_inputs, encode_inputs, with_batch
from .design import Frame, Values

_KEPT_VALUES = 1 << 27


@dataclass(frozen=True, eq=False)
class Part:
    """``network`` has a batch of one frame."""

    network: Network
    layers: tuple[Layer, ...]

    @classmethod
    def of(cls, network: Network, layers: str | None) -> "Part":
        if not network.has_weights:
            raise Macc9Error(f"{network.source} has no weights. Give its weights file too")
        network = with_batch(network, blank_inputs(network, 1))
        chosen = set(network.layers if layers is None else pick_layers(network, layers))
        return cls(network, tuple(layer for layer in network.layers if layer in chosen))

    @cached_property
    def inputs(self) -> list[Tensor]:
        own = {layer.name for layer in self.layers}
        read = {name for layer in self.layers for name in layer.inputs} - own
        return [tensor for name, tensor in self.network.tensors.items() if name in read]

    @cached_property
    def outputs(self) -> list[Layer]:
        if self.layers == self.network.layers:
            return list(self.network.outputs)
        read = {name for layer in self.layers for name in layer.inputs}
        return [layer for layer in self.layers if layer.name not in read]

    @property
    def macs(self) -> int:
        return sum(map(self.network.macs, self.layers))

    def tensors(self, inputs: Values) -> dict[str, Array]:
        """The inputs and every layer's output, as codes where the model has them."""
        values = {tensor.name: inputs[tensor.name] for tensor in self.inputs}
        with np.errstate(all="ignore"):
            for layer in self.layers:
                values[layer.name] = layer.operation.forward(*(values[name] for name in layer.inputs))
        return values

    def frame(self, name: str, inputs: Values) -> Frame:
        return Frame(
            brief_names(name),
            _FrameValues(self, {tensor.name: inputs[tensor.name] for tensor in self.inputs}),
        )

    @cached_property
    def outputs_of(self) -> Callable[["_FrameValues"], dict[str, Array]]:
        """Only the latest are kept, so that a folder of pictures does not fill the memory."""

        @lru_cache(maxsize=max(_KEPT_VALUES // sum(math.prod(layer.shape) for layer in self.outputs), 4))
        def compute(frame: _FrameValues) -> dict[str, Array]:
            values = self.tensors(frame.inputs)
            return {layer.name: values[layer.name] for layer in self.outputs}

        return compute

    def frames_from(self, name: str, inputs: Inputs) -> list[Frame]:
        """A frame for each image in ``inputs``, which are those of the whole network."""
        values = encode_inputs(self.network, inputs)
        needed = max((tensor.index + 1 for tensor in self.inputs if isinstance(tensor, Layer)), default=0)
        wanted = {tensor.name for tensor in self.inputs}
        earlier = islice(run_layers(self.network, inputs), needed)
        values |= {layer.name: output for layer, output in earlier if layer.name in wanted}
        count = len(values[self.inputs[0].name])
        return [
            self.frame(
                name if count == 1 else f"{name}[{n}]", {key: values[key][n : n + 1] for key in wanted}
            )
            for n in range(count)
        ]


@dataclass(frozen=True, eq=False)
class _FrameValues:
    part: Part
    inputs: Mapping[str, Array]

    def __getitem__(self, name: str) -> Array:
        return self.inputs[name] if name in self.inputs else self.part.outputs_of(self)[name]
