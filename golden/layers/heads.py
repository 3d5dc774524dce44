"""YOLO's three heads: what each outputs, and the boxes that its output stands for."""

import math
from abc import abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar, cast

import numpy as np

from ..errors import Macc9Error
from ..network import Action, Array, Operation, Shape, format_shape
from .activation import Activation, logistic, wide
from .softmax import softmax

X, Y, WIDTH, HEIGHT, OBJECTNESS = range(5)
CLASSES = slice(5, None)


@dataclass(frozen=True)
class Suppression:
    """A box removes a weaker one of its class if their overlap is above ``limit``.

    Overlap is IoU, less ``(d²/c²) ** distance_power`` where that is given.
    """

    limit: float = 0.45
    distance_power: float | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Head(Operation):
    """A layer whose output describes objects. ``suppression`` is None if it has done its own."""

    action = Action.DETECT

    classes: int
    suppression: Suppression | None = field(default_factory=Suppression)

    @property
    def background_class(self) -> int | None:
        """The class that stands for no object, if there is one."""
        return None

    @abstractmethod
    def candidates(self, output: Array) -> tuple[Array, Array]:
        """For one image's output, without a batch axis: boxes (n, 4) and class scores (n, classes).

        A box is centre x, centre y, width and height, as fractions of the network's input.
        """


@dataclass(frozen=True, eq=False, kw_only=True)
class AnchorHead(Head):
    """A grid in which each cell has, for each anchor: x, y, width, height, objectness, classes.

    ``anchors`` is (n, 2): the widths and heights that this head predicts from.
    """

    scores_classes_apart = False
    entries_before_classes: ClassVar[tuple[int, ...]] = (X, Y, WIDTH, HEIGHT, OBJECTNESS)

    anchors: Array
    sigmoid: Activation = field(default_factory=lambda: Activation("logistic"))

    def output_shape(self, *shapes: Shape) -> Shape:
        (shape,) = shapes
        count, others = len(self.anchors), len(self.entries_before_classes)
        expected = count * (self.classes + others)
        if len(shape) != 4 or shape[1] != expected:
            raise Macc9Error(
                f"expected filters={expected} in the layer before, for {count} anchors x "
                f"({self.classes} classes + {others}), found {shape[1]}"
            )
        return shape

    def entries(self, x: Array) -> Array:
        """A view of (..., channels, rows, columns) as (entry, ..., anchor, rows, columns)."""
        return np.moveaxis(x.reshape(*x.shape[:-3], len(self.anchors), -1, *x.shape[-2:]), -3, 0)

    def _candidates(self, entries: Array, x: Array, y: Array, sizes: Array) -> tuple[Array, Array]:
        rows, columns = entries.shape[-2:]
        centre_x = (np.arange(columns, dtype=np.float32) + x) / np.float32(columns)
        centre_y = (np.arange(rows, dtype=np.float32)[:, None] + y) / np.float32(rows)
        boxes = np.stack([centre_x, centre_y, *sizes.astype(np.float32)])
        scores = entries[OBJECTNESS] * entries[CLASSES]
        by_cell = (2, 3, 1, 0)
        return boxes.transpose(by_cell).reshape(-1, 4), scores.transpose(by_cell).reshape(-1, self.classes)

    def _sizes(self, factors: Array, extent: tuple[int, ...]) -> Array:
        """Widths and heights as fractions, for anchors measured on a map of ``extent`` (rows, columns)."""
        return factors * self.anchors.T[:, :, None, None] / np.reshape(extent[::-1], (2, 1, 1, 1))

    def describe(self) -> str:
        return f"{len(self.anchors)} anchors, {self.classes} classes"


@dataclass(frozen=True, eq=False, kw_only=True)
class Region(AnchorHead):
    """The YOLOv2 head. Anchors are in cells.

    With ``cells_first`` the output is (rows, columns, anchor x entry) and x, y stay raw, as do the
    classes without ``softmax``. Otherwise it keeps its shape and those pass through the sigmoid.
    A box whose objectness is below ``least_objectness`` scores 0.
    """

    softmax: bool = False
    cells_first: bool = False
    least_objectness: float = 0.0

    @property
    def kind(self) -> str:
        return "region"

    def output_shape(self, *shapes: Shape) -> Shape:
        batch, channels, rows, columns = super().output_shape(*shapes)
        return (batch, rows, columns, channels) if self.cells_first else (batch, channels, rows, columns)

    def reference(self, *inputs: Array) -> Array:
        output = inputs[0].copy()
        entries = self.entries(output)
        entries[OBJECTNESS] = self.sigmoid.reference(entries[OBJECTNESS])
        if self.softmax:
            entries[CLASSES] = softmax(entries[CLASSES], axis=0)
        if self.cells_first:
            return np.ascontiguousarray(output.transpose(0, 2, 3, 1))
        entries[:WIDTH] = logistic(entries[:WIDTH])
        if not self.softmax:
            entries[CLASSES] = logistic(entries[CLASSES])
        return output

    def candidates(self, output: Array) -> tuple[Array, Array]:
        entries = self.entries(output.transpose(2, 0, 1) if self.cells_first else output)
        x, y = self.sigmoid.reference(entries[:WIDTH]) if self.cells_first else entries[:WIDTH]
        sizes = self._sizes(np.exp(wide(entries[WIDTH:OBJECTNESS])), entries.shape[-2:])
        if self.least_objectness:
            entries = entries.copy()
            entries[OBJECTNESS][entries[OBJECTNESS] < self.least_objectness] = 0
        return self._candidates(entries, x, y, sizes)


