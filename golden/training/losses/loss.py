"""What a loss is."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...errors import Macc9Error
from ...network import Array, Shape


@dataclass(frozen=True)
class Score:
    """One mini-batch's ``cost``, its ``gradient`` at the loss's source, and a line for the log.

    A cost with a ceiling hides divergence, so such a loss also gives the ``uncapped`` one.
    """

    cost: float
    gradient: Array | None = None
    summary: str = ""
    uncapped: float | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Loss(ABC):
    """Compares the tensor ``source``, of ``shape`` for one image, with the truth.

    ``weight`` scales its cost and gradient. With a weight of 0 it only measures.
    """

    name: str
    source: str
    shape: Shape
    weight: float = 1.0

    @property
    def classes(self) -> int:
        return math.prod(self.shape)

    @property
    @abstractmethod
    def truth_form(self) -> str:
        """One image's truth, in words that are equal for losses that can share it."""

    @abstractmethod
    def score(self, x: Array, truth: Array, seen: int) -> Score:
        """``seen`` counts the images so far, these included."""

    @abstractmethod
    def checked(self, truth: Array) -> Array:
        """One image's truth from a file, in the form that :meth:`score` takes; or an error."""

    def from_class(self, label: int) -> Array:
        return self.checked(np.array(label, np.float32))


def check_classes(labels: Array, classes: int) -> None:
    wrong = labels[(labels < 0) | (labels >= classes) | (labels % 1 != 0)]
    if wrong.size:
        raise Macc9Error(f"expected a class from 0 to {classes - 1}, found {wrong[0]:g}")


def strictest(losses: Sequence[Loss]) -> Loss:
    """The loss that checks the truth, which all of ``losses`` share."""
    first = losses[0]
    for loss in losses:
        if loss.truth_form != first.truth_form:
            raise Macc9Error(
                f"expected one kind of truth for all losses, found {first.truth_form} for {first.name} "
                f"and {loss.truth_form} for {loss.name}"
            )
    return min(losses, key=lambda loss: loss.classes)
