"""Fitting a picture to an input as the programs around ONNX and TFLite models do."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from ..layers import Resize
from ..network import Array, Preprocessing

MAX_ASPECT_RATIO = 64


class Frame(NamedTuple):
    """Where the resized picture lies in the input, in pixels. A cropped one reaches past the edges."""

    top: int
    left: int
    height: int
    width: int


def frame(steps: Preprocessing, picture: tuple[int, ...], rows: int, columns: int) -> Frame:
    gains = rows / picture[0], columns / picture[1]
    if steps.resize == "stretch":
        return Frame(0, 0, rows, columns)
    if steps.resize == "crop":
        height, width = (int(side * max(gains) / steps.crop_share + 1e-6) for side in picture)
        return Frame(-round((height - rows) / 2), -round((width - columns) / 2), height, width)
    if steps.resize == "corner":
        return Frame(0, 0, *(max(int(side * min(gains)), 1) for side in picture))
    height, width = (max(round(side * min(gains)), 1) for side in picture)
    return Frame((rows - height) // 2, (columns - width) // 2, height, width)


def _resized(pixels: Array, steps: Preprocessing, height: int, width: int) -> Array:
    if steps.filter == "pillow":
        planes = (
            Image.fromarray(plane).resize((width, height), Image.Resampling.BILINEAR) for plane in pixels
        )
        return np.stack([np.asarray(plane) for plane in planes])
    resize = Resize((1, 2), (height, width), "linear", "half_pixel")
    return np.floor(resize.reference(pixels.astype(np.float32)) + 0.5)


def fitted(pixels: Array, steps: Preprocessing, rows: int, columns: int) -> Array:
    """(C, H, W) bytes as (C, rows, columns) levels from 0 to 255."""
    if steps.resize == "crop":
        # The ends of a very long picture are cropped anyway, and would take much memory if resized.
        spare = [max(side - MAX_ASPECT_RATIO * min(pixels.shape[1:]), 0) // 2 for side in pixels.shape[1:]]
        pixels = pixels[:, spare[0] : pixels.shape[1] - spare[0], spare[1] : pixels.shape[2] - spare[1]]
    top, left, height, width = frame(steps, pixels.shape[1:], rows, columns)
    shown = _resized(pixels, steps, height, width)[:, max(-top, 0) :, max(-left, 0) :][:, :rows, :columns]
    canvas = np.full((len(pixels), rows, columns), steps.pad_value, np.float64)
    canvas[:, max(top, 0) :, max(left, 0) :][:, : shown.shape[1], : shown.shape[2]] = shown
    return canvas
