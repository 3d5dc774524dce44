"""The one trainer: forward, backward, update."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from ...errors import Macc9Error
from ...network import Array, Network
from ...network.parameters import parameters, with_weights
from ..losses.loss import Score
from ..streams import Stream, random_stream
from .passes import Pass
from .recipe import Key, Parameter, Recipe

DIVERGED_RATIO = 1000
# Updates go a block at a time, so that their temporaries stay in cache.
UPDATE_BLOCK = 1 << 15


class DivergenceError(Macc9Error):
    """The loss or the weights ran away."""


class Source(Protocol):
    size: int

    def batch(self, first: int, count: int) -> tuple[Array, Array]:
        """Images and truth from place ``first`` of an endless stream. The same call gives the same result."""


@dataclass
class State:
    """All that changes in training.

    ``seen`` counts images over the weights' whole life, and sets the rate. ``updates`` counts the
    steps since ``history`` began, and sets the place in the data.
    """

    arrays: dict[Key, Array]
    history: dict[Key, Array] = field(default_factory=dict)
    seen: int = 0
    updates: int = 0

    @classmethod
    def of(cls, network: Network, seen: int = 0) -> "State":
        arrays = {
            (layer.name, path): np.array(array, order="C")
            for layer in network.layers
            for path, array in parameters(layer.operation).items()
        }
        return cls(arrays, seen=seen)

    def restore(self, other: "State") -> None:
        """In place, so that shared arrays stay shared."""
        for own, others in ((self.arrays, other.arrays), (self.history, other.history)):
            for key, array in own.items():
                array[...] = others[key]
        self.seen, self.updates = other.seen, other.updates

    def apply_to(self, network: Network) -> Network:
        """``network`` with these arrays, which later steps change in place."""
        by_layer: dict[str, dict[str, Array]] = {}
        for (name, path), array in self.arrays.items():
            by_layer.setdefault(name, {})[path] = array
        return with_weights(network, by_layer)


@dataclass(frozen=True)
class Step:
    """``number`` counts from 1. ``scores`` has a row for each mini-batch and a column for each loss."""

    number: int
    loss: float
    rate: float
    scores: Sequence[Sequence[Score]]


class Trainer:
    """``prepare`` turns the current network into the one that runs, as quantisation does."""

    def __init__(
        self,
        network: Network,
        recipe: Recipe,
        source: Source,
        state: State,
        *,
        seed: int = 0,
        prepare: Callable[[Network], Network] = lambda network: network,
    ) -> None:
        self.recipe, self.source, self.state, self.seed = recipe, source, state, seed
        self._network, self._prepare = network, prepare
        self._limit: float | None = None
        self._last_batch: tuple[Array, Array] | None = None
        for one in recipe.parameters:
            array = state.arrays[one.key]
            state.arrays |= dict.fromkeys(one.twins, array)
            state.history.setdefault(one.key, np.zeros((recipe.rule.histories, array.size), np.float32))

    @property
    def network(self) -> Network:
        return self.state.apply_to(self._network)

    @property
    def finished(self) -> int:
        """Steps so far, as the schedule counts them."""
        return self.state.seen // self.recipe.batch

    def run_pass(self, index: int = 0, network: Network | None = None) -> Pass:
        """The forward pass of a mini-batch of the next step. It leaves the state as it is."""
        size = self.recipe.mini_batch
        self._last_batch = self.source.batch(self.state.updates * self.recipe.batch + index * size, size)
        return self._forward(network or self._prepare(self.network), self._last_batch, index)

    def _forward(self, network: Network, batch: tuple[Array, Array], index: int) -> Pass:
        seen = self.state.seen + (index + 1) * self.recipe.mini_batch
        random = random_stream(self.seed, Stream.DROPOUT, self.state.updates * self.recipe.passes + index)
        with np.errstate(all="ignore"):
            return Pass(network, self.recipe, *batch, seen, random)

    def step(self) -> Step:
        gradients: dict[Key, Array] = {}
        scores, network = [], self._prepare(self.network)
        with np.errstate(all="ignore"):
            for index in range(self.recipe.passes):
                done = self.run_pass(index, network)
                self._check_loss(done.scores)
                scores.append(done.scores)
                for key, gradient in done.backward():
                    if key in gradients:
                        gradients[key] += gradient
                    else:
                        gradients[key] = gradient
                for key, array in done.statistics.items():
                    self.state.arrays[key][...] = array
            rate = self.recipe.schedule(self.finished)
            self._update(gradients, rate)
        self.state.seen += self.recipe.batch
        self.state.updates += 1
        return Step(self.finished, sum(map(self._loss, scores)) / len(scores), rate, scores)

    def _loss(self, scores: Sequence[Score], *, uncapped: bool = False) -> float:
        """What a step's loss would be if every mini-batch scored so."""
        costs = (one.uncapped if uncapped and one.uncapped is not None else one.cost for one in scores)
        total = sum(loss.weight * cost for loss, cost in zip(self.recipe.losses, costs, strict=True))
        return total * self.recipe.passes / self.recipe.cost_divisor

    def check(self) -> None:
        """Raise :class:`DivergenceError` unless the weights are worth keeping."""
        if not all(np.isfinite(array).all() for array in self.state.arrays.values()):
            raise DivergenceError(f"training diverged at step {self.finished}: weights are NaN or infinite")
        if self._last_batch is not None:
            self._check_loss(self._forward(self._prepare(self.network), self._last_batch, 0).scores)

    def _check_loss(self, scores: Sequence[Score]) -> None:
        loss = self._loss(scores, uncapped=True)
        if self._limit is None:
            self._limit = DIVERGED_RATIO * max(1.0, loss)
        if not math.isfinite(loss) or loss > self._limit:
            raise DivergenceError(f"training diverged after step {self.finished}: the loss is {loss:g}")

    def _update(self, gradients: Mapping[Key, Array], rate: float) -> None:
        recipe = self.recipe
        totals = {
            one.key: total for one in recipe.parameters if (total := _total(one, gradients)) is not None
        }
        scale = 1 / recipe.divisor
        if recipe.clip is not None:
            norm = math.sqrt(sum(float(np.vdot(total, total)) for total in totals.values()))
            scale *= recipe.clip / norm if norm > recipe.clip else 1
        for one in recipe.parameters:
            weights, history = self.state.arrays[one.key].reshape(-1), self.state.history[one.key]
            total = totals[one.key] if one.key in totals else np.zeros_like(weights)
            decay = recipe.weight_decay * one.decay
            for start in range(0, len(weights), UPDATE_BLOCK):
                block = slice(start, start + UPDATE_BLOCK)
                w, g = weights[block], total[block] * scale
                if decay:
                    g += decay * (np.sign(w) if recipe.l1 else w)
                w -= recipe.rule.change(g, history[:, block], rate * one.rate, self.state.updates + 1)


def _total(parameter: Parameter, gradients: Mapping[Key, Array]) -> Array | None:
    parts = [gradients[key].reshape(-1) for key in (parameter.key, *parameter.twins) if key in gradients]
    return sum(parts[1:], parts[0]) if parts and parameter.rate else None
