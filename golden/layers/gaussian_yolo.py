"""The head of Gaussian YOLOv3, which also says how uncertain each box is."""

from dataclasses import dataclass

import numpy as np

from ..network import Array
from .activation import wide
from .heads import HEIGHT, OBJECTNESS, WIDTH, AnchorHead, X, Y

CENTRE, SIZE, UNCERTAINTIES, SCORES = slice(0, 4, 2), slice(4, 8, 2), slice(1, 8, 2), slice(8, None)


@dataclass(frozen=True, eq=False, kw_only=True)
class GaussianYolo(AnchorHead):
    """As ``Yolo``, but x, y, width and height are each followed by an uncertainty.

    Scores are multiplied by one minus the mean of the four. The box's centre is ``centre_offset`` times
    its size away from x, y: 0.5 if they are its top left corner.
    """

    scores_classes_apart = True
    # An uncertainty passes through the sigmoid, as x does.
    entries_before_classes = (X, X, Y, X, WIDTH, X, HEIGHT, X, OBJECTNESS)

    input_size: tuple[int, int]
    scale_x_y: float = 1.0
    centre_offset: float = 0.0

    @property
    def kind(self) -> str:
        return "gaussian_yolo"

    @property
    def maps_values(self) -> bool:
        return True

    def reference(self, *inputs: Array) -> Array:
        output = inputs[0].copy()
        entries = self.entries(output)
        for part in (CENTRE, UNCERTAINTIES, SCORES):
            entries[part] = self.sigmoid.reference(entries[part])
        scale = np.float32(self.scale_x_y)
        entries[CENTRE] = entries[CENTRE] * scale - (scale - 1) / 2
        return output

    def candidates(self, output: Array) -> tuple[Array, Array]:
        entries = self.entries(output)
        x, y = entries[CENTRE]
        sizes = self._sizes(np.exp(wide(entries[SIZE])), self.input_size)
        boxes, scores = self._candidates(np.delete(entries, UNCERTAINTIES, axis=0), x, y, sizes)
        if self.centre_offset:
            boxes[:, :2] += boxes[:, 2:] * np.float32(self.centre_offset)
        certainty = 1 - wide(np.cumsum(entries[UNCERTAINTIES], axis=0)[-1] / 4)
        return boxes, (scores * certainty.transpose(1, 2, 0).reshape(-1, 1)).astype(np.float32)
