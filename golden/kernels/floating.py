"""Float32 convolution, in either order of summation."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..geometry import Array, Window
from .plan import fits
from .policy import is_worth_compiling

_NO_BIAS = np.full(1, -0.0, np.float32)


class Kept(dict[Any, Any]):
    """Calls that are ready to repeat. Compiled code means nothing in another process, so a copy is empty."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Kept, ()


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
    kept: Kept | None = None,
) -> Array | None:
    """The sums, with ``bias`` added and negatives scaled by ``slope``; or None to leave it to NumPy.

    ``window_sums`` selects the direct order, and ``silu`` that function in place of the slope. ``kept``
    belongs to one layer, and makes its later calls cheaper.

    Any result with a NaN is left to NumPy: which of two
    NaNs survives depends on the order of operands, and a padding tap must not meet an infinite weight.
    """
    filters, key = len(weights), (x.shape, x.dtype, bias is None, silu)
    # Adding -0 changes no value, not even a zero.
    bias = _NO_BIAS if bias is None else bias
    if ready := kept and kept.get(key):
        work, pairs, convolver = ready
        if not is_worth_compiling(*work):
            return None
    else:
        if not x.dtype == weights.dtype == bias.dtype == np.float32 or not fits(x, weights, window, groups):
            return None
        steps = weights[0].size
        work = len(x) * filters * math.prod(window.output_size(x.shape)) * steps, 2 * steps
        if not is_worth_compiling(*work):
            return None

        from .native.convolution import Convolver, Finishing, Summing
        from .native.rules import FloatSum, Rectify, Silu

        pairs = np.empty((filters, 2))
        summing = Summing(FloatSum(), weights, np.zeros(filters, np.float32), in_windows=window_sums)
        convolver = Convolver(
            x, window, groups, summing, Finishing(Silu() if silu else Rectify(), pairs, x.dtype)
        )
        # Training changes weights in place, so they may be kept only as a view.
        if kept is not None and weights.flags.c_contiguous and weights.flags.aligned:
            kept[key] = work, pairs, convolver
    pairs[:, 0], pairs[:, 1] = bias.ravel(), np.ravel(slope)
    return convolver(x)
