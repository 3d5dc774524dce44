"""Windows written out tap by tap, so that any tap can read any pixel."""

import numpy as np

from ...layers import Window
from ...network import Array, Shape

OUTSIDE = -1


def margins(window: Window) -> list[tuple[int, int]]:
    """The padding of ``window``, for ``np.pad``."""
    return [(0, 0), (0, 0), *zip(window.pad_before, np.maximum(window.pad_after, 0), strict=True)]


def tap_offsets(window: Window, axis: int, reach: tuple[int, int] = (0, 0)) -> Array:
    """From the window's corner to each tap. With a ``reach``, to every pixel up to so far beyond it."""
    offsets = np.arange(window.size[axis]) * window.dilation[axis]
    return np.arange(-reach[axis], offsets[-1] + 1 + reach[axis]) if any(reach) else offsets


def tap_places(window: Window, axis: int, outputs: Array, reach: tuple[int, int] = (0, 0)) -> Array:
    """The rows or columns that these ``outputs`` read, as (output, tap)."""
    corners = outputs * window.stride[axis] - window.pad_before[axis]
    return corners[:, None] + tap_offsets(window, axis, reach)


def tap_grid(window: Window, shape: Shape) -> tuple[Array, Array]:
    """The row and the column that each tap reads. They broadcast to (output row, ky, output column, kx)."""
    rows, columns = (
        tap_places(window, axis, np.arange(count)) for axis, count in enumerate(window.output_size(shape))
    )
    return rows[:, :, None, None], columns[None, None]


def addresses_of(rows: Array, columns: Array, shape: Shape) -> Array:
    """Places in one plane of an image of ``shape``, or ``OUTSIDE``."""
    inside = (rows >= 0) & (rows < shape[2]) & (columns >= 0) & (columns < shape[3])
    return np.where(inside, rows * shape[3] + columns, OUTSIDE)


def side_by_side(x: Array, addresses: Array, fill: float) -> Array:
    """An image in which no two windows overlap, for ``Window(size, stride=size)``.

    ``addresses`` are shaped as :func:`tap_grid` says. Those that are ``OUTSIDE`` read ``fill``.
    """
    planes = np.pad(x.reshape(*x.shape[:2], -1), [(0, 0), (0, 0), (0, 1)], constant_values=fill)
    return planes.take(addresses.reshape(addresses.shape[0] * addresses.shape[1], -1), axis=2)
