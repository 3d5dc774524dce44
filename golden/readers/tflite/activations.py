"""Functions of one value: fused into another operator, or as operators of their own."""

import math
from collections.abc import Callable

import numpy as np

from ...errors import Macc9Error
from ...formats import Rounding, series
from ...formats.modes import round_real, shift_right
from ...formats.steps import Add, Clamp, IfNegative, Lookup, Multiply, Steps, Table, run_steps
from ...integer import Stepped, Total
from ...integer.softmax import IntegerSoftmax
from ...layers import Activation, Decode, Quantize, Softmax
from ...layers.nonlinear import Nonlinear
from ...layers.quantizing import Round
from ...network import Array, format_shape
from .node import Built, Codes, Node, Unsupported, encoding_of, our_axis
from .scaling import INT32, split

RELU = Activation("relu", -0.0)
# By the schema's number: the function on real values, and its limits.
FUSED: dict[int, tuple[Activation, float | None, float | None]] = {
    0: (Activation(), None, None),
    1: (RELU, 0, None),
    2: (Nonlinear("clip", settings=(-1.0, 1.0)), -1, 1),
    3: (Activation("relu6"), 0, 6),
}
CLIPS = {"RELU": 1, "RELU_N1_TO_1": 2, "RELU6": 3}
FLOAT_ONLY = {
    "ABS": Nonlinear("abs"),
    "ELU": Activation("elu"),
    "EXP": Nonlinear("exp"),
    "LOG": Nonlinear("log"),
    "NEG": Nonlinear("negate"),
    "SQRT": Nonlinear("sqrt"),
}


def nearest(values: Array | np.floating) -> Array:
    return round_real(
        np.clip(np.asarray(values, np.float64), -(2.0**40), 2.0**40), Rounding.HALF_AWAY
    ).astype(np.int64)


def fused_activation(node: Node) -> Activation:
    if (number := node.option("FusedActivationFunction")) not in FUSED:
        raise Unsupported("with a fused activation other than RELU, RELU6 and RELU_N1_TO_1")
    return FUSED[number][0]


def to_output(node: Node, activation: int | None = None) -> Steps:
    """The last steps of an operator: the output's zero point, and the limits of its type and activation."""
    return Add(Codes.of(node.output).zero), output_limits(node, activation)


def output_limits(node: Node, activation: int | None = None) -> Clamp:
    fused_activation(node)
    y = Codes.of(node.output)
    _, *limits = FUSED[node.option("FusedActivationFunction") if activation is None else activation]
    low, high = (
        end if real is None else y.zero + int(nearest(np.float32(real) / y.scale))
        for real, end in zip(limits, y.format.limits, strict=True)
    )
    return Clamp(max(low, y.format.lowest), min(high, y.format.highest))


def _map(node: Node, steps: Steps, activation: Activation, name: str = "activation") -> Built:
    source, target = Codes.of(node.input()).format, Codes.of(node.output).format
    return Built(
        Stepped(
            inner=Total(),
            inputs=((source, ()),),
            steps=steps,
            output_format=target,
            activation=activation,
            name=name,
        )
    )


def _table(node: Node, activation: Activation, function: Callable[[Array], Array]) -> Built:
    """``function`` takes every code less its zero point, and gives the result less its own."""
    x, y = Codes.of(node.input()), Codes.of(node.output)
    results = function(np.arange(x.format.lowest, x.format.highest + 1) - x.zero) + y.zero
    table = Table("activation_table", np.clip(results, *y.format.limits).astype(y.format.dtype), y.format)
    return _map(node, (Lookup(table, x.format.lowest),), activation)


def _float_table(node: Node, activation: Activation, function: Callable[[Array], Array]) -> Built:
    x, y = Codes.of(node.input()), Codes.of(node.output)
    return _table(
        node, activation, lambda d: nearest(function(d.astype(np.float32) * x.scale) * (1 / y.scale))
    )


