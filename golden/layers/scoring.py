"""Layers that judge class scores against labels, for a network that declares its labels as an input."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..errors import Macc9Error
from ..network import Array, Operation, Shape, format_shape
from ..network.operation import Gradients
from .activation import wide
from .softmax import softmax


@dataclass(frozen=True, eq=False, kw_only=True)
class Judge(Operation):
    """Inputs are scores, with the classes on ``axis``, and one label for each other position."""

    axis: int = 1
    ignore_label: int | None = None

    def output_shape(self, *shapes: Shape) -> Shape:
        scores, labels = shapes
        count = math.prod(scores) // scores[self.axis]
        if math.prod(labels) != count:
            raise Macc9Error(f"expected {count} labels, found {format_shape(labels)}")
        return ()

    def labelled(self, scores: Array, labels: Array) -> tuple[Array, Array]:
        """Rows of scores, and a column of their labels, without the ignored ones."""
        self.output_shape(scores.shape, labels.shape)
        classes = scores.shape[self.axis]
        rows, labels = np.moveaxis(scores, self.axis, -1).reshape(-1, classes), np.trunc(labels).ravel()
        if self.ignore_label is not None:
            rows, labels = rows[labels != self.ignore_label], labels[labels != self.ignore_label]
        if (wrong := labels[~((labels >= 0) & (labels < classes))]).size:
            raise Macc9Error(f"expected labels from 0 to {classes - 1}, found {wrong[0]:g}")
        return rows, labels.astype(np.intp)[:, None]


@dataclass(frozen=True, eq=False, kw_only=True)
class SoftmaxLoss(Judge):
    """The sum of ``-ln(probability of the label)``, over the count that ``normalization`` names."""

    normalization: Literal["full", "valid", "batch_size", "none"] = "valid"

    @property
    def kind(self) -> str:
        return "softmax_loss"

    def _counted(self, labels: Array) -> Array:
        return np.asarray(np.trunc(labels) != self.ignore_label).ravel()

    def divisor(self, scores: Array, labels: Array) -> int:
        batch, valid = math.prod(scores.shape[: self.axis]), int(self._counted(labels).sum())
        return max(
            {"full": labels.size, "valid": valid, "batch_size": batch, "none": 1}[self.normalization], 1
        )

    def reference(self, *inputs: Array) -> Array:
        rows, labels = self.labelled(*inputs)
        chances = np.maximum(np.take_along_axis(softmax(rows), labels, 1), np.finfo(np.float32).tiny)
        return np.array(-np.log(wide(chances)).sum() / self.divisor(*inputs), np.float32)

    def backward(self, gradient: Array, output: Array, *inputs: Array) -> Gradients:
        rows, labels = self.labelled(*inputs)
        result = np.zeros(np.moveaxis(inputs[0], self.axis, -1).shape, np.float32)
        errors = softmax(rows) - (np.arange(rows.shape[1]) == labels)
        result.reshape(-1, rows.shape[1])[self._counted(inputs[1])] = errors
        return Gradients((np.moveaxis(result, -1, self.axis) * (gradient / self.divisor(*inputs)), None))


@dataclass(frozen=True, eq=False, kw_only=True)
class Accuracy(Judge):
    """The share of labels among the ``top_k`` scores. Of equal scores the higher class ranks first."""

    top_k: int = 1

    @property
    def kind(self) -> str:
        return "accuracy"

    def reference(self, *inputs: Array) -> Array:
        rows, labels = self.labelled(*inputs)
        own = np.take_along_axis(rows, labels, 1)
        ahead = (rows > own) | ((rows == own) & (np.arange(rows.shape[1]) > labels))
        return np.array((ahead.sum(axis=1) < self.top_k).sum() / max(len(rows), 1), np.float32)
