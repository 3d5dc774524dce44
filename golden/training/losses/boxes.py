"""The losses of Darknet's detection heads.

As there, ``delta`` is the target less the output, times a scale, and the cost is its sum of squares.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from ...errors import Macc9Error
from ...layers import GridDetection, Head, Region, Yolo
from ...layers.boxes import iou, to_corners
from ...layers.heads import CLASSES, OBJECTNESS, WIDTH, AnchorHead
from ...network import Array, format_shape
from .loss import Loss, Score, check_classes

BOX = slice(0, 4)
CLASS = 4
PRIOR_IMAGES, PRIOR_SCALE = 12_800, 0.01
LARGEST_SIDE = 2
LEAST_GRID_BOX = 0.005
SMALL_FORCED_AREA = 0.1

Slots = tuple[Array, ...]


def _iou(a: Array, b: Array) -> Array:
    return iou(to_corners(a), to_corners(b))


def _mean(values: Array) -> float:
    return float(values.mean()) if values.size else math.nan


def _cost(delta: Array) -> float:
    return float(np.vdot(delta, delta))


@dataclass(frozen=True, eq=False, kw_only=True)
class BoxLoss(Loss):
    head: Head
    object_scale: float = 1.0
    noobject_scale: float = 1.0
    class_scale: float = 1.0
    coord_scale: float = 1.0
    rescore: bool = False

    @property
    def classes(self) -> int:
        return self.head.classes

    @abstractmethod
    def from_boxes(self, boxes: Array) -> Array:
        """One image's truth, from rows of x, y, width, height and class."""


@dataclass(frozen=True, eq=False, kw_only=True)
class AnchorLoss(BoxLoss):
    """Truth is rows of x, y, width, height and class; x = 0 ends them.

    A slot is an (image, anchor, row, column). One whose box overlaps a truth by more than
    ``ignore_above`` is not told that it is empty.
    """

    head: AnchorHead
    ignore_above: float = 0.5

    @property
    def truth_form(self) -> str:
        return "boxes"

    def from_boxes(self, boxes: Array) -> Array:
        return boxes

    def checked(self, truth: Array) -> Array:
        if truth.size % 5 or (truth.ndim > 1 and truth.shape[-1] != 5):
            raise Macc9Error(
                f"expected rows of x, y, width, height, class, found {format_shape(truth.shape)}"
            )
        rows = truth.reshape(-1, 5)
        rows = rows[np.logical_and.accumulate(rows[:, 0] != 0)]
        check_classes(rows[:, CLASS], self.classes)
        centres, sides = rows[:, :2], rows[:, 2:4]
        wrong = ((centres < 0) | (centres > 1) | (sides <= 0) | (sides > LARGEST_SIDE)).any(axis=1)
        if wrong.any():
            found = " ".join(f"{value:g}" for value in rows[wrong][0, BOX])
            raise Macc9Error(f"expected x, y, width and height as fractions of the image, found {found}")
        return rows

    def _by_slot(self, tensor: Array) -> Array:
        return np.moveaxis(self.head.entries(tensor), 0, -1)

    def _boxes(self, p: Array, sizes: Array) -> Array:
        rows, columns = p.shape[2:4]
        boxes = np.empty((*p.shape[:4], 4), np.float32)
        boxes[..., 0] = (np.arange(columns, dtype=np.float32) + p[..., 0]) / columns
        boxes[..., 1] = (np.arange(rows, dtype=np.float32)[:, None] + p[..., 1]) / rows
        boxes[..., 2:] = self._growth(p[..., WIDTH:OBJECTNESS]) * sizes[:, None, None]
        return boxes

    def _growth(self, raw: Array) -> Array:
        """A box's size over its anchor's."""
        return np.exp(raw)

    def _raw(self, growth: Array) -> Array:
        return np.log(growth)

    def _objects(self, truth: Array) -> tuple[Array, Array, Array, Array]:
        """Every truth in order, with its image, row and column."""
        image, index = np.nonzero(truth[..., 0])
        objects, grid = truth[image, index], np.array(self.shape[:0:-1], np.float32)
        column, row = np.minimum(objects[:, :2] * grid, grid - 1).astype(np.intp).T
        return objects, image, row, column

    def _best_truths(self, boxes: Array, truth: Array) -> tuple[Array, Array]:
        """For each slot, its largest overlap with a truth, and that truth's index."""
        best, index = np.zeros(boxes.shape[:4], np.float32), np.zeros(boxes.shape[:4], np.intp)
        corners = to_corners(boxes)
        for number in range(truth.shape[1]):
            (images,) = np.nonzero(truth[:, number, 0])
            overlap = iou(corners[images], to_corners(truth[images, number, None, None, None, BOX]))
            index[images] = np.where(overlap > best[images], number, index[images])
            best[images] = np.maximum(overlap, best[images])
        return best, index

    def _pull(
        self, delta: Array, p: Array, slots: Slots, objects: Array, sizes: Array, goal: Array | float
    ) -> None:
        """Set these slots' box and objectness. Of several objects in one slot, the last stays."""
        _, anchor, row, column = slots
        offsets = objects[:, :2] * np.array(self.shape[:0:-1], np.float32) - np.stack([column, row], axis=1)
        target = np.concatenate([offsets, self._raw(objects[:, 2:4] / sizes[anchor])], axis=1)
        scale = self.coord_scale * (2 - objects[:, 2:3] * objects[:, 3:4])
        delta[..., BOX][slots] = scale * (target - p[slots][:, BOX])
        delta[..., OBJECTNESS][slots] = self.object_scale * (goal - p[slots][:, OBJECTNESS])

    def _label(self, delta: Array, p: Array, slots: Slots, objects: Array, *, exclusive: bool) -> None:
        """Set these slots' classes. A slot keeps those of all its objects unless they are ``exclusive``."""
        own = (*slots, objects[:, CLASS].astype(np.intp))
        shares, delta = p[..., CLASSES], delta[..., CLASSES]
        if exclusive:
            delta[slots] = self.class_scale * ((np.arange(self.classes) == own[-1][:, None]) - shares[slots])
        else:
            delta[slots] = -self.class_scale * shares[slots]
            delta[own] = self.class_scale * (1 - shares[own])

    def _averages(self, p: Array, slots: Slots, objects: Array, overlap: Array) -> str:
        own = p[..., CLASSES][(*slots, objects[:, CLASS].astype(np.intp))]
        return (
            f"Avg IOU: {_mean(overlap):f}, Class: {_mean(own):f}, Obj: {_mean(p[..., OBJECTNESS][slots]):f}, "
            f"No Obj: {_mean(p[..., OBJECTNESS]):f}"
        )


