"""Operators that exporters use to work out shapes and grids. Their results are constants."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...errors import Macc9Error
from ...layers import Nonlinear
from ...layers.elementwise import broadcast
from ...network import Array
from .context import Context, Translate
from .file import CODE_FORMATS, Node, Stored, numpy_type

LOGIC: dict[str, Callable[..., Array]] = {
    "And": np.logical_and,
    "Equal": np.equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Not": lambda x: np.logical_not(x),
    "Or": np.logical_or,
    "Where": np.where,
    "Xor": np.logical_xor,
}
LITERALS = {
    "value_int": np.int64,
    "value_ints": np.int64,
    "value_float": np.float32,
    "value_floats": np.float32,
}


def _constant(context: Context, node: Node) -> None:
    for name, value in node.attributes.items():
        if name == "value" and isinstance(value, Stored):
            return context.keep_stored(node.output, value.read(), value.code_format)
        if name in LITERALS:
            return context.keep_stored(node.output, np.array(value, LITERALS[name]), None)
    raise Macc9Error("only constants that are dense tensors of numbers are supported")


def _shape(context: Context, node: Node) -> None:
    shape = context.shape(node.input(0))
    sizes = (
        math.prod(shape)
        if node.operator == "Size"
        else shape[node.get("start", 0) : node.get("end", len(shape))]
    )
    context.constants[node.output] = np.array(sizes, np.int64)


def _filled(context: Context, node: Node) -> None:
    shape, value = context.integers(node, 0, "shape"), node.attributes.get("value")
    context.reserve(shape)
    fill = value.read().reshape(()) if isinstance(value, Stored) else np.float32(0)
    context.constants[node.output] = np.full(shape, fill)


def _range(context: Context, node: Node) -> None:
    start, stop, step = (context.number(node.input(place), "range") for place in range(3))
    count = max(math.ceil((stop - start) / step), 0)
    context.reserve([count])
    context.constants[node.output] = (start + np.arange(count) * step).astype(
        context.constant(node.input(0)).dtype
    )


def _logic(context: Context, node: Node) -> None:
    if len(node.inputs) != {"Not": 1, "Where": 3}.get(node.operator, 2):
        raise Macc9Error("it has the wrong number of inputs")
    operands = [context.constant(name) for name in node.inputs]
    context.reserve(broadcast(*(operand.shape for operand in operands)))
    context.constants[node.output] = np.asarray(LOGIC[node.operator](*operands))


def _cast(context: Context, node: Node) -> None:
    source, target = node.input(0), node.get("to", 0)
    if node.operator == "Cast":
        dtype = numpy_type(target)
    else:
        like = node.input(1)
        dtype = (
            context.constant(like).dtype
            if context.is_constant(like)
            else np.dtype("i8" if context.is_whole(like) else "f4")
        )
    if context.is_constant(source):
        if context.constant(source).dtype == dtype:
            return context.copy(node.output, source)
        context.reserve(context.shape(source))
        context.constants[node.output] = context.constant(source).astype(dtype)
        if target in CODE_FORMATS:
            context.formats[node.output] = CODE_FORMATS[target]
        return None
    value = context.values[source]
    if value.is_code and value.encoding and dtype.kind == "f":
        return context.rename(
            node.output,
            replace(value, encoding=replace(value.encoding, scales=(1.0,), zero_point=0), is_code=False),
        )
    if value.is_code and value.encoding and dtype == value.encoding.format.dtype:
        return context.copy(node.output, source)
    if value.is_code or (dtype.kind != "f" and dtype.itemsize < 4):
        raise Macc9Error(f"a cast of computed values to {dtype} is not supported")
    if dtype.kind == "f" or value.is_whole:
        return context.rename(node.output, replace(value, is_whole=dtype.kind != "f"))
    context.apply(node.output, Nonlinear("truncate"), source, whole=True)
    return None


ON_CONSTANTS: dict[str, Translate] = {
    "ConstantOfShape": _filled,
    "Range": _range,
    **dict.fromkeys(LOGIC, _logic),
}
OPERATORS: dict[str, Translate] = {
    "Cast": _cast,
    "CastLike": _cast,
    "Constant": _constant,
    "Shape": _shape,
    "Size": _shape,
    **ON_CONSTANTS,
}
