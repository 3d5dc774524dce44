"""Setting up a convolution in any number format, and running its tasks on threads."""

import math
import threading
from typing import Any, NamedTuple

import numpy as np

from ...geometry import Array, Window
from ..plan import CACHE_LINE, STRIP_FILTERS, Layout, lay_out
from ..threads import run_together, threads_for
from .compiling import Kernel, compiled, read_only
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


class Convolver:
    """One convolution on inputs of one shape and type. What does not depend on their values is done once."""

    def __init__(self, x: Array, window: Window, groups: int, summing: Summing, finishing: Finishing) -> None:
        # A connected layer has one pixel, so its batch fills the lanes instead.
        self._is_turned = len(x) > 1 and x.shape[2:] == (1, 1) and window == Window()
        shape = (x.swapaxes(0, 3) if self._is_turned else x).shape
        weights = summing.weights
        self._shape = (shape[0], len(weights), *window.output_size(shape))
        self._macs = math.prod(self._shape) * weights[0].size
        self._summing, self._finishing = summing, finishing
        self._geometry = (shape, weights.shape, window, groups, summing.in_windows)
        # The last strip reads a whole vector of starts.
        starts = np.concatenate([summing.starts, np.zeros(STRIP_FILTERS, summing.starts.dtype)])
        self._constants = (x.dtype.type(summing.fill), *map(read_only, (weights, starts, finishing.operands)))
        self._layouts: dict[int, Layout | None] = {}
        self._kernel: Kernel | None = None

    def __call__(self, x: Array) -> Array | None:
        """The output; or None if it holds a NaN, or if the planes would be huge."""
        (rule, weights, starts, *_, depth_unit), (ending, _, dtype) = self._summing, self._finishing
        if (threads := threads_for(self._macs)) not in self._layouts:
            has_strips = VECTOR_BITS >= 256 and not isinstance(rule, LinkedSum)
            self._layouts[threads] = lay_out(*self._geometry, threads, has_strips, depth_unit)
        if (layout := self._layouts[threads]) is None:
            return None
        pixels = read_only(x.swapaxes(0, 3) if self._is_turned else x)
        output, counter = np.empty(self._shape, dtype), np.zeros(1, np.int64)
        flat = output.ravel().view(np.uint8) if isinstance(ending, LinkedEnding) else output.ravel()

        def work() -> bool:
            lowered = _scratch("lowered", layout.lowered_lanes, weights.dtype)
            sums = _scratch("sums", layout.sum_lanes, starts.dtype)
            turned = _scratch("turned", layout.turned_lanes, starts.dtype)
            arguments = (rule, ending, layout, pixels, *self._constants, flat, counter, lowered, sums, turned)
            self._kernel = kernel = self._kernel or compiled(run_tasks, arguments)
            return kernel(*arguments)

        if work() if threads == 1 else any(run_together(work, threads)):
            return None
        return np.ascontiguousarray(output.swapaxes(0, 3)) if self._is_turned else output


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
