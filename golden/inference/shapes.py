"""The layers that bare arrays could belong to: their axes, stride and padding, and a max pool after them."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from ..geometry import Pair, Shape, Window

WEIGHT_LAYOUTS = ("oihw", "ohwi", "hwio", "hwoi", "ihwo")
_KERNEL_SIDES = (3, 1, 5, 7, 2, 4, 9, 11)
_STRIDES = (1, 2, 3, 4)
# Size, stride, and the padding before and after.
_POOLS = (
    (1, 1, 0, 0),
    (2, 2, 0, 0),
    (2, 2, 0, 1),
    (3, 2, 0, 0),
    (3, 2, 1, 1),
    (3, 2, 0, 1),
    (2, 1, 0, 1),
    (3, 3, 0, 0),
    (4, 4, 0, 0),
    (2, 1, 0, 0),
    (3, 1, 1, 1),
)


@dataclass(frozen=True, kw_only=True)
class Told:
    """What the user says of the shapes. ``padding`` is top, left, bottom and right."""

    input_shape: Shape | None = None
    weight_shape: Shape | None = None
    layout: str | None = None
    weight_layout: str | None = None
    stride: Pair | None = None
    padding: Shape | None = None


class Plan(NamedTuple):
    """Shapes are NCHW and OIHW, whatever the layouts of the files. A connected layer has a 1x1 image."""

    x: Shape
    x_layout: str
    weights: Shape
    weight_layout: str
    y: Shape
    y_layout: str
    window: Window = Window()
    pool: Window | None = None
    is_connected: bool = False

    @property
    def groups(self) -> int:
        return self.x[1] // self.weights[1]


def plans(x: Shape, weights: Shape, y: Shape, filters: int | None, told: Told) -> list[Plan]:
    """For files of these shapes, the most usual first. A file that records no shape has one axis.

    Another order of the axes is tried only if the usual one does not fit, since it could hide a fault.
    """
    connected = list(_connected(x, weights, y, told))
    if len(weights) == 2 and connected:
        return connected

    def fitting(layouts: Iterable[str], orders: Iterable[str]) -> list[Plan]:
        return [
            plan
            for layout, order in product(layouts, [told.weight_layout] if told.weight_layout else orders)
            for image, kernel in _pairings(x, layout, weights, order, filters, told)
            for plan in _convolutions(image, layout, kernel, order, y, told)
        ]

    orders = WEIGHT_LAYOUTS if len(weights) == 4 else ["oihw"]
    found = fitting([told.layout or "chw"], orders if told.layout == "hwc" else ["oihw"])
    if all(plan.groups not in (1, plan.x[1]) or plan.weights[2] != plan.weights[3] for plan in found):
        found = list(dict.fromkeys(found + fitting(["chw", "hwc"], orders)))
    return connected + sorted(found, key=oddness)


def _connected(x: Shape, weights: Shape, y: Shape, told: Told) -> Iterator[Plan]:
    if len(weights) > 2 or told.stride or told.padding or len(told.weight_shape or ()) > 2:
        return
    images = x[0] if len(x) in (2, 4) and y[0] == x[0] and len(y) > 1 else 1
    length, filters = math.prod(x) // images, math.prod(y) // images
    for order, shape in (("oi", (filters, length)), ("io", (length, filters))):
        is_told = told.weight_layout in (order, None if order == "oi" or len(weights) == 2 else order)
        if is_told and weights in (shape, (filters * length,)):
            yield Plan(
                (images, length, 1, 1),
                "chw",
                (filters, length, 1, 1),
                order,
                (images, filters, 1, 1),
                "chw",
                is_connected=True,
            )
            return


def _image(stored: Shape, layout: str) -> Shape | None:
    if len(stored) not in (2, 3, 4):
        return None
    if len(stored) == 2:
        return 1, 1, *stored
    images, *sides = (1, *stored)[-4:]
    return images, *(sides if layout == "chw" else [sides[2], *sides[:2]])


def _pairings(
    x: Shape, layout: str, weights: Shape, order: str, filters: int | None, told: Told
) -> Iterator[tuple[Shape, Shape]]:
    """The image's and the kernel's shapes. Where no file records them, images and kernels are square."""
    count, kernel = math.prod(weights), told.weight_shape
    if kernel is None and len(weights) == 4 and len(order) == 4:
        kernel = tuple(weights[order.index(axis)] for axis in "oihw")
    elif kernel is None and len(weights) in (2, 3):
        kernel = (weights[0] if len(weights) == 3 else 1, 1, *weights[-2:])
    images = (
        [(1, *told.input_shape)[-4:]] if told.input_shape else [one] if (one := _image(x, layout)) else []
    )
    if not images:
        sides = (side for side in range(math.isqrt(x[0]), 0, -1) if x[0] % side**2 == 0)
        images = [(1, x[0] // side**2, side, side) for side in sides]
        images = [
            one
            for one in images
            if not kernel or kernel[1] == one[1] or (kernel[1] == 1 and kernel[0] == one[1])
        ]
    for image in images:
        kernels = (
            [kernel]
            if kernel
            else [
                (count // (depth * side**2), depth, side, side)
                for side, depth in product(_KERNEL_SIDES, dict.fromkeys((image[1], 1)))
            ]
        )
        for one in kernels:
            groups = image[1] // one[1]
            is_whole = groups and image[1] % one[1] == 0 and one[0] % groups == 0 and math.prod(one) == count
            if is_whole and math.prod(image) == math.prod(x) and filters in (None, one[0]):
                yield image, one


def _convolutions(x: Shape, layout: str, weights: Shape, order: str, y: Shape, told: Told) -> Iterator[Plan]:
    pixels, spare = divmod(math.prod(y), x[0] * weights[0])
    y_layout, sides = told.layout or layout, None
    shaped = {one: _image(y, one) for one in (y_layout, "chw", "hwc")}
    if fitting := [one for one, shape in shaped.items() if shape and shape[:2] == (x[0], weights[0])]:
        y_layout, sides = fitting[0], (shaped[fitting[0]] or ())[2:]
    if spare or (len(y) > 2 and sides is None):
        return
    strides = (
        [told.stride] if told.stride else [*((one, one) for one in _STRIDES), *[(1, 2), (2, 1)] * bool(sides)]
    )
    seen = set()
    for (size, step, before, after), stride, gap in product(_POOLS, strides, (1, 2)):
        if gap > 1 and (max(weights[2:]) == 1 or max(stride) > 1):
            continue
        options = (
            _paddings(
                x[2 + axis],
                (weights[2 + axis] - 1) * gap + 1,
                stride[axis],
                told.padding and told.padding[axis::2],
            )
            for axis in (0, 1)
        )
        for (top, bottom, rows), (left, right, columns) in product(*options):
            pooled = tuple((side + before + after - size) // step + 1 for side in (rows, columns))
            key = (top, left, stride, gap, size, step, before, pooled, (rows, columns) if after else 0)
            is_idle = (
                after and not before and (rows - size) % step == (columns - size) % step == 0 and step > 1
            )
            if (
                min(pooled) > 0
                and math.prod(pooled) == pixels
                and sides in (None, pooled)
                and key not in seen
                and not is_idle
            ):
                seen.add(key)
                window = Window((weights[2], weights[3]), stride, (top, left), (bottom, right), (gap, gap))
                pool = (
                    Window((size, size), (step, step), (before, before), (after, after)) if size > 1 else None
                )
                yield Plan(x, layout, weights, order, (x[0], weights[0], *pooled), y_layout, window, pool)


def _paddings(side: int, size: int, stride: int, told: Shape | None) -> Iterator[tuple[int, int, int]]:
    """Before, after, and the outputs. Sides that differ by more than a pixel would hide a shifted window."""
    pairs = [
        (before, before + more)
        for more in (0, 1, -1)
        for before in dict.fromkeys((*range(size // 2 + 1), size - 1))
    ]
    for before, after in [told] if told else pairs:
        if (told or 0 <= after < size) and side + before + after >= size:
            yield before, after, (side + before + after - size) // stride + 1


def oddness(plan: Plan) -> int:
    window = plan.window
    uneven = (window.pad_before != window.pad_after) + 2 * (window.pad_before[0] != window.pad_before[1])
    pool = 0 if plan.pool is None else 1 if plan.pool == Window((2, 2), (2, 2)) else 3
    kernel = 3 * (plan.weights[2] != plan.weights[3]) + 3 * (plan.groups not in (1, plan.x[1]))
    return (
        kernel
        + uneven
        + pool
        + max(window.stride)
        + 3 * (window.stride[0] != window.stride[1])
        + 3 * window.dilation[0]
    )
