"""From an ``.onnx`` file to a network."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ...errors import Macc9Error, errors_at, shorten, warn
from ...files import StrPath
from ...layers import Convolution, Order
from ...network import Network, Numerics, Shape
from ..draft import Draft
from ..fusing import fuse
from . import arithmetic, constants, moving, qoperators, quantizers, windowed
from .context import Context, Value
from .file import HALF_TYPES, Model, Node, read_model
from .inputs import network_inputs, with_encoding
from .layout import wanted_channels_first
from .lowering import DIALECTS, IN_FLOAT, QONNX_DIALECTS, lower
from .metadata import with_metadata
from .selection import final_tensors, needed_nodes, refuse_unsupported

OPERATORS = {
    operator: translate
    for module in (arithmetic, constants, moving, qoperators, quantizers, windowed)
    for operator, translate in module.OPERATORS.items()
}
OLDEST_OPSET = 7


def read_onnx(
    path: StrPath,
    *,
    dialect: str | None = None,
    order: Order = "direct",
    input_shape: Shape | None = None,
    until: str | None = None,
) -> Network:
    """With the order ``gemm``, each of a float model's operators stays a layer of its own."""
    try:
        with errors_at(path):
            model = read_model(Path(path))
            outputs = final_tensors(model, until)
            nodes = needed_nodes(model, outputs)
            dialects = _dialects(model)
            numerics = _numerics(dialects, dialect, order)
            context = _translate(model, nodes, outputs, input_shape, Path(path).name, numerics)
            network = with_metadata(_network(context, str(path)), model.metadata, is_whole=until is None)
            if numerics.dialect:
                network = lower(network, context, numerics.dialect)
            network = (
                _kept_apart(network)
                if order == "gemm"
                else fuse(network, context.helpers, keeps_formulas=numerics.dialect in IN_FLOAT)
            )
    except MemoryError:
        raise Macc9Error(f"{path}: there is not enough memory to read this model") from None
    again = partial(read_onnx, path, input_shape=input_shape, until=until)
    others = {name: partial(again, dialect=name) for name in dialects if name != numerics.dialect}
    in_file = {*model.stored, *(name for node in model.nodes for name in node.outputs)}
    return replace(
        network, other_dialects=others, other_names=frozenset(in_file - {*network.tensors, *network.parts})
    )


def _dialects(model: Model) -> tuple[str, ...]:
    """Those of this kind of model. The first is the default."""
    operators = {node.operator for node in model.nodes}
    if any(operator.startswith("qonnx.") for operator in operators):
        return QONNX_DIALECTS
    return () if operators.isdisjoint({*quantizers.OPERATORS, *qoperators.OPERATORS}) else DIALECTS


def _numerics(dialects: tuple[str, ...], dialect: str | None, order: Order) -> Numerics:
    if not dialects:
        if dialect is not None:
            raise Macc9Error("--dialect chooses integer arithmetic, but this is a float model")
        return Numerics(format="float32", framework="ONNX", order=order)
    if order != "direct":
        raise Macc9Error("--order is for float models, but this one is quantised")
    if (dialect := dialect or dialects[0]) not in dialects:
        raise Macc9Error(
            f"there is no dialect {shorten(dialect)} for this model. Choose from {', '.join(dialects)}"
        )
    return Numerics(framework="QONNX" if dialects is QONNX_DIALECTS else "ONNX", dialect=dialect)


def _translate(
    model: Model,
    nodes: Sequence[Node],
    outputs: Sequence[str],
    input_shape: Shape | None,
    source: str,
    numerics: Numerics,
) -> Context:
    if model.opset < OLDEST_OPSET:
        raise Macc9Error(
            f"its opset is {model.opset}. Convert it to {OLDEST_OPSET} or later with onnx.version_converter"
        )
    refuse_unsupported(model, nodes, OPERATORS, constants.ON_CONSTANTS)
    used = {name for node in nodes for name in node.inputs}
    ports = [port for port in model.inputs if port.name in used]
    if any(port.type in HALF_TYPES for port in ports):
        warn(f"{source} is a 16-bit float model. It is computed in float32, so the results are more precise")
    context = Context(model, network_inputs(ports, input_shape), outputs, source, numerics)
    for tensor in context.builder.inputs:
        context.values[tensor.name] = Value(
            tensor.name, tensor.file_shape, tensor.encoding, tensor.takes_codes, axes=tensor.axes
        )
    context.wanted_channels_first = wanted_channels_first(nodes)
    for node in nodes:
        context.origin = f"{source}:node {node.number}"
        with errors_at(f"{node.label} ({node.operator})"), np.errstate(all="ignore"):
            try:
                OPERATORS[node.operator](context, node)
            except (ArithmeticError, LookupError, TypeError, ValueError) as error:
                raise Macc9Error(f"its inputs or attributes do not fit together ({error})") from None
    return context


def _network(context: Context, source: str) -> Network:
    built, numerics = context.builder, context.numerics
    outputs = tuple(name for name in context.outputs if name in built.tensors and name in context.values)
    layers = [replace(layer, aliases=tuple(context.aliases.get(layer.name, ()))) for layer in built.layers]
    if not any(layer.name in outputs for layer in layers):
        raise Macc9Error("no output of the model is computed from an input")
    inputs = [with_encoding(tensor, context.input_encodings.get(tensor.name)) for tensor in built.inputs]
    if not numerics.format:
        formats = Counter(str(tensor.encoding.format) for tensor in (*inputs, *layers) if tensor.encoding)
        numerics = replace(numerics, format=max(formats, key=formats.__getitem__, default="float32"))
    return Network(
        inputs=tuple(inputs),
        layers=tuple(layers),
        source=source,
        batched=True,
        numerics=numerics,
        output_names=outputs,
    )


def _kept_apart(network: Network) -> Network:
    draft = Draft(network)
    for layer in draft:
        if isinstance(layer.operation, Convolution):
            draft.update(replace(layer, operation=replace(layer.operation, order="gemm")))
    return draft.finish()
