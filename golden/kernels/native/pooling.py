"""Max pooling, one plane to a task."""

from typing import Any

import numpy as np

from ...layers.window import Window
from ...network import Array
from ..threads import run_together
from .compiling import call, read_only
from .vectors import address, take_task


def _pool_planes(
    x: Array, output: Array, lowest: Any, sizes: tuple[int, ...], spans: Array, counter: Array
) -> None:
    planes, height, width, rows, columns, kernel_rows, row_stride, stride, top, row_dilation = sizes
    while True:
        plane = take_task(counter)
        if plane >= planes:
            return
        for row in range(rows):
            best = address(output, (plane * rows + row) * columns)
            for i in range(columns):
                best[i] = lowest
            for ky in range(kernel_rows):
                y = row * row_stride - top + ky * row_dilation
                for span in range(len(spans) if 0 <= y < height else 0):
                    target, count = address(best, spans[span, 0]), spans[span, 1]
                    source = address(x, (plane * height + y) * width + spans[span, 2])
                    if stride == 2:
                        for i in range(count):
                            target[i] = source[2 * i] if source[2 * i] > target[i] else target[i]
                    else:
                        for i in range(count):
                            target[i] = source[stride * i] if source[stride * i] > target[i] else target[i]


def pool(x: Array, output: Array, window: Window, threads: int) -> None:
    lowest = np.finfo(x.dtype).min if x.dtype.kind == "f" else x.dtype.type(np.iinfo(x.dtype).min)
    spans = [(o.start, o.stop - o.start, p.start) for _, o, p in window._spans(1, x.shape)]
    sizes = (len(x) * x.shape[1], *x.shape[2:], *output.shape[2:], window.size[0], *window.stride)
    sizes = tuple(map(int, (*sizes, window.pad_before[0], window.dilation[0])))
    arguments = (
        read_only(x),
        output.reshape(-1),
        lowest,
        sizes,
        np.array(spans, np.int64).reshape(-1, 3),
        np.zeros(1, np.int64),
    )
    run_together(lambda: call(_pool_planes, *arguments), threads)
