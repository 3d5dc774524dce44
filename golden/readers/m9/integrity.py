"""Whether the parts of a network read from a file fit together, so that running it cannot fail.

A fault raises ``ValueError``, or whatever the operation at fault raises.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...errors import Macc9Error, errors_at
from ...formats import Codes, Encoding, FixedFormat
from ...formats.steps import bounds_after, bounds_of
from ...integer import IntegerConvolution, IntegerOperation, as_integer, as_integer_convolution
from ...layers import Convolution, Window, as_float_convolution
from ...layers.heads import as_head
from ...network import (
    Action,
    Array,
    Input,
    Layer,
    Network,
    NetworkBuilder,
    Shape,
    Tensor,
    format_shape,
)

__all__ = ["check_network"]

# Larger layers are not tried, since opening a file should take little time and memory.
MAX_TRIAL_VALUES = 1 << 18


def check_network(network: Network) -> None:
    _require(bool(network.inputs and network.layers) and network.has_weights, "no layers")
    _require(len(network.tensors) == len(network.inputs) + len(network.layers), "a name that is used twice")
    _require(bool(network.arithmetic.strip()), "no arithmetic")
    _require(set(network.output_names) <= set(network.tensors), "an output that is no layer")
    builder = NetworkBuilder(network.inputs)
    for tensor in network.inputs:
        _check_encoding(tensor)
        _check_preprocessing(tensor)
    for layer in network.layers:
        with errors_at(f"layer {layer.label}"):
            rebuilt = builder.add(layer.name, layer.operation, layer.inputs)
            if (rebuilt.shape, rebuilt.index) != (layer.shape, layer.index):
                raise Macc9Error(
                    f"expected number {rebuilt.index} and shape {format_shape(rebuilt.shape)}, "
                    f"found {layer.index} and {format_shape(layer.shape)}"
                )
            sources = [network.tensors[name] for name in layer.inputs]
            _check_encoding(layer)
            _check_operation(layer, sources)
            _try(layer, sources)


def _require(condition: bool, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _check_encoding(tensor: Tensor) -> None:
    _require(sorted(tensor.axes) in ([], list(range(len(tensor.shape)))), f"wrong axes in {tensor.name}")
    scales = len(tensor.encoding.scales) if tensor.encoding else 1
    _require(
        scales == 1 or (len(tensor.shape), tensor.shape[1]) == (4, scales),
        f"{scales} scales in {tensor.name}",
    )


def _check_preprocessing(tensor: Input) -> None:
    steps, shape = tensor.preprocessing, tensor.shape[1:]
    _require(steps.std is None or steps.std.shape in ((1, 1, 1), (*shape[:1], 1, 1)), "a std of another size")
    _require(0.1 <= steps.crop_share <= 1, "an unusable crop")
    _require(
        bool(tensor.shape) and 0 < steps.divisor < np.inf and abs(steps.scale) < np.inf, "an unusable input"
    )
    _require(
        steps.mean is None or np.broadcast_shapes(steps.mean.shape, shape) == shape, "a mean of another size"
    )


def _check_operation(layer: Layer, sources: Sequence[Tensor]) -> None:
    """Each operation must read and write the formats that its tensors declare."""
    operation, core = layer.operation, layer.operation.core
    *given, target = (tensor.encoding and tensor.encoding.format for tensor in (*sources, layer))
    if convolution := as_float_convolution(core) or as_integer_convolution(core):
        _check_filters(convolution)
    shapes = operation.core_shapes(*(source.shape for source in sources))
    if integer := as_integer(core):
        _check_steps(integer, shapes)
    if not all(step.moves_values for step in operation.around):
        # The casts show their types when they run, so empty tensors will do, unless a step reshapes them.
        images = slice(None if any(step.moves_values for step in operation.around) else 0)
        empty = [np.zeros(x.shape, _dtype(x.encoding))[images] for x in sources]
        taken = [x.dtype for x in operation.core_inputs(*empty)]
        result = np.zeros(
            core.output_shape(*shapes) or 1, integer.output_format.dtype if integer else np.float32
        )
        made = operation.from_core(result[images])
        fitting = taken == (
            [one.dtype for one in integer.input_formats] if integer else [np.float32] * len(taken)
        )
        fitting &= made.dtype == _dtype(layer.encoding)
    elif integer:
        fitting = (tuple(given), target) == (integer.input_formats, integer.output_format)
    elif operation.action is Action.CAST or not operation.reads_values:
        fitting = True  # Running it shows whether it gives codes.
    else:
        fitting = {*given, target} == {None} or (operation.moves_values and {*given} == {target})
    _require(fitting, f"formats that disagree in a {operation.kind} layer")


def _dtype(encoding: Encoding | None) -> np.dtype[Any]:
    return encoding.format.dtype if encoding else np.dtype(np.float32)


def _check_filters(layer: Convolution | IntegerConvolution) -> None:
    _require(layer.weights.ndim == 4 and layer.bias.shape == (layer.filters,), "weights of the wrong shape")
    kinds = {layer.weights.dtype.kind, layer.bias.dtype.kind}
    _require(kinds <= set("iu" if layer.is_integer else "f"), "weights of the wrong type")
    _require(layer.groups > 0 and layer.filters % layer.groups == 0, "filters that do not divide into groups")
    _require(layer.weights.shape[2:] == layer.window.size, "weights that do not fill their window")
    _require(layer.flatten_axis is None or layer.window == Window(), "a connected layer with a window")


def _check_steps(operation: IntegerOperation, shapes: Sequence[Shape]) -> None:
    for table in operation.tables().values():
        _require(
            table.format is None or _fits(table.values, table.format), "codes that do not fit their format"
        )
    if convolution := as_integer_convolution(operation):
        _require(convolution.sum_scales.shape in ((1,), (convolution.filters,)), "scales of the wrong shape")
        _require(
            _fits(np.array(convolution.input_zero_point), convolution.input_format),
            "codes that do not fit their format",
        )
    operation.check_tables(*shapes)
    ends = bounds_after(operation.steps, *operation.sum_bounds(*shapes))
    _require(_fits(np.array(ends, object), operation.output_format), "steps that do not end in their format")


def _fits(codes: Codes, format: FixedFormat) -> bool:
    (low, high), (least, most) = bounds_of(codes), format.limits
    return codes.dtype.kind != "f" and least <= low <= high <= most


def _try(layer: Layer, sources: Sequence[Tensor]) -> None:
    """Run the layer on zeros, which shows faults in the settings of operations of every kind."""
    operation, shapes = layer.operation, [source.shape for source in sources]
    work = max(operation.macs(*shapes), *map(math.prod, (*shapes, layer.shape)))
    if work > MAX_TRIAL_VALUES or operation.action in (Action.CONVOLVE, Action.MAX_POOL):
        return
    zeros: list[Array] = [np.zeros(x.shape, _dtype(x.encoding)) for x in sources]
    with np.errstate(all="ignore"):
        output = operation.reference(*zeros)
        if (head := as_head(operation)) and shapes[0][0] == 1:
            head.candidates(layer.decode(output)[0])
    _require(
        output.dtype.kind in ("iu" if layer.encoding else "f"), f"results of the wrong type in {layer.name}"
    )
