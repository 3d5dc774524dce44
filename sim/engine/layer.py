"""One layer, or some of its output channels, on the engine's Verilog."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...golden.errors import Macc9Error
from ...golden.files import StrPath
from ...golden.formats import Arithmetic
from ...golden.network import Array, Layer, Shape
from ...hw.engine import (
    EngineConfig,
    Job,
    Task,
    config_for,
    lower,
    pack_tensor,
    pack_weights,
    place,
    plan,
    predict_cycles,
    tensor_beats,
    unpack_tensor,
)
from ...hw.engine.plan import filter_blocks
from .bench import Bench, build_engine

__all__ = ["LayerRun", "join_runs", "layer_cycles", "run_layer", "run_piece", "split_layer"]


@dataclass(frozen=True, eq=False)
class LayerRun:
    output: Array
    cycles: int


def run_layer(bench: Bench, layer: Layer, x: Array, **options: Any) -> LayerRun:
    """The whole layer's output for input ``x``. ``options`` are those of :func:`run_piece`."""
    return join_runs(layer, x.shape, bench.config, [run_piece(bench, layer, x, **options)])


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
    A layer whose formats were overridden runs on a build of its own.
    """
    task, config = _lower(layer, x.shape, bench.config)
    if config != bench.config:
        bench = build_engine(config, bench.build.simulator)
    channels = range(task.output_shape[0]) if channels is None else channels
    images = x.reshape(-1, *task.input_shape)
    shape = (len(images), len(channels), *task.output_shape[1:])

    skipped = channels.start * tensor_beats(shape[2:], config)
    one_image = plan(task, config, channels)
    jobs = [
        _moved(
            job,
            image * tensor_beats(task.input_shape, config),
            image * tensor_beats(shape[1:], config) - skipped,
        )
        for image in range(len(images))
        for job in one_image
    ]
    stream, cycles = bench.run(
        jobs,
        pack_tensor(images, config),
        pack_weights(task, config, channels),
        label=f"layer {layer.label}",
        timeout=timeout,
        on_progress=on_progress,
        waves=waves,
        stall=stall,
        seed=seed,
    )
    output = unpack_tensor(_store(stream, jobs, config), shape, config)
    if isinstance(config.arithmetic, Arithmetic):
        output = output.astype(x.dtype if task.is_pool else (config.output or config.arithmetic.data).dtype)
    return LayerRun(output, cycles)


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


def _moved(job: Job, input_by: int, output_by: int) -> Job:
    return job._replace(
        input=job.input._replace(start=job.input.start + input_by),
        output=job.output._replace(start=job.output.start + output_by),
    )


def _store(stream: bytes, jobs: Sequence[Job], config: EngineConfig) -> bytes:
    """Put each beat of the output stream where its job's transfer says."""
    beats = np.frombuffer(stream, f"V{config.beat_bits // 8}")
    memory, taken = np.zeros_like(beats), 0
    for start, length, count, pitch in (job.output for job in jobs):
        for first in range(start, start + count * pitch, pitch):
            memory[first : first + length] = beats[taken : taken + length]
            taken += length
    return memory.tobytes()
