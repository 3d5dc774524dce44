"""Which layers the engine runs, and as what task."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...golden.errors import Macc9Error
from ...golden.formats import Arithmetic
from ...golden.formats.steps import signed_bits
from ...golden.geometry import Window
from ...golden.integer import IntegerConvolution, as_integer_convolution
from ...golden.layers import Convolution
from ...golden.layers.convolution import as_float_convolution
from ...golden.network import Action, Layer, Operation, Shape
from ..spec.command import CHANNEL_BITS, COORDINATE_BITS, PASS_BITS, STEP_BITS
from ..spec.engine import MAX_PAIRED_BITS, EngineConfig
from ..spec.units import MOVER_UNITS, Unit
from .builds import stated_formats, steps_left, suitable_formats
from .equipping import fewest_units
from .jobs import job_passes
from .matching import Chain
from .pools import is_pool, pool_task
from .reasons import FIXED_LAYER, FLOAT_LAYER, host_reason
from .rescaling import Declined
from .task import FloatTask, IntegerTask, Task
from .tiles import cut_tiles

__all__ = ["Placement", "config_for", "lower", "place", "place_exactly"]

MAX_STEP = (1 << STEP_BITS) - 1
MAX_SIDE = (1 << COORDINATE_BITS - 1) - 1
ENGINE_UNITS = frozenset(Unit) - MOVER_UNITS
ALL_OF_IT = 1 << 30
"""More steps than any layer has."""


@dataclass(frozen=True)
class Placement:
    """Where a layer runs, and why. ``host_part`` names the steps of an RTL layer that the host adds."""

    in_rtl: bool
    reason: str
    host_part: str = ""


def chain_of(layer: Layer) -> Chain | None:
    """That of an integer convolution whose steps some build has."""
    convolution = as_integer_convolution(layer.operation.core)
    with suppress(Declined):
        return Chain.of(convolution) if convolution else None
    return None


def config_for(layer: Layer, config: EngineConfig) -> EngineConfig:
    """``config``, or the same engine with other formats or more units, if it then runs more of the layer."""
    chain = chain_of(layer)
    if chain is None:
        return config
    return fewest_units(_in_formats_for(chain, config), ENGINE_UNITS, partial(steps_on_host, chain))


def steps_on_host(chain: Chain, config: EngineConfig) -> int:
    built = config.arithmetic
    left = steps_left(chain, built, config.output, config.units) if isinstance(built, Arithmetic) else None
    return ALL_OF_IT if left is None else left


def _in_formats_for(chain: Chain, config: EngineConfig) -> EngineConfig:
    if config.units and steps_on_host(chain, config) == 0:
        return config
    formats, built = stated_formats(chain), config.arithmetic
    if formats is None:
        left = steps_left(chain, built, config.output) if isinstance(built, Arithmetic) else None
        if left == len(chain.host_steps):
            return config
        formats = suitable_formats(
            chain, *((built.data.bits, built.weights.bits) if isinstance(built, Arithmetic) else (0, 0))
        )
        if formats is None or steps_left(chain, *formats) == left:
            return config
    arithmetic, output = formats
    if formats == (built, config.output or arithmetic.data):
        return config
    widest = max(arithmetic.data.bits, arithmetic.weights.bits, signed_bits(*output.limits))
    own = replace(
        config,
        arithmetic=arithmetic,
        output=None if output == arithmetic.data else output,
        paired=config.paired and widest <= MAX_PAIRED_BITS,
        finishers=1,
        units=frozenset(),
    )
    return replace(own, finishers=min(config.finishers, own.beat_values))


def place(layer: Layer, input_shape: Shape, config: EngineConfig) -> Placement:
    """On this engine or on that of :func:`config_for`.

    Raises :class:`Macc9Error` for a layer of the engine's kind that is too large for it.
    """
    return place_exactly(layer, input_shape, config_for(layer, config))[0]


def lower(layer: Layer, input_shape: Shape, config: EngineConfig) -> Task | None:
    """The work of the layer's core for exactly this engine, or ``None`` if it cannot run there.

    ``input_shape`` has a batch axis, which the task leaves out.
    """
    return place_exactly(layer, input_shape, config)[1]


def place_exactly(layer: Layer, input_shape: Shape, config: EngineConfig) -> tuple[Placement, Task | None]:
    """:func:`lower`, with its reason."""
    try:
        task = _task(layer, input_shape, config)
        _check_limits(task, config)
    except Declined as reason:
        return Placement(False, str(reason)), None
    except Macc9Error as error:
        origin = f"{layer.origin}: " if layer.origin else ""
        raise Macc9Error(f"{origin}layer {layer.label} is too large for the engine: {error}") from None
    around = layer.operation.around
    # A wrapper that computes around a float layer stands for all that the host does with the sums.
    own = "" if config.is_float and not all(each.moves_values for each in around) else task.host_part
    parts = dict.fromkeys([own, *map(_name, around)])
    return Placement(True, _method(task), ", ".join(filter(None, parts))), task


def _name(operation: Operation) -> str:
    return f"activation ({operation.describe()})" if operation.action is Action.ACTIVATE else operation.kind


def _task(layer: Layer, input_shape: Shape, config: EngineConfig) -> Task:
    core = layer.operation.core
    if is_pool(layer):
        return pool_task(layer, input_shape, config)
    if real := as_float_convolution(core):
        if not config.is_float:
            raise Declined(FLOAT_LAYER)
        return FloatTask(real, *_geometry(layer, real, input_shape, config))
    if integer := as_integer_convolution(core):
        chain = Chain.of(integer)
        if not isinstance(config.arithmetic, Arithmetic):
            raise Declined(FIXED_LAYER)
        finishing = chain.on(config.arithmetic, config.output, config.units)
        return IntegerTask(integer, *_geometry(layer, integer, input_shape, config), finishing)
    raise Declined(host_reason(layer))


def _geometry(
    layer: Layer, core: Convolution | IntegerConvolution, shape: Shape, config: EngineConfig
) -> tuple[Shape, Window, int, int]:
    """The input of one image, the window, the filters and the groups."""
    if layer.operation.around:
        shape = layer.operation.core_inputs(np.zeros(shape, np.float32))[0].shape
    image, window = shape[1:], core.window
    if core.flatten_axis is not None:
        sides = shape[2:]
        is_image = core.flatten_axis == 1 and len(sides) == 2
        if is_image and max(sides) <= MAX_STEP and math.prod(sides) <= config.line:
            window = Window((sides[0], sides[1]))
        else:
            image = core.image_shape(shape)[1:]
    return image, window, core.filters, core.groups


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
        what = "mean" if task.operation.action is Action.AVERAGE else "max"
        return f"{what} of one window " + (
            "a clock" if task.kernel_passes == 1 else f"in {task.kernel_passes} passes"
        )
    if task.is_pointwise:
        return "nine channels a pass"
    return "one pass a channel" if task.kernel_passes == 1 else f"{task.kernel_passes} passes a channel"
