"""Max pooling, a vector of output columns at a time."""

from typing import Any, NamedTuple

import numpy as np

from ...geometry import Array, Window
from ..threads import run_together, threads_for
from .compiling import call, read_only
from .generating import Registers, address, generated, loop, take_task
from .rows import read_row, write_row
from .values import Pointer, Value, choose

LANES = 16
TASK_OUTPUTS = 16384
# Pooling is bound by memory: a tap takes about as long as this many multiply-accumulates.
MACS_PER_TAP = 8


class Axis(NamedTuple):
    """The window along rows, or along columns."""

    pixels: int
    outputs: int
    size: int
    stride: int
    pad: int
    dilation: int


@generated()
def _pool_plane(
    target: Pointer, room: Value, x: Pointer, plane: Value, lowest: Value, down: Axis, across: Axis
) -> None:
    """A vector may run on into later rows, within the ``room`` that this task has still to write."""
    for row in loop(0, down.outputs):
        for i in loop(0, across.outputs, LANES):
            best = Registers([lowest.spread(LANES)])
            for ky in loop(0, down.size):
                y = row * down.stride + ky * down.dilation - down.pad
                start = (plane * down.pixels + y) * across.pixels
                width = choose((y >= 0) & (y < down.pixels), across.pixels, 0)
                for kx in loop(0, across.size):
                    column = i * across.stride + kx * across.dilation - across.pad
                    pixels = read_row(x, start, column, width, across.stride, lowest, LANES)
                    best.write([choose(pixels > so_far, pixels, so_far) for so_far in best.read()])
            place = row * across.outputs + i
            write_row(target + place, best.read()[0], room - place)


def _pool_planes(x: Array, output: Array, lowest: Any, down: Axis, across: Axis, counter: Array) -> None:
    area = down.outputs * across.outputs
    task_planes, planes = max(1, TASK_OUTPUTS // area), len(output) // area
    while True:
        first = take_task(counter) * task_planes
        if first >= planes:
            return
        stop = min(first + task_planes, planes)
        for plane in range(first, stop):
            _pool_plane(address(output, plane * area), (stop - plane) * area, x, plane, lowest, down, across)


def pool(x: Array, window: Window) -> Array:
    lowest = np.finfo(x.dtype).min if x.dtype.kind == "f" else x.dtype.type(np.iinfo(x.dtype).min)
    output = np.empty((*x.shape[:2], *window.output_size(x.shape)), x.dtype)
    settings = (x.shape[2:], output.shape[2:], window.size, window.stride, window.pad_before, window.dilation)
    axes = [Axis(*map(int, numbers)) for numbers in zip(*settings, strict=True)]
    arguments = (read_only(x), output.reshape(-1), lowest, *axes, np.zeros(1, np.int64))
    threads = threads_for(MACS_PER_TAP * output.size * window.size[0] * window.size[1])
    run_together(lambda: call(_pool_planes, *arguments), threads)
    return output
