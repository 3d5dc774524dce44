"""Quantisers: ONNX's QuantizeLinear and DequantizeLinear, and QONNX's Quant, BipolarQuant and Trunc."""

from dataclasses import replace

import numpy as np

from ... import layers
from ...errors import Macc9Error
from ...formats import Encoding, FixedFormat
from ...layers import Decode, Dequantize, Quantize, Wrapped
from ...layers.quantizing import Round
from ...network import Array, Layer, Operation, Shape, format_shape
from ..pointwise import Reach, reach_of
from .context import Coded, Context, Translate, Value
from .file import CODE_FORMATS, Node, numpy_type

BIPOLAR, UNCLAMPED = FixedFormat(2), FixedFormat(32)
MAX_QONNX_BITS = 32
ROUNDINGS: dict[str, Round] = {
    "ROUND": "half-even",
    "HALF_EVEN": "half-even",
    "CEIL": "ceil",
    "FLOOR": "floor",
    "UP": "away",
    "DOWN": "to-zero",
    "HALF_UP": "half-away",
    "HALF_DOWN": "half-to-zero",
}


def _scale(context: Context, name: str) -> Array:
    scale = context.real(name, "scale")
    if not (scale.size and ((scale > 0) & np.isfinite(scale)).all()):
        raise Macc9Error("its scales must be positive and finite")
    return scale


