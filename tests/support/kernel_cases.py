"""Odd shapes and special values for the tests of the tuned kernels."""

from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from macc9.golden.layers import Window

seeds = st.integers(0, 2**32).map(np.random.default_rng)

ZEROS_AND_SUBNORMALS = (0.0, -0.0, 1e-45, -1e-45, 3e-39, -1e-38, 1e-20, -1e-20)
NOT_FINITE = (np.inf, -np.inf, np.nan, -np.nan, 3e38, -3e38)


class Geometry(NamedTuple):
    shape: tuple[int, ...]
    weights: tuple[int, ...]
    window: Window
    groups: int


def random_geometry(rng):
    """Half are the usual square windows; the rest differ by axis in every setting."""

    def pair(low, high):
        return tuple(rng.integers(low, high + 1, 2).tolist())

    if rng.random() < 0.5:
        size = int(rng.choice([1, 2, 3, 3, 5]))
        window = Window.square(size, int(rng.choice([1, 1, 2])), size // 2)
    else:
        window = Window(pair(1, 4), pair(1, 3), pair(0, 5), pair(-1, 5), pair(1, 3))
    least = (
        np.multiply(window.dilation, np.subtract(window.size, 1)) + 1 - window.pad_before - window.pad_after
    )
    sides = np.maximum(least, 1) + rng.integers(0, rng.choice([1, 4, 12, 70], 2))
    batch, groups, depth, filters = (int(rng.integers(1, most + 1)) for most in (3, 3, 5, 10))
    shape = (batch, groups * depth, *sides.tolist())
    return Geometry(shape, (groups * filters, depth, *window.size), window, groups)


def usual_shapes(rng):
    """Input and weights of a 3x3 layer in two groups, with enough filters to fill vectors."""
    depth, filters = int(rng.integers(1, 8)), int(rng.choice([13, 16, 30, 48]))
    rows, columns = (int(rng.choice([1, 2, 5, 12, 13, 13, 14, 19, 25, 26, 45])) for _ in range(2))
    return (int(rng.integers(1, 3)), 2 * depth, rows, columns), (2 * filters, depth, 3, 3)


def random_floats(rng, shape, special=(), share=0.0):
    values = rng.standard_normal(shape, np.float32)
    if special:
        chosen = rng.random(shape) < share
        values[chosen] = rng.choice(special, chosen.sum())
    return values


def assert_same_bits(found, expected):
    assert found is not None, "the kernel declined"
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    bits = f"i{expected.itemsize}"
    np.testing.assert_array_equal(found.view(bits), expected.view(bits))


def depthwise_geometry(rng):
    """3x3 or 5x5, with any padding: from one pixel to several bands of rows, or several runs of channels."""
    size, stride = int(rng.choice([3, 5])), int(rng.choice([1, 2]))
    channels, side = [(3, 9), (2, 150), (70, 22)][rng.integers(3)]
    before, after = (tuple(rng.integers(0, size + 2, 2).tolist()) for _ in range(2))
    sides = [max(int(rng.integers(1, side)), size - a - b) for a, b in zip(before, after, strict=True)]
    window = Window((size, size), (stride, stride), pad_before=before, pad_after=after)
    return Geometry((int(rng.integers(1, 3)), channels, *sides), (channels, 1, size, size), window, channels)
