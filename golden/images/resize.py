"""Darknet's resizing, to the bit."""

import numpy as np

from ..network import Array

LETTERBOX_GREY = 0.5


def _samples(source: int, target: int) -> tuple[Array, Array, Array]:
    """For each target pixel: the two source pixels around it, and the weight of the second."""
    step = np.float32(source - 1) / np.float32(max(target - 1, 1))
    position = np.arange(target, dtype=np.float32) * step
    first = np.minimum(position.astype(np.intp), source - 1)
    return first, np.minimum(first + 1, source - 1), position - first.astype(np.float32)


def stretch(image: Array, rows: int, columns: int) -> Array:
    """Corner-aligned bilinear resizing of (C, H, W), columns first, with no antialiasing."""
    if image.shape[1:] == (rows, columns):
        return image
    left, right, weight = _samples(image.shape[2], columns)
    middle = (1 - weight) * image[:, :, left] + weight * image[:, :, right]
    middle[:, :, -1] = image[:, :, -1]
    top, bottom, weight = _samples(image.shape[1], rows)
    # The last row lacks its second term even where rounding makes that the large one.
    result = (1 - weight[:, None]) * middle[:, top]
    result[:, :-1] += weight[:-1, None] * middle[:, bottom[:-1]]
    return np.ascontiguousarray(result)


def letterbox_size(picture: tuple[int, ...], rows: int, columns: int) -> tuple[int, int]:
    """The rows and columns that a ``picture`` (rows, columns) takes up in a letterboxed input."""
    height, width = picture
    if np.float32(columns) / np.float32(width) < np.float32(rows) / np.float32(height):
        return max(1, height * columns // width), columns
    return rows, max(1, width * rows // height)


def letterbox(image: Array, rows: int, columns: int) -> Array:
    """The image at its own proportions, centred on grey."""
    height, width = letterbox_size(image.shape[1:], rows, columns)
    top, left = (rows - height) // 2, (columns - width) // 2
    canvas = np.full((len(image), rows, columns), LETTERBOX_GREY, np.float32)
    canvas[:, top : top + height, left : left + width] = stretch(image, height, width)
    return canvas
