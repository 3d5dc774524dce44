"""How the output tensor of an imported detector holds its boxes."""

from dataclasses import dataclass

import numpy as np

from ..errors import Macc9Error, shorten
from ..layers import Suppression
from ..layers.boxes import to_centres
from ..network import Array, Layer, Network, format_shape

LAYOUTS = ("yolox", "yolov5", "yolov8", "pose", "end2end")
STRIDES = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32), (4, 8, 16, 32, 64))
ANCHORS_PER_CELL = 3
BOX, END_TO_END_COLUMNS = 4, 6
# An end-to-end output does not tell how many classes there are.
OPEN_CLASSES = 1000
# Centres lie all over the picture. If none is further out than this, they are not in pixels.
LARGEST_FRACTION = 4


@dataclass(frozen=True)
class OutputLayout:
    """A table with a row for each box or, if it ``is_transposed``, a column. ``size`` is the input's."""

    name: str
    classes: int
    size: tuple[int, ...]
    is_transposed: bool = False
    strides: tuple[int, ...] = ()
    background_class = None

    @property
    def suppression(self) -> Suppression | None:
        return (
            None if self.name == "end2end" else Suppression(0.7 if self.name in ("yolov8", "pose") else 0.45)
        )

    def _from_grid(self, raw: Array) -> Array:
        """YOLOX gives offsets from each cell and logarithms of sizes, both in strides."""
        grids = [np.indices(_grid(self.size, stride))[::-1].reshape(2, -1).T for stride in self.strides]
        strides = np.repeat(self.strides, list(map(len, grids)))[:, None]
        return (
            np.hstack([raw[:, :2] + np.concatenate(grids), np.exp(raw[:, 2:].astype(np.float64))]) * strides
        )

    def candidates(self, output: Array) -> tuple[Array, Array]:
        """As :meth:`Head.candidates`. A box has only its best class, as in these models' own programs."""
        rows = output.T if self.is_transposed else output
        boxes = rows[:, :BOX]
        if self.name == "end2end":
            boxes, best, classes = to_centres(boxes), rows[:, BOX], np.rint(rows[:, BOX + 1])
        else:
            has_objectness = self.name in ("yolox", "yolov5")
            each = rows[:, BOX + has_objectness :][:, : self.classes]
            best, classes = each.max(axis=1) * (rows[:, BOX] if has_objectness else 1), each.argmax(axis=1)
        if self.name == "yolox" and np.median(boxes[:, :2]) < LARGEST_FRACTION:
            boxes = self._from_grid(boxes)
        if not np.abs(boxes[:, :2]).max() < LARGEST_FRACTION:
            boxes = boxes / (self.size[::-1] * 2)
        scores = np.where(classes[:, None] == np.arange(self.classes), best[:, None], 0)
        return boxes.astype(np.float32), scores


def _grid(size: tuple[int, ...], stride: int) -> tuple[int, int]:
    return -(-size[0] // stride), -(-size[1] // stride)


def _strides(count: float, size: tuple[int, ...]) -> tuple[int, ...]:
    """Those whose grids have ``count`` cells together."""
    return next((one for one in STRIDES if sum(np.prod(_grid(size, stride)) for stride in one) == count), ())


def _recognize(shape: tuple[int, ...], size: tuple[int, ...], known_classes: int, masks: int) -> str:
    rows, columns = shape
    if _strides(columns, size):
        return "yolov8"
    if _strides(rows, size):
        return "yolov8" if known_classes and columns == BOX + known_classes + masks else "yolox"
    if _strides(rows / ANCHORS_PER_CELL, size):
        return "yolov5"
    return "end2end" if columns == END_TO_END_COLUMNS + masks else ""


def _layout(network: Network, table: Layer) -> OutputLayout | None:
    size, shape, known = network.inputs[0].shape[2:], table.shape[1:], len(network.class_names)
    # A segmentation model also gives a stack of masks, and each box has a weight for each.
    maps = [layer.shape[1] for layer in network.outputs if len(layer.shape) == 4]
    masks = maps[0] if len(maps) == 1 else 0
    if not (name := network.output_layout or _recognize(shape, size, known, masks)):
        return None
    if name == "end2end":
        is_transposed = False
    else:
        cells = ANCHORS_PER_CELL if name == "yolov5" else 1
        fits = [bool(_strides(count / cells, size)) for count in shape]
        is_transposed = fits[1] if any(fits) else shape[0] < shape[1]
    count, columns = shape[::-1] if is_transposed else shape
    classes = columns - BOX - masks - (name in ("yolox", "yolov5"))
    if name == "end2end":
        classes = (known or OPEN_CLASSES) * (columns >= END_TO_END_COLUMNS)
    elif name == "pose":
        classes = min(classes, known or 1)
    strides = _strides(count, size)
    if classes < 1 or (name == "yolox" and not strides):
        return None
    return OutputLayout(name, classes, size, is_transposed, strides)


def find_layout(network: Network) -> tuple[Layer, OutputLayout] | None:
    """The layout that the network states, or else the one that fits an imported model's output."""
    stated = network.output_layout
    if stated == "obb":
        raise Macc9Error(f"{network.source}: this model gives rotated boxes, which are not supported")
    if stated and stated not in LAYOUTS:
        raise Macc9Error(f"there is no output layout {shorten(stated)}. Choose from {', '.join(LAYOUTS)}")
    tables = [layer for layer in network.outputs if len(layer.shape) == 3]
    is_possible = len(tables) == 1 and len(network.inputs[0].shape) == 4 and (stated or network.output_names)
    if is_possible and (layout := _layout(network, tables[0])):
        return tables[0], layout
    if stated:
        shapes = " and ".join(format_shape(layer.shape) for layer in network.outputs)
        raise Macc9Error(
            f"{network.source}: its output is {shapes}, which is not the layout {stated}. Choose another "
            "--head, or leave it out"
        )
    return None
