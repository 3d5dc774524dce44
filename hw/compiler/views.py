"""Reshapes and slices: layers that only look at their input in another way."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...golden.geometry import Window
from ...golden.layers import MaxPool
from ...golden.layers.reshaping import Reshape
from ...golden.layers.selecting import Take
from ...golden.layers.transposing import Rearranged
from ...golden.network import Array, Layer, Shape

__all__ = ["as_pool", "first_plane", "planes", "without_reshaping"]


def planes(shape: Shape) -> Shape:
    """One image of a tensor as (channels, rows, columns)."""
    return math.prod(shape[1:2]), math.prod(shape[2:3]), math.prod(shape[3:])


class _Crop(Window):
    """A window whose padding may be negative, so that it starts inside the image."""

    def __post_init__(self) -> None:
        pass


def _as_range(indices: Array) -> range | None:
    """If the indices rise in even steps."""
    if indices.ndim != 1 or not indices.size:
        return None
    step = int(indices[1] - indices[0]) if indices.size > 1 else 1
    span = range(int(indices[0]), int(indices[-1]) + 1, max(step, 1))
    return span if np.array_equal(indices, span) else None


def _spans(layer: Layer, shape: Shape) -> list[range] | None:
    """The channels, rows and columns that a slice of an image keeps."""
    take = layer.operation
    if (
        not isinstance(take, Take)
        or len(shape) != 4
        or 0 in take.axes
        or len(set(take.axes)) < len(take.axes)
    ):
        return None
    taken = dict(zip(take.axes, map(_as_range, take.indices), strict=True))
    spans = [span for axis in (1, 2, 3) if (span := taken.get(axis, range(shape[axis])))]
    return spans if len(spans) == 3 else None


def first_plane(layer: Layer, input_shape: Shape) -> int | None:
    """If the layer's planes are a run of its input's, the first of them."""
    if isinstance(layer.operation, Reshape):
        channels, *sides = planes(input_shape)
        is_same = layer.shape[:2] == (input_shape[0], channels) and math.prod(layer.shape[2:]) == math.prod(
            sides
        )
        return 0 if is_same else None
    spans = _spans(layer, input_shape)
    return spans[0].start if spans and spans[0].step == 1 and layer.shape[2:] == input_shape[2:] else None


def without_reshaping(layer: Layer, input_shapes: Sequence[Shape]) -> Layer:
    """A reshape at the end that keeps the planes, as after a mean that drops its axes, moves nothing."""
    outer = layer.operation
    if (
        isinstance(outer, Rearranged)
        and not any(outer.before)
        and all(isinstance(each, Reshape) for each in outer.after)
        and planes(shape := outer.inner.output_shape(*input_shapes)) == planes(layer.shape)
    ):
        return replace(layer, operation=outer.inner, shape=shape)
    return layer


def as_pool(layer: Layer, input_shape: Shape) -> Layer | None:
    """A slice of rows and columns is a max pool of one tap. In float that would lose a NaN."""
    spans = _spans(layer, input_shape)
    if not spans or len(spans[0]) != input_shape[1] or layer.encoding is None:
        return None
    (_, rows, columns), (height, width) = spans, input_shape[2:]
    crop = _Crop(
        stride=(rows.step, columns.step),
        pad_before=(-rows.start, -columns.start),
        pad_after=(rows[-1] + 1 - height, columns[-1] + 1 - width),
    )
    return replace(layer, operation=MaxPool(crop))
