"""The options of the one trainer. A cfg's ``[net]`` and a Caffe solver are both read into them."""

from collections.abc import Callable
from dataclasses import dataclass

from ..losses.loss import Loss
from .rules import Rule

LEARNED = ("weights", "bias", "scale")
"""The ends of the paths of arrays that are learned, and neither measured nor given."""

Key = tuple[str, str]
"""An array of the network: its layer's name, and its path in the operation."""

Schedule = Callable[[int], float]
"""The learning rate of the step that follows so many finished ones."""


@dataclass(frozen=True)
class Parameter:
    """An array that is updated, with its multiples of the rate and the weight decay.

    ``twins`` are other places in the network that share it.
    """

    key: Key
    rate: float = 1.0
    decay: float = 1.0
    twins: tuple[Key, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A step adds up the gradients of ``passes`` mini-batches of ``mini_batch`` images.

    It clips them to the norm ``clip``, divides them by ``divisor``, adds the weight decay and
    applies ``rule``. Its loss is the summed costs over ``cost_divisor``. No gradient reaches the
    layers named in ``stopped``, or passes through them.
    """

    mini_batch: int
    passes: int
    losses: tuple[Loss, ...]
    parameters: tuple[Parameter, ...]
    rule: Rule
    schedule: Schedule
    divisor: float
    cost_divisor: float
    weight_decay: float = 0.0
    l1: bool = False
    clip: float | None = None
    stopped: frozenset[str] = frozenset()

    @property
    def batch(self) -> int:
        return self.mini_batch * self.passes
