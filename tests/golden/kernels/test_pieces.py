import numpy as np
import pytest

from macc9.golden.kernels import pieces
from macc9.golden.layers import Activation, BatchNorm
from macc9.golden.layers.activation import FUNCTIONS
from support.kernel_cases import NOT_FINITE, ZEROS_AND_SUBNORMALS, assert_same_bits, random_floats


@pytest.fixture(autouse=True)
def small_pieces_on_three_threads(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_VALUES", 500)
    monkeypatch.setattr(pieces, "threads_for", lambda macs: 3)


@pytest.mark.parametrize("name", [*FUNCTIONS, "leaky"])
def test_activations_of_special_values(name):
    x = random_floats(np.random.default_rng(0), (2, 3, 37, 19), ZEROS_AND_SUBNORMALS + NOT_FINITE, 0.2)
    function = Activation.named(name).reference
    with np.errstate(all="ignore"):
        assert_same_bits(pieces.in_pieces(function, x), function(x))


@pytest.mark.parametrize("shape", [(1, 5, 41, 13), (3, 5, 1, 700), (1, 5, 2, 2), (900, 5)])
def test_constants_by_channel_two_inputs_and_a_new_type(shape):
    rng = np.random.default_rng(1)
    norm, a, b = BatchNorm(*rng.random((3, 5), np.float32)), *(random_floats(rng, shape) for _ in range(2))

    def function(x, y):
        return (norm.apply(x) + y).astype(np.int16)

    assert_same_bits(pieces.in_pieces(function, a, b), function(a, b))
