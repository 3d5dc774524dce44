"""Boxes and their names, drawn on the picture."""

import colorsys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..errors import Macc9Error
from ..files import StrPath, atomic_path
from ..images.inputs import PICTURE_SUFFIXES
from ..layers.boxes import to_corners
from ..network import Array
from .objects import Detection

LEAST_SIDE = 384
GOLDEN_TURN = 0.618034


def _colour(class_id: int) -> tuple[int, ...]:
    return tuple(round(255 * level) for level in colorsys.hsv_to_rgb(class_id * GOLDEN_TURN % 1, 0.65, 1))


def draw_objects(pixels: Array, detections: Sequence[Detection], names: Sequence[str]) -> Image.Image:
    """``pixels`` is (3, rows, columns) bytes. A small picture is enlarged, so that names can be read."""
    picture = Image.fromarray(np.ascontiguousarray(pixels.transpose(1, 2, 0)))
    zoom = -(-LEAST_SIDE // max(picture.size))
    picture = picture.resize((picture.width * zoom, picture.height * zoom), Image.Resampling.NEAREST)
    canvas, size = ImageDraw.Draw(picture), max(13, max(picture.size) // 45)
    font, extent = ImageFont.load_default(size), np.array(picture.size * 2) - 1
    for detection in reversed(detections):
        corners = np.nan_to_num(to_corners(np.array(detection.box))).clip(0, 1) * extent
        (left, top), (right, bottom) = np.sort(corners.reshape(2, 2), axis=0).round().tolist()
        colour, label = _colour(detection.class_id), f"{names[detection.class_id]} {detection.score:.0%}"
        canvas.rectangle((left, top, right, bottom), outline=colour, width=max(2, size // 6))
        width, height = canvas.textlength(label, font) + 6, size + 4
        x, y = max(0, min(left, picture.width - width)), max(0, top - height)
        canvas.rectangle((x, y, x + width, y + height), fill=colour)
        canvas.text((x + 3, y + 1), label, fill="black", font=font)
    return picture


def save_picture(picture: Image.Image, path: StrPath) -> None:
    if Path(path).suffix.lower() not in PICTURE_SUFFIXES:
        raise Macc9Error(
            f"{path}: boxes cannot be drawn into this kind of file. End the name in .png or .jpg"
        )
    with atomic_path(path) as scratch:
        picture.save(scratch)
