"""Average precision, as AlexeyAB's ``detector map`` computes it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..detection.boxes import iou, to_corners
from ..detection.objects import DEFAULT_THRESHOLD, Detection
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
    """Collects one image's detections after another."""

    def __init__(self, classes: int) -> None:
        self._objects = np.zeros(classes, np.int64)
        self._found: dict[int, list[tuple[float, bool]]] = defaultdict(list)

    def add(self, detections: Sequence[Detection], truth: Array) -> None:
        """``detections`` come best first. ``truth`` has rows of class, centre x, centre y, width, height.

        A detection goes to the object of its class that it overlaps most, and only the first one counts.
        """
        np.add.at(self._objects, truth[:, 0].astype(np.intp), 1)
        boxes = np.array([one.box for one in detections], np.float32).reshape(-1, 1, 4)
        classes = np.array([one.class_id for one in detections]).reshape(-1, 1)
        with np.errstate(invalid="ignore"):
            overlaps = np.where(classes == truth[:, 0], iou(to_corners(boxes), to_corners(truth[:, 1:])), 0)
        taken: set[int] = set()
        matched = overlaps.max(axis=1, initial=0) > MATCHING_IOU
        for one, row, near in zip(detections, overlaps, matched, strict=True):
            hit = bool(near) and int(row.argmax()) not in taken
            if hit:
                taken.add(int(row.argmax()))
            self._found[one.class_id].append((one.score, hit))

    def score(self) -> DetectionScore:
        present = np.flatnonzero(self._objects).tolist()
        ap50 = {label: _average_precision(self._found[label], self._objects[label]) for label in present}
        confident = [
            hit for found in self._found.values() for score, hit in found if score > DEFAULT_THRESHOLD
        ]
        return DetectionScore(
            map50=sum(ap50.values()) / len(self._objects),
            map50_present=sum(ap50.values()) / max(len(ap50), 1),
            ap50=ap50,
            true_positives=sum(confident),
            false_positives=len(confident) - sum(confident),
            false_negatives=int(self._objects.sum()) - sum(confident),
        )


def _average_precision(found: list[tuple[float, bool]], objects: int) -> float:
    """The area under the precision envelope. Equal scores, common in fixed point, count as one step."""
    if not found:
        return 0.0
    scores, hits = np.array(sorted(found, reverse=True)).T
    (ends,) = np.nonzero(np.diff(scores, append=-np.inf))
    correct = np.cumsum(hits)[ends]
    envelope = np.maximum.accumulate((correct / (ends + 1))[::-1])[::-1]
    return float(np.diff(correct, prepend=0) @ envelope / objects)
