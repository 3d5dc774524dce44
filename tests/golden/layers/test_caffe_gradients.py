"""The backward passes of the layers that only Caffe has, against finite differences."""

import numpy as np
import pytest

from macc9.golden import layers
from macc9.golden.layers import Window
from support.gradients import assert_gradients

RANDOM = np.random.default_rng(1)


def array(*shape):
    """Away from zero, so that no difference straddles a kink."""
    return (RANDOM.choice([-1, 1], shape) * RANDOM.uniform(0.3, 1.5, shape)).astype(np.float32)


X, Y, Z = RANDOM.permutation(np.linspace(-9, 9, 360, dtype=np.float32)).reshape(3, 2, 4, 5, 3) / 4
STATISTICS = array(4), np.abs(array(4)), np.full(1, 2, np.float32)

CASES = {
    "scale": (layers.Affine(array(4), array(4)), X),
    "scale on inner axes": (layers.Affine(array(5, 3), axis=2), X),
    "one scale": (layers.Affine(np.array(0.7, np.float32), axis=0), X),
    "scale by an input": (layers.Affine(bias=array(2, 4), axis=0, second_input="scale"), X, array(2, 4)),
    "bias by an input": (layers.Affine(second_input="bias"), X, array(4)),
    "stored statistics": (layers.Standardize(*STATISTICS), X),
    "batch statistics": (layers.Standardize(*STATISTICS, use_batch=True), X),
    "average": (layers.AveragePool(Window((3, 2), (2, 2), (1, 0), (1, 1))), X),
    "deconvolution": (layers.Deconvolution(array(4, 3, 3, 2), array(6), Window((3, 2), (2, 1), (1, 0), (1, 0)), 2), X),
    "sum": (layers.Eltwise("sum", (0.5, -2, 1)), X, Y, Z),
    "product": (layers.Eltwise("prod"), X, Y, Z),
    "max": (layers.Eltwise("max"), X, Y, Z),
    "power": (layers.Power(1.5, 0.5, 2), X),
    "line": (layers.Power(1, -3, 2), X),
    "absolute": (layers.Absolute(), array(2, 5)),
    "lrn": (layers.LocalResponseNorm(3, 0.8, 0.75, 2), X),
    "lrn within": (layers.LocalResponseNorm(3, 0.8, 0.75, within_channel=True), X),
    "normalize": (layers.Normalize(array(4)), array(2, 4, 3, 2)),
    "normalize the image": (layers.Normalize(array(1), 0.5, across_spatial=True), X),
    "reshape": (layers.Reshape((0, -1), 1, 4), X),
    "permute": (layers.Permute((0, 2, 3, 1)), X),
    "slice": (layers.Slice(2, 1, 3, (1, 4)), X),
}


@pytest.mark.parametrize("name", CASES)
def test_backward(name):
    assert_gradients(*CASES[name])


def test_a_tied_maximum_goes_to_the_second_input():
    ones = np.ones((1, 1), np.float32)
    found = layers.Eltwise("max").backward(ones, ones, ones, ones, ones)
    assert [gradient.item() for gradient in found.inputs] == [0, 1, 0]
