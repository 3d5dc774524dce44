"""Average precision, as AlexeyAB's ``detector map`` computes it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..detection.objects import DEFAULT_THRESHOLD, Detection
from ..layers.boxes import iou, to_corners
from ..network import Array

__all__ = ["DetectionScore", "DetectionTally"]

MATCHING_IOU = 0.5


@dataclass(frozen=True)
class DetectionScore:
    """``map50`` is the mean over all classes, so one with no labelled object counts as 0, as in Darknet.

    ``map50_present`` leaves those out, and ``ap50`` holds the rest. The counts are at a score of 0.25.
    """

    map50: float
    map50_present: float
    ap50: dict[int, float]
    true_positives: int
    false_positives: int
    false_negatives: int


class DetectionTally:
    """Collects one image's detections after another. ``classes`` is the divisor of the mean."""

    def __init__(self, classes: int) -> None:
        self._classes = classes
        self._objects = Counter[int]()
        self._found: dict[int, list[tuple[float, bool]]] = defaultdict(list)

    def add(self, detections: Sequence[Detection], truth: Array) -> None:
        """``detections`` come best first. ``truth`` has rows of class, centre x, centre y, width, height."""
        self._objects.update(map(int, truth[:, 0]))
        by_class = defaultdict(list)
        for one in detections:
            by_class[one.class_id].append(one)
        for label, own in by_class.items():
            hits = _hits(np.array([one.box for one in own], np.float32), truth[truth[:, 0] == label, 1:])
            self._found[label] += zip((one.score for one in own), hits.tolist(), strict=True)

    def score(self) -> DetectionScore:
        ap50 = {
            label: _average_precision(self._found[label], count)
            for label, count in sorted(self._objects.items())
        }
        confident = [
            hit for found in self._found.values() for score, hit in found if score > DEFAULT_THRESHOLD
        ]
        return DetectionScore(
            map50=sum(ap50.values()) / self._classes,
            map50_present=sum(ap50.values()) / max(len(ap50), 1),
            ap50=ap50,
            true_positives=sum(confident),
            false_positives=len(confident) - sum(confident),
            false_negatives=self._objects.total() - sum(confident),
        )


def _hits(boxes: Array, objects: Array) -> Array:
    """A box goes to the object that it overlaps most, and only an object's first box counts."""
    nearest, overlap = np.full(len(boxes), -1), np.full(len(boxes), MATCHING_IOU)
    with np.errstate(invalid="ignore"):
        corners = to_corners(boxes)
        for index, target in enumerate(to_corners(objects)):
            own = iou(corners, target)
            nearest[own > overlap] = index
            overlap = np.fmax(overlap, own)
    hits = np.zeros(len(boxes), bool)
    hits[np.unique(nearest, return_index=True)[1]] = True
    return hits & (nearest >= 0)


def _average_precision(found: list[tuple[float, bool]], objects: int) -> float:
    """The area under the precision envelope. Equal scores, common in fixed point, count as one step."""
    if not found:
        return 0.0
    scores, hits = np.array(sorted(found, reverse=True)).T
    (ends,) = np.nonzero(np.diff(scores, append=-np.inf))
    correct = np.cumsum(hits)[ends]
    envelope = np.maximum.accumulate((correct / (ends + 1))[::-1])[::-1]
    return float(np.diff(correct, prepend=0) @ envelope / objects)
