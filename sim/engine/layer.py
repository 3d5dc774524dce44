"""One layer, or some of its output channels, on the engine's Verilog."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...golden.errors import Macc9Error
from ...golden.network import Array, Layer, Shape
from ...hw.compiler import Task, config_for, lower, place, plan, predict_cycles, unpack_tensor
from ...hw.compiler.jobs import filter_blocks
from ...hw.spec import EngineConfig
from .bench import Bench, build_engine
from .stimulus import Stimulus

__all__ = ["LayerRun", "Piece", "join_runs", "layer_cycles", "run_piece", "run_pieces", "split_layer"]


class Piece(NamedTuple):
    """Some output ``channels`` of a layer, or with None all of them, for the input ``x``."""

    layer: Layer
    x: Array
    channels: range | None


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
    bench: Bench, layer: Layer, x: Array, channels: range | None = None, **options: Any
) -> LayerRun:
    """As :func:`run_pieces`, for one piece."""
    return run_pieces(bench, [Piece(layer, x, channels)], **options)[0]


def run_pieces(bench: Bench, pieces: Sequence[Piece], **options: Any) -> list[LayerRun]:
    """What the engine gives for each, as (images, channels, rows, columns). See :meth:`Bench.run_in_turn`.

    The layers need one build. If that has other formats than ``bench``, it is made here.
    """
    tasks = [_lower(layer, x.shape, bench.config) for layer, x, _ in pieces]
    (config,) = {config for _, config in tasks}
    if config != bench.config:
        bench = build_engine(config, bench.streams.simulator)
    stimuli = [
        (f"layer {layer.label}", Stimulus.of(task, config, x, channels))
        for (layer, x, channels), (task, _) in zip(pieces, tasks, strict=True)
    ]
    results, runs = bench.run_in_turn(stimuli, **options), []
    for (_, x, channels), (task, _), (stored, cycles) in zip(pieces, tasks, results, strict=True):
        depth, *sides = task.output_shape
        shape = (x.size // math.prod(task.input_shape), depth if channels is None else len(channels), *sides)
        runs.append(LayerRun(unpack_tensor(stored, shape, config), cycles))
    return runs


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
