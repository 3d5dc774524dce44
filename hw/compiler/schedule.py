"""Which layers the core runs, and the jobs of each, before anything has an address."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...golden.formats import Arithmetic, Encoding
from ...golden.layers import Activation, Identity, Route, Shortcut, Upsample
from ...golden.layers.activation import LEAKY_SLOPE
from ...golden.network import Layer, Network, Shape, Tensor
from ...golden.quantization import FixedSum, FloatActivated
from ..spec import EngineConfig, Transfer
from ..spec.accelerator import MAX_UPSAMPLE_STRIDE, MAX_UPSAMPLE_WIDTH, AcceleratorConfig
from ..spec.command import pack
from ..spec.descriptor import NOTHING, Kind, mover_layout
from .jobs import Job, plan
from .lowering import Placement, lower, place
from .packing import tensor_beats
from .task import Task

__all__ = ["Move", "Step", "place_on_core", "planes"]


def planes(shape: Shape) -> Shape:
    """One image of a tensor as (channels, rows, columns)."""
    return math.prod(shape[1:2]), math.prod(shape[2:3]), math.prod(shape[3:])


class Move(NamedTuple):
    """A job of the mover. ``a`` counts from the layer's input number ``source``, ``b`` from its second."""

    kind: Kind
    command: int
    source: int
    a: Transfer
    b: Transfer
    output: Transfer


@dataclass(frozen=True, eq=False)
class Step:
    """A layer's work on the core: the engine's ``jobs``, or the mover's ``moves``, or none.

    A layer that needs none lies in its input's buffer, from beat ``within`` on. ``run`` counts the
    times that the host must step in before the layer can start.
    """

    layer: Layer
    placement: Placement
    run: int = 0
    task: Task | None = None
    jobs: tuple[Job, ...] = ()
    moves: tuple[Move, ...] = ()
    within: int | None = None


def place_on_core(
    network: Network, config: AcceleratorConfig, chosen: Collection[str] | None = None
) -> list[Step]:
    """A step for every layer. Those not ``chosen`` (by name; by default all are) stay on the host."""
    steps: dict[str, Step] = {}
    for layer in network.layers:
        earlier = [steps[name] for name in layer.inputs if name in steps]
        in_memory = [step for step in earlier if step.placement.in_rtl and not step.placement.host_part]
        if chosen is not None and layer.name not in chosen:
            step = _on_host(layer, "not among the chosen layers")
        elif isinstance(layer.operation, Route | Identity | Upsample | Shortcut | FixedSum):
            step = _on_mover(network, layer, config, source_on_core=bool(in_memory))
        elif isinstance(layer.operation.float_form, Route | Identity | Upsample | Shortcut):
            step = _on_host(layer, "it is computed in float32, and this core in fixed point")
        else:
            step = _on_engine(network, layer, config.engine)
        waits = [each.run + (step.placement.in_rtl and each not in in_memory) for each in earlier]
        steps[layer.name] = replace(step, run=max(waits, default=0))
    return list(steps.values())


def _on_host(layer: Layer, reason: str) -> Step:
    return Step(layer, Placement(False, reason))


def _on_engine(network: Network, layer: Layer, engine: EngineConfig) -> Step:
    shape = network.input_shapes(layer)[0]
    placement = place(layer, shape, engine)
    if not placement.in_rtl:
        return Step(layer, placement)
    core = layer.operation.core if isinstance(layer.operation, FloatActivated) else layer.operation
    task = lower(replace(layer, operation=core), shape, engine)
    if task is None:
        return _on_host(layer, "its arithmetic is not this core's")
    if task.input_shape != planes(shape) or task.output_shape != planes(layer.shape):
        return _on_host(layer, "it takes its tensors in another layout")
    return Step(layer, placement, task=task, jobs=tuple(plan(task, engine)))


def _fits_memory(tensor: Tensor, engine: EngineConfig) -> bool:
    if not isinstance(engine.arithmetic, Arithmetic):
        return tensor.encoding is None
    return isinstance(tensor.encoding, Encoding) and tensor.encoding.format.bits <= engine.value_bits


