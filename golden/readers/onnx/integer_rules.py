"""ONNX Runtime's integer kernels as lists of steps. docs/onnx.md states each rule.

The runtime's exact kernels take unsigned codes. Where its result depends on that, signed ones are moved up.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ... import layers
from ...formats import Encoding, FixedFormat
from ...formats.accumulation import Accumulation
from ...formats.steps import Add, Clamp, Lookup, Multiply, MultiplyReal, Steps, Table, bounds_of, signed_bits
from ...integer import IntegerConvolution, Product, Stepped, Total, WindowTotal
from ...layers import Activation, Convolution, Quantize, Wrapped
from ...network import Array, Operation
from .context import Coded

INT32 = FixedFormat(32)
F32 = np.float32


@dataclass(frozen=True)
class Target:
    """An output's encoding, and the codes that an ``activation`` before the quantiser leaves."""

    encoding: Encoding
    low: int
    high: int
    activation: Activation

    def ending(self, offset: int) -> Steps:
        return *([Add(offset)] if offset else []), Clamp(self.low, self.high)


@dataclass(frozen=True)
class Operand:
    """An input of a sum or a product: a layer's codes or, with ``codes``, a constant's.

    One that ``is_repeated`` along the innermost axis goes second in the runtime's kernel.
    """

    encoding: Encoding
    codes: Array | None = None
    is_repeated: bool = False


def scale_of(encoding: Encoding) -> np.float32:
    return F32(encoding.scales[0])


def _lift(encoding: Encoding) -> int:
    return -encoding.format.limits[0]


def _centred(encoding: Encoding) -> tuple[FixedFormat, Steps]:
    return encoding.format, (Add(-encoding.zero_point),) if encoding.zero_point else ()


def _real(factors: Array | np.float32, offset: int = 0) -> MultiplyReal:
    return MultiplyReal(Table("multipliers", np.atleast_1d(factors).astype(F32)), offset=offset)


def filter_scales(weights: Coded) -> Array | None:
    """One scale for each filter, or None if they differ within a filter."""
    first = weights.scales[:, :1, :1, :1]
    return first.ravel() if (weights.scales == first).all() else None


def exact_sums(real: Convolution, weights: Coded, source: Encoding, bias: Array | None) -> IntegerConvolution:
    """``bias + sum((x - zx) * (w - zw))``, with no steps after it. The weights must have filter scales."""
    codes = weights.codes.astype(np.int64) - weights.zero_points.astype(np.int64)
    format = (
        FixedFormat(max(signed_bits(*bounds_of(codes)), 8)) if weights.zero_points.any() else weights.format
    )
    start = [] if bias is None else [Add(Table("bias", bias.astype(np.int64), INT32))]
    if source.zero_point:
        start.append(Add(Table("zero_point_term", -source.zero_point * codes.sum(axis=(1, 2, 3)))))
    sums = IntegerConvolution(
        weights=np.ascontiguousarray(codes, format.dtype),
        weight_format=format,
        input_format=source.format,
        accumulation=Accumulation(start=tuple(start)),
        input_zero_point=source.zero_point,
        window=real.window,
        groups=real.groups,
        flatten_axis=real.flatten_axis,
        sum_scales=scale_of(source) * weights.scales[:, 0, 0, 0],
        steps=(),
        output_format=INT32,
    )
    return (
        sums
        if signed_bits(*sums.sum_bounds()) <= INT32.bits
        else replace(sums, output_format=FixedFormat(64))
    )


def requantized(sums: IntegerConvolution, target: Target) -> IntegerConvolution:
    steps = (_real(sums.sum_scales / scale_of(target.encoding)), *target.ending(target.encoding.zero_point))
    return replace(sums, steps=steps, output_format=target.encoding.format, activation=target.activation)


def scaled_in_float(sums: IntegerConvolution, bias: Array) -> Wrapped:
    """For sums that no quantiser follows directly: each times its scale, plus a float bias."""
    shape = (-1, 1, 1) if sums.flatten_axis is None else (-1,)
    after: list[Operation] = [layers.Dequantize(sums.sum_scales.reshape(shape), np.zeros((), F32))]
    if bias.any():
        after.append(layers.Eltwise("sum", broadcasts=True, constant=bias.reshape(shape)))
    return Wrapped(sums, after=tuple(after), note="(float after the sum)")


def with_saturating_pairs(exact: IntegerConvolution, weights: Coded) -> Operation:
    """As on x86 without VNNI: neighbouring products of unsigned data and signed weights share an int16."""
    filters, depth = exact.weights.shape[:2]
    if (
        weights.format != FixedFormat(8)
        or weights.zero_points.any()
        or (depth == 1 and exact.groups == filters > 1)
    ):
        return exact
    lift = -exact.input_format.limits[0]
    zero_point = exact.input_zero_point + lift
    start = (
        Add(Table("bias", np.array(exact.bias), INT32)),
        Add(Table("zero_point_term", -zero_point * exact.weights.sum(axis=(1, 2, 3), dtype=np.int64))),
    )
    pairs = replace(
        exact,
        weights=np.ascontiguousarray(exact.weights.transpose(0, 2, 3, 1)).reshape(filters, -1, 1, 1),
        window=layers.Window(),
        input_format=FixedFormat(8, signed=False),
        input_zero_point=zero_point,
        accumulation=Accumulation(start=start, tile=(Clamp(*FixedFormat(16).limits),), tile_channels=2),
    )
    window = exact.window if exact.flatten_axis is None else None
    return Wrapped(
        pairs, (layers.Unfold(window, exact.groups, exact.input_zero_point, lift),), note="(int16 pairs)"
    )