def float_function(node: Node) -> Built:
    if node.is_integer:
        raise Unsupported(f"on {node.output.type}")
    return Built(FLOAT_ONLY[node.operator.kind])


def clip(node: Node) -> Built:
    number = CLIPS[node.operator.kind]
    activation = FUSED[number][0]
    if not node.is_integer:
        return Built(activation)
    x, y = Codes.of(node.input()), Codes.of(node.output)
    if node.dialect.sigmoid == "fixed point" and node.operator.kind == "RELU6":
        # This kernel of tflite-micro takes the output's scale to be the input's.
        return _map(
            node, (Clamp(x.zero, min(x.zero + int(nearest(6 / x.scale)), x.format.highest)),), activation
        )
    return _map(
        node, (Add(-x.zero), *node.dialect.other(x.scale / y.scale, ""), *to_output(node, number)), activation
    )


def _fits_256ths(ratio: np.float32) -> bool:
    return bool(1 / 256 <= abs(ratio) <= 128)


def leaky_relu(node: Node) -> Built:
    alpha = np.float32(node.option("Alpha"))
    activation = Activation("leaky", float(alpha))
    if not node.is_integer:
        return Built(activation)
    x, y = Codes.of(node.input()), Codes.of(node.output)
    negative, positive = x.scale * alpha / y.scale, x.scale / y.scale
    scaling = node.dialect.unless(not (_fits_256ths(negative) and _fits_256ths(positive))).leaky
    slopes = IfNegative(scaling(negative, "negative_"), scaling(positive, ""))
    return _map(node, (Add(-x.zero), slopes, *to_output(node)), activation)


def prelu(node: Node) -> Built:
    shape, alpha = node.input().shape, node.constant(1, "slopes")
    if (
        len(shape) not in (2, 4)
        or alpha.size not in (1, shape[-1])
        or alpha.size > max(alpha.shape[-1:] or [1])
    ):
        raise Unsupported(f"with slopes of {format_shape(alpha.shape)}, which are not one for each channel")
    if not node.is_integer:
        return Built(Activation("prelu", alpha.ravel().astype(np.float32)))
    x, a, y = map(Codes.of, (node.input(), node.input(1), node.output))
    slopes, scaling = alpha.ravel().astype(np.int64) - a.zero, node.dialect.other
    negative = (
        Multiply(Table("slopes", slopes, INT32)),
        *scaling(float(x.scale) * float(a.scale) / float(y.scale), "negative_"),
    )
    both = IfNegative(negative, scaling(float(x.scale) / float(y.scale), ""))
    activation = Activation("prelu", slopes.astype(np.float32) * a.scale)
    return _map(node, (Add(-x.zero), both, *to_output(node)), activation)


def sigmoid(node: Node) -> Built:
    """LOGISTIC and TANH."""
    is_tanh = node.operator.kind == "TANH"
    activation = Nonlinear("tanh") if is_tanh else Activation("logistic")
    if not node.is_integer:
        return Built(activation)
    if node.dialect.sigmoid == "float32":
        return _float_table(node, activation, activation.reference if is_tanh else _logistic)
    x, y, integer_bits = Codes.of(node.input()), Codes.of(node.output), 4
    ratio = float(x.scale) * 2 ** (31 - integer_bits)
    radius = math.floor(15 * 2.0 ** (31 - integer_bits - int(split(ratio)[1][0])))

    def function(d: Array) -> Array:
        steps = node.dialect.other(ratio, "") if radius > 1 else ()
        scaled = run_steps(steps, np.where(np.abs(d) < radius, d, 0)[None])[0]
        if is_tanh:
            codes = series.down(series.tanh(scaled, integer_bits), 24)
        else:
            codes = series.down(series.logistic(scaled, integer_bits), 23) - 128
        return np.where(d <= -radius, -128, np.where(d >= radius, 127, codes)) - y.zero

    return _table(node, activation, function)


