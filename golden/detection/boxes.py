"""Overlap of boxes, and greedy non-maximum suppression. Boxes here are (..., 4) arrays."""

import numpy as np

from ..network import Array


def to_corners(boxes: Array) -> Array:
    """From centre and size to left, top, right, bottom."""
    centres, halves = boxes[..., :2], boxes[..., 2:] / 2
    return np.concatenate([centres - halves, centres + halves], axis=-1)


def to_centres(corners: Array) -> Array:
    low, high = corners[..., :2], corners[..., 2:]
    return np.concatenate([(low + high) / 2, high - low], axis=-1)


def iou(a: Array, b: Array) -> Array:
    """Intersection over union of corner boxes, broadcast; 0 unless they share an area."""
    width = np.minimum(a[..., 2], b[..., 2]) - np.maximum(a[..., 0], b[..., 0])
    height = np.minimum(a[..., 3], b[..., 3]) - np.maximum(a[..., 1], b[..., 1])
    with np.errstate(all="ignore"):
        shared = width * height
        area_a, area_b = ((box[..., 2] - box[..., 0]) * (box[..., 3] - box[..., 1]) for box in (a, b))
        return np.where((width > 0) & (height > 0), shared / (area_a + area_b - shared), 0)


def distance_iou(a: Array, b: Array, power: float) -> Array:
    """IoU less ``(d²/c²) ** power``: d joins the centres, c is the diagonal of the enclosing box."""
    with np.errstate(all="ignore"):
        gap = (a[..., :2] + a[..., 2:] - b[..., :2] - b[..., 2:]) / 2
        span = np.maximum(a[..., 2:], b[..., 2:]) - np.minimum(a[..., :2], b[..., :2])
        diagonal = (span**2).sum(-1)
        return iou(a, b) - np.where(diagonal > 0, ((gap**2).sum(-1) / diagonal) ** power, 0)


def ranked_above(scores: Array, threshold: float) -> Array:
    """Indices of the scores above ``threshold``, best first; of equal scores, the lower index first."""
    (above,) = np.nonzero(scores > threshold)
    return above[np.argsort(-scores[above], kind="stable")]


def suppress(corners: Array, limit: float, distance_power: float | None = None) -> Array:
    """Indices of the boxes, given best first, that overlap no earlier survivor by more than ``limit``."""
    kept, waiting = [], np.arange(len(corners))
    while waiting.size:
        best, waiting = waiting[0], waiting[1:]
        kept.append(best)
        pair = corners[best], corners[waiting]
        overlap = iou(*pair) if distance_power is None else distance_iou(*pair, distance_power)
        waiting = waiting[~(overlap > limit)]
    return np.array(kept, np.intp)
