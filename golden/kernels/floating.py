"""Float32 convolution, in either order of summation."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..network import Array
from .plan import fits, lay_out
from .policy import repays
from .threads import threads_for

if TYPE_CHECKING:
    from ..layers.window import Window


def convolve_floats(
    x: Array,
    weights: Array,
    window: Window,
    groups: int,
    *,
    window_sums: bool,
    bias: Array | None = None,
    slope: float | Array = 1.0,
) -> Array | None:
    """The sums, with ``bias`` added and negatives scaled by ``slope``; or None to leave it to NumPy.

    ``window_sums`` selects the direct order. Any result with a NaN is left to NumPy: which of two
    NaNs survives depends on the order of operands, and a padding tap must not meet an infinite weight.
    """
    filters, depth = weights.shape[:2]
    # Adding -0 changes no value, not even a zero.
    bias = np.full(1, -0.0, np.float32) if bias is None else bias
    if not x.dtype == weights.dtype == bias.dtype == np.float32 or not fits(x, weights, window, groups):
        return None
    shape = (len(x), filters, *window.output_size(x.shape))
    steps = weights[0].size
    if not repays(math.prod(shape) * steps, calls=2 * steps):
        return None
    if x.shape[2:] == shape[2:] == window.size == (1, 1) and window.pad_before == (0, 0) and len(x) > 1:
        # A connected layer has one pixel, so its batch fills the lanes instead.
        image, dense = (
            x.reshape(len(x), -1).T[None, :, :, None],
            replace(window, stride=(1, 1), pad_after=(0, 0)),
        )
        row = convolve_floats(image, weights, dense, groups, window_sums=False, bias=bias, slope=slope)
        return None if row is None else np.ascontiguousarray(row.reshape(filters, -1).T).reshape(shape)
    threads = threads_for(math.prod(shape) * steps)
    layout = lay_out(x.shape, filters, window, groups, depth, threads)
    if layout is None:
        return None

    from .native.convolution import convolve
    from .native.rules import FloatSum, Rectify

    constants = np.empty((filters, 2))
    constants[:, 0], constants[:, 1] = bias.ravel(), np.ravel(slope)
    output = np.empty(shape, np.float32)
    found_nan = convolve(
        FloatSum(),
        Rectify(),
        layout,
        x,
        output,
        fill=0,
        weights=weights,
        starts=np.zeros(filters, np.float32),
        constants=constants,
        window_taps=layout.plan.taps if window_sums else 1,
        threads=threads,
    )
    return None if found_nan else output
