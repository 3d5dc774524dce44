"""The QOperator form. Each node is read as its QDQ form, which the integer rules then match."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ...errors import Macc9Error
from ...formats import FixedFormat
from . import arithmetic, moving, windowed
from .context import Coded, Context, Translate
from .file import Node
from .quantizers import dequantize_linear, quantize_linear

INT8_TYPE = 3


def _decoded(context: Context, node: Node, first: int, axis: int = 0) -> str:
    """The real values of the codes, scale and zero point that are the inputs from ``first`` on."""
    name, inputs = context.helper_name(node.output, f"input{first}"), node.inputs[first : first + 3]
    dequantize_linear(context, replace(node, inputs=inputs, outputs=(name,), attributes={"axis": axis}))
    return name


def _compute(
    context: Context,
    node: Node,
    operator: str,
    translate: Translate,
    operands: Sequence[str],
    output_scale: int,
) -> None:
    if node.get("channels_last", 0):
        raise Macc9Error(
            "channels_last=1 is not supported. Use the model from before the runtime optimised it"
        )
    context.integer_origins.add(context.origin)
    real = context.helper_name(node.output, "real") if node.input(output_scale) else node.output
    translate(context, replace(node, operator=operator, inputs=tuple(operands), outputs=(real,)))
    if real != node.output:
        inputs = (real, node.input(output_scale), node.input(output_scale + 1))
        codes = (value.encoding for name in node.inputs if (value := context.values.get(name)))
        is_signed = any(encoding and encoding.format.signed for encoding in codes)
        quantize_linear(
            context, replace(node, inputs=inputs, attributes={"output_dtype": INT8_TYPE * is_signed})
        )


def _bias(context: Context, node: Node, position: int) -> list[str]:
    if not node.input(position):
        return []
    codes = context.constant(node.input(position), "bias")
    if codes.dtype != np.int32:
        raise Macc9Error("its bias must be int32")
    scales = (
        np.float32(context.number(node.input(1), "input scale"))
        * context.real(node.input(4), "scale").ravel()
    )
    coded = Coded.of(codes.ravel(), scales, np.zeros((), np.int32), FixedFormat(32))
    name = context.new_constant(node, "bias", coded.real.reshape(codes.shape))
    context.coded[name] = coded
    return [name]


def _convolution(context: Context, node: Node) -> None:
    operands = [_decoded(context, node, 0), _decoded(context, node, 3), *_bias(context, node, 8)]
    _compute(context, node, "Conv", windowed.convolution, operands, 6)


def _gemm(context: Context, node: Node) -> None:
    if node.get("alpha", 1.0) != 1:
        raise Macc9Error("only alpha=1 is supported")
    weights = _decoded(context, node, 3, axis=0 if node.get("transB", 0) else 1)
    _compute(
        context,
        node,
        "Gemm",
        windowed.gemm,
        [_decoded(context, node, 0), weights, *_bias(context, node, 6)],
        7,
    )


def _plain(operator: str, translate: Translate, count: int, context: Context, node: Node) -> None:
    operands = [_decoded(context, node, 3 * place, axis=-1) for place in range(count)]
    _compute(context, node, operator, translate, operands, 3 * count)


def _softmax(context: Context, node: Node) -> None:
    _plain("Softmax", partial(arithmetic.softmax, opset=node.get("opset", 13)), 1, context, node)


def _concat(context: Context, node: Node) -> None:
    operands = [_decoded(context, node, first) for first in range(2, len(node.inputs), 3)]
    _compute(context, node, "Concat", moving.OPERATORS["Concat"], operands, 0)


OPERATORS: dict[str, Translate] = {
    "QLinearConv": _convolution,
    "QLinearMatMul": partial(_plain, "MatMul", windowed.matrix_product, 2),
    "microsoft.QGemm": _gemm,
    "microsoft.QLinearAdd": partial(_plain, "Add", arithmetic.combine, 2),
    "microsoft.QLinearAveragePool": partial(_plain, "AveragePool", windowed.pool, 1),
    "microsoft.QLinearConcat": _concat,
    "microsoft.QLinearConv": _convolution,
    "microsoft.QLinearGlobalAveragePool": partial(_plain, "GlobalAveragePool", windowed.global_pool, 1),
    "microsoft.QLinearLeakyRelu": partial(_plain, "LeakyRelu", arithmetic.function, 1),
    "microsoft.QLinearMul": partial(_plain, "Mul", arithmetic.combine, 2),
    "microsoft.QLinearSigmoid": partial(_plain, "Sigmoid", arithmetic.function, 1),
    "microsoft.QLinearSoftmax": _softmax,
}