def _logistic(x: Array) -> Array:
    return 1 / (1 + np.exp(-x.astype(np.float64)).astype(np.float32))


def hard_swish(node: Node) -> Built:
    activation = Nonlinear("hard_swish")
    if not node.is_integer:
        return Built(activation)
    x, y = Codes.of(node.input()), Codes.of(node.output)
    fine_scale = x.scale / 128

    def times(values: Array, ratio: np.float32) -> tuple[Array, int]:
        """A 16-bit product with the ratio's fraction, and the ratio's exponent."""
        (multiplier,), (exponent,) = split(ratio)
        short = min((int(multiplier) + (1 << 15)) >> 16, (1 << 15) - 1)
        return shift_right(values * short, 15, Rounding.HALF_UP), int(exponent)

    def doubled(values: Array, count: int) -> Array:
        return np.clip(values << min(max(count, 0), 16), -(1 << 15), (1 << 15) - 1)

    def function(d: Array) -> Array:
        gate_ratio = fine_scale / np.float32(3 / 32768)
        gate_exponent = int(split(gate_ratio)[1][0])
        gate, _ = times(doubled(d * 128, gate_exponent - 1), gate_ratio)
        gate = doubled(gate, 1) if gate_exponent > 0 else series.down(gate, -gate_exponent)
        linear, exponent = times(d * 128, fine_scale / y.scale)
        if exponent > 0:
            raise Macc9Error("its output's scale is over 128 times finer than its input's")
        return series.down(shift_right(((gate + (1 << 15)) >> 1) * linear, 15, Rounding.TO_ZERO), -exponent)

    return _table(node, activation, function)


def softmax(node: Node) -> Built:
    axis, beta = our_axis(-1, len(node.input().shape)), np.float32(node.option("Beta"))
    if not 0 < beta < np.inf:
        raise Unsupported(f"with a beta of {beta:g}")
    if not node.is_integer:
        return Built(Softmax(axis, temperature=float(1 / beta)))
    x, y = Codes.of(node.input()), Codes.of(node.output)
    if abs(y.scale * 256 - 1) > 1e-3 or y.zero != y.format.lowest:
        raise Unsupported("with an output whose codes do not span 0 to 1")
    below, integer_bits = np.arange(256), 5
    if node.dialect.softmax == "float32":
        exponents = -x.scale * beta * below.astype(np.float32)
        powers = Table("exponentials", np.exp(exponents.astype(np.float64)).astype(np.float32))
    else:
        (multiplier,), (shift,) = split(min(float(beta) * float(x.scale) * 2.0**26, series.ONE - 1))
        is_near = below <= math.floor(31 * 2.0 ** (26 - int(shift)))
        scaled = series.high(shift_right(-below * is_near, -int(shift), Rounding.FLOOR), multiplier)
        powers = Table("exponentials", series.exponential(scaled, integer_bits) * is_near, INT32)
    return Built(
        IntegerSoftmax(
            axis=axis, powers=powers, input_format=x.format, output_format=y.format, steps=to_output(node)
        )
    )


def quantize(node: Node) -> Built:
    y = Codes.of(node.output)
    if not node.input().has_codes:
        multiplies = node.dialect.quantize == "multiply"
        rounding: Round = "half-even" if multiplies else "half-away"
        return Built(Quantize(np.array(y.scale), np.array(y.zero), y.format, rounding, multiplies=multiplies))
    x = Codes.of(node.input())
    dialect = node.dialect.unless(x.format != y.format or not _fits_256ths(x.scale / y.scale))
    scaling = dialect.requantize(float(x.scale) / float(y.scale), "")
    return _map(node, (Add(-x.zero), *scaling, *to_output(node)), Activation(), "requantize")


def dequantize(node: Node) -> Built:
    if (encoding := encoding_of(node.input())) is None or node.is_integer:
        raise Unsupported(f"from {node.input().type} to {node.output.type}")
    return Built(Decode(encoding))
