"""Operators whose result is known while reading: arithmetic on shapes, and weights stored as float16."""

import numpy as np

from ...errors import Macc9Error
from ...network import Array
from .moving import slice_picks
from .node import Node, Unsupported, file_axis

MAX_SHAPE_VALUES = 1024
_ARITHMETIC = {"ADD": np.add, "SUB": np.subtract, "MUL": np.multiply, "FLOOR_DIV": np.floor_divide}
SHAPE_OPERATORS = {
    *_ARITHMETIC,
    "SHAPE",
    "STRIDED_SLICE",
    "PACK",
    "CONCATENATION",
    "REDUCE_PROD",
    "CAST",
    "GATHER",
    "RESHAPE",
}
SHAPE_TYPES = ("int32", "int64")


def folded(node: Node) -> Array | None:
    """The operator's result, if no input of the network can change it."""
    kind = node.operator.kind
    if kind == "DEQUANTIZE" and node.input().values is not None:
        return _dequantized(node)
    if node.output.type not in SHAPE_TYPES:
        return None
    if kind == "SHAPE":
        return np.array(node.input().shape, node.output.type)
    values = [node.constant(place, node.output.type) for place in range(len(node.inputs))]
    if not values or any(
        one.ndim > 1 or one.size > MAX_SHAPE_VALUES or one.dtype.kind != "i" for one in values
    ):
        raise Unsupported(f"on {node.output.type} that is not a shape")
    try:
        return np.asarray(_on_shapes(node, values), node.output.type)
    except (ValueError, IndexError, TypeError):
        raise Macc9Error("its inputs do not fit together") from None


def _on_shapes(node: Node, values: list[Array]) -> Array:
    match node.operator.kind:
        case "STRIDED_SLICE":
            return values[0][tuple(slice_picks(node))]
        case "PACK":
            return np.stack(values, node.option("Axis"))
        case "CONCATENATION":
            return np.concatenate(values)
        case "REDUCE_PROD":
            return values[0].prod(keepdims=bool(node.option("KeepDims")))
        case "GATHER":
            return values[0].take(values[1])
        case "RESHAPE":
            return values[0].reshape(node.output.shape)
        case "CAST":
            return values[0]
    first, second = values
    return _ARITHMETIC[node.operator.kind](first, second)


def _dequantized(node: Node) -> Array:
    stored = node.input()
    values = node.constant(0, "weights").astype(np.float32)
    if stored.type == "float16":
        return values
    shape = [1] * values.ndim
    if len(stored.scales) > 1:
        axis = file_axis(stored.scale_axis, values.ndim)
        shape[axis] = values.shape[axis]
    if not stored.has_codes or not len(stored.scales) == len(stored.zero_points) == np.prod(shape):
        raise Macc9Error("its input needs one scale and zero point, or one for each channel")
    return (values - stored.zero_points.reshape(shape).astype(np.float32)) * stored.scales.reshape(shape)