@dataclass(frozen=True, eq=False, kw_only=True)
class Yolo(AnchorHead):
    """The head of YOLOv3 and later. Anchors are in pixels of an input of ``input_size`` (rows, columns).

    With ``new_coords`` the layer before has applied the sigmoid, and sizes are squares, not powers.
    """

    scores_classes_apart = True

    input_size: tuple[int, int]
    scale_x_y: float = 1.0
    new_coords: bool = False

    @property
    def kind(self) -> str:
        return "yolo"

    @property
    def maps_values(self) -> bool:
        return True

    def reference(self, *inputs: Array) -> Array:
        output = inputs[0].copy()
        entries = self.entries(output)
        if not self.new_coords:
            entries[:WIDTH] = self.sigmoid.reference(entries[:WIDTH])
            entries[OBJECTNESS:] = self.sigmoid.reference(entries[OBJECTNESS:])
        if self.scale_x_y != 1:
            scale = np.float32(self.scale_x_y)
            entries[:WIDTH] = entries[:WIDTH] * scale - (scale - 1) / 2
        return output

    def candidates(self, output: Array) -> tuple[Array, Array]:
        entries = self.entries(output)
        raw = entries[WIDTH:OBJECTNESS]
        factors = raw * raw * 4 if self.new_coords else np.exp(wide(raw))
        return self._candidates(entries, entries[X], entries[Y], self._sizes(factors, self.input_size))


@dataclass(frozen=True, eq=False, kw_only=True)
class GridDetection(Head):
    """The YOLOv1 head: for ``side``² cells, all classes, then all confidences, then all boxes."""

    side: int
    boxes_per_cell: int
    softmax: bool = False
    sqrt: bool = False

    @property
    def kind(self) -> str:
        return "detection"

    def output_shape(self, *shapes: Shape) -> Shape:
        (shape,) = shapes
        expected = self.side**2 * (self.classes + 5 * self.boxes_per_cell)
        if math.prod(shape[1:]) != expected:
            raise Macc9Error(
                f"expected output={expected} in the layer before, for {self.side}x{self.side} cells x "
                f"({self.classes} classes + {self.boxes_per_cell} boxes x 5), found {format_shape(shape[1:])}"
            )
        return shape[0], expected

    def parts(self, output: Array) -> tuple[Array, Array, Array]:
        """Views of classes (..., cell, class), confidences (..., cell, box), boxes (..., cell, box, 4)."""
        cells = self.side**2
        cuts = [cells * self.classes, cells * (self.classes + self.boxes_per_cell)]
        classes, confidences, boxes = np.split(output, cuts, axis=-1)
        by_cell = (*output.shape[:-1], cells, -1)
        return classes.reshape(by_cell), confidences.reshape(by_cell), boxes.reshape(*by_cell, 4)

    def reference(self, *inputs: Array) -> Array:
        output = inputs[0].reshape(len(inputs[0]), -1).copy()
        if self.softmax:
            classes = self.parts(output)[0]
            classes[...] = softmax(classes)
        return output

    def candidates(self, output: Array) -> tuple[Array, Array]:
        classes, confidences, raw = self.parts(output)
        row, column = np.divmod(np.arange(self.side**2, dtype=np.float32), self.side)
        centres = (raw[..., :2] + np.stack([column, row], axis=-1)[:, None]) / np.float32(self.side)
        sizes = raw[..., 2:] ** 2 if self.sqrt else raw[..., 2:]
        scores = confidences[:, :, None] * classes[:, None, :]
        return np.concatenate([centres, sizes], axis=-1).reshape(-1, 4), scores.reshape(-1, self.classes)

    def describe(self) -> str:
        return f"{self.side}x{self.side} cells, {self.classes} classes"


def as_head(operation: Operation) -> Head | None:
    """The head that ``operation`` is, or wraps."""
    return cast(Head, operation.core) if operation.core.action is Action.DETECT else None


def as_anchor_head(operation: Operation) -> AnchorHead | None:
    return cast(AnchorHead, operation.core) if hasattr(as_head(operation), "anchors") else None
