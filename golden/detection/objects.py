"""The objects that a detector's heads describe, and a classifier's best classes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..errors import Macc9Error
from ..images.fitting import frame
from ..images.resize import letterbox_size
from ..layers import Head
from ..layers.boxes import ranked_above, suppress, to_corners
from ..layers.heads import as_head
from ..network import Array, Layer, Network
from .layouts import OutputLayout, find_layout

DEFAULT_THRESHOLD = 0.25


@dataclass(frozen=True)
class Detection:
    """``box`` is centre x, centre y, width and height, as fractions of the picture. It is not clipped."""

    class_id: int
    score: float
    box: tuple[float, float, float, float]


def heads(network: Network) -> list[tuple[Layer, Head | OutputLayout]]:
    """The layers that describe objects, each with the way in which it does that."""
    operations = ((layer, as_head(layer.operation)) for layer in network.layers)
    found: list[tuple[Layer, Head | OutputLayout]] = [(layer, head) for layer, head in operations if head]
    layout = None if found and not network.output_layout else find_layout(network)
    return [layout] if layout else found


def _one_image(layer: Layer, output: Array) -> Array:
    if output.ndim == len(layer.shape) and len(output) > 1:
        raise Macc9Error(
            f"boxes are found in one image at a time, but this is a batch of {len(output)}. Give one image"
        )
    return output[0] if output.ndim == len(layer.shape) else output


def _on_picture(boxes: Array, network: Network, picture_size: tuple[int, ...]) -> Array:
    (rows, columns), steps = network.inputs[0].shape[2:], network.inputs[0].preprocessing
    if steps.filter == "darknet":
        share = np.array(letterbox_size(picture_size, rows, columns)[::-1]) / (columns, rows)
        corner = (1 - share) / 2
    else:
        top, left, height, width = frame(steps, picture_size, rows, columns)
        corner, share = np.divide([(left, top), (width, height)], (columns, rows))
    centres = (boxes[:, :2] - corner) / share
    return np.concatenate([centres, boxes[:, 2:] / share], axis=1).astype(np.float32)


def find_objects(
    network: Network,
    outputs: Mapping[str, Array],
    *,
    threshold: float = DEFAULT_THRESHOLD,
    nms: float | None = None,
    picture_size: tuple[int, ...] | None = None,
) -> list[Detection]:
    """The objects in one image, best first.

    ``outputs`` has the real values of each head by layer name. A class scoring above ``threshold``
    is kept unless a better box of that class overlaps it by more than ``nms``, which defaults to
    the dialect's limit. ``picture_size`` (rows, columns) is needed to undo letterboxing.
    """
    if math.isnan(threshold) or math.isnan(nms or 0):
        raise Macc9Error("expected numbers for the threshold and the NMS limit, found nan")
    found = heads(network)
    if not found:
        raise Macc9Error(f"{network.source} has no detection head, such as [yolo], so it gives no boxes")
    if len(counts := {head.classes for _, head in found}) > 1:
        raise Macc9Error(f"{network.source}: expected the same classes in every head, found {sorted(counts)}")
    rule = found[-1][1].suppression
    if rule is None and nms is not None:
        raise Macc9Error(
            f"{network.source} removes overlapping boxes itself, so an NMS limit cannot be used. Leave out "
            "--nms; for SSD, set nms_threshold in the prototxt"
        )
    with np.errstate(all="ignore"):
        parts = [head.candidates(_one_image(layer, outputs[layer.name])) for layer, head in found]
        boxes, scores = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        if picture_size is not None and network.inputs[0].preprocessing.resize != "stretch":
            boxes = _on_picture(boxes, network, picture_size)
        corners = to_corners(boxes)
    detections = []
    for class_id in np.flatnonzero((scores > threshold).any(axis=0)):
        kept = ranked_above(scores[:, class_id], threshold)
        if rule is not None:
            kept = kept[suppress(corners[kept], rule.limit if nms is None else nms, rule.distance_power)]
        detections += [
            Detection(int(class_id), float(scores[i, class_id]), tuple(boxes[i].tolist())) for i in kept
        ]
    return sorted(detections, key=lambda detection: -detection.score)


def classify(scores: Array, count: int = 5) -> list[tuple[int, float]]:
    """The best (class, score) pairs of a classifier's output for one image."""
    flat = scores.reshape(-1)
    return [(int(index), float(flat[index])) for index in ranked_above(flat, -np.inf, count)]
