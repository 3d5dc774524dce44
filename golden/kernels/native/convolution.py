"""Setting up a convolution in any number format, and running its tasks on threads."""

import math
import threading
from typing import Any, NamedTuple

import numpy as np

from ...geometry import Array, Window
from ..plan import CACHE_LINE, PADDING_ROW, STRIP_FILTERS, Layout, Planes, lay_out, plan_planes
from ..threads import run_together, threads_for
from .compiling import Kernel, compiled, read_only
from .depthwise import run_planes
from .rules import Ending, LinkedEnding, LinkedSum, Rule
from .target import VECTOR_BITS
from .tasks import run_tasks

MAX_KEPT_BYTES = 4 << 20
LINE_BYTES = 64

Needs = tuple[tuple[int, np.dtype[Any]], ...]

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


class _Method(NamedTuple):
    """A kernel, its plan, and the size and type of each of its scratch memories."""

    function: Kernel
    plan: Layout | Planes
    scratch: Needs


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
        self._dtype, self._methods = x.dtype, dict[int, _Method | None]()
        self._kernel: Kernel | None = None

    def __call__(self, x: Array) -> Array | None:
        """The output; or None if it holds a NaN, or if the planes would be huge."""
        if (threads := threads_for(self._macs)) not in self._methods:
            self._methods[threads] = self._choose_method(threads)
        if (method := self._methods[threads]) is None:
            return None
        (function, plan, scratch), (ending, _, dtype) = method, self._finishing
        pixels = read_only(x.swapaxes(0, 3) if self._is_turned else x)
        output, counter = np.empty(self._shape, dtype), np.zeros(1, np.int64)
        flat = output.ravel().view(np.uint8) if isinstance(ending, LinkedEnding) else output.ravel()

        def work() -> bool:
            arguments = (self._summing.rule, ending, plan, pixels, *self._constants, flat, counter)
            arguments += _scratch(scratch)
            self._kernel = kernel = self._kernel or compiled(function, arguments)
            return kernel(*arguments)

        if work() if threads == 1 else any(run_together(work, threads)):
            return None
        return np.ascontiguousarray(output.swapaxes(0, 3)) if self._is_turned else output

    def _choose_method(self, threads: int) -> _Method | None:
        rule, weights, starts, *_, depth_unit = self._summing
        is_plain = not isinstance(rule, LinkedSum)
        if is_plain and (planes := plan_planes(*self._geometry[:4])):
            spare, sums = PADDING_ROW + planes.reach, planes.task_channels * planes.sums_pitch
            return _Method(run_planes, planes, ((spare, self._dtype), (sums, starts.dtype)))
        layout = lay_out(*self._geometry, threads, is_plain and VECTOR_BITS >= 256, depth_unit)
        if layout is None:
            return None
        sums_and_turned = [(layout.sum_lanes, starts.dtype), (layout.turned_lanes, starts.dtype)]
        return _Method(run_tasks, layout, ((layout.lowered_lanes, weights.dtype), *sums_and_turned))


def _scratch(needs: Needs) -> tuple[Array, ...]:
    """This thread's memories, kept because fresh pages cost more than a small layer.

    Each starts on a cache line, and has room for a vector that reads past the end.
    """
    met = vars(_per_thread).setdefault("met", {})
    if found := met.get(needs):
        return found
    kept, memories = vars(_per_thread).setdefault("kept", {}), []
    for number, (size, dtype) in enumerate(needs):
        memory = kept.get((number, dtype), ())
        if len(memory) < size + CACHE_LINE:
            memory = np.zeros(size + CACHE_LINE + LINE_BYTES, dtype)
            memory = memory[-memory.ctypes.data % LINE_BYTES // memory.itemsize :]
            if memory.nbytes <= MAX_KEPT_BYTES:
                kept[number, dtype] = memory
                met.clear()
        memories.append(memory)
    if all(memory.nbytes <= MAX_KEPT_BYTES for memory in memories):
        met[needs] = tuple(memories)
    return tuple(memories)
