"""Float32 convolution, in either order of summation."""

from __future__ import annotations

import math

import numpy as np

from ..geometry import Array, Window
from .plan import fits
from .policy import repays


def convolve_floats(
    x: Array,
    weights: Array,
    window: Window,
    groups: int,
    *,
    window_sums: bool,
    bias: Array | None = None,
    slope: float | Array = 1.0,
    silu: bool = False,
) -> Array | None:
    """The sums, with ``bias`` added and negatives scaled by ``slope``; or None to leave it to NumPy.

    ``window_sums`` selects the direct order, and ``silu`` that function in place of the slope.

    Any result with a NaN is left to NumPy: which of two
    NaNs survives depends on the order of operands, and a padding tap must not meet an infinite weight.
    """
    filters = len(weights)
    # Adding -0 changes no value, not even a zero.
    bias = np.full(1, -0.0, np.float32) if bias is None else bias
    if not x.dtype == weights.dtype == bias.dtype == np.float32 or not fits(x, weights, window, groups):
        return None
    steps = weights[0].size
    if not repays(len(x) * filters * math.prod(window.output_size(x.shape)) * steps, calls=2 * steps):
        return None

    from .native.convolution import Finishing, Summing, convolve
    from .native.rules import FloatSum, Rectify, Silu

    pairs = np.empty((filters, 2))
    pairs[:, 0], pairs[:, 1] = bias.ravel(), np.ravel(slope)
    summing = Summing(FloatSum(), weights, np.zeros(filters, np.float32), in_windows=window_sums)
    return convolve(x, window, groups, summing, Finishing(Silu() if silu else Rectify(), pairs, x.dtype))
