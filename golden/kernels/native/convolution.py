"""Setting up a convolution in any number format, and running its tasks on threads."""

import math
import threading
from typing import Any, NamedTuple

import numpy as np

from ...geometry import Array, Window
from ..plan import CACHE_LINE, STRIP_FILTERS, lay_out
from ..threads import run_together, threads_for
from .compiling import call, read_only
from .rules import Ending, LinkedEnding, LinkedSum, Rule
from .target import VECTOR_BITS
from .tasks import run_tasks

MAX_KEPT_BYTES = 4 << 20

_per_thread = threading.local()


class Summing(NamedTuple):
    """``weights`` are 32-bit lanes, and ``fill`` is the input value that pads.

    Each filter's total begins at its entry of ``starts``, and keeps that type. ``in_windows`` sums each
    channel's window apart before it joins the total. A block of channels is a multiple of ``depth_unit``.
    """

    rule: Rule
    weights: Array
    starts: Array
    fill: int = 0
    in_windows: bool = False
    depth_unit: int = 1


class Finishing(NamedTuple):
    """``operands`` has a row for each filter, and ``dtype`` is the output's."""

    ending: Ending
    operands: Array
    dtype: np.dtype[Any]


def convolve(x: Array, window: Window, groups: int, summing: Summing, finishing: Finishing) -> Array | None:
    """The output; or None if it holds a NaN, or if the planes would be huge."""
    rule, weights, starts, fill, in_windows, depth_unit = summing
    shape = (len(x), len(weights), *window.output_size(x.shape))
    if len(x) > 1 and x.shape[2:] == (1, 1) and window == Window():
        # A connected layer has one pixel, so its batch fills the lanes instead.
        row = convolve(x.swapaxes(0, 3), window, groups, summing, finishing)
        return None if row is None else np.ascontiguousarray(row.swapaxes(0, 3))

    threads = threads_for(math.prod(shape) * weights[0].size)
    has_strips = VECTOR_BITS >= 256 and not isinstance(rule, LinkedSum)
    layout = lay_out(x.shape, weights.shape, window, groups, in_windows, threads, has_strips, depth_unit)
    if layout is None:
        return None
    # The last strip reads a whole vector of starts.
    starts = np.concatenate([starts, np.zeros(STRIP_FILTERS, starts.dtype)])
    inputs = (read_only(x), x.dtype.type(fill), *map(read_only, (weights, starts, finishing.operands)))
    output, counter = np.empty(shape, finishing.dtype), np.zeros(1, np.int64)

    flat = output.reshape(-1).view(np.uint8 if isinstance(finishing.ending, LinkedEnding) else output.dtype)

    def work() -> bool:
        lowered = _scratch("lowered", layout.lowered_lanes, weights.dtype)
        sums = _scratch("sums", layout.sum_lanes, starts.dtype)
        turned = _scratch("turned", layout.turned_lanes, starts.dtype)
        memory = (flat, counter, lowered, sums, turned)
        return call(run_tasks, rule, finishing.ending, layout, *inputs, *memory)

    return None if any(run_together(work, threads)) else output


def _scratch(name: str, size: int, dtype: np.dtype[Any]) -> Array:
    """This thread's memory of that name, kept because fresh pages cost more than a small layer.

    It starts on a cache line, and has room for a vector that reads past the end.
    """
    kept, key = vars(_per_thread), name + dtype.char
    if len(kept.get(key, ())) >= size + CACHE_LINE:
        return kept[key]
    memory = np.zeros(size + 2 * CACHE_LINE, dtype)
    memory = memory[-memory.ctypes.data % 64 // memory.itemsize :]
    if memory.nbytes <= MAX_KEPT_BYTES:
        kept[key] = memory
    return memory