def _size_overlaps(objects: Array, sizes: Array) -> Array:
    """IoU of each object with boxes of ``sizes`` (anchor, 2) or (object, anchor, 2) on the same centre."""
    own = objects[:, None, 2:4]
    shared = np.minimum(own, sizes).prod(axis=-1)
    return shared / (own.prod(axis=-1) + sizes.prod(axis=-1) - shared)


@dataclass(frozen=True, eq=False, kw_only=True)
class RegionLoss(AnchorLoss):
    head: Region
    bias_match: bool = False

    def score(self, x: Array, truth: Array, seen: int) -> Score:
        flat_delta = np.zeros(x.shape, np.float32)
        p, delta = self._by_slot(replace(self.head, cells_first=False).forward(x)), self._by_slot(flat_delta)
        sizes = self.head.anchors / np.array(self.shape[:0:-1], np.float32)
        boxes = self._boxes(p, sizes)
        empty = self._best_truths(boxes, truth)[0] <= self.ignore_above
        delta[..., OBJECTNESS] = -self.noobject_scale * p[..., OBJECTNESS] * empty
        if seen < PRIOR_IMAGES:
            delta[..., BOX] = PRIOR_SCALE * (np.array([0.5, 0.5, 0, 0], np.float32) - p[..., BOX])

        objects, image, row, column = self._objects(truth)
        candidates = sizes if self.bias_match else boxes[image, :, row, column, 2:]
        slots = image, _size_overlaps(objects, candidates).argmax(axis=1), row, column
        overlap = _iou(boxes[slots], objects[:, BOX])
        self._pull(delta, p, slots, objects, sizes, overlap if self.rescore else 1.0)
        self._label(delta, p, slots, objects, exclusive=self.head.softmax)

        cost = _cost(flat_delta)
        for entry in (0, 1, OBJECTNESS):
            delta[..., entry] *= p[..., entry] * (1 - p[..., entry])
        recall = f"Avg Recall: {_mean(overlap > 0.5):f},  count: {len(objects)}"
        return Score(cost, -flat_delta, f"Region {self._averages(p, slots, objects, overlap)}, {recall}")


