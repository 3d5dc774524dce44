"""Which layers the engine runs, and as what task."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ...golden.errors import Macc9Error
from ...golden.layers import Convolution, MaxPool, Window
from ...golden.network import Layer, Operation, Shape
from ...golden.network.operation import Wrapper
from ...golden.quantization import FixedConvolution, FloatActivated
from ..spec.command import CHANNEL_BITS, COORDINATE_BITS, PASS_BITS, STEP_BITS
from ..spec.engine import MAX_PAIRED_BITS, EngineConfig
from .jobs import job_passes
from .reasons import host_reason
from .task import Task
from .tiles import cut_tiles

__all__ = ["Placement", "config_for", "lower", "place"]

MAX_STEP = (1 << STEP_BITS) - 1
MAX_SIDE = (1 << COORDINATE_BITS - 1) - 1


@dataclass(frozen=True)
class Placement:
    """Where a layer runs, and why. ``host_part`` names the steps of an RTL layer that the host adds."""

    in_rtl: bool
    reason: str
    host_part: str = ""


def core_of(operation: Operation) -> Operation:
    """The convolution inside a layer that wraps one in steps of the host's."""
    return operation.core if isinstance(operation, Wrapper) else operation


def config_for(layer: Layer, config: EngineConfig) -> EngineConfig:
    """``config``, or the same engine in the layer's own formats if those were overridden."""
    operation = core_of(layer.operation)
    if not isinstance(operation, FixedConvolution) or config.is_float:
        return config
    formats, output = operation.arithmetic, operation.requantizer.format
    own = replace(
        config,
        arithmetic=formats,
        output=None if output == formats.data else output,
        paired=config.paired and max(formats.data.bits, formats.weights.bits, output.bits) <= MAX_PAIRED_BITS,
        finishers=1,
    )
    return replace(own, finishers=min(config.finishers, own.beat_values))


def place(layer: Layer, input_shape: Shape, config: EngineConfig) -> Placement:
    """Raises :class:`Macc9Error` for a layer of the engine's kind that is too large for it."""
    operation, config = layer.operation, config_for(layer, config)
    if isinstance(operation, Wrapper):
        prepared = operation.prepare(np.empty((0, *input_shape[1:]), np.float32)).shape[1:]
        layer, input_shape = replace(layer, operation=operation.core), (input_shape[0], *prepared)
    task = lower(layer, input_shape, config)
    if task is None:
        return Placement(False, host_reason(layer, config))
    host_part = task.host_part
    if isinstance(operation, FloatActivated):
        host_part = f"activation ({operation.activation_name})"
    elif isinstance(operation, Wrapper):
        host_part = "binarisation"
    return Placement(True, _method(task), host_part)


def lower(layer: Layer, input_shape: Shape, config: EngineConfig) -> Task | None:
    """The layer's work for exactly this engine, or ``None`` if it cannot run there.

    ``input_shape`` has a batch axis, which the task leaves out.
    """
    operation = layer.operation
    if host_reason(layer, config):
        return None
    assert isinstance(operation, Convolution | FixedConvolution | MaxPool)
    task = Task(operation, input_shape[1:], operation.window)
    if not isinstance(operation, MaxPool) and operation.flatten_axis is not None:
        sides = input_shape[2:]
        is_image = operation.flatten_axis == 1 and len(sides) == 2
        if is_image and max(sides) <= MAX_STEP and math.prod(sides) <= config.line:
            task = replace(task, window=Window((sides[0], sides[1])))
        else:
            task = replace(task, input_shape=operation.image_shape(input_shape)[1:])
    try:
        _check_limits(task, config)
    except Macc9Error as error:
        origin = f"{layer.origin}: " if layer.origin else ""
        raise Macc9Error(f"{origin}layer {layer.label} is too large for the engine: {error}") from None
    return task


def _check_limits(task: Task, config: EngineConfig) -> None:
    window, (channels, *sides) = task.window, task.input_shape
    padded = [
        side + before + max(after, 0)
        for side, before, after in zip(sides, window.pad_before, window.pad_after, strict=True)
    ]
    for what, found, most in (
        ("rows and columns, padding included,", max(padded), MAX_SIDE),
        ("a kernel, stride and dilation", max(*window.size, *window.stride, *window.dilation), MAX_STEP),
        ("input channels", 0 if task.is_pool else channels // task.groups, (1 << CHANNEL_BITS) - 1),
        ("passes in a job", job_passes(task, config), (1 << PASS_BITS) - 1),
    ):
        if found > most:
            raise Macc9Error(f"expected {what} up to {most:,}, found {found:,}")
    cut_tiles(window, sides[0], sides[1], config)


def _method(task: Task) -> str:
    if task.is_pool:
        return "max of one window a clock"
    if task.is_pointwise:
        return "nine channels a pass"
    return "one pass a channel" if task.kernel_passes == 1 else f"{task.kernel_passes} passes a channel"
