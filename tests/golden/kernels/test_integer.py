import itertools
import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings

from macc9.golden.formats import FixedFormat, Overflow, Requantizer, Rounding, parse_arithmetic
from macc9.golden.formats.accumulation import Accumulation
from macc9.golden.formats.steps import Clamp, Shift
from macc9.golden.layers import Window
from macc9.golden.quantization import recipe
from support.kernel_cases import (
    Geometry,
    assert_same_bits,
    depthwise_geometry,
    random_geometry,
    seeds,
    usual_shapes,
)
from support.steps import random_convolution

ROUND = (Shift(3, Rounding.HALF_EVEN),)


def random_codes(rng, bits, shape, dtype=np.int64):
    """Uniform codes, or only the two extremes."""
    limit = 1 << (bits - 1)
    if rng.random() < 0.2:
        return rng.choice([-limit, -limit, limit - 1], shape).astype(dtype)
    return rng.integers(-limit, limit, shape).astype(dtype)


def random_layer(rng, arithmetic, geometry=None):
    """A layer in any output modes, with a shift that leaves some outputs in range and some not."""
    if geometry is None:
        usual = Geometry(*usual_shapes(rng), Window.square(3, 1, 1), 2)
        geometry = usual if rng.random() < 0.3 else random_geometry(rng)
    data, filters = arithmetic.data, geometry.weights[0]
    sum_bits = min(arithmetic.accumulator.bits, arithmetic.product_bits - arithmetic.product_shift + 2)
    multiplier_bits = int(rng.choice([3, 16]))
    requantizer = Requantizer(
        *random_codes(rng, multiplier_bits, (2, filters)),
        shift=int(rng.choice([0, 1, 2, *[max(0, sum_bits + multiplier_bits - data.bits - 3)] * 5])),
        zero_point=int(random_codes(rng, data.bits, ())),
        format=replace(
            data, rounding=Rounding(rng.choice(Rounding)), overflow=Overflow(rng.choice(Overflow))
        ),
    )
    layer = recipe.convolution(
        weights=random_codes(rng, arithmetic.weights.bits, geometry.weights, arithmetic.weights.dtype),
        bias=random_codes(rng, sum_bits, filters),
        arithmetic=arithmetic,
        requantizer=requantizer,
        input_zero_point=0 if data.is_ap_fixed else int(random_codes(rng, data.bits, ())),
        window=geometry.window,
        groups=geometry.groups,
    )
    return layer, random_codes(rng, data.bits, geometry.shape, data.dtype)


def check_codes(layer, x):
    assert_same_bits(layer.kernel.run(x), layer.reference(x))


@pytest.mark.parametrize(
    "formats",
    [
        ("int8",),
        ("int4",),
        ("int8", "int8", "int17"),
        ("int8", "int4", "int40"),
        ("int12",),
        ("int16",),
        ("int16", "int16", "int32"),
        ("ap_fixed<8,3>", "ap_fixed<8,2>", "ap_fixed<24,10>"),
        ("ap_fixed<16,6>",),
        ("ap_fixed<16,6>", "ap_fixed<16,2>", "ap_fixed<24,8,AP_RND>"),
        ("ap_fixed<16,6>", "ap_fixed<24,4>", "ap_fixed<40,16,AP_RND_MIN_INF>"),
    ],
    ids=" ".join,
)
@settings(max_examples=30)
@given(rng=seeds)
def test_codes_of_any_geometry(formats, rng):
    check_codes(*random_layer(rng, parse_arithmetic(*formats)))


@pytest.mark.parametrize("overflow", Overflow)
@pytest.mark.parametrize("rounding", Rounding)
@settings(max_examples=4)
@given(rng=seeds)
def test_every_mode_of_the_accumulator(rounding, overflow, rng):
    accumulator = f"ap_fixed<16,{rng.integers(1, 12)},{rounding},{overflow}>"
    check_codes(*random_layer(rng, parse_arithmetic("ap_fixed<10,4>", "ap_fixed<8,3>", accumulator)))


@settings(max_examples=30)
@given(seeds)
def test_a_saturating_integer_accumulator_meets_the_zero_point_in_order(rng):
    check_codes(*random_layer(rng, parse_arithmetic("int9", "int8", "int17<AP_TRN,AP_SAT>")))


@settings(max_examples=30)
@given(seeds)
def test_raw_sums(rng):
    layer, x = random_layer(
        rng, parse_arithmetic("int8", "int8", str(rng.choice(["int16", "int32", "int48"])))
    )
    assert_same_bits(layer.kernel.accumulate(x), layer.reference_sums(x))