def _fma(a: Array | np.float32, b: np.float32, c: Array | np.float32) -> Array:
    return (np.asarray(a, np.float64) * np.float64(b) + c).astype(F32)


def addition(first: Operand, second: Operand, target: Target) -> Stepped:
    """The rule is in float32, so it becomes a table of all 256 x 256 pairs of codes."""
    weights = (1, 256) if first.is_repeated else (256, 1)
    a, b = (second.encoding, first.encoding) if first.is_repeated else (first.encoding, second.encoding)
    y = target.encoding
    ratio_a, ratio_b = scale_of(a) / scale_of(y), scale_of(b) / scale_of(y)
    zero_a, zero_b, zero_y = (F32(encoding.zero_point + _lift(encoding)) for encoding in (a, b, y))
    codes, offset = np.arange(256), zero_y - _fma(zero_a, ratio_a, ratio_b * zero_b)
    sums = np.rint(_fma(codes[:, None], ratio_a, _fma(codes, ratio_b, offset))) - _lift(y)
    entries = np.clip(sums, target.low, target.high).astype(y.format.dtype).ravel()
    lookup = Lookup(Table("sum_table", entries, y.format), -256 * _lift(a) - _lift(b))
    inputs: list[tuple[FixedFormat, Steps]] = []
    before: Steps = ()
    for operand, weight in zip((first, second), weights, strict=True):
        if operand.codes is None:
            inputs.append((operand.encoding.format, (Multiply(weight),) if weight > 1 else ()))
        else:
            before = (Add(Table("constant", operand.codes.astype(np.int64) * weight)),)
    return Stepped(
        inner=Total(),
        inputs=tuple(inputs),
        steps=(*before, lookup),
        output_format=y.format,
        activation=target.activation,
    )


def product(first: Operand, second: Operand, target: Target) -> Stepped:
    y = target.encoding
    ratio = scale_of(first.encoding) * scale_of(second.encoding) / scale_of(y)
    constants = [
        Multiply(Table("constant", operand.codes.astype(np.int64) - operand.encoding.zero_point))
        for operand in (first, second)
        if operand.codes is not None
    ]
    return Stepped(
        inner=Product(),
        inputs=tuple(_centred(operand.encoding) for operand in (first, second) if operand.codes is None),
        steps=(*constants, _real(ratio, y.zero_point + _lift(y)), *target.ending(-_lift(y))),
        output_format=y.format,
        activation=target.activation,
    )


def scaled_total(inner: Operation, sources: Sequence[Encoding], ratio: np.float32, target: Target) -> Stepped:
    return Stepped(
        inner=inner,
        inputs=tuple(map(_centred, sources)),
        steps=(_real(ratio), *target.ending(target.encoding.zero_point)),
        output_format=target.encoding.format,
        activation=target.activation,
    )


def global_average(source: Encoding, pixels: int, target: Target) -> Stepped:
    ratio = scale_of(source) / (scale_of(target.encoding) * F32(pixels))
    return scaled_total(WindowTotal(), [source], ratio, target)


def matrix_product(left: Encoding, right: Encoding, target: Target) -> Stepped:
    ratio = scale_of(left) * scale_of(right) / scale_of(target.encoding)
    return scaled_total(layers.MatMul(), [left, right], ratio, target)


def average(pool: Operation, source: Encoding, target: Target) -> Wrapped:
    """In float32, and the zero point is added before rounding."""
    y = target.encoding
    unsigned = Quantize(
        np.array(scale_of(y)),
        np.array(y.zero_point + _lift(y)),
        FixedFormat(8, signed=False),
        adds_first=True,
    )
    ending = Stepped(
        inner=Total(), inputs=((unsigned.format, ()),), steps=target.ending(-_lift(y)), output_format=y.format
    )
    return Wrapped(pool, (layers.Decode(source),), (unsigned, ending), "(float)")


def softmax(axis: int, length: int, source: Encoding, target: Target) -> Operation:
    """The table's largest entry is as large as it can be without the sum overflowing float32."""
    scale = float(scale_of(source))
    headroom = (math.log(np.finfo(F32).max / F32(length)) - 5) / scale
    powers = np.exp((np.arange(256) - 255 + headroom) * scale).astype(F32)
    y = target.encoding
    shares = layers.TableSoftmax(axis, powers, float(np.floor(1 / scale_of(y))))
    return Wrapped(
        shares, after=(Quantize(np.ones((), F32), np.array(y.zero_point), y.format),), note="(float)"
    )


def joining(route: Operation, sources: Sequence[Encoding], quantize: Quantize, target: Target) -> Stepped:
    """Each input is decoded and quantised again, which is a table."""
    inputs: list[tuple[FixedFormat, Steps]] = []
    for number, source in enumerate(sources):
        low, high = source.format.limits
        codes = np.arange(low, high + 1)
        entries = np.clip(quantize.reference(source.decode(codes)), target.low, target.high)
        lookup = Lookup(Table(f"input{number}_table", entries, target.encoding.format), low)
        inputs.append((source.format, () if np.array_equal(entries, codes) else (lookup,)))
    return Stepped(
        inner=route,
        inputs=tuple(inputs),
        steps=(),
        output_format=target.encoding.format,
        activation=target.activation,
    )


def padded_codes(pad: layers.Pad, format: FixedFormat) -> Operation:
    return (
        pad
        if pad.moves_values
        else Stepped(inner=pad, inputs=((format, ()),), steps=(), output_format=format)
    )


def clamped_codes(format: FixedFormat, low: float, high: float) -> Stepped:
    least, most = (int(np.clip(limit, *format.limits)) for limit in (low, high))
    steps = (Clamp(min(least, most), most),)
    return Stepped(inner=Total(), inputs=((format, ()),), steps=steps, output_format=format, name="clip")