@dataclass(frozen=True, eq=False, kw_only=True)
class YoloLoss(AnchorLoss):
    """A truth belongs to the best of ``all_anchors``, and is trained here if ``mask`` has that one."""

    head: Yolo
    all_anchors: Array
    mask: tuple[int, ...]
    truth_above: float = 1.0
    index: int = 0

    def _growth(self, raw: Array) -> Array:
        return 4 * raw * raw if self.head.new_coords else np.exp(raw)

    def _raw(self, growth: Array) -> Array:
        return np.sqrt(growth / 4) if self.head.new_coords else np.log(growth)

    def score(self, x: Array, truth: Array, seen: int) -> Score:
        flat_delta = np.zeros(x.shape, np.float32)
        p, delta = self._by_slot(self.head.forward(x)), self._by_slot(flat_delta)
        extent = np.array(self.head.input_size[::-1], np.float32)
        sizes = self.head.anchors / extent
        boxes = self._boxes(p, sizes)
        best, nearest = self._best_truths(boxes, truth)
        delta[..., OBJECTNESS] = -p[..., OBJECTNESS] * (best <= self.ignore_above)
        close: Slots = np.nonzero(best > self.truth_above)
        close_objects = truth[close[0], nearest[close]]

        objects, image, row, column = self._objects(truth)
        in_mask = _size_overlaps(objects, self.all_anchors / extent).argmax(axis=1)[:, None] == self.mask
        ours = in_mask.any(axis=1)
        objects, slots = objects[ours], (image[ours], in_mask.argmax(axis=1)[ours], row[ours], column[ours])
        all_slots = tuple(map(np.concatenate, zip(close, slots, strict=True)))
        all_objects = np.concatenate([close_objects, objects])
        self._pull(delta, p, all_slots, all_objects, sizes, 1.0)
        self._label(delta, p, all_slots, all_objects, exclusive=False)

        overlap = _iou(boxes[slots], objects[:, BOX])
        recall = f".5R: {_mean(overlap > 0.5):f}, .75R: {_mean(overlap > 0.75):f},  count: {len(objects)}"
        summary = f"Region {self.index} {self._averages(p, slots, objects, overlap)}, {recall}"
        return Score(_cost(flat_delta), -flat_delta, summary)


@dataclass(frozen=True, eq=False, kw_only=True)
class GridLoss(BoxLoss):
    """YOLOv1. Each cell's truth is a flag, one-hot classes, x and y in the cell, width and height."""

    head: GridDetection
    forced: bool = False

    @property
    def truth_form(self) -> str:
        return f"{self.head.side**2} cells of a flag, {self.classes} classes and a box"

    def from_boxes(self, boxes: Array) -> Array:
        side = self.head.side
        cells = np.zeros((side, side, self.classes + 5), np.float32)
        for x, y, width, height, label in boxes:
            row, column = min(int(y * side), side - 1), min(int(x * side), side - 1)
            cell = cells[row, column]
            if not cell[0] and min(width, height) >= LEAST_GRID_BOX:
                cell[[0, 1 + int(label)]] = 1
                cell[-4:] = x * side - column, y * side - row, width, height
        return cells.reshape(side * side, -1)

    def checked(self, truth: Array) -> Array:
        cells, values = self.head.side**2, self.classes + 5
        if truth.size != cells * values:
            found = format_shape(truth.shape)
            raise Macc9Error(f"expected {self.truth_form} ({cells}x{values}), found {found}")
        if (wrong := truth[(truth < 0) | (truth > LARGEST_SIDE)]).size:
            raise Macc9Error(f"expected flags, one-hot classes and boxes as fractions, found {wrong[0]:g}")
        return truth.reshape(cells, values)

    def score(self, x: Array, truth: Array, seen: int) -> Score:
        head, output = self.head, self.head.forward(x)
        delta = np.zeros_like(output)
        classes, confidences, raw = head.parts(output)
        class_delta, confidence_delta, box_delta = head.parts(delta)
        confidence_delta[...] = -self.noobject_scale * confidences

        cells = np.nonzero(truth[..., 0])
        labels, target = truth[cells][:, 1:-4], truth[cells][:, -4:]
        class_delta[cells] = self.class_scale * (labels - classes[cells])
        shrink = np.array([head.side, head.side, 1, 1], np.float32)
        boxes, wanted = raw[cells] / shrink, target[:, None] / shrink
        if head.sqrt:
            boxes[..., 2:] **= 2
            target[:, 2:] **= 0.5
        overlaps, distances = _iou(boxes, wanted), ((boxes - wanted) ** 2).sum(axis=-1)
        best = np.where(overlaps.max(axis=1) > 0, overlaps.argmax(axis=1), distances.argmin(axis=1))
        if self.forced:
            best = np.minimum(wanted[:, 0, 2:].prod(axis=1) < SMALL_FORCED_AREA, head.boxes_per_cell - 1)
        slots, overlap = (*cells, best), overlaps[np.arange(len(best)), best]
        confidence_delta[slots] = self.object_scale * ((overlap if self.rescore else 1) - confidences[slots])
        box_delta[slots] = self.coord_scale * (target - raw[slots])

        summary = (
            f"Detection Avg IOU: {_mean(overlap):f}, Pos Cat: {_mean(classes[cells][labels != 0]):f}, "
            f"All Cat: {_mean(classes[cells]):f}, Pos Obj: {_mean(confidences[slots]):f}, "
            f"Any Obj: {_mean(confidences):f}, count: {len(best)}"
        )
        return Score(_cost(delta), -delta.reshape(x.shape), summary)
