import os
import pickle
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings

from macc9.golden.kernels import threads as workers
from macc9.golden.kernels.floating import convolve_floats
from macc9.golden.layers import Activation, BatchNorm, Convolution, Window
from macc9.golden.layers.convolution import convolve
from support.kernel_cases import (
    NOT_FINITE,
    ZEROS_AND_SUBNORMALS,
    assert_same_bits,
    depthwise_geometry,
    random_floats,
    random_geometry,
    seeds,
    usual_shapes,
)


def check_sums(x, weights, window, groups=1):
    for order in ("direct", "gemm"):
        found = convolve_floats(x, weights, window, groups, window_sums=order == "direct")
        assert_same_bits(found, convolve(x, weights, window, groups, order))


@settings(max_examples=200)
@given(seeds)
def test_sums_of_any_geometry(rng):
    shape, weights, window, groups = random_geometry(rng)
    share = rng.choice([0, 0.3, 1])
    x, weights = (random_floats(rng, s, ZEROS_AND_SUBNORMALS, share) for s in (shape, weights))
    check_sums(x, weights, window, groups)


@pytest.mark.parametrize("threads", ["1", "3"])
@pytest.mark.parametrize(
    ("shape", "filters", "window"),
    [
        ((1, 131, 13, 13), 301, Window.square(3, 1, 1)),
        ((2, 37, 75, 91), 9, Window.square(3, 2, 1)),
        ((1, 211, 40, 41), 70, Window()),
        ((1, 3, 3, 30011), 16, Window.square(3, 1, 1)),
        ((1, 45, 60, 41), 31, Window.square(3, 1, 1)),
        ((1, 2, 3, 30011), 5, Window.square(3, 1, 1)),
        ((1, 3, 50, 50), 4, Window.square(3, 1, 40, dilation=40)),
        ((1, 3500, 1, 1), 70, Window()),
        ((19, 300, 1, 1), 7, Window()),
    ],
)
def test_work_split_into_bands_blocks_and_runs_of_filters(monkeypatch, threads, shape, filters, window):
    monkeypatch.setenv("MACC9_THREADS", threads)
    rng = np.random.default_rng(0)
    check_sums(random_floats(rng, shape), random_floats(rng, (filters, shape[1], *window.size)), window)


@given(seeds)
def test_usual_3x3_layers_of_any_width(rng):
    check_sums(
        *(random_floats(rng, shape, ZEROS_AND_SUBNORMALS, 0.02) for shape in usual_shapes(rng)),
        Window.square(3, 1, 1),
        groups=2,
    )


@settings(max_examples=200)
@given(seeds)
def test_whole_layer_with_special_values(rng):
    shape, weights, window, groups = random_geometry(rng)
    filters = weights[0]

    def values(shape):
        special, share = [((), 0), (ZEROS_AND_SUBNORMALS, 1), (NOT_FINITE, 0.01)][
            rng.choice(3, p=[0.5, 0.3, 0.2])
        ]
        return random_floats(rng, shape, special, share)

    activations = [Activation.named(name) for name in ("leaky", "relu", "linear", "mish")]
    activations.append(Activation("prelu", random_floats(rng, filters)))
    norm = BatchNorm(*rng.random((3, filters), np.float32)) if rng.random() < 0.4 else None
    order = str(rng.choice(["direct", "gemm"]))
    layer = Convolution(
        values(weights),
        values(filters),
        window,
        groups,
        rng.choice(activations),
        norm,
        order == "direct",
        order,
    )
    x = values(shape)
    with np.errstate(all="ignore"):
        assert_same_bits(layer.forward(x), layer.reference(x))


def test_bias_and_float64_slope_are_applied_by_the_kernel():
    rng = np.random.default_rng(1)
    x, weights, bias = (random_floats(rng, shape) for shape in ((1, 3, 9, 9), (5, 3, 3, 3), 5))
    x[0, 0, 4, 4] = np.inf
    layer = Convolution(weights, bias, Window.square(3, 1, 1), activation=Activation.named("leaky"))
    found = convolve_floats(x, weights, layer.window, 1, window_sums=True, bias=bias, slope=0.1)
    assert_same_bits(found, layer.reference(x))


def test_an_infinite_weight_does_not_meet_the_padding():
    weights = np.ones((1, 1, 3, 3), np.float32)
    weights[0, 0, 0, 0] = np.inf
    layer = Convolution(weights, np.zeros(1, np.float32), Window.square(3, 1, 1))
    assert layer.forward(np.ones((1, 1, 2, 2), np.float32)).ravel().tolist() == [4, 4, 4, np.inf]


def test_strided_and_read_only_arrays():
    rng = np.random.default_rng(2)
    x = random_floats(rng, (2, 9, 8, 3)).transpose(0, 3, 1, 2)[:, :, ::-1]
    check_sums(x, np.broadcast_to(np.float32(0.3), (4, 3, 3, 3)), Window.square(3))


@pytest.mark.parametrize(
    ("x", "weights"),
    [
        (np.ones((1, 2, 4, 4)), np.ones((3, 2, 1, 1))),
        (np.ones((1, 2, 4, 4), np.float32), np.ones((3, 5, 1, 1), np.float32)),
        (np.ones((0, 2, 4, 4), np.float32), np.ones((3, 2, 1, 1), np.float32)),
    ],
)
def test_other_types_and_misfitting_shapes_are_left_to_numpy(x, weights):
    assert convolve_floats(x, weights, Window(), 1, window_sums=True) is None


def test_a_layer_that_has_run_sees_changed_parameters_and_can_be_pickled():
    x = np.random.default_rng(0).random((1, 2, 5, 5), np.float32)
    layer = Convolution(np.ones((3, 2, 1, 1), np.float32), np.zeros(3, np.float32))
    for _ in range(2):
        np.testing.assert_array_equal(layer.forward(x), layer.reference(x))
        layer.weights[0] += 1
        layer.bias[1] += 1
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(layer)).forward(x), layer.reference(x))


@pytest.mark.parametrize("threads", ["1", "3"])
@settings(max_examples=60)
@given(rng=seeds)
def test_depthwise_layers(threads, rng):
    shape, weights, window, groups = depthwise_geometry(rng)
    x, weights = (random_floats(rng, s, ZEROS_AND_SUBNORMALS, 0.05) for s in (shape, weights))
    with patch.dict(os.environ, MACC9_THREADS=threads), patch.object(workers, "WORK_PER_THREAD", 1):
        check_sums(x, weights, window, groups)
