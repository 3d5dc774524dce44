"""The mover's jobs: concatenations, upsampling and sums."""

import math
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from ...golden.formats import Arithmetic, Encoding
from ...golden.formats.steps import Add, Lookup, Step, every_step, operand_bounds, signed_bits
from ...golden.integer import Stepped
from ...golden.layers import Route, Shortcut, Upsample
from ...golden.network import Action, Layer, Network, Operation, Shape, Tensor
from ..spec import AcceleratorConfig, EngineConfig, Transfer
from ..spec.accelerator import MAX_UPSAMPLE_STRIDE, MAX_UPSAMPLE_WIDTH
from ..spec.command import FloatActivation, pack
from ..spec.descriptor import NOTHING, Kind, mover_layout
from .matching import as_stepped, merge_steps, set_requantizer, without_input_steps
from .packing import tensor_beats
from .reasons import IN_FLOAT, wrapped_reason
from .rescaling import Declined, Rescaling, effective_steps
from .task import float_activation

__all__ = ["MOVER_ACTIONS", "Move", "Moves", "only_moves", "plan_moves", "planes"]

MOVER_ACTIONS = (Action.CONCATENATE, Action.COPY, Action.UPSAMPLE, Action.ADD)
_OTHER_SUM = "its gains, activation or format are not this core's"


def planes(shape: Shape) -> Shape:
    """One image of a tensor as (channels, rows, columns)."""
    return math.prod(shape[1:2]), math.prod(shape[2:3]), math.prod(shape[3:])


class Move(NamedTuple):
    """A job of the mover. ``a`` counts from the layer's input number ``source``, ``b`` from its last.

    A ``table`` is stored with the weights, and ``b`` then counts from it. The unit takes ``clocks``, where
    that is more than its streams take.
    """

    kind: Kind
    command: int
    source: int
    a: Transfer
    b: Transfer
    output: Transfer
    clocks: int = 0
    table: bytes = b""


class Moves(NamedTuple):
    """A layer that needs no move lies in its input's buffer, from beat ``within`` on."""

    method: str
    moves: tuple[Move, ...] = ()
    within: int | None = None


def plan_moves(network: Network, layer: Layer, config: AcceleratorConfig) -> Moves:
    """For a layer whose action is one of ``MOVER_ACTIONS``. Raises :class:`Declined`."""
    engine, operation = config.engine, layer.operation
    if operation.around:
        raise Declined(wrapped_reason(layer))
    if layer.encoding is None and not engine.is_float:
        raise Declined(IN_FLOAT)
    tensors = [layer, *(network.tensors[name] for name in layer.inputs)]
    if any(len(tensor.shape) != 4 for tensor in tensors):
        raise Declined("its tensors are not images")
    if not all(_fits_memory(each, engine) for each in tensors):
        raise Declined("its format is not this core's")
    size, *sizes = (tensor_beats(planes(tensor.shape), engine) for tensor in tensors)
    whole = Transfer(0, size)

    if operation.action is Action.ADD:
        if len(tensors) != 3 or len({tensor.shape for tensor in tensors}) > 1:
            raise Declined("not the sum of two tensors of one shape")
        stepped = as_stepped(operation)
        kind, fields = (
            _integer_sum(stepped, engine) if stepped else _float_sum(cast(Shortcut, operation), engine)
        )
        method = "added a beat a clock" if kind is Kind.ADD else "added and activated a value a clock"
        clocks = 0 if kind is Kind.ADD else size * (engine.beat_values + 1)
        return Moves(
            method, (Move(kind, pack(mover_layout(config), fields), 0, whole, whole, whole, clocks),)
        )
    if operation.action is Action.UPSAMPLE:
        command = pack(
            mover_layout(config), _upsampling(cast(Upsample, only_moves(operation)), tensors[1].shape)
        )
        clocks = sizes[0] * (engine.beat_values + 1) + math.prod(layer.shape[1:]) + size
        return Moves(
            "repeated a value a clock",
            (Move(Kind.UPSAMPLE, command, 0, Transfer(0, sizes[0]), NOTHING, whole, clocks),),
        )
    inner = only_moves(operation)
    return _copies(cast(Route, inner) if operation.action is Action.CONCATENATE else Route(), size, sizes)


def _fits_memory(tensor: Tensor, engine: EngineConfig) -> bool:
    if not isinstance(engine.arithmetic, Arithmetic):
        return tensor.encoding is None
    encoding = tensor.encoding
    return isinstance(encoding, Encoding) and signed_bits(*encoding.format.limits) <= engine.value_bits


