"""Max pooling, a vector of output columns at a time."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ...layers.window import Window
from ...network import Array
from ..threads import run_together
from .compiling import call, read_only
from .vectors import I32, I64, Registers, Vector, address, branches, loop, take_task

LANES = 16
TASK_OUTPUTS = 16384


class Sizes(NamedTuple):
    planes: int
    task_planes: int
    height: int
    width: int
    rows: int
    columns: int
    kernel_columns: int
    stride: int
    left: int
    dilation: int
    row_pitch: int


@intrinsic
def _pool_vector(typing: Any, target: Any, source: Any, lowest: Any, sizes: Any) -> Any:
    """``LANES`` windows of stride 1 or 2. Taps beside the image are read, but do not count."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        column, width, stride, reach, dilation, depth, row_pitch = cgutils.unpack_tuple(builder, arguments[3])
        floor = Vector.splat(builder, arguments[2], LANES)
        best = Registers(builder, [floor])

        def splat(number: Any) -> Vector:
            return Vector.splat(builder, builder.trunc(number, I32), LANES)

        def search(step: int) -> None:
            lanes = list(range(0, step * LANES, step))
            columns = splat(column) + Vector(builder, ir.VectorType(I32, LANES)(lanes))
            with loop(builder, I64(0), depth, row_pitch) as y, loop(builder, I64(0), reach, dilation) as x:
                pixels = Vector.load(builder, builder.gep(arguments[1], [builder.add(y, x)]), step * LANES)
                inside = builder.icmp_unsigned("<", (columns + splat(x)).value, splat(width).value)
                candidate, (so_far,) = Vector(builder, inside).choose(pixels.pick(lanes), floor), best.read()
                best.write([(candidate > so_far).choose(candidate, so_far)])

        for is_dense in branches(builder, builder.icmp_signed("==", stride, I64(1))):
            search(1 if is_dense else 2)
        best.read()[0].store(arguments[0])

    return types.void(target, source, lowest, types.UniTuple(types.int64, 7)), generate


def _pool_planes(
    x: Array, output: Array, lowest: Any, sizes: Sizes, live_rows: Array, counter: Array
) -> None:
    planes, task_planes, height, width, rows, columns, kernel_columns, stride, left, dilation, row_pitch = (
        sizes
    )
    reach = (kernel_columns - 1) * dilation + 1
    while True:
        first_plane = take_task(counter) * task_planes
        if first_plane >= planes:
            return
        stop_plane = min(first_plane + task_planes, planes)
        for plane in range(first_plane, stop_plane):
            for row in range(rows):
                top, depth = (plane * height + live_rows[row, 0]) * width, live_rows[row, 1] * row_pitch
                for first in range(0, columns, LANES):
                    place, column = (plane * rows + row) * columns + first, first * stride - left
                    # A vector may run on into rows that this task writes later.
                    writable = place + LANES <= stop_plane * rows * columns
                    readable = 0 <= top + column <= len(x) - depth - reach - stride * LANES
                    source = address(x, top + column)
                    if stride <= 2 and writable and readable:
                        window = (column, width, stride, reach, dilation, depth, row_pitch)
                        _pool_vector(address(output, place), source, lowest, window)
                        continue
                    for i in range(min(LANES, columns - first)):
                        best = lowest
                        for y in range(live_rows[row, 1]):
                            for kx in range(kernel_columns):
                                across = i * stride + kx * dilation
                                if 0 <= column + across < width and source[y * row_pitch + across] > best:
                                    best = source[y * row_pitch + across]
                        output[place + i] = best


def pool(x: Array, output: Array, window: Window, threads: int) -> None:
    lowest = np.finfo(x.dtype).min if x.dtype.kind == "f" else x.dtype.type(np.iinfo(x.dtype).min)
    (images, channels, height, width), (rows, columns) = x.shape, output.shape[2:]
    tops = np.arange(rows, dtype=np.int64) * window.stride[0] - window.pad_before[0]
    read = np.add.outer(tops, np.arange(window.size[0]) * window.dilation[0])
    inside = (read >= 0) & (read < height)
    # For each output row: the first input row that it reads, and how many.
    live_rows = np.stack([read[np.arange(rows), inside.argmax(axis=1)], inside.sum(axis=1)], axis=1)
    across = (window.size[1], window.stride[1], window.pad_before[1], window.dilation[1])
    task_planes = max(1, TASK_OUTPUTS // (rows * columns))
    sizes = (
        images * channels,
        task_planes,
        height,
        width,
        rows,
        columns,
        *across,
        window.dilation[0] * width,
    )
    arguments = (
        read_only(x),
        output.reshape(-1),
        lowest,
        Sizes(*map(int, sizes)),
        live_rows,
        np.zeros(1, np.int64),
    )
    run_together(lambda: call(_pool_planes, *arguments), threads)
