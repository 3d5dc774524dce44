"""Max pooling of floats and of integer codes."""

from __future__ import annotations

import math

import numpy as np

from ..geometry import Array, Window
from .policy import is_worth_compiling

TYPES = (np.float32, np.int8, np.int16, np.int32)
# The plain statement compares, chooses and stores for each tap.
NUMPY_PASSES = 3
# The kernel visits taps that never touch the image. NumPy skips them.
MAX_IDLE_TAPS = 256


def max_pool(x: Array, window: Window) -> Array | None:
    """The first largest value in each window, or None to leave it to NumPy."""
    outputs, taps = math.prod((*x.shape[:2], *window.output_size(x.shape))), math.prod(window.size)
    if x.dtype not in (*TYPES, np.uint8) or x.size == 0 or taps > 4 * x[0, 0].size + MAX_IDLE_TAPS:
        return None
    if not is_worth_compiling(NUMPY_PASSES * taps * outputs, calls=NUMPY_PASSES * taps):
        return None

    from .native.pooling import pool

    if x.dtype == np.uint8:
        return pool((x ^ 128).view(np.int8), window).view(np.uint8) ^ 128
    return pool(x, window)
