"""Operators with weights: convolutions and fully connected layers."""

import math
from dataclasses import replace

import numpy as np

from ...errors import Macc9Error, warn
from ...formats import FixedFormat
from ...formats.accumulation import Accumulation
from ...formats.steps import Add, Table, Wrap
from ...geometry import Pair, Window
from ...integer import IntegerConvolution
from ...layers import Convolution, Deconvolution, Reshape, Wrapped
from ...layers.transposing import Rearranged
from ...network import Array, Operation, format_shape
from .activations import fused_activation, to_output
from .node import Built, Codes, Node, Unsupported, in_file_layout, is_laid_out_alike
from .scaling import INT32, Scaling, once, twice

SAME, VALID = 0, 1


def read_window(node: Node, image: Pair, size: Pair) -> Window:
    """SAME pads as little as gives ``ceil(side / stride)`` outputs, and puts the smaller half first."""
    stride = node.option("StrideH"), node.option("StrideW")
    dilation = node.option("DilationHFactor", 1), node.option("DilationWFactor", 1)
    window = Window(size, stride, dilation=dilation)
    if node.option("Padding") == VALID:
        return window
    if node.option("Padding") != SAME:
        raise Macc9Error("its padding is neither SAME nor VALID")
    rows, columns = (
        max((image[i] - 1) // stride[i] * stride[i] + (size[i] - 1) * dilation[i] + 1 - image[i], 0)
        for i in (0, 1)
    )
    return replace(window, pad_before=(rows // 2, columns // 2), pad_after=(-(-rows // 2), -(-columns // 2)))


def _weights(node: Node, rank: int) -> Array:
    weights, x = node.constant(1, "weights"), node.input(2 if node.operator.kind == "TRANSPOSE_CONV" else 0)
    if node.input(1).has_codes and not x.has_codes:
        raise Unsupported("with integer weights and float data (dynamic range quantisation)")
    if not node.input(1).type == x.type == node.output.type:
        raise Unsupported(f"with {x.type} data, {node.input(1).type} weights and a {node.output.type} result")
    if weights.ndim != rank or not weights.size:
        raise Macc9Error(f"its weights must have {rank} axes, but are {format_shape(weights.shape)}")
    return weights


def _bias(node: Node, filters: int, place: int = 2) -> Array:
    dtype = np.dtype(np.int32 if node.is_integer else np.float32)
    bias = node.constant(place, "biases") if node.has_input(place) else np.zeros(filters, dtype)
    if bias.dtype != dtype:
        raise Unsupported(f"with {bias.dtype} biases")
    if bias.size != filters:
        raise Macc9Error(f"it has {filters} filters, but {bias.size} biases")
    return bias.ravel().copy()


def _layer(
    node: Node,
    weights: Array,
    scaling: Scaling,
    window: Window,
    groups: int = 1,
    flatten_axis: int | None = None,
) -> Operation:
    """``weights`` are (filters, channels, rows, columns)."""
    weights, filters, activation = np.ascontiguousarray(weights), len(weights), fused_activation(node)
    bias = _bias(node, filters)
    if not node.is_integer:
        return Convolution(weights, bias, window, groups, activation, flatten_axis=flatten_axis)

    x, y, stored = Codes.of(node.input()), Codes.of(node.output), node.input(1)
    if len(stored.scales) not in (1, filters) or not ((stored.scales >= 0) & (stored.scales < np.inf)).all():
        raise Macc9Error(f"its weights need one scale or {filters}, each finite and not negative")
    weight_format = FixedFormat(8)
    if stored.type == "uint8" or stored.zero_points.any():
        if len(stored.zero_points) != 1 or abs(int(stored.zero_points[0])) > 255 or stored.type != "uint8":
            raise Unsupported("with int8 weights whose zero point is not 0")
        if node.dialect.depthwise not in (twice, once):
            warn(f"uint8 weights are not verified with {node.dialect.name}, so a result may differ by one")
        weights, weight_format = weights.astype(np.int16) - int(stored.zero_points[0]), FixedFormat(9)
    scales = np.broadcast_to(stored.scales, filters)
    sum_scales = float(x.scale) * scales.astype(np.float64)
    if node.dialect.ratio_type == "float32":
        ratios = x.scale * scales / y.scale
    else:
        ratios = (x.scale * scales if stored.type == "uint8" else sum_scales).astype(np.float64) / float(
            y.scale
        )
    start = [Add(Table("bias", bias.astype(np.int64), INT32))]
    if x.zero:
        start.append(Add(Table("zero_point_term", -x.zero * weights.sum((1, 2, 3), np.int64), INT32)))
    return IntegerConvolution(
        weights=weights,
        weight_format=weight_format,
        input_format=x.format,
        output_format=y.format,
        accumulation=Accumulation(start=tuple(start), running=(Wrap(32),)),
        steps=(*scaling(ratios, ""), *to_output(node)),
        input_zero_point=x.zero,
        window=window,
        groups=groups,
        flatten_axis=flatten_axis,
        activation=activation,
        sum_scales=sum_scales,
    )


def convolution(node: Node) -> Built:
    weights, (_, *image, channels) = _weights(node, 4), node.image()
    if node.operator.kind == "DEPTHWISE_CONV_2D":
        weights, groups, scaling = weights.transpose(3, 0, 1, 2), channels, node.dialect.depthwise
    else:
        weights, groups = weights.transpose(0, 3, 1, 2), channels // weights.shape[3]
        scaling = node.dialect.convolution
    if groups * weights.shape[1] != channels or len(weights) % groups:
        stored = format_shape(node.input(1).shape)
        raise Macc9Error(f"its weights of {stored} do not fit an input of {channels} channels")
    window = read_window(node, (image[0], image[1]), (weights.shape[2], weights.shape[3]))
    return Built(_layer(node, weights, scaling, window, groups))


def fully_connected(node: Node) -> Built:
    weights, shape, scaling = _weights(node, 2), node.input().shape, node.dialect.connected
    filters, depth = weights.shape
    keeps_axes = node.option("KeepNumDims") or (
        len(node.output.shape) == len(shape) > 2 and shape[-1] == depth
    )
    if node.option("WeightsFormat"):
        raise Unsupported("with shuffled weights")
    if not shape or math.prod(shape) % depth or (keeps_axes and shape[-1] != depth):
        raise Macc9Error(f"its weights of {filters}x{depth} do not fit an input of {format_shape(shape)}")
    if len(shape) == 4 and keeps_axes:
        return Built(_layer(node, weights[..., None, None], scaling, Window()))
    if keeps_axes and len(shape) > 1:
        return Built(_layer(node, weights[..., None, None], scaling, Window(), flatten_axis=len(shape) - 1))
    layer = _layer(node, weights[..., None, None], scaling, Window(), flatten_axis=1)
    if math.prod(shape[1:]) == depth and is_laid_out_alike(shape):
        return Built(layer)
    return Built(Rearranged(layer, (in_file_layout(Reshape((-1, depth), 0, len(shape)), [shape], ()),)))


def transposed_convolution(node: Node) -> Built:
    if node.is_integer:
        raise Unsupported(f"on {node.output.type}")
    weights, image = _weights(node, 4).transpose(3, 0, 1, 2), node.image(2)
    _, rows, columns, _ = node.integers(0, "output shape", 4)
    window = read_window(node, (rows, columns), (weights.shape[2], weights.shape[3]))
    if len(weights) != image[3] or window.output_size((1, 1, rows, columns)) != image[1:3]:
        raise Macc9Error(f"its weights and output shape do not fit an input of {format_shape(image)}")
    above, left = window.pad_before
    below = (image[1] - 1) * window.stride[0] + window.size[0] - above - rows
    right = (image[2] - 1) * window.stride[1] + window.size[1] - left - columns
    bias, activation = _bias(node, weights.shape[1], 3), fused_activation(node)
    layer = Deconvolution(np.ascontiguousarray(weights), bias, replace(window, pad_after=(below, right)))
    return Built(layer if activation.name == "linear" else Wrapped(layer, after=(activation,)), (2,))
