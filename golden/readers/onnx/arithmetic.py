"""Operators on values: activations, arithmetic, normalisations and reductions."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ... import layers
from ...errors import Macc9Error
from ...layers import Activation, Nonlinear
from ...layers.elementwise import Combination, broadcast
from ...layers.reducing import Reduction
from ...network import Array, Operation, format_shape
from .context import Context, Translate
from .file import Node
from .integer_rules import clamped_codes
from .layout import channels_first

# A slope of -0 turns negative values into +0.
RELU = Activation("relu", -0.0)
SAME_NAMES = "Abs Ceil Cos Erf Exp Floor Log Mish Reciprocal Round Sign Sin Softplus Softsign Sqrt Tanh"


def _swish(node: Node) -> Activation:
    if node.get("alpha", 1.0) != 1:
        raise Macc9Error("only alpha=1 is supported")
    return Nonlinear("silu")


FUNCTIONS: dict[str, Callable[[Node], Activation]] = {
    **dict.fromkeys(SAME_NAMES.split(), lambda node: Nonlinear(node.operator.lower())),
    "Elu": lambda node: Nonlinear("scaled_elu", settings=(node.get("alpha", 1.0), 1.0)),
    "Gelu": lambda node: Nonlinear(
        "gelu" if node.choice("approximate", "none", "tanh") == "none" else "gelu_tanh"
    ),
    "HardSigmoid": lambda node: Nonlinear(
        "hard_sigmoid", settings=(node.get("alpha", 0.2), node.get("beta", 0.5))
    ),
    "HardSwish": lambda node: Nonlinear("hard_swish"),
    "LeakyRelu": lambda node: Activation("leaky", node.get("alpha", float(np.float32(0.01)))),
    "Neg": lambda node: Nonlinear("negate"),
    "Relu": lambda node: RELU,
    "Selu": lambda node: Nonlinear(
        "scaled_elu", settings=(node.get("alpha", 1.67326319), node.get("gamma", 1.05070102))
    ),
    "Sigmoid": lambda node: Activation("logistic"),
    "Swish": _swish,
}
COMBINATIONS: dict[str, Combination] = {
    "Add": "sum",
    "Div": "div",
    "Max": "max",
    "Min": "min",
    "Mod": "mod",
    "Mul": "prod",
    "Pow": "pow",
    "Sub": "sub",
    "Sum": "sum",
}
REDUCTIONS: dict[str, Reduction] = {
    "ReduceL1": "l1",
    "ReduceL2": "l2",
    "ReduceMax": "max",
    "ReduceMean": "mean",
    "ReduceMin": "min",
    "ReduceProd": "prod",
    "ReduceSum": "sum",
    "ReduceSumSquare": "sum_square",
}


def function(context: Context, node: Node) -> None:
    is_runtimes = node.operator == "Sigmoid" and context.numerics.dialect
    context.apply(
        node.output, Nonlinear("sigmoid") if is_runtimes else FUNCTIONS[node.operator](node), node.input(0)
    )


def _clip(context: Context, node: Node) -> None:
    low, high = (
        float(context.number(node.input(place), name)) if node.input(place) else node.get(name, default)
        for place, name, default in ((1, "min", -math.inf), (2, "max", math.inf))
    )
    source = node.input(0)
    if (value := context.values.get(source)) and value.is_code and value.encoding:
        operation = clamped_codes(value.encoding.format, low, high)
        return context.add_layer(node.output, operation, [value], encoding=value.encoding, is_code=True)
    usual = {(0.0, math.inf): RELU, (0.0, 6.0): Activation("relu6")}
    context.apply(node.output, usual.get((low, high), Nonlinear("clip", settings=(low, high))), source)
    return None


def _prelu(context: Context, node: Node) -> None:
    source, slope = node.input(0), context.real(node.input(1), "slope")
    shape = context.shape(source)
    if broadcast(shape, slope.shape) != shape:
        raise Macc9Error(
            f"slopes of {format_shape(slope.shape)} do not fit an input of {format_shape(shape)}"
        )
    if slope.size == 1:
        context.apply(node.output, Activation("leaky", slope.item()), source, parameters=1)
    elif (1,) * (len(shape) - slope.ndim) + slope.shape == (1, slope.size, *[1] * (len(shape) - 2)):
        context.apply(node.output, Activation("prelu", slope.ravel()), source, parameters=slope.size)
    else:
        operation = layers.Eltwise("rectify", broadcasts=True, constant=slope)
        context.apply(node.output, operation, source, parameters=slope.size)


def combine(context: Context, node: Node) -> None:
    operands, kind = node.inputs, COMBINATIONS[node.operator]
    if len(operands) != 2 and not (operands and node.operator in ("Max", "Min", "Sum")):
        raise Macc9Error(f"it needs two inputs, but has {len(operands)}")
    whole = context.is_whole(operands[0])
    if kind == "div" and whole:
        kind = "quotient"
    elif kind == "mod" and node.get("fmod", 0):
        kind = "fmod"
    computed = [name for name in operands if not context.is_constant(name)]
    operation: Operation = layers.Eltwise(kind, broadcasts=True)
    if len(operands) == 2 and len(computed) == 1:
        is_first = context.is_constant(operands[0])
        other = operands[not is_first]
        constant = context.real(other, "operand")
        operation = layers.Eltwise(kind, broadcasts=True, constant=constant, constant_first=is_first)
        context.apply(node.output, operation, *computed, parameters=constant.size, whole=whole)
        if coded := context.coded.get(other):
            context.operands[node.output] = {
                "constant": coded.moved(channels_first) if context.values[node.output].axes else coded
            }
        context.take_in(node.output, [other])
        return
    if kind == "sum" and len(computed) == len(operands) == 2 and len(set(map(context.shape, operands))) == 1:
        operation = layers.Shortcut()
    context.apply(node.output, operation, *operands, whole=whole if computed else None)


def _by_channel(context: Context, node: Node, position: int, what: str) -> Array:
    values, shape = context.real(node.input(position), what), context.shape(node.input(0))
    if len(shape) < 2 or values.shape != shape[1:2]:
        raise Macc9Error(
            f"a {what} of {format_shape(values.shape)} does not fit an input of {format_shape(shape)}"
        )
    return values


def _batch_norm(context: Context, node: Node) -> None:
    if node.get("training_mode", 0):
        raise Macc9Error("it is in training mode. Export the model for inference")
    names = ("scale", "bias", "mean", "variance")
    scale, bias, mean, variance = (
        _by_channel(context, node, 1 + place, name) for place, name in enumerate(names)
    )
    # In ONNX Runtime's order of operations, since a quantiser may follow.
    gain = 1 / np.sqrt(variance + np.float32(node.get("epsilon", 1e-5))) * scale
    context.apply(
        node.output, layers.Affine(gain, bias - mean * gain), node.input(0), parameters=4 * scale.size
    )


def _layer_norm(context: Context, node: Node) -> None:
    shape, scale = context.shape(node.input(0)), context.real(node.input(1), "scale")
    bias = context.real(node.input(2), "bias") if node.input(2) else np.zeros((), np.float32)
    count = scale.size + bias.size * bool(node.input(2))
    if node.operator == "LayerNormalization":
        axis, groups = context.axis(node.get("axis", -1), len(shape)), 1
    else:
        axis = context.axis(1, len(shape))
        groups = node.get("num_groups", shape[1])
        # Until opset 21, a group had one scale and one bias.
        scale, bias = (
            x.repeat(shape[1] // x.size).reshape(-1, *[1] * (len(shape) - 2)) for x in (scale, bias)
        )
    operation = layers.LayerNorm(scale, bias, axis, node.get("epsilon", 1e-5), groups)
    context.apply(node.output, operation, node.input(0), parameters=count)


def _local_response_norm(context: Context, node: Node) -> None:
    if (size := node.get("size", 0)) % 2 == 0:
        raise Macc9Error(f"size={size} is not supported, only odd sizes")
    settings = node.get("alpha", 1e-4), node.get("beta", 0.75), node.get("bias", 1.0)
    context.apply(node.output, layers.LocalResponseNorm(size, *settings), node.input(0))


def softmax(context: Context, node: Node, opset: int | None = None) -> None:
    """Before opset 13, it runs over all the axes from ``axis`` on."""
    source, shape = node.input(0), context.shape(node.input(0))
    is_old = (opset or context.opset) < 13
    axis = context.axis(node.get("axis", 1 if is_old else -1), len(shape))
    operation = layers.LogSoftmax(axis) if node.operator == "LogSoftmax" else layers.Softmax(axis)
    if not is_old or math.prod(shape[axis + 1 :]) == 1:
        context.apply(node.output, operation, source)
        return
    rows = context.reshape(
        context.helper_name(node.output, "input_rows"), source, (*shape[:axis], math.prod(shape[axis:]))
    )
    context.reshape(
        node.output, context.apply(context.helper_name(node.output, "rows"), operation, rows), shape
    )


def _reduce(context: Context, node: Node) -> None:
    source, rank = node.input(0), len(context.shape(node.input(0)))
    axes = tuple(sorted({context.axis(axis, rank) for axis in context.integers(node, 1, "axes")}))
    if not axes and not node.get("noop_with_empty_axes", 0):
        axes = tuple(range(rank))
    operation = layers.Reduce(REDUCTIONS[node.operator], axes, bool(node.get("keepdims", 1)))
    context.apply(node.output, operation, source)


def _best_index(context: Context, node: Node) -> None:
    if node.get("select_last_index", 0):
        raise Macc9Error("select_last_index=1 is not supported")
    axis = context.axis(node.get("axis", 0), len(context.shape(node.input(0))))
    operation = layers.Reduce(
        "argmax" if node.operator == "ArgMax" else "argmin", (axis,), bool(node.get("keepdims", 1))
    )
    context.apply(node.output, operation, node.input(0), whole=True)


def _top_k(context: Context, node: Node) -> None:
    count = int(context.number(node.input(1), "K")) if node.input(1) else node.get("k", 0)
    axis = context.axis(node.get("axis", -1), len(context.shape(node.input(0))))
    operation = layers.TopK(count, axis, bool(node.get("largest", 1)))
    values, indices = node.outputs
    if values:
        context.apply(values, operation, node.input(0))
    if indices:
        context.apply(indices, replace(operation, gives_indices=True), node.input(0), whole=True)


OPERATORS: dict[str, Translate] = {
    **dict.fromkeys(FUNCTIONS, function),
    **dict.fromkeys(COMBINATIONS, combine),
    **dict.fromkeys(REDUCTIONS, _reduce),
    "ArgMax": _best_index,
    "ArgMin": _best_index,
    "BatchNormalization": _batch_norm,
    "Clip": _clip,
    "GroupNormalization": _layer_norm,
    "InstanceNormalization": _layer_norm,
    "LayerNormalization": _layer_norm,
    "LogSoftmax": softmax,
    "LRN": _local_response_norm,
    "PRelu": _prelu,
    "Softmax": softmax,
    "TopK": _top_k,
}
