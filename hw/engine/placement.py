"""Which layers the engine runs, and which engine suits a network."""

import math
from dataclasses import dataclass, replace

from ...golden.errors import Macc9Error
from ...golden.formats import FLOAT32, Arithmetic, Encoding, Float32
from ...golden.layers import Convolution, MaxPool, Window
from ...golden.network import Layer, Network, Operation, Shape, format_shape
from ...golden.quantization import FixedConvolution
from .command import CHANNEL_BITS, COORDINATE_BITS, PASS_BITS, STEP_BITS
from .config import MAX_BUFFER, TAPS, EngineConfig
from .plan import job_passes
from .task import Task
from .tiles import cut_tiles

__all__ = ["Placement", "choose_config", "config_for", "default_config", "lower", "place"]

MAX_STEP = (1 << STEP_BITS) - 1
MAX_SIDE = (1 << COORDINATE_BITS - 1) - 1
DEFAULT_LINE = 8192
BEAT_VALUES = 8


@dataclass(frozen=True)
class Placement:
    """Where a layer runs, and why. ``host_part`` names the steps of an RTL layer that the host adds."""

    in_rtl: bool
    reason: str
    host_part: str = ""


def default_config(arithmetic: Float32 | Arithmetic = FLOAT32, pes: int | None = None) -> EngineConfig:
    """The engine that the commands build when given only a number format."""
    if isinstance(arithmetic, Float32):
        return EngineConfig(pes=8 if pes is None else pes, line=DEFAULT_LINE, beat_bits=32 * BEAT_VALUES)
    config = EngineConfig(arithmetic, pes=16 if pes is None else pes, line=DEFAULT_LINE)
    return replace(config, beat_bits=config.value_bits * BEAT_VALUES, finishers=2)


def choose_config(network: Network, pes: int | None = None) -> EngineConfig:
    """The default engine in the network's widest format, with longer lines if a layer needs them."""
    operations = [_core(layer.operation) for layer in network.layers]
    formats = [each.arithmetic for each in operations if isinstance(each, FixedConvolution)]
    config = default_config(max(formats, key=lambda each: each.data.bits) if formats else FLOAT32, pes)
    for layer in network.layers:
        while config.line < MAX_BUFFER and not _fits(layer, network.input_shapes(layer)[0], config):
            config = replace(config, line=2 * config.line)
    return config


def config_for(layer: Layer, config: EngineConfig) -> EngineConfig:
    """``config``, or the same engine in the layer's own formats if those were overridden."""
    operation = _core(layer.operation)
    if not isinstance(operation, FixedConvolution) or config.is_float:
        return config
    output = operation.requantizer.format
    return replace(
        config,
        arithmetic=operation.arithmetic,
        output=None if output == operation.arithmetic.data else output,
    )


def place(layer: Layer, input_shape: Shape, config: EngineConfig) -> Placement:
    """Raises :class:`Macc9Error` for a layer of the engine's kind that is too large for it."""
    core = _core(layer.operation)
    config = config_for(layer, config)
    task = lower(replace(layer, operation=core), input_shape, config)
    if task is None:
        return Placement(False, _host_reason(layer, core, config))
    host_part = task.host_part
    if core is not layer.operation:
        host_part = "activation" if isinstance(core, FixedConvolution) else "binarisation"
    return Placement(True, _method(task), host_part)


def lower(layer: Layer, input_shape: Shape, config: EngineConfig) -> Task | None:
    """The layer's work for exactly this engine, or ``None`` if it cannot run there.

    ``input_shape`` has a batch axis, which the task leaves out.
    """
    operation = layer.operation
    if _host_reason(layer, operation, config):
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


def _core(operation: Operation) -> Operation:
    """The convolution inside a layer that wraps one in steps of the host's."""
    return getattr(operation, "core", operation)


def _fits(layer: Layer, input_shape: Shape, config: EngineConfig) -> bool:
    try:
        place(layer, input_shape, config)
    except Macc9Error:
        return False
    return True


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


def _host_reason(layer: Layer, operation: Operation, config: EngineConfig) -> str:
    """Why the engine cannot run the operation; empty if it can."""
    if isinstance(operation, MaxPool):
        return _pool_reason(layer, operation.window, config)
    if isinstance(operation, Convolution):
        return "" if config.is_float else "a float32 layer, on a fixed-point engine"
    if isinstance(operation, FixedConvolution):
        same = not config.is_float and config_for(layer, config) == config
        return "" if same else f"its formats are not the engine's: {operation.arithmetic}"
    if layer.kind in ("convolutional", "connected", "maxpool"):
        return "its arithmetic is not the engine's"
    return "not a convolution or a max pool"


def _pool_reason(layer: Layer, window: Window, config: EngineConfig) -> str:
    if math.prod(window.size) > TAPS:
        return f"a {format_shape(window.size)} pool has more than nine taps"
    if isinstance(config.arithmetic, Float32):
        return "" if layer.encoding is None else "a fixed-point layer, on a float32 engine"
    if not isinstance(layer.encoding, Encoding):
        return "a float32 layer, on a fixed-point engine"
    if layer.encoding.format.bits > config.arithmetic.data.bits:
        return f"{layer.encoding.format} is wider than the engine's data"
    if any(
        max(before, after) >= size
        for before, after, size in zip(window.pad_before, window.pad_after, window.size, strict=True)
    ):
        return "some of its windows hold only padding"
    return ""


def _method(task: Task) -> str:
    if task.is_pool:
        return "max of one window a clock"
    if task.is_pointwise:
        return "nine channels a pass"
    return "one pass a channel" if task.kernel_passes == 1 else f"{task.kernel_passes} passes a channel"
