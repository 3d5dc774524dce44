"""Plain integer sums as matrix products, for work too small to start the compiled kernels."""

import numpy as np

from ..formats.steps import bounds_of
from ..geometry import Array, Window

EXACT_IN_FLOAT64 = 2**53


def exact_sums(x: Array, weights: Array, window: Window, groups: int, zero_point: int) -> Array | None:
    """Each output's sum of products, with padding of ``zero_point``; None if float64 could round it."""
    reach = (max(map(abs, bounds_of(x))) + abs(zero_point)) * max(map(abs, bounds_of(weights)))
    if reach * weights[0].size >= EXACT_IN_FLOAT64:
        return None
    filters, depth = weights.shape[:2]
    by_tap = np.ascontiguousarray(weights.transpose(2, 3, 0, 1), np.float64).reshape(
        *window.size, groups, -1, depth
    )
    image = x.astype(np.float64) - zero_point
    sums = np.zeros((len(x), filters, *window.output_size(x.shape)))
    for tap in window.taps(x.shape):
        pixels = image[tap.pixels]
        products = by_tap[tap.ky, tap.kx] @ pixels.reshape(len(x), groups, depth, -1)
        sums[tap.outputs] += products.reshape(len(x), filters, *pixels.shape[2:])
    return sums.astype(np.int64) + zero_point * weights.sum(axis=(1, 2, 3), dtype=np.int64)[:, None, None]