def _lined_up(context: Context, node: Node, values: Array) -> Array:
    """One value, one for each entry of ``axis``, or one for each block of entries."""
    shape = context.shape(node.input(0))
    if values.size == 1:
        return values.reshape(())
    axis, block = context.axis(node.get("axis", 1), len(shape)), node.get("block_size", 0)
    if block > 0 and values.shape == (*shape[:axis], -(-shape[axis] // block), *shape[axis + 1 :]):
        context.reserve(shape)
        return values.take(np.arange(shape[axis]) // block, axis)
    if values.shape != (shape[axis],):
        raise Macc9Error(
            f"{values.size:,} scales or zero points do not fit axis {axis} of {format_shape(shape)}"
        )
    return values.reshape(-1, *[1] * (len(shape) - axis - 1))


def _linear_terms(context: Context, node: Node) -> tuple[Array, Array]:
    zero_point = context.constant(node.input(2), "zero point") if node.input(2) else np.zeros((), np.int8)
    if zero_point.dtype.kind not in "iu":
        raise Macc9Error("its zero point must be an integer")
    terms = (_lined_up(context, node, term) for term in (_scale(context, node.input(1)), zero_point))
    scale, zero_point = (np.array(term.flat[0]) if (term == term.flat[0]).all() else term for term in terms)
    return scale, zero_point


def _encoding(format: FixedFormat, scale: Array, zero_point: Array, shape: Shape) -> Encoding | None:
    """None unless there is one whole zero point, and one scale, or one for each channel of an image."""
    most = Reach.CHANNEL if len(shape) == 4 else Reach.NOTHING
    zero = float(zero_point.flat[0])
    if (zero_point != zero).any() or zero % 1 or not format.lowest <= zero <= format.highest:
        return None
    if (scale == scale.flat[0]).all():
        return Encoding(format, (float(scale.flat[0]),), int(zero))
    return (
        Encoding(format, tuple(scale.ravel().tolist()), int(zero))
        if reach_of(scale, len(shape)) <= most
        else None
    )


def _real_input(context: Context, node: Node) -> Value:
    if (value := context.values[node.input(0)]).is_code:
        raise Macc9Error("its input must be real values, but is integer codes")
    return value


def _on(value: Value, quantize: Quantize, *after: Operation) -> Operation:
    before = Decode(value.encoding) if value.encoding else None
    return Wrapped(quantize, (before,), after) if before or after else quantize


def quantize_linear(context: Context, node: Node) -> None:
    source, shape = node.input(0), context.shape(node.input(0))
    scale, zero_point = _linear_terms(context, node)
    numpy_type(stated := node.get("output_dtype", 0) or 2)
    format = context.formats.get(node.input(2)) if node.input(2) else CODE_FORMATS.get(stated)
    if format is None:
        raise Macc9Error("its output must be integers of 4 to 32 bits")
    quantize = Quantize(scale, zero_point, format)
    if context.is_constant(source):
        context.reserve(shape)
        context.constants[node.output] = quantize.reference(context.real(source, "input"))
        context.formats[node.output] = format
        return
    value, encoding = _real_input(context, node), _encoding(format, scale, zero_point, shape)
    operation = layers.Identity() if encoding and encoding == value.encoding else _on(value, quantize)
    context.add_layer(
        node.output, operation, [value], encoding=encoding or Encoding(format, (1.0,)), is_code=True
    )


def dequantize_linear(context: Context, node: Node) -> None:
    source, shape = node.input(0), context.shape(node.input(0))
    scale, zero_point = _linear_terms(context, node)
    if context.is_constant(source):
        context.reserve(shape)
        if (codes := context.constant(source)).dtype.kind not in "iu":
            raise Macc9Error("its input must be integer codes")
        format = context.formats.get(source) or FixedFormat(
            8 * codes.itemsize, signed=codes.dtype.kind == "i"
        )
        context.coded[node.output] = coded = Coded.of(codes, scale, zero_point, format)
        context.constants[node.output] = coded.real
        return
    value = context.values[source]
    if not (value.is_code and value.encoding):
        raise Macc9Error("its input must be integer codes")
    if encoding := _encoding(value.encoding.format, scale, zero_point, shape):
        value = context.in_file_layout(value) if len(encoding.scales) > 1 else value
        context.input_encodings.setdefault(value.tensor, encoding)
        context.rename(node.output, replace(value, encoding=encoding, is_code=False))
    else:
        context.add_layer(node.output, Dequantize(scale, zero_point), [value])


def _finish_qonnx(context: Context, node: Node, quantize: Quantize, scale: Array, zero_point: Array) -> None:
    """The result is ``(code - zero_point) * scale``. It is held as codes, where an encoding can say that."""
    source, name, shape = node.input(0), node.output, context.shape(node.input(0))
    dequantize = Dequantize(scale, zero_point)
    if dequantize.output_shape(quantize.output_shape(shape)) != shape:
        raise Macc9Error(
            f"scales of {format_shape(scale.shape)} do not fit a tensor of {format_shape(shape)}"
        )
    if context.is_constant(source):
        context.reserve(shape)
        codes = quantize.reference(context.real(source, "input"))
        context.coded[name] = Coded.of(codes, scale, zero_point, quantize.format)
        context.constants[name] = real = dequantize.reference(codes)
        if shape:
            part = Layer(name=name, shape=shape, index=0, operation=layers.Constant(real), inputs=())
            context.constant_parts[name] = (part,)
        return
    value, encoding = _real_input(context, node), _encoding(quantize.format, scale, zero_point, shape)
    operation = _on(value, quantize) if encoding else _on(value, quantize, dequantize)
    context.add_layer(name, operation, [value], encoding=encoding)


def _bits(context: Context, name: str) -> int:
    if (bits := context.number(name, "bit width")) not in range(1, MAX_QONNX_BITS + 1):
        raise Macc9Error(f"its bit width must be a whole number from 1 to {MAX_QONNX_BITS}, but is {bits:g}")
    return int(bits)


def _rounding(node: Node, default: str) -> Round:
    if (mode := node.get("rounding_mode", default).upper()) not in ROUNDINGS:
        raise Macc9Error(f"its rounding_mode must be one of {', '.join(ROUNDINGS)}")
    return ROUNDINGS[mode]


def _scale_and_zero_point(context: Context, node: Node) -> tuple[Array, Array]:
    if not np.isfinite(zero_point := context.real(node.input(2), "zero point")).all() or not zero_point.size:
        raise Macc9Error("its zero point must be finite")
    return _scale(context, node.input(1)), zero_point


def _quant(context: Context, node: Node) -> None:
    scale, zero_point = _scale_and_zero_point(context, node)
    format = FixedFormat(_bits(context, node.input(3)), signed=bool(node.get("signed", 1)))
    quantize = Quantize(
        scale, zero_point, format, _rounding(node, "ROUND"), True, bool(node.get("narrow", 1))
    )
    if format == FixedFormat(1):
        quantize = replace(quantize, format=BIPOLAR, rounding="sign", narrow=True)
    _finish_qonnx(context, node, quantize, scale, zero_point)


def _bipolar(context: Context, node: Node) -> None:
    one, zero = np.ones((), np.float32), np.zeros((), np.float32)
    quantize = Quantize(one, zero, BIPOLAR, "sign", adds_first=True, narrow=True)
    _finish_qonnx(context, node, quantize, _scale(context, node.input(1)), zero)


def _trunc(context: Context, node: Node) -> None:
    """The first version has five inputs, does not clamp, and keeps its scale. The second has six."""
    scale, zero_point = _scale_and_zero_point(context, node)
    quantize = Quantize(scale, zero_point, UNCLAMPED, _rounding(node, "FLOOR"), adds_first=True)
    if not node.input(5):
        divisor = np.array(2.0 ** (_bits(context, node.input(3)) - _bits(context, node.input(4))), np.float32)
        return _finish_qonnx(context, node, replace(quantize, divisor=divisor), scale, zero_point)
    output_scale = _scale(context, node.input(4))
    divisor = np.asarray(2 ** np.rint(np.log2(output_scale / scale)))
    format = FixedFormat(_bits(context, node.input(5)), signed=bool(node.get("signed", 1)))
    quantize = replace(quantize, format=format, narrow=bool(node.get("narrow", 0)), divisor=divisor)
    return _finish_qonnx(context, node, quantize, output_scale, np.asarray(zero_point / divisor))


OPERATORS: dict[str, Translate] = {
    "DequantizeLinear": dequantize_linear,
    "QuantizeLinear": quantize_linear,
    "microsoft.DequantizeLinear": dequantize_linear,
    "microsoft.QuantizeLinear": quantize_linear,
    "qonnx.BipolarQuant": _bipolar,
    "qonnx.IntQuant": _quant,
    "qonnx.Quant": _quant,
    "qonnx.Trunc": _trunc,
}
