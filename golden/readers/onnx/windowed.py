"""Operators with filters or a window: convolutions, matrix products and pools."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ... import layers
from ...errors import Macc9Error
from ...geometry import MAX_WINDOW_SIDE, Window
from ...network import Array, Operation, Shape, format_shape
from .context import Context, Translate
from .file import Node


def _sides(context: Context, node: Node) -> Shape:
    if len(shape := context.shape(node.input(0))) not in (3, 4):
        raise Macc9Error(f"only 1-D and 2-D windows are supported, but its input is {format_shape(shape)}")
    return shape[2:]


def _each_side(node: Node, name: str, default: tuple[int, ...]) -> tuple[int, ...]:
    values = node.integers(name) or default
    if len(values) != len(default) or not all(min(default) <= value <= MAX_WINDOW_SIDE for value in values):
        raise Macc9Error(
            f"{name} must be {len(default)} numbers from {min(default)} to {MAX_WINDOW_SIDE}, "
            f"but is {list(values[:8])}"
        )
    return values


def _window(node: Node, sides: Shape, size: Shape, totals: Shape | None = None) -> Window:
    """A 1-D window is one row. ``totals`` is the padding on both ends together, if it is known."""
    count = len(sides)
    strides, dilations = (_each_side(node, name, (1,) * count) for name in ("strides", "dilations"))
    pads = _each_side(node, "pads", (0, 0) * count)
    auto = node.choice("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", "")
    if totals is None and auto.startswith("SAME"):
        totals = tuple(
            max((side - 1) // stride * stride + (taps - 1) * dilation + 1 - side, 0)
            for side, taps, stride, dilation in zip(sides, size, strides, dilations, strict=True)
        )
    if totals is not None:
        before = tuple((total + (auto != "SAME_UPPER")) // 2 for total in totals)
        pads = (*before, *(total - first for total, first in zip(totals, before, strict=True)))
    elif auto == "VALID":
        pads = (0, 0) * count

    def pair(values: Shape, first: int) -> tuple[int, int]:
        return (first, *values)[-2], values[-1]

    return Window(
        pair(size, 1), pair(strides, 1), pair(pads[:count], 0), pair(pads[count:], 0), pair(dilations, 1)
    )


def _on_image(context: Context, node: Node, operation: Operation, parameters: int = 0) -> str:
    """Apply ``operation``, to one row if the input is 1-D. Gives the name of the layer that has it."""
    source, shape = node.input(0), context.shape(node.input(0))
    if len(shape) == 4:
        return context.apply(node.output, operation, source, parameters=parameters)
    row = context.reshape(context.helper_name(node.output, "input_row"), source, (*shape[:2], 1, shape[2]))
    result = context.apply(context.helper_name(node.output, "row"), operation, row, parameters=parameters)
    batch, channels, _, columns = context.shape(result)
    context.reshape(node.output, result, (batch, channels, columns))
    return result


def _weights(context: Context, node: Node) -> Array:
    weights = context.real(node.input(1), "weights")
    if weights.ndim != len(_sides(context, node)) + 2 or not weights.size:
        raise Macc9Error(f"weights of {format_shape(weights.shape)} do not fit its input")
    return weights


def _as_filters(weights: Array) -> Array:
    return weights if weights.ndim == 4 else weights[:, :, None]


def _bias(context: Context, node: Node, filters: int) -> Array:
    bias = context.real(node.input(2), "bias") if node.input(2) else np.zeros(filters, np.float32)
    if bias.size not in (1, filters):
        raise Macc9Error(f"a bias of {format_shape(bias.shape)} does not fit {filters} filters")
    return np.broadcast_to(bias.ravel(), filters).copy()


def _groups(node: Node, count: int) -> int:
    if (groups := node.get("group", 1)) < 1 or count % groups:
        raise Macc9Error(f"{count} filters do not divide into {groups} groups")
    return groups


def _note_codes(context: Context, node: Node, layer: str, as_filters: Callable[[Array], Array]) -> None:
    """Keep the codes of quantised weights and biases, from which an integer layer can be made."""
    if (weights := context.coded.get(node.input(1))) and not context.is_constant(layer):
        context.operands[layer] = {"weights": weights.moved(as_filters)}
        if bias := context.coded.get(node.input(2)):
            context.operands[layer]["bias"] = bias.moved(np.ravel)
        context.take_in(layer, node.inputs[1:])


def _parameter_count(context: Context, node: Node) -> int:
    return sum(context.constant(name).size for name in node.inputs[1:3] if name and context.is_constant(name))


def convolution(context: Context, node: Node) -> None:
    weights = _weights(context, node)
    window, groups = _window(node, _sides(context, node), weights.shape[2:]), _groups(node, len(weights))
    operation = layers.Convolution(_as_filters(weights), _bias(context, node, len(weights)), window, groups)
    _note_codes(
        context, node, _on_image(context, node, operation, _parameter_count(context, node)), _as_filters
    )


def _transposed_convolution(context: Context, node: Node) -> None:
    weights, sides = _weights(context, node), _sides(context, node)
    groups, size, count = _groups(node, len(weights)), weights.shape[2:], len(sides)
    if (channels := context.shape(node.input(0))[1]) != len(weights):
        raise Macc9Error(f"weights of {format_shape(weights.shape)} do not fit {channels} input channels")
    strides, dilations = (np.array(_each_side(node, name, (1,) * count)) for name in ("strides", "dilations"))
    extra = _each_side(node, "output_padding", (0,) * count)
    whole = strides * (np.array(sides) - 1) + extra + dilations * (np.array(size) - 1) + 1
    wanted = node.integers("output_shape")[-count:]
    if not wanted and node.get("auto_pad", "").startswith("SAME"):
        wanted = tuple(np.minimum(strides * sides, whole).tolist())
    window = _window(node, sides, size, tuple((whole - wanted).tolist()) if wanted else None)
    below, right = np.subtract(window.pad_after, (0, *extra)[-2:]).tolist()
    bias = _bias(context, node, weights.shape[1] * groups)
    operation = layers.Deconvolution(
        _as_filters(weights), bias, replace(window, pad_after=(below, right)), groups
    )
    _on_image(context, node, operation, _parameter_count(context, node))


def _connected(context: Context, node: Node, name: str, source: str, *, has_bias: bool) -> None:
    """The product with constant weights, as a layer with a filter for each column."""

    def as_filters(matrix: Array) -> Array:
        return (matrix if node.get("transB", 0) else matrix.T)[:, :, None, None]

    weights, rank = (
        np.ascontiguousarray(as_filters(context.real(node.input(1), "weights"))),
        len(context.shape(source)),
    )
    alpha, beta = np.float32(node.get("alpha", 1.0)), np.float32(node.get("beta", 1.0))
    bias = beta * _bias(context, node, len(weights)) if has_bias else np.zeros(len(weights), np.float32)
    operation = layers.Convolution(weights if alpha == 1 else alpha * weights, bias, flatten_axis=rank - 1)
    context.apply(name, operation, source, parameters=weights.size + has_bias * bias.size)
    if node.get("transB", 0):
        context.transposed.add(name)
    if alpha == beta == 1:
        _note_codes(context, node if has_bias else replace(node, inputs=node.inputs[:2]), name, as_filters)


def matrix_product(context: Context, node: Node) -> None:
    left, right = node.input(0), node.input(1)
    ranks = len(context.shape(left)), len(context.shape(right))
    if min(ranks) < 2:
        raise Macc9Error("a product with a tensor of fewer than two axes is not supported")
    if context.is_constant(right) and ranks[1] == 2:
        _connected(context, node, node.output, left, has_bias=False)
    else:
        context.apply(node.output, layers.MatMul(), left, right)


def gemm(context: Context, node: Node) -> None:
    left, right, term = node.input(0), node.input(1), node.input(2)
    if len(context.shape(left)) != 2 or len(context.shape(right)) != 2:
        raise Macc9Error("it needs two matrices")

    def step(role: str, operation: Operation, *operands: str) -> str:
        return context.apply(context.helper_name(node.output, role), operation, *operands)

    def scaled(name: str, attribute: str) -> str:
        gain = node.get(attribute, 1.0)
        return name if gain == 1 else step(attribute, layers.Power(gain=gain), name)

    if node.get("transA", 0):
        left = step("left", layers.Permute((1, 0)), left)
    is_bias = bool(term) and context.is_constant(term) and math.prod(context.shape(term)[:-1]) == 1
    if context.is_constant(right) and (is_bias or not term):
        return _connected(context, node, node.output, left, has_bias=is_bias)
    if node.get("transB", 0):
        right = step("right", layers.Permute((1, 0)), right)
    product = scaled(step("product", layers.MatMul(), left, right), "alpha")
    terms = [scaled(term, "beta")] if term else []
    context.apply(node.output, layers.Eltwise(broadcasts=True), product, *terms)
    return None


def _rounded_up(window: Window, sides: Shape) -> Window:
    """With ``ceil_mode``, a partial last window counts, unless it starts in the padding at the end."""
    pads = []
    for axis, side in enumerate((1, *sides)[-2:]):
        stride, before = window.stride[axis], window.pad_before[axis]
        reach = (window.size[axis] - 1) * window.dilation[axis] + 1
        last = min(
            -(-(side + before + window.pad_after[axis] - reach) // stride), (side + before - 1) // stride
        )
        pads.append(last * stride + reach - side - before)
    return replace(window, pad_after=(pads[0], pads[1]))


def pool(context: Context, node: Node) -> None:
    sides = _sides(context, node)
    window = stated = _window(node, sides, _each_side(node, "kernel_shape", (1,) * len(sides)))
    if node.get("ceil_mode", 0):
        window = _rounded_up(window, sides)
    if node.operator == "MaxPool":
        _on_image(context, node, layers.MaxPool(window))
    else:
        counted = (
            (*stated.pad_before, *stated.pad_after) if node.get("count_include_pad", 0) else (0, 0, 0, 0)
        )
        # The order of ONNX Runtime's vector kernel, where it has one. A quantiser after it meets many ties.
        by_columns = context.opset < 19 and window.stride[1] <= 2
        _on_image(context, node, layers.AveragePool(window, counted, by_columns))


def global_pool(context: Context, node: Node) -> None:
    rank, is_max = len(context.shape(node.input(0))), node.operator == "GlobalMaxPool"
    if is_max or rank > 4:
        context.apply(
            node.output, layers.Reduce("max" if is_max else "mean", tuple(range(2, rank))), node.input(0)
        )
    else:
        _sides(context, node)
        _on_image(context, node, layers.GlobalAveragePool())


OPERATORS: dict[str, Translate] = {
    "AveragePool": pool,
    "Conv": convolution,
    "ConvTranspose": _transposed_convolution,
    "Gemm": gemm,
    "GlobalAveragePool": global_pool,
    "GlobalMaxPool": global_pool,
    "MatMul": matrix_product,
    "MaxPool": pool,
}
