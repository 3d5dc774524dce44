"""Matrix products whose sums are chains of fused multiply-adds: one rounding for each step."""

import numpy as np

from ..geometry import Array
from .policy import is_worth_compiling

NUMPY_PASSES = 12


def fused_multiply_add(a: Array, b: Array, c: Array) -> Array:
    """``a * b + c`` of float32 values, rounded once."""
    product = np.multiply(a, b, dtype=np.float64)
    total = np.asarray(product + c)
    part = total - product
    error = (product - (total - part)) + (c - part)
    # An inexact sum gets an odd last bit, so that rounding it again cannot meet a false tie.
    is_even = total.view(np.int64) & 1 == 0
    moved = np.nextafter(total, np.copysign(np.inf, error))
    return np.where(is_even & (np.abs(error) > 0), moved, total).astype(np.float32)


def reference_product(left: Array, right: Array) -> Array:
    total = np.zeros((len(left), right.shape[1]), np.float32)
    for k in range(len(right)):
        total = fused_multiply_add(left[:, k, None], right[k], total)
    return total


def fused_product(left: Array, right: Array) -> Array:
    """The bits of :func:`reference_product`."""
    if not is_worth_compiling(NUMPY_PASSES * len(left) * right.size, calls=NUMPY_PASSES * len(right)):
        return reference_product(left, right)

    from .native.compiling import call, read_only
    from .native.fused import TILE_COLUMNS, multiply

    columns = right.shape[1]
    tiles = np.pad(right, ((0, 0), (0, -columns % TILE_COLUMNS))).reshape(len(right), -1, TILE_COLUMNS)
    total = np.empty((len(left), tiles[0].size), np.float32)
    call(multiply, total.reshape(-1), read_only(left), read_only(tiles.swapaxes(0, 1)), len(right))
    return reference_product(left, right) if np.isnan(total.max()) else total[:, :columns]
