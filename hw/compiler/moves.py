"""The mover's jobs: concatenations, upsampling, sums, maps and global averages."""

from contextlib import suppress
from typing import NamedTuple, cast

import numpy as np

from ...golden.formats import Arithmetic, Encoding
from ...golden.formats.steps import signed_bits
from ...golden.integer import Stepped, WindowTotal
from ...golden.layers import Route, Shortcut, Upsample
from ...golden.network import Action, Layer, Network, Operation, Shape, Tensor
from ..spec import AcceleratorConfig, EngineConfig, Transfer
from ..spec.accelerator import MAX_UPSAMPLE_STRIDE, MAX_UPSAMPLE_WIDTH
from ..spec.command import FloatActivation, pack, record_beats
from ..spec.descriptor import NOTHING, PLANE_BEAT_BITS, Kind, mover_layout
from ..spec.units import TABLE_ENTRIES, Unit
from .finishing import lift
from .matching import as_stepped, without_input_steps
from .packing import pack_records, tensor_beats
from .reasons import IN_FLOAT, wrapped_reason
from .rescaling import Declined, effective_steps
from .sums import mapped_by_tables, plain_sum, plane_average, summed_by_tables
from .tabulating import SumTables
from .task import float_activation
from .views import planes, without_reshaping

__all__ = ["Move", "Moves", "is_for_mover", "only_moves", "plan_moves"]

_MOVED = (Action.CONCATENATE, Action.COPY, Action.UPSAMPLE, Action.ADD)
# Clocks that the upsampler takes between two rows, and by which the averaging unit is deeper than the others.
UPSAMPLED_ROW = 2
AVERAGE_PIPELINE = 16
_OTHER_SUM = "its gains, activation or format are not this core's"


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


def is_for_mover(layer: Layer) -> bool:
    """Whether, if the core can run the layer at all, it is the mover that does."""
    core = layer.operation.core
    if (stepped := as_stepped(core)) and core.action is Action.AVERAGE:
        return cast(WindowTotal, stepped.inner).window is None
    return core.action in _MOVED or (core.action is Action.ACTIVATE and core.is_integer)


def plan_moves(network: Network, layer: Layer, config: AcceleratorConfig) -> Moves:
    """For a layer that :func:`is_for_mover`. Raises :class:`Declined`."""
    layer = without_reshaping(layer, network.input_shapes(layer))
    engine, operation = config.engine, layer.operation
    if operation.around:
        raise Declined(wrapped_reason(layer))
    if layer.encoding is None and not engine.is_float:
        raise Declined(IN_FLOAT)
    tensors = [layer, *(network.tensors[name] for name in layer.inputs)]
    if any(len(tensor.shape) < 2 for tensor in tensors):
        raise Declined("its tensors have no channels")
    if not all(_fits_memory(each, engine) for each in tensors):
        raise Declined("its format is not this core's")
    size, *sizes = (tensor_beats(planes(tensor.shape), engine) for tensor in tensors)

    if operation.action is Action.ADD:
        if len(tensors) != 3 or len({tensor.shape for tensor in tensors}) > 1:
            raise Declined("not the sum of two tensors of one shape")
        return _sum(layer, Transfer(0, size), config)
    if operation.action is Action.AVERAGE:
        return _averages(cast(Stepped, operation), tensors[1].shape, config)
    if operation.action is Action.UPSAMPLE:
        return _upsampling(cast(Upsample, only_moves(operation)), tensors[1].shape, size, config)
    return _copies(operation, size, sizes, config)


def _fits_memory(tensor: Tensor, engine: EngineConfig) -> bool:
    if not isinstance(engine.arithmetic, Arithmetic):
        return tensor.encoding is None
    encoding = tensor.encoding
    if not isinstance(encoding, Encoding):
        return False
    format = encoding.format
    return (
        signed_bits(*format.limits) <= engine.value_bits
        or lift(format, engine.arithmetic.data, engine.units) > 0
    )


def only_moves(operation: Operation) -> Operation:
    inner = without_input_steps(operation)
    if stepped := as_stepped(operation):
        limits = [end for format in stepped.input_formats for end in format.limits]
        for step in effective_steps(stepped.steps, min(limits), max(limits)):
            raise Declined.step(step, "changes values that the hardware only copies")
    return inner


def _tables_refused(reason: Declined, engine: EngineConfig) -> Declined:
    if Unit.TABLE_SUM in engine.possible_units:
        return Declined.lacking(Unit.TABLE_SUM, f"{reason}, so it")
    return reason


def _by_tables(
    tables: SumTables, source: int, a: Transfer, b: Transfer, output: Transfer, config: AcceleratorConfig
) -> list[Move]:
    command = pack(mover_layout(config), tables.fields | {"alone": b == NOTHING})
    loading = Move(
        Kind.LOAD_TABLES, 0, source, NOTHING, Transfer(0, TABLE_ENTRIES), NOTHING, table=tables.stream
    )
    return [loading, Move(Kind.TABLE_SUM, command, source, a, b, output)]


