"""Generated scenes of coloured shapes, with their boxes."""

import colorsys
import math

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from ..network import Array

Colour = tuple[int, ...]

MOST_SHAPES = 6
PLACING_ATTEMPTS = 40
# Lengths are fractions of the scene's side.
RADII = (0.085, 0.2)
MARGIN = 0.02
SHADOW = 0.012
CLOSEST = 0.9
SUPERSAMPLING = 4


def _polygon(radii: list[float]) -> Array:
    angles = np.linspace(0, 2 * math.pi, len(radii), endpoint=False)
    return np.array(radii) * np.exp(1j * angles)


OUTLINES = {
    "circle": _polygon([0.85] * 72),
    "square": _polygon([1.0] * 4),
    "triangle": _polygon([1.1] * 3),
    "star": _polygon([1.05, 0.48] * 5),
    "cross": np.outer([1, 1j, -1, -1j], [0.92 - 0.3j, 0.92 + 0.3j, 0.3 + 0.3j]).ravel(),
}
"""Each class's corners, as complex numbers about its centre."""


def _colour(hue: float, saturation: float, value: float) -> Colour:
    return tuple(round(255 * level) for level in colorsys.hsv_to_rgb(hue % 1, saturation, value))


def _background(random: np.random.Generator, side: int, dark: bool) -> Image.Image:
    """A smooth wash of neighbouring hues, with specks that are not objects."""
    hue = random.random()
    saturation, value = ((0.35, 0.7), (0.12, 0.34)) if dark else ((0.03, 0.2), (0.88, 1.0))
    knots = [
        _colour(hue + random.uniform(-0.1, 0.1), random.uniform(*saturation), random.uniform(*value))
        for _ in range(9)
    ]
    wash = Image.fromarray(np.array(knots, np.uint8).reshape(3, 3, 3))
    scene = wash.resize((side, side), Image.Resampling.BICUBIC)
    for _ in range(random.integers(5, 25)):
        speck = OUTLINES["circle"] * random.uniform(0.005, 0.022) + complex(*random.random(2))
        _paint(scene, speck, _colour(random.random(), 0.45, 0.5 if dark else 0.85))
    return scene


def _paint(scene: Image.Image, corners: Array, colour: Colour, *, shadow: bool = False) -> None:
    points = np.column_stack([corners.real, corners.imag]) * scene.width
    border = math.ceil(3 * SHADOW * scene.width) if shadow else 1
    origin = np.floor(points.min(axis=0)).astype(int) - border
    size = np.ceil(points.max(axis=0)).astype(int) + border - origin
    fine = Image.new("L", tuple((size * SUPERSAMPLING).tolist()))
    ImageDraw.Draw(fine).polygon(((points - origin) * SUPERSAMPLING).ravel().tolist(), fill=255)
    mask = fine.reduce(SUPERSAMPLING)
    if shadow:
        blurred = mask.filter(ImageFilter.GaussianBlur(SHADOW * scene.width)).point(lambda level: level // 3)
        scene.paste((0, 0, 0), tuple((origin + round(SHADOW * scene.width)).tolist()), blurred)
    scene.paste(colour, tuple(origin.tolist()), mask)


def _places(random: np.random.Generator) -> list[tuple[complex, float]]:
    """Centres and radii of shapes that at most touch."""
    places: list[tuple[complex, float]] = []
    for _ in range(random.integers(2, MOST_SHAPES + 1)):
        radius = random.uniform(*RADII)
        edge = 1.1 * radius + MARGIN
        for x, y in random.uniform(edge, 1 - edge, (PLACING_ATTEMPTS, 2)):
            if all(abs(complex(x, y) - centre) > CLOSEST * (radius + other) for centre, other in places):
                places.append((complex(x, y), radius))
                break
    return places


def draw_scene(seed: int, number: int, side: int) -> tuple[Image.Image, Array]:
    """Scene ``number`` of the series ``seed``, and rows of class, centre x, centre y, width, height."""
    random = np.random.default_rng([seed, number])
    dark = bool(random.random() < 0.5)
    scene, outlines, boxes = _background(random, side, dark), list(OUTLINES.values()), []
    for centre, radius in _places(random):
        label = int(random.integers(len(outlines)))
        corners = centre + outlines[label] * radius * np.exp(2j * math.pi * random.random())
        value = random.uniform(0.85, 1) if dark else random.uniform(0.65, 0.92)
        _paint(scene, corners, _colour(random.random(), random.uniform(0.55, 0.85), value), shadow=True)
        x, y = corners.real, corners.imag
        boxes.append([label, (x.min() + x.max()) / 2, (y.min() + y.max()) / 2, np.ptp(x), np.ptp(y)])
    return scene, np.array(boxes)
