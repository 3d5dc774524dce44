"""Cutting a layer into the engine's jobs."""

import math
from typing import NamedTuple

from ..spec.command import Transfer, command_layout, pack, record_beats
from ..spec.engine import TAPS, EngineConfig
from .task import Task
from .tiles import Tile, cut_tiles

__all__ = ["Job", "filter_blocks", "plan"]


class Job(NamedTuple):
    """A command, and what the three data streams move for it.

    Transfers count from the start of the input tensor, of ``pack_weights``' bytes and of the output
    tensor. ``pixels`` and ``passes`` repeat fields of the command.
    """

    command: int
    input: Transfer
    weights: Transfer
    output: Transfer
    pixels: int
    passes: int


def filter_blocks(task: Task, config: EngineConfig, channels: range | None = None) -> list[range]:
    """The output channels that are computed together. A block never crosses a group."""
    total = task.output_shape[0]
    channels = range(total) if channels is None else channels
    size, group = config.lanes if task.is_pool else config.filters, total // task.groups
    blocks: list[range] = []
    while (first := blocks[-1].stop if blocks else channels.start) < channels.stop:
        blocks.append(range(first, min(first + size, channels.stop, (first // group + 1) * group)))
    return blocks


def job_passes(task: Task, config: EngineConfig) -> int:
    if task.is_pool:
        return 1
    channels_at_once = config.lanes * (TAPS if task.is_pointwise else 1)
    return -(-(task.input_shape[0] // task.groups) // channels_at_once) * task.kernel_passes


def plan(task: Task, config: EngineConfig, channels: range | None = None) -> list[Job]:
    """The jobs that compute the output ``channels`` of one image, by default all of them."""
    depth, height, width = task.input_shape
    input_pitch, output_pitch = config.beats(height * width), config.beats(math.prod(task.output_shape[1:]))
    group_depth, group_filters = depth // task.groups, task.output_shape[0] // task.groups
    layout, passes = command_layout(config), job_passes(task, config)
    shared = task.settings(config) | _geometry(task, config) | {"passes": passes}
    tiles = cut_tiles(task.window, height, width, config)
    commands = [pack(layout, shared | _position(task, tile, config)) for tile in tiles]

    jobs = []
    weights = Transfer(0, 0)
    for block in filter_blocks(task, config, channels):
        if task.is_pool:
            first_input, inputs = block.start, len(block)
        else:
            first_input, inputs = block.start // group_filters * group_depth, group_depth
            beats = passes * config.pass_beats + len(block) * record_beats(config)
            weights = Transfer(weights.start + weights.beats, beats)
        counts = pack(layout, {"channels": inputs, "filters": len(block)})
        for (pixels, lines), command in zip(tiles, commands, strict=True):
            read = Transfer(first_input * input_pitch + lines.start, len(lines), inputs, input_pitch)
            start = block.start * output_pitch + config.beats(pixels.start)
            written = Transfer(start, config.beats(len(pixels)), len(block), output_pitch)
            jobs.append(Job(command | counts, read, weights, written, len(pixels), passes))
    return jobs


def _geometry(task: Task, config: EngineConfig) -> dict[str, int]:
    window, (_, height, width), columns = task.window, task.input_shape, task.output_shape[2]
    return {
        "pointwise": task.is_pointwise,
        "height": height,
        "width": width,
        "output_width": columns,
        "kernel_height": window.size[0],
        "kernel_width": window.size[1],
        "stride_y": window.stride[0],
        "stride_x": window.stride[1],
        "dilation_y": window.dilation[0],
        "dilation_x": window.dilation[1],
        "left": -window.pad_before[1],
        # Addresses wrap round the line buffer.
        "row_step": (window.stride[0] * width - (columns - 1) * window.stride[1]) % config.line,
        "tap_row_step": window.dilation[0] * width % config.line,
    }


def _position(task: Task, tile: Tile, config: EngineConfig) -> dict[str, int]:
    window, width, columns = task.window, task.input_shape[2], task.output_shape[2]
    row, column = divmod(tile.pixels.start, columns)
    y, x = row * window.stride[0] - window.pad_before[0], column * window.stride[1] - window.pad_before[1]
    return {
        "pixels": len(tile.pixels),
        "input_beats": len(tile.beats),
        "output_beats": config.beats(len(tile.pixels)),
        "first_y": y,
        "first_x": x,
        "first_columns": columns - column,
        "first_address": (y * width + x - tile.beats.start * config.beat_values) % config.line,
    }
