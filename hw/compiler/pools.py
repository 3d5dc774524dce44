"""Max pools and average pools as tasks of the engine."""

import math
from dataclasses import replace
from typing import cast

import numpy as np

from ...golden.formats import Arithmetic, Encoding, FixedFormat, Rounding
from ...golden.formats.steps import Divide, Steps, Table, signed_bits
from ...golden.geometry import Window
from ...golden.integer import Stepped, WindowTotal
from ...golden.layers import MaxPool
from ...golden.network import Action, Layer, Shape, format_shape
from ..spec.engine import TAPS, EngineConfig
from ..spec.units import COUNT_BITS, Unit
from .finishing import clamp_settings, lift
from .matching import as_stepped, without_input_steps
from .reasons import FIXED_LAYER, FLOAT_LAYER, wrapped_reason
from .rescaling import Declined, effective_steps
from .task import PoolTask

__all__ = ["is_pool", "pool_task", "pooled_format"]

MAX_AVERAGED_TAPS = (1 << COUNT_BITS) - 1


def is_pool(layer: Layer) -> bool:
    """Whether it is a max pool, or an average on codes."""
    core = layer.operation.core
    return core.action is Action.MAX_POOL or (core.action is Action.AVERAGE and core.is_integer)


def pooled_format(layer: Layer) -> FixedFormat:
    """That of the codes which a pool reads."""
    stepped = as_stepped(layer.operation)
    return stepped.input_formats[0] if stepped else cast(Encoding, layer.encoding).format


def pool_task(layer: Layer, shape: Shape, config: EngineConfig) -> PoolTask:
    """Raises :class:`Declined`."""
    operation = layer.operation
    if operation.around:
        raise Declined(wrapped_reason(layer))
    stepped = as_stepped(operation)
    window = cast(MaxPool | WindowTotal, without_input_steps(operation.core)).window or Window(
        (shape[2], shape[3])
    )
    if operation.action is Action.MAX_POOL and math.prod(window.size) > TAPS:
        subject = f"a {format_shape(window.size)} pool has more than nine taps"
        if Unit.LARGE_POOL not in config.units:
            raise (
                Declined(subject)
                if config.is_float
                else Declined.lacking(Unit.LARGE_POOL, f"{subject}, so it")
            )
    task = PoolTask(operation, shape[1:], window, shape[1], 1)
    if not isinstance(config.arithmetic, Arithmetic):
        if layer.encoding is not None:
            raise Declined(FIXED_LAYER)
        return task
    if not isinstance(layer.encoding, Encoding):
        raise Declined(FLOAT_LAYER)
    source, data = pooled_format(layer), config.arithmetic.data
    taken = lift(source, data, config.units)
    if signed_bits(*source.limits) > data.bits and not taken:
        raise Declined(f"{source} is wider than the engine's data")
    margins = zip(window.pad_before, window.pad_after, window.size, strict=True)
    if any(max(before, after) >= size for before, after, size in margins):
        raise Declined("some of its windows hold only padding")

    settings = {"unsigned_input": 1, "unsigned_output": 1} if taken else {}
    steps = stepped.steps if stepped else ()
    if stepped and operation.action is Action.AVERAGE:
        ties_up, steps = _division(stepped, window, shape, config)
        settings |= {"average": 1, "ties_up": ties_up, "pad_value": 0}
    limits, steps = clamp_settings(effective_steps(steps, *source.limits), data, taken, config.units)
    return replace(task, output=layer.encoding.format, host_steps=steps, more_settings=settings | limits)


def _division(operation: Stepped, window: Window, shape: Shape, config: EngineConfig) -> tuple[bool, Steps]:
    """Whether an average rounds ties up, and the steps that follow its division."""
    if math.prod(window.size) > MAX_AVERAGED_TAPS:
        raise Declined(
            f"it averages {format_shape(window.size)} taps, and the engine up to {MAX_AVERAGED_TAPS}"
        )
    match operation.steps:
        case (Divide(divisor, Rounding.HALF_AWAY | Rounding.HALF_UP as rounding) as step, *rest):
            counts = WindowTotal(window).reference(np.ones((1, 1, *shape[2:]), np.int64))
            is_by_channel = isinstance(divisor, Table) and divisor.values.ndim == 1
            given = divisor.values if isinstance(divisor, Table) else np.array(divisor)
            if ((given[:, None, None] if is_by_channel else given) != counts).any():
                raise Declined.step(step, "does not divide by the number of taps inside the image")
            if Unit.AVERAGE_POOL not in config.units:
                raise Declined.lacking(Unit.AVERAGE_POOL)
            return rounding is Rounding.HALF_UP or not operation.input_formats[0].signed, tuple(rest)
    raise Declined("the engine's only average is a division by the number of taps, to the nearest")
