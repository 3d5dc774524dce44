"""The arrays and constants that hardware needs for one layer."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..formats import Encoding, Requantizer
from ..layers import Activation, Convolution, Window, Xnor
from ..layers.xnor import mean_magnitude
from ..network import Array, Layer, Network, Operation, Tensor
from ..network.operation import Wrapper
from ..network.parameters import parameters
from ..quantization import FixedConvolution, FloatActivated
from ..quantization.yolo2_light import LightConvolution

Settings = dict[str, int | float | str]


class Table(NamedTuple):
    """``values`` are codes of that many ``bits``, or floats. A kernel has its filters first."""

    role: str
    values: Array
    bits: int | None = None
    is_kernel: bool = False
    is_map: bool = False


def tables(layer: Layer, arguments: Sequence[Array]) -> Iterator[Table]:
    yield from _operation_tables(layer.operation)
    if isinstance(layer.operation, FloatActivated):
        yield from _around_the_activation(layer.operation, arguments)
    if layer.encoding is not None:
        yield Table("scales", np.array(layer.encoding.scales, np.float32))


def _around_the_activation(operation: FloatActivated, arguments: Sequence[Array]) -> Iterator[Table]:
    linear, result = operation.linear_encoding, operation.activation.output_encoding
    yield Table("linear", operation.core.forward(*arguments), linear.format.bits, is_map=True)
    yield Table("linear_scales", np.array(linear.scales, np.float32))
    if linear.format.bits <= 8:
        yield Table("activation_table", operation.table, result.format.bits if result else None)


def _operation_tables(operation: Operation) -> Iterator[Table]:
    match operation := _core(operation):
        case FixedConvolution(arithmetic=arithmetic):
            yield Table("weights", operation.weights, arithmetic.weights.bits, is_kernel=True)
            yield Table("bias", operation.bias, arithmetic.accumulator.bits)
            yield from _multipliers(operation.requantizer, arithmetic.multiplier_bits)
            yield Table("sum_scales", np.asarray(operation.sum_scales, np.float32))
        case LightConvolution(integers=integers):
            yield Table("weights", integers.weights, integers.arithmetic.weights.bits, is_kernel=True)
            yield Table("bias", operation.bias)
        case Convolution():
            yield Table("weights", operation.fused[0], is_kernel=True)
            yield from _after_the_sum(operation)
        case Xnor(convolution=convolution):
            yield Table("weights", operation.core.weights, is_kernel=True)
            yield Table("gains", mean_magnitude(convolution.fused[0]).reshape(-1))
            yield from _after_the_sum(convolution)
        case _ if requantizer := getattr(operation, "requantizer", None):
            yield from _multipliers(requantizer, 16)
        case _:
            for path, values in parameters(operation).items():
                if values.size:
                    yield Table(path.replace(".", "_"), values.astype(np.float32))


def _core(operation: Operation) -> Operation:
    """The operation that holds the weights, inside whatever wraps it."""
    operation = operation.float_form
    is_packed = isinstance(operation, Xnor) and operation.packed
    return operation.core if isinstance(operation, Wrapper) and not is_packed else operation


def _after_the_sum(convolution: Convolution) -> Iterator[Table]:
    if norm := convolution.separate_norm:
        for name in ("mean", "variance", "scale"):
            yield Table(f"norm_{name}", getattr(norm, name))
    yield Table("bias", convolution.fused[1])
    if isinstance(slopes := convolution.activation.slope, np.ndarray):
        yield Table("slopes", slopes.astype(np.float32))


def _multipliers(requantizer: Requantizer, bits: int) -> Iterator[Table]:
    both = np.concatenate([requantizer.positive, requantizer.negative])
    bits = max(bits, max(int(both.max()), -int(both.min()) - 1).bit_length() + 1)
    yield Table("multipliers", requantizer.positive, bits)
    yield Table("negative_multipliers", requantizer.negative, bits)


def settings(network: Network, layer: Layer) -> Settings:
    """Shapes, the window, and the numbers that belong to the layer as a whole."""
    found: Settings = {"kind": layer.kind}
    if layer.inputs:
        found |= tensor_settings(network.tensors[layer.inputs[0]], "in_")
    found |= tensor_settings(layer, "out_")
    outer, operation = layer.operation.float_form, _core(layer.operation)
    if isinstance(outer, FloatActivated):
        linear = outer.linear_encoding
        found |= {"linear_bits": linear.format.bits, "linear_zero_point": linear.zero_point}
    if isinstance(operation, LightConvolution):
        found |= {
            "input_multiplier": operation.input_multiplier,
            "weight_multiplier": operation.weight_multiplier,
        }
        operation = operation.integers
    elif isinstance(operation, Xnor):
        outer = operation = operation.convolution
    if isinstance(window := getattr(operation, "window", None), Window):
        found |= _window_settings(window)
    if isinstance(operation, Convolution | FixedConvolution):
        found["groups"] = operation.groups
    if isinstance(operation, Convolution) and (norm := operation.separate_norm):
        found |= {"norm_epsilon": norm.epsilon, "norm_epsilon_inside_root": int(norm.inside_root)}
    if isinstance(operation, FixedConvolution):
        arithmetic = operation.arithmetic
        found |= {
            "weight_bits": arithmetic.weights.bits,
            "accumulator_bits": arithmetic.accumulator.bits,
            "product_shift": arithmetic.product_shift,
            "accumulator_format": str(arithmetic.accumulator),
        }
    if requantizer := getattr(operation, "requantizer", None):
        format = requantizer.format
        found |= {
            "shift": requantizer.shift,
            "rounding": str(format.rounding),
            "overflow": str(format.overflow),
        }
    return found | _activation_settings(outer)


def tensor_settings(tensor: Tensor, prefix: str) -> Settings:
    found: Settings = {"size": int(np.prod(tensor.shape[1:]))}
    if len(tensor.shape) in (2, 4):
        found |= dict(zip(("channels", "height", "width"), (*tensor.shape[1:], 1, 1), strict=False))
    if isinstance(encoding := tensor.encoding, Encoding):
        found |= {
            "format": str(encoding.format),
            "bits": encoding.format.bits,
            "zero_point": encoding.zero_point,
        }
        if encoding.format.is_ap_fixed:
            found["fraction_bits"] = encoding.format.fraction_bits
    return {prefix + key: value for key, value in found.items()}


def _window_settings(window: Window) -> Settings:
    pairs = {
        ("kernel_height", "kernel_width"): window.size,
        ("stride_y", "stride_x"): window.stride,
        ("pad_top", "pad_left"): window.pad_before,
        ("dilation_y", "dilation_x"): window.dilation,
    }
    return {key: int(value) for keys, pair in pairs.items() for key, value in zip(keys, pair, strict=True)}


def _activation_settings(operation: Operation) -> Settings:
    activation = getattr(operation, "activation", operation)
    activation = activation.float_form if isinstance(activation, Operation) else None
    if not isinstance(activation, Activation):
        return {}
    slope = activation.negative_slope
    if not isinstance(slope, float | int) or hasattr(operation, "requantizer"):
        return {"activation": activation.name}  # Any slope is in a table.
    return {"activation": activation.name, "slope": float(slope)}
