"""What a loss is, and the losses of classifiers and regressors."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..errors import Macc9Error
from ..layers import Softmax
from ..layers.softmax import softmax
from ..network import Array, Shape, format_shape

LEAST_PROBABILITY = np.finfo(np.float32).tiny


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


def _surprise(x: Array, axis: int) -> Array:
    """``-log(softmax(x))``, which does not overflow where the softmax reaches 0."""
    shifted = x - x.max(axis, keepdims=True)
    return np.log(np.exp(shifted).sum(axis, keepdims=True)) - shifted


@dataclass(frozen=True, eq=False, kw_only=True)
class ValueLoss(Loss):
    """A loss whose truth has a value for each output. A lone class number stands for its one-hot row."""

    def checked(self, truth: Array) -> Array:
        if truth.size == self.classes:
            return truth.ravel()
        if truth.size != 1:
            raise Macc9Error(f"expected {self.classes} values or a class, found {format_shape(truth.shape)}")
        check_classes(truth.ravel(), self.classes)
        return (np.arange(self.classes) == truth.item()).astype(np.float32)


@dataclass(frozen=True, eq=False, kw_only=True)
class CrossEntropy(ValueLoss):
    """Darknet's ``[softmax]``: summed over images, and blind to the temperature on the way back."""

    softmax: Softmax

    def score(self, x: Array, truth: Array, seen: int) -> Score:
        runs = x.reshape(len(x), self.softmax.groups, -1) / np.float32(self.softmax.temperature)
        cost = _surprise(runs, -1).reshape(truth.shape)[truth != 0].sum()
        return Score(float(cost), (self.softmax.forward(x) - truth).reshape(x.shape))


@dataclass(frozen=True, eq=False, kw_only=True)
class Distance(ValueLoss):
    """Darknet's ``[cost]``. After a ``softmax`` it compares the shares, and passes through unchanged."""

    kind: Literal["sse", "l1", "smooth"] = "sse"
    scale: float = 1.0
    softmax: Softmax | None = None

    def score(self, x: Array, truth: Array, seen: int) -> Score:
        error = (x if self.softmax is None else self.softmax.forward(x)).reshape(truth.shape) - truth
        size = np.abs(error)
        if self.kind == "l1":
            cost, gradient = size, np.sign(error)
        elif self.kind == "smooth":
            cost, gradient = np.where(size < 1, size * size, 2 * size - 1), error.clip(-1, 1)
        else:
            cost, gradient = size * size, error
        return Score(float(cost.sum()), (self.scale * gradient).reshape(x.shape))


@dataclass(frozen=True, eq=False, kw_only=True)
class Euclidean(ValueLoss):
    """Caffe's EuclideanLoss: half the squared distance, averaged over images."""

    def score(self, x: Array, truth: Array, seen: int) -> Score:
        error = x - truth.reshape(x.shape)
        return Score(float((error * error).sum()) / (2 * len(x)), error / len(x))


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelLoss(Loss):
    """A Caffe layer whose truth is a class for each position along the axes other than ``axis``."""

    axis: int = 1
    ignore_label: int | None = None

    @property
    def classes(self) -> int:
        return self.shape[self.axis - 1]

    def checked(self, truth: Array) -> Array:
        labels, count = truth.ravel(), math.prod(self.shape) // self.classes
        if len(labels) != count:
            raise Macc9Error(f"expected {count} class number(s), found {format_shape(truth.shape)}")
        check_classes(labels[labels != self.ignore_label], self.classes)
        return labels

    def rows(self, x: Array, truth: Array) -> tuple[Array, Array, Array]:
        """Scores as (position, class), the positions that count, and their classes."""
        (counted,) = np.nonzero(truth.ravel() != self.ignore_label)
        scores = np.moveaxis(x, self.axis, -1).reshape(-1, self.classes)
        return scores, counted, truth.ravel()[counted].astype(np.intp)


@dataclass(frozen=True, eq=False, kw_only=True)
class SoftmaxWithLoss(LabelLoss):
    normalization: str = "VALID"

    def score(self, x: Array, truth: Array, seen: int) -> Score:
        scores, counted, labels = self.rows(x, truth)
        counts = {"FULL": len(scores), "VALID": len(counted), "BATCH_SIZE": math.prod(x.shape[: self.axis])}
        divisor = max(1, counts.get(self.normalization, 1))
        surprise = _surprise(scores, -1)[counted, labels]
        gradient = np.zeros(scores.shape, np.float32)
        gradient[counted] = softmax(scores[counted])
        gradient[counted, labels] -= 1
        unmoved = np.moveaxis(gradient.reshape(np.moveaxis(x, self.axis, -1).shape), -1, self.axis)
        capped = np.minimum(surprise, -np.log(LEAST_PROBABILITY))
        return Score(
            float(capped.sum()) / divisor, unmoved / divisor, uncapped=float(surprise.sum()) / divisor
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Accuracy(LabelLoss):
    """The share of labels among the ``top_k`` scores. Of equal scores the higher class ranks first."""

    top_k: int = 1

    def score(self, x: Array, truth: Array, seen: int) -> Score:
        scores, counted, labels = self.rows(x, truth)
        own, later = scores[counted, labels, None], np.arange(self.classes) > labels[:, None]
        ahead = np.where(later, scores[counted] >= own, scores[counted] > own).sum(axis=1)
        return Score(int((ahead < self.top_k).sum()) / max(1, len(labels)))
