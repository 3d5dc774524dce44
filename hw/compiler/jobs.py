"""Cutting a layer into the engine's jobs."""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate, product
from typing import NamedTuple

from ...golden.errors import Macc9Error
from ...golden.geometry import Window
from ..spec.command import Transfer, command_layout, pack, record_beats
from ..spec.engine import QUAD, TAPS, EngineConfig
from .task import Task
from .tiles import Tile, cut_tiles
from .timing import JOB_CHANGE, Job, predict_cycles

__all__ = ["Job", "filter_blocks", "is_spread", "plan", "task_tiles"]

# Smaller tiles start sooner and end sooner. With this many there is little left to gain.
ENOUGH_TILES = 16
# In choosing between plans, so many beats read count as one clock: the bus may be slow, or shared.
BEATS_WORTH_A_CLOCK = 8


class _Split(NamedTuple):
    """One way to cut a layer. If it ``keeps`` its input, a tile's lines are loaded once for all blocks."""

    blocks: Sequence[range]
    tiles: Sequence[Tile]
    keeps: bool = False


def task_tiles(task: Task, config: EngineConfig, *, sets: int = 1, most: int | None = None) -> Sequence[Tile]:
    """As :func:`cut_tiles`. An output pixel of a pooled task stands for four windows."""
    window = task.window
    if task.pooled:
        rows, columns = (
            gap * (size - 1) + step + 1
            for gap, size, step in zip(window.dilation, window.size, window.stride, strict=True)
        )
        stride = 2 * window.stride[0], 2 * window.stride[1]
        window = Window((rows, columns), stride, window.pad_before, window.pad_after)
    most = min(most or config.tile, config.tile // _windows_per_pixel(task))
    return cut_tiles(window, *task.input_shape[1:], config, sets=sets, most=most)


def _windows_per_pixel(task: Task) -> int:
    return QUAD if task.pooled else 1


def is_spread(task: Task, config: EngineConfig) -> bool:
    """Whether its jobs are ``depthwise``, with a channel in each window.

    A channel then has less room, so on very long rows the overlap of the tiles can cost more than that gains.
    """
    is_depthwise = task.is_pool or 1 < task.groups == task.filters == task.input_shape[0]
    if config.ways == 1 or task.pooled or not is_depthwise:
        return False
    try:
        spread, plain = task_tiles(task, config, sets=config.ways), task_tiles(task, config)
    except Macc9Error:
        return False
    shortest = config.shortest_pass(weights=not task.is_pool)
    clocks = task.kernel_passes * sum(max(len(tile.pixels), shortest) for tile in plain)
    plain_clocks = max(clocks // (config.lanes if task.is_pool else 1), _input_beats(plain))
    return _input_beats(spread) <= plain_clocks


def _input_beats(tiles: Sequence[Tile]) -> int:
    return sum(len(tile.beats) for tile in tiles)


def filter_blocks(task: Task, config: EngineConfig, channels: range | None = None) -> list[range]:
    """The output channels that are computed together. Only a depthwise job crosses a group."""
    total = task.output_shape[0]
    channels = range(total) if channels is None else channels
    size, group = config.lanes if task.is_pool else config.filters, total // task.groups
    if is_spread(task, config):
        size, group = config.windows, total
    blocks: list[range] = []
    while (first := blocks[-1].stop if blocks else channels.start) < channels.stop:
        blocks.append(range(first, min(first + size, channels.stop, (first // group + 1) * group)))
    return blocks


def _line_sets(task: Task, config: EngineConfig) -> int:
    """How often a job fills the lanes with other channels."""
    channels_at_once = config.lanes * (TAPS if task.is_pointwise else 1)
    return 1 if task.is_pool else -(-(task.input_shape[0] // task.groups) // channels_at_once)


def job_passes(task: Task, config: EngineConfig) -> int:
    return _line_sets(task, config) * task.kernel_passes


def plan(task: Task, config: EngineConfig, channels: range | None = None) -> list[Job]:
    """The jobs that compute the output ``channels`` of one image, by default all of them."""
    split, layout = _best_split(task, config, filter_blocks(task, config, channels)), command_layout(config)
    shared = task.settings(config) | _geometry(task, config) | {"passes": job_passes(task, config)}
    if is_spread(task, config):
        shared |= {"depthwise": 1, "pointwise": 0}
    commands = {tile: pack(layout, shared | _position(task, tile, config)) for tile in split.tiles}
    words: dict[tuple[int, int, bool, bool], int] = {}
    jobs = []
    for tile, job in _jobs(task, config, split):
        key = job.input.count, job.output.count, job.keeps, not job.loads
        if key not in words:
            inputs = job.input.count or task.input_shape[0]
            flags: dict[str, int] = (
                {"keep_input": job.keeps, "reuse_input": not job.loads} if split.keeps else {}
            )
            flags |= {} if task.tables is None else {"tables": task.table_count(job.output.count)}
            words[key] = pack(layout, {"channels": inputs, "filters": job.output.count, **flags})
        jobs.append(job._replace(command=commands[tile] | words[key]))
    return jobs


def _is_tuned(config: EngineConfig) -> bool:
    """A build with none of these options keeps the jobs, and so the memory images, of release 0.1.0."""
    return config.ways > 1 or config.keeps_input or config.output_pool


def _best_split(task: Task, config: EngineConfig, blocks: Sequence[range]) -> _Split:
    """Of a few sizes of tile, with the input kept or not, that which is predicted to be the fastest."""
    if not _is_tuned(config):
        return _Split(blocks, task_tiles(task, config))

    def cost(split: _Split) -> int:
        jobs = [job for _, job in _jobs(task, config, split)]
        beats = sum(job.input.total + job.weights.beats for job in jobs)
        return predict_cycles(jobs, config) + beats // BEATS_WORTH_A_CLOCK

    def candidates(sets: int, *, keeps: bool) -> Iterator[tuple[int, _Split]]:
        """Ever more tiles, of about equal size, until that stops helping."""
        pixels, count = math.prod(task.output_shape[1:]), len(task_tiles(task, config, sets=sets))
        costs: list[int] = []
        while len(costs) < 3 or min(costs[-2:]) < min(costs[:-2]):
            most = config.beats(-(-pixels // count)) * config.beat_values
            split = _Split(blocks, task_tiles(task, config, sets=sets, most=most), keeps)
            costs.append(cost(split))
            yield costs[-1], split
            if count >= ENOUGH_TILES:
                return
            count += max(1, count // 2)

    found = list(candidates(config.ways if is_spread(task, config) else 1, keeps=False))
    if _can_keep(task, config, blocks):
        found += candidates(_line_sets(task, config), keeps=True)
    return min(found, key=lambda each: each[0])[1]


def _can_keep(task: Task, config: EngineConfig, blocks: Sequence[range]) -> bool:
    if not config.keeps_input or task.is_pool or task.groups > 1 or len(blocks) < 2:
        return False
    try:
        task_tiles(task, config, sets=_line_sets(task, config))
    except Macc9Error:
        return False
    return True


def _jobs(task: Task, config: EngineConfig, split: _Split) -> Iterator[tuple[Tile, Job]]:
    """In the order in which they run, without their commands."""
    depth, height, width = task.input_shape
    input_pitch, output_pitch = config.beats(height * width), config.beats(math.prod(task.output_shape[1:]))
    group_depth, group_filters = depth // task.groups, task.output_shape[0] // task.groups
    passes, sets, windows = job_passes(task, config), _line_sets(task, config), _windows_per_pixel(task)
    shortest, beat_values = config.shortest_pass(weights=not task.is_pool), config.beat_values
    pass_beats, each_record = (0, 0) if task.is_pool else (passes * config.pass_beats, record_beats(config))
    table_beats = [task.table_count(len(block)) * config.table_beats for block in split.blocks]
    sizes = (
        pass_beats + len(block) * each_record + more
        for block, more in zip(split.blocks, table_beats, strict=True)
    )
    starts = list(accumulate(sizes, initial=0))
    by_channel = task.is_pool or is_spread(task, config)

    numbers, last = range(len(split.blocks)), len(split.blocks) - 1
    if _is_tuned(config):
        order = ((number, tile) for tile, number in product(split.tiles, numbers))
    else:
        order = ((number, tile) for number, tile in product(numbers, split.tiles))
    for number, tile in order:
        block, (pixels, lines) = split.blocks[number], tile
        first_input = block.start if by_channel else block.start // group_filters * group_depth
        inputs, reuses = len(block) if by_channel else group_depth, split.keeps and number > 0
        read = Transfer(first_input * input_pitch + lines.start, len(lines), inputs, input_pitch)
        beats, scanned = -(-len(pixels) // beat_values), windows * len(pixels)
        steps = windows * beats * beat_values // config.finishers
        job = Job(
            command=0,
            input=Transfer(0, 0, 0) if reuses else read,
            weights=Transfer(starts[number], starts[number + 1] - starts[number]),
            output=Transfer(
                block.start * output_pitch + pixels.start // beat_values, beats, len(block), output_pitch
            ),
            pixels=scanned,
            passes=passes,
            pass_clocks=max(scanned, shortest),
            drain_clocks=max(len(block) * (steps + 1), table_beats[number] - 3 * config.table_beats)
            + JOB_CHANGE,
            loads=0 if reuses else sets,
            keeps=split.keeps and number < last,
        )
        yield tile, job


def _geometry(task: Task, config: EngineConfig) -> dict[str, int]:
    window, (_, height, width), columns = task.window, task.input_shape, task.output_shape[2]
    down, across = window.stride[0] * width, window.stride[1]
    quads = {"quads": 1, "down_step": (down - across) % config.line} if task.pooled else {}
    return quads | {
        "pointwise": task.is_pointwise,
        "height": height,
        "width": width,
        "output_width": columns * _windows_per_pixel(task),
        "kernel_height": window.size[0],
        "kernel_width": window.size[1],
        "stride_y": window.stride[0],
        "stride_x": window.stride[1],
        "dilation_y": window.dilation[0],
        "dilation_x": window.dilation[1],
        "left": -window.pad_before[1],
        # Addresses wrap round the line buffer.
        "row_step": (down - ((columns << task.pooled) - 1) * across) % config.line,
        "tap_row_step": window.dilation[0] * width % config.line,
    }


def _position(task: Task, tile: Tile, config: EngineConfig) -> dict[str, int]:
    window, width, columns = task.window, task.input_shape[2], task.output_shape[2]
    row, column = divmod(tile.pixels.start, columns)
    y = (row << task.pooled) * window.stride[0] - window.pad_before[0]
    x = (column << task.pooled) * window.stride[1] - window.pad_before[1]
    windows = _windows_per_pixel(task)
    return {
        "pixels": windows * len(tile.pixels),
        "input_beats": len(tile.beats),
        "output_beats": windows * config.beats(len(tile.pixels)),
        "first_y": y,
        "first_x": x,
        "first_columns": windows * (columns - column),
        "first_address": (y * width + x - tile.beats.start * config.beat_values) % config.line,
    }
