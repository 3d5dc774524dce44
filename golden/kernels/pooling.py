"""Max pooling of floats and of integer codes."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from ..network import Array
from .policy import repays
from .threads import threads_for

if TYPE_CHECKING:
    from ..layers.window import Window

TYPES = (np.float32, np.int8, np.int16, np.int32)
# Pooling is bound by memory: a tap takes about as long as this many multiply-accumulates.
MACS_PER_TAP = 8


def max_pool(x: Array, window: Window) -> Array | None:
    """The first largest value in each window, or None to leave it to NumPy."""
    shape = (*x.shape[:2], *window.output_size(x.shape))
    taps = math.prod(window.size)
    if x.dtype not in TYPES or x.size == 0 or not repays(3 * math.prod(shape) * taps, calls=3 * taps):
        return None

    from .native.pooling import pool

    output = np.empty(shape, x.dtype)
    pool(x, output, window, threads_for(MACS_PER_TAP * output.size * taps))
    return output
