"""The integer convolution against a second statement of it, in exact fractions."""

import math
from fractions import Fraction

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from macc9.golden.formats import Arithmetic, FixedFormat, Overflow, Requantizer, Rounding, parse_arithmetic
from macc9.golden.layers import Window
from macc9.golden.quantization import recipe
from macc9.golden.quantization.report import worst_case_bits

HALF = Fraction(1, 2)
ROUND = {
    "AP_TRN": math.floor,
    "AP_TRN_ZERO": math.trunc,
    "AP_RND": lambda v: math.floor(v + HALF),
    "AP_RND_MIN_INF": lambda v: math.ceil(v - HALF),
    "AP_RND_ZERO": lambda v: math.ceil(v - HALF) if v > 0 else math.floor(v + HALF),
    "AP_RND_INF": lambda v: math.floor(v + HALF) if v > 0 else math.ceil(v - HALF),
    "AP_RND_CONV": round,
}


def cast(value, format, offset=0):
    code, half = ROUND[format.rounding](value) + offset, 1 << (format.bits - 1)
    return {
        "AP_WRAP": (code + half) % (2 * half) - half,
        "AP_SAT": max(-half, min(half - 1, code)),
        "AP_SAT_SYM": max(1 - half, min(half - 1, code)),
        "AP_SAT_ZERO": code if -half <= code < half else 0,
    }[format.overflow]


def by_hand(layer, step, x):
    window, depth = layer.window, layer.weights.shape[1]
    output = np.zeros(layer.output_shape(x.shape), object)
    for n, f, row, column in np.ndindex(*output.shape):
        total = int(layer.bias[f])
        for c, ky, kx in np.ndindex(*layer.weights.shape[1:]):
            y = row * window.stride[0] - window.pad_before[0] + ky * window.dilation[0]
            z = column * window.stride[1] - window.pad_before[1] + kx * window.dilation[1]
            channel = f // (layer.filters // layer.groups) * depth + c
            inside = 0 <= y < x.shape[2] and 0 <= z < x.shape[3]
            product = int(x[n, channel, y, z] if inside else layer.input_zero_point) * int(
                layer.weights[f, c, ky, kx]
            )
            total = cast(
                total + product / Fraction(2) ** layer.arithmetic.product_shift, layer.arithmetic.accumulator
            )
        multiplier = int((step.negative if total < 0 else step.positive)[f])
        output[n, f, row, column] = cast(
            Fraction(total * multiplier, 1 << step.shift), step.format, step.zero_point
        )
    return output


def formats(bits, integer_bits):
    return st.builds(FixedFormat, bits, integer_bits, st.sampled_from(Rounding), st.sampled_from(Overflow))


INTEGER = formats(st.integers(4, 16), st.none())
AP_FIXED = formats(st.integers(2, 32), st.integers(-2, 12))
ARITHMETICS = st.one_of(
    st.builds(Arithmetic, INTEGER, INTEGER, formats(st.integers(32, 48), st.none())),
    st.builds(Arithmetic, AP_FIXED, AP_FIXED, formats(st.integers(8, 56), st.integers(0, 24))),
)


def codes(random, format, shape):
    ends = random.choice([format.lowest, format.highest, 0, -1], shape)
    anywhere = random.integers(format.lowest, format.highest, shape, endpoint=True)
    return np.where(random.random(shape) < 0.4, ends, anywhere).astype(format.dtype)


@settings(max_examples=120)
@given(ARITHMETICS, st.integers(0, 2**32), st.sampled_from([1, 2]), st.sampled_from([1, 2]))
def test_every_width_and_mode_equals_exact_fractions(arithmetic, seed, groups, stride):
    random, data = np.random.default_rng(seed), arithmetic.data
    multipliers = codes(random, FixedFormat(arithmetic.multiplier_bits), (2, 4)).astype(np.int64)
    shift = int(random.integers(0, max(arithmetic.max_shift, 0) + 1))
    step = Requantizer(*multipliers, shift, int(codes(random, data, ())), data)
    layer = recipe.convolution(
        weights=codes(random, arithmetic.weights, (4, 2, 3, 3)),
        bias=codes(random, arithmetic.accumulator, 4).astype(np.int64),
        arithmetic=arithmetic,
        requantizer=step,
        input_zero_point=int(codes(random, data, ())),
        window=Window.square(3, stride, 1),
        groups=groups,
    )
    x = codes(random, data, (1, 2 * groups, 3, 4))
    expected = by_hand(layer, step, x).tolist()
    assert layer.reference(x).tolist() == expected
    assert layer.forward(x).tolist() == expected


def test_the_worst_case_is_reached_by_the_most_negative_codes():
    arithmetic, one = parse_arithmetic("int8"), np.ones(1, np.int64)
    layer = recipe.convolution(
        weights=np.full((1, 4, 1, 1), -128, np.int8),
        bias=one * 0,
        arithmetic=arithmetic,
        requantizer=Requantizer(one, one, 0, 0, arithmetic.data),
    )
    x = np.full((1, 4, 1, 1), -128, np.int8)
    assert layer.accumulate(x).item() == 1 << 16
    assert worst_case_bits(layer) == 18
    assert layer.forward(x).item() == 127
