"""Random flips, crops and colour changes, with the boxes moved to match."""

import math
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from ...network import Array, Input

GREY = 128
LEAST_BOX = 0.001


def _scale(random: np.random.Generator, limit: float) -> float:
    """From 1 to ``limit``, or as often the inverse of that."""
    return float((1 + random.random() * (limit - 1)) ** random.choice((-1, 1)))


@dataclass(frozen=True, kw_only=True)
class Augmentation:
    """Each edge moves by up to ``jitter`` of the picture, and ``hue`` is a part of the colour circle.

    ``saturation``, ``exposure`` and ``aspect`` are the largest factors. ``zoom`` is a range of
    factors. ``angle`` is in degrees, and does not turn boxes. A zoomed view lies anywhere in the
    picture, unless it is ``centred``.
    """

    flip: bool = False
    jitter: float = 0.0
    zoom: tuple[float, float] = (1.0, 1.0)
    centred: bool = False
    aspect: float = 1.0
    angle: float = 0.0
    hue: float = 0.0
    saturation: float = 1.0
    exposure: float = 1.0

    def apply(
        self, pixels: Array, boxes: Array, tensor: Input, random: np.random.Generator
    ) -> tuple[Array, Array]:
        """(C, H, W) bytes, and rows of x, y, width, height and class for what the input will show."""
        centre, size = self._view(pixels.shape[1:], tensor, random)
        if replace(self, centred=False) == Augmentation():
            return pixels, _boxes_in_view(boxes, centre, size)
        angle = math.radians(self.angle * random.uniform(-1, 1))
        if self.flip and random.random() < 0.5:
            size[0] = -size[0]
        pixels = self._recolour(_resample(pixels, centre, size, angle, tensor), random)
        return pixels, _boxes_in_view(boxes, centre, size)

    def _view(
        self, picture: tuple[int, ...], tensor: Input, random: np.random.Generator
    ) -> tuple[Array, Array]:
        """The centre and size of the part that is used, as x and y fractions of the picture."""
        low, high = random.uniform(-self.jitter, self.jitter, (2, 2))
        centre, size = (1 + low + high) / 2, 1 + high - low
        size /= random.uniform(*self.zoom)
        size[0] /= _scale(random, self.aspect)
        spare = 0 if self.jitter or self.centred else np.maximum(1 - size, 0)
        centre += spare * random.uniform(-0.5, 0.5, 2)
        if tensor.preprocessing.resize == "letterbox":
            shrink = np.divide(picture, tensor.shape[2:])[::-1]
            size *= shrink.max() / shrink
        return centre, size

    def _recolour(self, pixels: Array, random: np.random.Generator) -> Array:
        turn = self.hue * random.uniform(-1, 1)
        saturation, exposure = _scale(random, self.saturation), _scale(random, self.exposure)
        if (turn, saturation, exposure) == (0, 1, 1):
            return pixels
        if len(pixels) < 3:
            return np.minimum(pixels * np.float32(exposure) + 0.5, 255).astype(np.uint8)
        from ...kernels.native.compiling import call
        from ...kernels.native.training import recolour

        pixels = np.array(pixels, order="C")
        call(recolour, *(plane.reshape(-1) for plane in pixels[:3]), turn % 1, saturation, exposure)
        return pixels


def _resample(pixels: Array, centre: Array, size: Array, angle: float, tensor: Input) -> Array:
    extent, target = np.array(pixels.shape[:0:-1]), np.array(tensor.shape[:1:-1])
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    matrix = turn * (size * extent / target)
    affine = np.column_stack([matrix, centre * extent - matrix @ target / 2]).ravel().tolist()
    picture = Image.fromarray(pixels[0] if len(pixels) == 1 else pixels.transpose(1, 2, 0))
    # Bilinear and without antialiasing, as the network's pictures are resized in use.
    moved = picture.transform(
        tuple(target.tolist()),
        Image.Transform.AFFINE,
        affine,
        Image.Resampling.BILINEAR,
        fillcolor=(GREY, GREY, GREY, 255)[: len(pixels)],
    )
    return np.atleast_3d(np.asarray(moved)).transpose(2, 0, 1)


def _boxes_in_view(boxes: Array, centre: Array, size: Array) -> Array:
    middles, halves = (boxes[:, :2] - centre) / size + 0.5, boxes[:, 2:4] / np.abs(size) / 2
    low, high = np.maximum(middles - halves, 0), np.minimum(middles + halves, 1)
    moved = np.concatenate([(low + high) / 2, high - low, boxes[:, 4:]], axis=1, dtype=np.float32)
    return moved[(high - low >= LEAST_BOX).all(axis=1)]
