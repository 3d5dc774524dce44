"""One mini-batch through the graph: forward, the losses, and back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...errors import errors_at
from ...network import Array, Layer, Network, Tensor
from ...network.operation import Trace, Training
from ..losses.loss import Loss, Score
from .recipe import Key, Recipe
from .straight_through import StraightThrough


def layers_before(network: Network, losses: Sequence[Loss]) -> list[Layer]:
    """The layers on which the losses depend, in running order."""
    needed = {loss.source for loss in losses}
    for layer in reversed(network.layers):
        if layer.name in needed:
            needed.update(layer.inputs)
    return [layer for layer in network.layers if layer.name in needed]


def score_all(
    network: Network, losses: Sequence[Loss], values: Mapping[str, Array], truth: Array, seen: int
) -> list[Score]:
    sources = (network.tensors[loss.source].decode(values[loss.source]) for loss in losses)
    return [
        loss.score(np.asarray(x, np.float32), truth, seen) for loss, x in zip(losses, sources, strict=True)
    ]


def _unrounded(tensor: Tensor, values: Mapping[str, Array]) -> Array | None:
    if isinstance(tensor, Layer) and isinstance(tensor.operation, StraightThrough):
        return tensor.operation.unrounded(*(values[name] for name in tensor.inputs))
    return None


def _place(layer: Layer) -> str:
    return f"{layer.origin}: layer {layer.label}".removeprefix(": ")


class Pass:
    """Runs forward when made. Tensors may be codes; gradients are always those of real values."""

    def __init__(
        self,
        network: Network,
        recipe: Recipe,
        images: Array,
        truth: Array,
        seen: int,
        random: np.random.Generator,
    ) -> None:
        learning = {key[0] for one in recipe.parameters if one.rate for key in (one.key, *one.twins)}
        values = {network.inputs[0].name: network.inputs[0].encode(images)}
        self.statistics: dict[Key, Array] = {}
        self._losses = recipe.losses
        self._traces: dict[str, tuple[Layer, Trace]] = {}
        for layer in layers_before(network, recipe.losses):
            training = Training(random, needs_input_gradient=not self._traces.keys().isdisjoint(layer.inputs))
            with errors_at(_place(layer)):
                trace = layer.operation.trace(training, *(values[name] for name in layer.inputs))
            values[layer.name] = trace.output
            self.statistics |= {(layer.name, path): array for path, array in trace.statistics.items()}
            if (training.needs_input_gradient or layer.name in learning) and layer.name not in recipe.stopped:
                self._traces[layer.name] = layer, trace
        self.scores = score_all(network, recipe.losses, values, truth, seen)
        for index, loss in enumerate(recipe.losses):
            # A target between two codes would pull a rounded output back and forth across their edge.
            if (x := _unrounded(network.tensors[loss.source], values)) is not None:
                self.scores[index] = replace(self.scores[index], gradient=loss.score(x, truth, seen).gradient)

    def backward(self) -> Iterable[tuple[Key, Array]]:
        """Each parameter's gradient, last layer first. A layer's tensors are dropped as it is passed."""
        gradients: dict[str, Array] = {}

        def add(name: str, gradient: Array | None) -> None:
            if gradient is not None and name in self._traces:
                gradients[name] = gradients[name] + gradient if name in gradients else gradient

        for loss, score in zip(self._losses, self.scores, strict=True):
            if loss.weight and score.gradient is not None:
                add(loss.source, score.gradient * np.float32(loss.weight))
        while self._traces:
            name, (layer, trace) = self._traces.popitem()
            if name in gradients:
                with errors_at(_place(layer)):
                    found = trace.backward(gradients.pop(name))
                for source, gradient in zip(layer.inputs, found.inputs, strict=True):
                    add(source, gradient)
                yield from (((name, path), gradient) for path, gradient in found.parameters.items())