def _copies(operation: Operation, size: int, sizes: list[int], config: AcceleratorConfig) -> Moves:
    """A concatenation, a split or an activation. Steps on a part become a table."""
    stepped = as_stepped(operation)
    inner = stepped.inner if stepped else operation
    route = cast(Route, inner) if operation.action is Action.CONCATENATE else Route()
    if route.axis != 1:
        raise Declined("it does not join channels")
    if Unit.TABLE_SUM not in config.engine.units:
        try:
            only_moves(operation)
        except Declined as reason:
            raise _tables_refused(reason, config.engine) from None
    moves, start = [], 0
    for number, part in enumerate(beats // route.groups for beats in sizes):
        read, written, start = Transfer(route.group_id * part, part), Transfer(start, part), start + part
        if stepped:
            format, steps = stepped.inputs[number]
            if steps := effective_steps(steps + stepped.steps, *format.limits):
                moves += _by_tables(mapped_by_tables(format, steps), number, read, NOTHING, written, config)
                continue
        moves.append(Move(Kind.COPY, 0, number, read, NOTHING, written))
    if len(moves) == 1:
        return Moves("read in place", within=route.group_id * size)
    return Moves(
        "copied, one beat per clock" if len(moves) == len(sizes) else "looked up, one beat per clock",
        tuple(moves),
    )


def _sum(layer: Layer, whole: Transfer, config: AcceleratorConfig) -> Moves:
    engine, stepped = config.engine, as_stepped(layer.operation)
    has_tables = Unit.TABLE_SUM in engine.units
    try:
        kind, fields = (
            plain_sum(stepped, engine) if stepped else _float_sum(cast(Shortcut, layer.operation), engine)
        )
    except Declined as reason:
        if not has_tables:
            raise _tables_refused(reason, engine) from None
        return _table_sum(layer, whole, config)
    move = Move(kind, pack(mover_layout(config), fields), 0, whole, whole, whole)
    if kind is Kind.ADD:
        return Moves("added, one beat per clock", (move,))
    if has_tables:
        with suppress(Declined):
            return _table_sum(layer, whole, config)
    clocks = whole.beats * (engine.beat_values + 1)
    return Moves("added and activated a value a clock", (move._replace(clocks=clocks),))


def _table_sum(layer: Layer, whole: Transfer, config: AcceleratorConfig) -> Moves:
    if not (stepped := as_stepped(layer.operation)):
        raise Declined(_OTHER_SUM)
    tables = summed_by_tables(stepped, cast(Encoding, layer.encoding).zero_point)
    return Moves(
        "rescaled and added, one beat per clock", tuple(_by_tables(tables, 0, whole, whole, whole, config))
    )


def _averages(operation: Stepped, shape: Shape, config: AcceleratorConfig) -> Moves:
    engine, (_, channels, rows, columns) = config.engine, shape
    finishing, beats = plane_average(operation, shape, engine), engine.beats(rows * columns)
    if beats > 1 << PLANE_BEAT_BITS:
        raise Declined(f"its planes are over {1 << PLANE_BEAT_BITS:,} beats")
    if Unit.PLANE_AVERAGE not in engine.units:
        raise Declined.lacking(Unit.PLANE_AVERAGE)
    in_last_beat = rows * columns - (beats - 1) * engine.beat_values
    fields = finishing.settings | {"last_beat": beats - 1, "last_values": (1 << in_last_beat) - 1}
    records = pack_records(finishing.records, range(channels), engine)
    a, b, output = (Transfer(0, channels * each) for each in (beats, record_beats(engine), 1))
    clocks = channels * max(beats, record_beats(engine) + 1) + AVERAGE_PIPELINE
    move = Move(Kind.PLANE_AVERAGE, pack(mover_layout(config), fields), 0, a, b, output, clocks, records)
    return Moves("summed, one beat per clock", (move,))


def _upsampling(operation: Upsample, shape: Shape, size: int, config: AcceleratorConfig) -> Moves:
    (_, channels, rows, columns), stride, lanes = shape, operation.stride, config.engine.beat_values
    if columns > MAX_UPSAMPLE_WIDTH or rows > 1 << 16 or stride > MAX_UPSAMPLE_STRIDE or operation.scale != 1:
        raise Declined(f"scaled, or over {MAX_UPSAMPLE_WIDTH} columns or a stride of {MAX_UPSAMPLE_STRIDE}")
    fields = {"last_column": columns - 1, "last_row": rows - 1, "last_copy": stride - 1}
    starts, half = np.arange(rows) * columns, lanes // 2
    halves = int(((starts + columns - 1) // half - starts // half + 1).sum())
    pieces = halves if stride == 2 else rows * columns * -(-stride // lanes)
    clocks = channels * (stride * pieces + UPSAMPLED_ROW * rows + 1) + columns // half
    read = Transfer(0, tensor_beats(shape[1:], config.engine))
    move = Move(
        Kind.UPSAMPLE, pack(mover_layout(config), fields), 0, read, NOTHING, Transfer(0, size), clocks
    )
    return Moves(
        "upsampled, one beat per clock"
        if stride == 2
        else f"upsampled, {min(stride, lanes)} values per clock",
        (move,),
    )


def _float_sum(operation: Shortcut, engine: EngineConfig) -> tuple[Kind, dict[str, int]]:
    activation = float_activation(operation.activation)
    is_known = activation in (FloatActivation.LINEAR, FloatActivation.LEAKY)
    if not (engine.is_float and is_known and operation.alpha == operation.beta == 1):
        raise Declined(_OTHER_SUM)
    return Kind.ADD_ACTIVATE, {"leaky": activation is FloatActivation.LEAKY}
