"""Update rules: from a gradient and its history to the amount taken off the weights."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ...network import Array


@dataclass(frozen=True)
class Rule(ABC):
    """``memory`` is the share of the squared gradients' history that stays at each step."""

    momentum: float = 0.0
    memory: float = 0.999
    epsilon: float = 1e-8

    histories: ClassVar[int] = 1

    @property
    def name(self) -> str:
        return type(self).__name__

    @abstractmethod
    def change(self, g: Array, history: Array, rate: float, count: int) -> Array:
        """Update ``history`` (one row for each kind) in place. ``count`` is 1 at the first update."""


def _blend(average: Array, kept: float, new: Array) -> None:
    average *= kept
    average += (1 - kept) * new


class Momentum(Rule):
    """Darknet's descent. The rate is outside the history, so a drop takes hold at once."""

    def change(self, g: Array, history: Array, rate: float, count: int) -> Array:
        (h,) = history
        h *= self.momentum
        h += g
        return rate * h


class Sgd(Rule):
    """Caffe's descent. The rate is inside the history."""

    def change(self, g: Array, history: Array, rate: float, count: int) -> Array:
        (h,) = history
        h *= self.momentum
        h += rate * g
        return h


class Nesterov(Sgd):
    def change(self, g: Array, history: Array, rate: float, count: int) -> Array:
        before = self.momentum * history[0]
        return (1 + self.momentum) * super().change(g, history, rate, count) - before


class AdaGrad(Rule):
    def change(self, g: Array, history: Array, rate: float, count: int) -> Array:
        (h,) = history
        h += g * g
        return rate * g / (np.sqrt(h) + self.epsilon)


class RmsProp(Rule):
    def change(self, g: Array, history: Array, rate: float, count: int) -> Array:
        (h,) = history
        _blend(h, self.memory, g * g)
        return rate * g / (np.sqrt(h) + self.epsilon)


class AdaDelta(Rule):
    histories = 2

    def change(self, g: Array, history: Array, rate: float, count: int) -> Array:
        h, v = history
        _blend(h, self.momentum, g * g)
        step = g * np.sqrt((v + self.epsilon) / (h + self.epsilon))
        _blend(v, self.momentum, step * step)
        return rate * step


class Adam(Rule):
    """Caffe's form, which adds epsilon before correcting the second moment's bias."""

    histories = 2

    def change(self, g: Array, history: Array, rate: float, count: int) -> Array:
        h, v = history
        _blend(h, self.momentum, g)
        _blend(v, self.memory, g * g)
        warmth = math.sqrt(1 - self.memory**count)
        return rate * warmth / (1 - self.momentum**count) * h / (np.sqrt(v) + self._guard(warmth))

    def _guard(self, warmth: float) -> float:
        return self.epsilon


class CorrectedAdam(Adam):
    """Darknet's form, which adds epsilon after the correction."""

    def _guard(self, warmth: float) -> float:
        return self.epsilon * warmth
