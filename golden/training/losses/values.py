"""The losses of classifiers and regressors."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...errors import Macc9Error
from ...layers import Softmax, SoftmaxLoss
from ...layers.scoring import Judge
from ...network import Array, format_shape
from .loss import Loss, Score, check_classes


def _surprise(x: Array, axis: int) -> Array:
    """``-log(softmax(x))``, which does not overflow where the softmax reaches 0."""
    shifted = x - x.max(axis, keepdims=True)
    return np.log(np.exp(shifted).sum(axis, keepdims=True)) - shifted


@dataclass(frozen=True, eq=False, kw_only=True)
class ValueLoss(Loss):
    """A loss whose truth has a value for each output. A lone class number stands for its one-hot row."""

    @property
    def truth_form(self) -> str:
        return f"{self.classes} number(s)"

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

    def checked(self, truth: Array) -> Array:
        shares = super().checked(truth)
        if (wrong := shares[(shares < 0) | (shares > 1)]).size:
            raise Macc9Error(f"expected a share from 0 to 1 for each class, found {wrong[0]:g}")
        return shares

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
    """A figure with no gradient, such as Accuracy. The truth has a class for each position."""

    judge: Judge

    @property
    def classes(self) -> int:
        return self.shape[self.judge.axis - 1]

    @property
    def _positions(self) -> int:
        return math.prod(self.shape) // self.classes

    @property
    def truth_form(self) -> str:
        return f"{self._positions} number(s)"

    def checked(self, truth: Array) -> Array:
        labels = truth.ravel()
        if len(labels) != self._positions:
            raise Macc9Error(f"expected {self._positions} class number(s), found {format_shape(truth.shape)}")
        check_classes(labels[labels != self.judge.ignore_label], self.classes)
        return labels

    def score(self, x: Array, truth: Array, seen: int) -> Score:
        return Score(float(self.judge.forward(x, truth)))


@dataclass(frozen=True, eq=False, kw_only=True)
class SoftmaxLabelLoss(LabelLoss):
    """Caffe's SoftmaxWithLoss."""

    judge: SoftmaxLoss

    def score(self, x: Array, truth: Array, seen: int) -> Score:
        cost = self.judge.forward(x, truth)
        rows, labels = self.judge.labelled(x, truth)
        uncapped = np.take_along_axis(_surprise(rows, 1), labels, 1).sum() / self.judge.divisor(x, truth)
        gradient = self.judge.backward(np.ones_like(cost), cost, x, truth).first
        return Score(float(cost), gradient, uncapped=float(uncapped))
