import numpy as np
import pytest
from hypothesis import given

from macc9.golden.kernels.pooling import max_pool
from macc9.golden.layers import MaxPool, Window
from support.kernel_cases import NOT_FINITE, assert_same_bits, random_floats, random_geometry, seeds


def random_values(rng, shape, dtype):
    if dtype is np.float32:
        return random_floats(rng, shape, (0.0, -0.0, 0.0, -0.0, *NOT_FINITE[1:4]), rng.choice([0, 0.5, 1]))
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.int16])
@given(seeds)
def test_any_window(dtype, rng):
    shape, _, window, _ = random_geometry(rng)
    x = random_values(rng, shape, dtype)
    assert_same_bits(max_pool(x, window), MaxPool(window).reference(x))


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("side", [1, 2, 13, 26, 33, 64, 131, 300])
def test_darknet_windows(dtype, stride, side):
    x = random_values(np.random.default_rng(side), (2, 7, side, side), dtype)
    window = Window((2, 2), (stride, stride), pad_after=(1, 1))
    assert_same_bits(max_pool(x, window), MaxPool(window).reference(x))


def test_a_window_far_larger_than_the_image_is_left_to_numpy():
    assert max_pool(np.ones((1, 2, 13, 13), np.float32), Window.square(999, 1, 499)) is None