@pytest.mark.parametrize("name", ["int8", "int16"])
@pytest.mark.parametrize(
    "geometry",
    [
        Geometry((1, 301, 13, 13), (46, 301, 3, 3), Window.square(3, 1, 1), 1),
        Geometry((1, 67, 70, 75), (6, 67, 3, 3), Window.square(3, 2, 1), 1),
        Geometry((1, 40, 20, 20), (40, 1, 5, 5), Window.square(5, 1, 2), 40),
        Geometry((9, 33, 1, 1), (5, 33, 1, 1), Window(), 1),
    ],
)
def test_work_split_into_bands_blocks_and_threads(monkeypatch, name, geometry):
    monkeypatch.setenv("MACC9_THREADS", "3")
    check_codes(*random_layer(np.random.default_rng(3), parse_arithmetic(name), geometry))


@pytest.mark.slow
@settings(max_examples=100)
@given(seeds)
def test_any_steps_at_any_place(rng):
    layer, x = random_convolution(rng, random_geometry(rng), plain=rng.random() < 0.4)
    assert_same_bits(layer.forward(x), layer.reference(x))
    assert np.array_equal(layer.accumulate(x), layer.reference_sums(x))


@pytest.mark.parametrize(
    "places", [{"product": ROUND}, {"window": ROUND}, {"tile": ROUND, "tile_channels": 32}]
)
@pytest.mark.parametrize("name", ["int8", "int16"])
def test_rounding_inside_a_sum_that_spans_several_blocks(name, places):
    geometry = Geometry((1, 150, 20, 19), (5, 150, 3, 3), Window.square(3, 1, 1), 1)
    layer, x = random_layer(np.random.default_rng(1), parse_arithmetic(name), geometry)
    layer = replace(layer, accumulation=Accumulation(running=(Clamp(-(2**29), 2**29),), **places))
    check_codes(layer, x)
    assert_same_bits(layer.kernel.accumulate(x), layer.reference_sums(x))


def test_values_past_64_bits_are_left_to_the_interpreter():
    rng = np.random.default_rng(0)
    layer, x = random_layer(rng, parse_arithmetic("ap_fixed<32,8>", None, "ap_fixed<64,16,AP_RND,AP_SAT>"))
    assert layer.kernel.accumulate(x) is None
    layer, x = random_layer(rng, parse_arithmetic("ap_fixed<32,8>", None, "ap_fixed<64,16>"))
    assert layer.kernel.run(x) is None
    assert np.array_equal(layer.kernel.accumulate(x), layer.reference_sums(x))


def test_a_layer_that_has_run_can_be_sent_to_another_process():
    layer, x = random_layer(np.random.default_rng(0), parse_arithmetic("int8"))
    expected = layer.forward(x)
    copy = pickle.loads(pickle.dumps(layer))
    assert not copy.kernel._prepared
    assert_same_bits(copy.forward(x), expected)


@settings(max_examples=60)
@given(seeds)
def test_depthwise_layers(rng):
    layer, x = random_layer(rng, parse_arithmetic("int8"), depthwise_geometry(rng))
    assert_same_bits(layer.kernel.accumulate(x), layer.reference_sums(x))
    unsigned = replace(
        layer, input_format=FixedFormat(8, signed=False), input_zero_point=int(rng.integers(256))
    )
    assert_same_bits(unsigned.kernel.accumulate(x.view(np.uint8)), unsigned.reference_sums(x.view(np.uint8)))


@pytest.mark.parametrize("size", [1, 3, 5])
def test_every_small_count_of_groups_channels_and_filters(size):
    rng = np.random.default_rng(size)
    for groups, depth, filters in itertools.product((1, 2, 3), repeat=3):
        shapes = (1, groups * depth, 6, 7), (groups * filters, depth, size, size)
        geometry = Geometry(*shapes, Window.square(size, 1, size // 2), groups)
        layer, x = random_layer(rng, parse_arithmetic("int8"), geometry)
        assert_same_bits(layer.kernel.accumulate(x), layer.reference_sums(x))


def test_a_tile_may_be_far_deeper_than_the_layer():
    layer, x = random_layer(np.random.default_rng(0), parse_arithmetic("int8"))
    deep = replace(layer, accumulation=Accumulation(tile=ROUND, tile_channels=2**63))
    assert_same_bits(deep.kernel.accumulate(x), deep.reference_sums(x))
