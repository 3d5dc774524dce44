"""One layer, or some of its output channels, on the engine's Verilog."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...golden.errors import Macc9Error
from ...golden.files import StrPath
from ...golden.network import Array, Layer, Shape
from ...hw.compiler import Task, config_for, lower, place, plan, predict_cycles, unpack_tensor
from ...hw.compiler.jobs import filter_blocks
from ...hw.spec import EngineConfig
from .bench import Bench, build_engine
from .stimulus import Stimulus

__all__ = ["LayerRun", "join_runs", "layer_cycles", "run_piece", "split_layer"]


@dataclass(frozen=True, eq=False)
class LayerRun:
    output: Array
    cycles: int


def split_layer(layer: Layer, input_shape: Shape, config: EngineConfig, count: int) -> list[range]:
    """At most ``count`` runs of output channels, of about equal work, that cut no job in two."""
    task, config = _lower(layer, input_shape, config)
    blocks = filter_blocks(task, config)
    count = min(count, len(blocks))
    starts = [blocks[len(blocks) * piece // count].start for piece in range(count)]
    return [range(start, stop) for start, stop in zip(starts, [*starts[1:], blocks[-1].stop], strict=True)]


def layer_cycles(
    layer: Layer, input_shape: Shape, config: EngineConfig, channels: range | None = None
) -> int:
    """The clocks that :func:`run_piece` is predicted to take."""
    task, config = _lower(layer, input_shape, config)
    images = math.prod(input_shape) // math.prod(task.input_shape)
    return predict_cycles(plan(task, config, channels) * images, config)


def run_piece(
    bench: Bench,
    layer: Layer,
    x: Array,
    channels: range | None = None,
    *,
    timeout: float | None = None,
    on_progress: Callable[[int], None] | None = None,
    waves: StrPath | None = None,
    stall: float = 0.0,
    seed: int = 1,
) -> LayerRun:
    """What the engine gives for some output ``channels``, as (images, channels, rows, columns).

    ``on_progress`` is told the clocks so far, and ``timeout`` is the seconds that may pass without any.
    A layer that needs other formats runs on a build of its own.
    """
    task, config = _lower(layer, x.shape, bench.config)
    if config != bench.config:
        bench = build_engine(config, bench.streams.simulator)
    stored, cycles = bench.run(
        Stimulus.of(task, config, x, channels),
        label=f"layer {layer.label}",
        timeout=timeout,
        on_progress=on_progress,
        waves=waves,
        stall=stall,
        seed=seed,
    )
    depth, *sides = task.output_shape
    shape = (x.size // math.prod(task.input_shape), depth if channels is None else len(channels), *sides)
    return LayerRun(unpack_tensor(stored, shape, config), cycles)


def join_runs(layer: Layer, input_shape: Shape, config: EngineConfig, pieces: Sequence[LayerRun]) -> LayerRun:
    """The layer's output from all its pieces in order, with the steps that the engine leaves to the host."""
    task, _ = _lower(layer, input_shape, config)
    output = task.finish_on_host(np.concatenate([piece.output for piece in pieces], axis=1))
    return LayerRun(
        output.reshape(task.operation.output_shape(input_shape)), sum(piece.cycles for piece in pieces)
    )


def _lower(layer: Layer, input_shape: Shape, config: EngineConfig) -> tuple[Task, EngineConfig]:
    config = config_for(layer, config)
    task = lower(layer, input_shape, config)
    if task is None:
        raise Macc9Error(
            f"layer {layer.label} cannot run on the engine: {place(layer, input_shape, config).reason}"
        )
    return task, config
