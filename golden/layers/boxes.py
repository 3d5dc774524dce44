"""Overlap of boxes, and greedy non-maximum suppression. Boxes here are (..., 4) arrays."""

import numpy as np

from ..network import Array

BOXES_AT_ONCE = 96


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


def ranked_above(scores: Array, threshold: float, count: int | None = None) -> Array:
    """Indices of the ``count`` best scores above ``threshold``, best first; in a tie, the lower index."""
    (above,) = np.nonzero(scores > threshold)
    if count is not None and count < len(above):
        passing = scores[above]
        above = above[passing >= np.partition(passing, -count)[-count]] if count else above[:0]
    return above[np.argsort(-scores[above], kind="stable")[:count]]


def _unopposed(conflicts: Array) -> list[int]:
    """Greedy choice from a square matrix that says which box would remove which."""
    chosen, removed = [], 0
    for index, row in enumerate(np.packbits(conflicts, axis=1, bitorder="little")):
        if not removed >> index & 1:
            chosen.append(index)
            removed |= int.from_bytes(row.tobytes(), "little")
    return chosen


def suppress(corners: Array, limit: float, distance_power: float | None = None, *, eta: float = 1.0) -> Array:
    """Indices of the boxes, given best first, that overlap no earlier survivor by more than ``limit``.

    While it is above 0.5, the limit is multiplied by ``eta`` after each survivor, as in SSD.
    """

    def overlaps(first: Array, second: Array) -> Array:
        pair = corners[first, None], np.asfortranarray(corners[second])
        return iou(*pair) if distance_power is None else distance_iou(*pair, distance_power)

    kept: list[int] = []
    waiting, worst = np.arange(len(corners)), np.full(len(corners), -np.inf, corners.dtype)
    while waiting.size:
        adapting = eta < 1 and limit > 0.5
        step = 1 if adapting else BOXES_AT_ONCE
        block, waiting, worst = waiting[:step], waiting[step:], worst[step:]
        survivors = block[_unopposed(overlaps(block, block) > limit)]
        kept.extend(survivors.tolist())
        if adapting:
            limit = float(np.float32(limit) * np.float32(eta))
        if waiting.size:
            worst = np.fmax(worst, np.fmax.reduce(overlaps(survivors, waiting)))
            waiting, worst = waiting[worst <= limit], worst[worst <= limit]
    return np.array(kept, np.intp)