def only_moves(operation: Operation) -> Operation:
    inner = without_input_steps(operation)
    if stepped := as_stepped(operation):
        limits = [end for format in stepped.input_formats for end in format.limits]
        for step in effective_steps(stepped.steps, min(limits), max(limits)):
            raise Declined.step(step, "changes values that the hardware only copies")
    return inner


def _copies(route: Route, size: int, sizes: list[int]) -> Moves:
    if route.axis != 1:
        raise Declined("it does not join channels")
    if len(sizes) == 1:
        return Moves("read in place", within=route.group_id * size)
    parts = [beats // route.groups for beats in sizes]
    moves = (
        Move(Kind.COPY, 0, n, Transfer(route.group_id * part, part), NOTHING, Transfer(sum(parts[:n]), part))
        for n, part in enumerate(parts)
    )
    return Moves("copied a beat a clock", tuple(moves))


def _upsampling(operation: Upsample, shape: Shape) -> dict[str, int]:
    _, _, rows, columns = shape
    too_large = columns > MAX_UPSAMPLE_WIDTH or rows > 1 << 16 or operation.stride > MAX_UPSAMPLE_STRIDE
    if too_large or operation.scale != 1:
        raise Declined(f"scaled, or over {MAX_UPSAMPLE_WIDTH} columns or a stride of {MAX_UPSAMPLE_STRIDE}")
    return {"last_column": columns - 1, "last_row": rows - 1, "last_copy": operation.stride - 1}


def _float_sum(operation: Shortcut, engine: EngineConfig) -> tuple[Kind, dict[str, int]]:
    activation = float_activation(operation.activation)
    is_known = activation in (FloatActivation.LINEAR, FloatActivation.LEAKY)
    if not (engine.is_float and is_known and operation.alpha == operation.beta == 1):
        raise Declined(_OTHER_SUM)
    return Kind.ADD_ACTIVATE, {"leaky": activation is FloatActivation.LEAKY}


def _integer_sum(operation: Stepped, engine: EngineConfig) -> tuple[Kind, dict[str, int]]:
    """``ADD`` is ``fit(a + b - zero_point)``, and ``ADD_ACTIVATE`` requantises ``a + b - 2 * zero_point``."""
    arithmetic = cast(Arithmetic, engine.arithmetic)
    data, bounds = arithmetic.data, [0, 0]
    added: list[Step] = []
    for format, steps in operation.inputs:
        if signed_bits(*format.limits) > data.bits:
            raise Declined(f"its inputs are {format}, and this build's are {data}")
        bounds = [total + end for total, end in zip(bounds, format.limits, strict=True)]
        added += map(_constant, effective_steps(steps, *format.limits))
    start = Rescaling.of_sum(np.zeros(1, np.int64), (bounds[0], bounds[1]))
    steps = (*added, *map(_same_for_all, operation.steps))
    rescaling, rest = merge_steps(start, steps, operation.output_format)
    finishing = set_requantizer(rescaling, arithmetic, data, data.bits + 2)
    for step in (*finishing.host_steps, *rest):
        raise Declined.step(step, "is more than the hardware does to a sum of tensors")

    bias, positive, negative = finishing.bias[0], finishing.positive[0], finishing.negative[0]
    fields = {"shift": finishing.shift, "positive": positive, "negative": negative}
    removed = -bias - finishing.zero_point
    if (finishing.shift, positive, negative) == (0, 1, 1) and signed_bits(removed) <= data.bits:
        return Kind.ADD, fields | {"zero_point": removed}
    if bias != -2 * finishing.zero_point:
        raise Declined.step(
            rescaling.causes[Add], "is not a zero point that both inputs and the output share"
        )
    return Kind.ADD_ACTIVATE, fields | {"zero_point": finishing.zero_point}


def _constant(step: Step) -> Step:
    if not isinstance(step, Add):
        raise Declined.step(step, "acts on an input, which the hardware takes as it is")
    return _same_for_all(step)


def _same_for_all(step: Step) -> Step:
    """The step for one channel, which stands for all."""
    for inner in every_step((step,)):
        if not isinstance(inner, Lookup) and any(
            len(set(operand_bounds(each))) > 1 for each in inner.operands
        ):
            raise Declined.step(inner, "differs between channels, and the hardware has one value for a sum")
    return step.with_tables(lambda table: replace(table, values=table.values.ravel()[:1]))
