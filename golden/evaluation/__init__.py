"""Scoring a network on labelled images. See docs/quantization.md."""

from .classes import class_count, with_class_names
from .precision import DetectionScore
from .scoring import ClassificationScore, Evaluation, evaluate

__all__ = [
    "ClassificationScore",
    "DetectionScore",
    "Evaluation",
    "class_count",
    "evaluate",
    "with_class_names",
]
