"""Scoring a network on labelled images. See docs/evaluation.md."""

from .classes import class_count, with_class_names
from .datasets import LabelledImage, find_images, read_boxes, read_classified_images, read_labelled_images
from .precision import DetectionScore, DetectionTally
from .scoring import ClassificationScore, classified_samples, score_classifiers, score_detectors

__all__ = [
    "ClassificationScore",
    "DetectionScore",
    "DetectionTally",
    "LabelledImage",
    "class_count",
    "classified_samples",
    "find_images",
    "read_boxes",
    "read_classified_images",
    "read_labelled_images",
    "score_classifiers",
    "score_detectors",
    "with_class_names",
]
