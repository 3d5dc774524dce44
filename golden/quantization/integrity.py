"""Whether the parts of a network read from a file fit together, so that running it cannot fail.

A fault raises ``ValueError``, or whatever the operation at fault raises.
"""

import math
from collections.abc import Sequence

import numpy as np

from ..errors import Macc9Error, errors_at
from ..formats import Codes, Encoding, FixedFormat
from ..layers import Convolution, Head, MaxPool, Window
from ..network import Array, Input, Layer, Network, NetworkBuilder, Operation, Tensor, format_shape
from ..network.operation import Wrapper
from .convolution import FixedConvolution
from .operations import FixedAverage, FixedSum, FloatActivated, FloatOperation

__all__ = ["check_network"]

# Larger layers are not tried, since opening a file should take little time and memory.
MAX_TRIAL_VALUES = 1 << 18


def check_network(network: Network) -> None:
    _require(bool(network.inputs and network.layers) and network.has_weights, "no layers")
    _require(len(network.tensors) == len(network.inputs) + len(network.layers), "a name that is used twice")
    _require(bool(network.arithmetic.strip()), "no arithmetic")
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
            _check_operation(layer.operation, [source.encoding for source in sources], layer.encoding)
            _try(layer, sources)


def _require(condition: bool, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _check_encoding(tensor: Tensor) -> None:
    scales = len(tensor.encoding.scales) if tensor.encoding else 1
    _require(
        scales == 1 or (len(tensor.shape), tensor.shape[1]) == (4, scales),
        f"{scales} scales in {tensor.name}",
    )


def _check_preprocessing(tensor: Input) -> None:
    steps, shape = tensor.preprocessing, tensor.shape[1:]
    _require(
        bool(tensor.shape) and 0 < steps.divisor < np.inf and abs(steps.scale) < np.inf, "an unusable input"
    )
    _require(
        steps.mean is None or np.broadcast_shapes(steps.mean.shape, shape) == shape, "a mean of another size"
    )


def _format(encoding: Encoding | None) -> FixedFormat | None:
    return encoding.format if encoding else None


def _check_operation(
    operation: Operation, sources: Sequence[Encoding | None], target: Encoding | None
) -> None:
    """Each operation must read and write the formats that its tensors declare."""
    formats = {*map(_format, sources), _format(target)}
    match operation:
        case FixedConvolution():
            _check_codes(operation)
            fitting = _format(sources[0]) == operation.arithmetic.data
            fitting &= _format(target) == operation.requantizer.format
        case FixedSum(requantizer=step):
            fitting = formats == {step.format}
        case FixedAverage(requantizer=step):
            fitting = None not in formats and _format(target) == step.format
        case FloatActivated(core=core, activation=activation):
            _check_operation(core, sources, *activation.input_encodings)
            _check_operation(activation, activation.input_encodings, target)
            fitting = True
        case FloatOperation():
            _check_operation(operation.operation, [None], None)
            fitting = (operation.input_encodings, operation.output_encoding) == (tuple(sources), target)
        case Wrapper(core=FixedConvolution() as core):
            _check_codes(core)
            fitting = formats == {None}
        case _:
            if isinstance(operation, Convolution):
                _check_filters(operation, "f")
            fitting = formats == {None} or (operation.moves_values and len(formats) == 1)
    _require(fitting, f"formats that disagree in a {operation.kind} layer")


def _check_filters(layer: Convolution | FixedConvolution, kind: str) -> None:
    _require(layer.weights.ndim == 4 and layer.bias.shape == (layer.filters,), "weights of the wrong shape")
    _require(layer.weights.dtype.kind == layer.bias.dtype.kind == kind, "weights of the wrong type")
    _require(layer.groups > 0 and layer.filters % layer.groups == 0, "filters that do not divide into groups")
    _require(layer.weights.shape[2:] == layer.window.size, "weights that do not fill their window")
    _require(layer.flatten_axis is None or layer.window == Window(), "a connected layer with a window")


def _check_codes(layer: FixedConvolution) -> None:
    _check_filters(layer, "i")
    arithmetic, step = layer.arithmetic, layer.requantizer
    _require(layer.sum_scales.shape in ((1,), layer.bias.shape), "scales of the wrong shape")
    for codes, bits in (
        (layer.weights, arithmetic.weights.bits),
        (layer.bias, arithmetic.accumulator.bits),
        (np.array(layer.input_zero_point), arithmetic.data.bits),
        (np.array(step.zero_point), step.format.bits),
        (np.array([step.positive, step.negative]), 64),
    ):
        _require(_fits(codes, bits), "codes that do not fit their format")


def _fits(codes: Codes, bits: int) -> bool:
    return codes.dtype.kind == "i" and max(int(codes.max()), ~int(codes.min())).bit_length() < bits


def _try(layer: Layer, sources: Sequence[Tensor]) -> None:
    """Run the layer on zeros, which shows faults in the settings of operations of every kind."""
    operation, shapes = layer.operation, [source.shape for source in sources]
    work = max(operation.macs(*shapes), *map(math.prod, (*shapes, layer.shape)))
    if work > MAX_TRIAL_VALUES or isinstance(operation, FixedConvolution | MaxPool):
        return
    zeros: list[Array] = [
        np.zeros(x.shape, x.encoding.format.dtype if x.encoding else np.float32) for x in sources
    ]
    with np.errstate(all="ignore"):
        output = operation.reference(*zeros)
        if isinstance(head := operation.float_form, Head) and shapes[0][0] == 1:
            head.candidates(layer.decode(output)[0])
    _require(
        output.dtype.kind == ("i" if layer.encoding else "f"), f"results of the wrong type in {layer.name}"
    )