def _on_mover(network: Network, layer: Layer, config: AcceleratorConfig, *, source_on_core: bool) -> Step:
    engine, operation = config.engine, layer.operation
    tensors = [layer, *(network.tensors[name] for name in layer.inputs)]
    if any(len(tensor.shape) != 4 for tensor in tensors):
        return _on_host(layer, "its tensors are not images")
    if not all(_fits_memory(each, engine) for each in tensors):
        return _on_host(layer, "its format is not this core's")
    size, *sizes = (tensor_beats(planes(tensor.shape), engine) for tensor in tensors)
    whole = Transfer(0, size)

    if isinstance(operation, Route | Identity):
        route = operation if isinstance(operation, Route) else Route()
        if route.axis != 1:
            return _on_host(layer, "it does not join channels")
        if len(sizes) == 1 and not source_on_core:
            return _on_host(layer, "its input is on the host")
        if len(sizes) == 1:
            return Step(layer, Placement(True, "read in place"), within=route.group_id * size)
        parts = [beats // route.groups for beats in sizes]
        moves = [
            Move(
                Kind.COPY,
                0,
                n,
                Transfer(route.group_id * part, part),
                NOTHING,
                Transfer(sum(parts[:n]), part),
            )
            for n, part in enumerate(parts)
        ]
        return Step(layer, Placement(True, "copied a beat a clock"), moves=tuple(moves))

    if isinstance(operation, Upsample):
        _, _, rows, columns = tensors[1].shape
        too_large = columns > MAX_UPSAMPLE_WIDTH or rows > 1 << 16 or operation.stride > MAX_UPSAMPLE_STRIDE
        if too_large or operation.scale != 1:
            return _on_host(
                layer,
                f"scaled, or over {MAX_UPSAMPLE_WIDTH} columns or a stride of {MAX_UPSAMPLE_STRIDE}",
            )
        fields = {"last_column": columns - 1, "last_row": rows - 1, "last_copy": operation.stride - 1}
        move = Move(
            Kind.UPSAMPLE, pack(mover_layout(config), fields), 0, Transfer(0, sizes[0]), NOTHING, whole
        )
        return Step(layer, Placement(True, "repeated a value a clock"), moves=(move,))

    assert isinstance(operation, Shortcut | FixedSum)
    if len(tensors) != 3 or len({tensor.shape for tensor in tensors}) > 1:
        return _on_host(layer, "not the sum of two tensors of one shape")
    setting = _sum_setting(operation, engine)
    if setting is None:
        return _on_host(layer, "its gains, activation or format are not this core's")
    kind, fields = setting
    move = Move(kind, pack(mover_layout(config), fields), 0, whole, whole, whole)
    method = "added a beat a clock" if kind is Kind.ADD else "added and activated a value a clock"
    return Step(layer, Placement(True, method), moves=(move,))


def _is_leaky(activation: Activation) -> bool:
    return activation.slope is not None and bool(np.all(np.asarray(activation.slope) == LEAKY_SLOPE))


def _sum_setting(operation: Shortcut | FixedSum, engine: EngineConfig) -> tuple[Kind, dict[str, int]] | None:
    """The kind and the command of a sum, if the mover gives its bits."""
    if isinstance(operation, Shortcut):
        activation = operation.activation
        if (operation.alpha, operation.beta) != (1, 1):
            return None
        if activation.name == "linear":
            return (Kind.ADD_ACTIVATE if engine.is_float else Kind.ADD), {}
        usable = _is_leaky(activation) if engine.is_float else activation.slope is not None
        return (Kind.ADD_ACTIVATE, {"leaky": 1}) if usable else None

    step, arithmetic = operation.requantizer, engine.arithmetic
    if (
        not isinstance(arithmetic, Arithmetic)
        or step.format != arithmetic.data
        or step.shift > arithmetic.max_shift
    ):
        return None
    fields = {"shift": int(step.shift), "zero_point": int(step.zero_point)}
    for name, values in (("positive", step.positive), ("negative", step.negative)):
        fields[name] = int(values[0])
        if np.any(values != values[0]) or abs(fields[name]) >> arithmetic.multiplier_bits - 1:
            return None
    return Kind.ADD if operation.is_plain else Kind.ADD_ACTIVATE, fields
