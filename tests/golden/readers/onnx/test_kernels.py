"""The kernels that imported float models use give the bits of their plain statements."""

from fractions import Fraction

import numpy as np
import pytest

from macc9.golden.kernels.fused import fused_multiply_add, fused_product, reference_product
from macc9.golden.kernels.sigmoid import silu
from macc9.golden.layers import Convolution, Nonlinear


@pytest.fixture(autouse=True)
def kernels(monkeypatch):
    monkeypatch.setenv("MACC9_KERNELS", "always")


def every_size_of_float():
    bits = np.random.default_rng(0).integers(0, 2**32, 50_000, np.uint32).view(np.float32)
    return np.concatenate([bits[np.isfinite(bits)], np.linspace(-100, 100, 50_001, dtype=np.float32)])


def test_silu_is_within_four_steps_of_the_true_value():
    x = every_size_of_float()
    x = x[np.abs(x) < 87]
    true = (x / (1 + np.exp(-x.astype(np.float64)))).astype(np.float32)
    assert np.abs(silu(x).view(np.int32).astype(np.int64) - true.view(np.int32)).max() <= 4


def test_silu_in_a_convolution_has_the_same_bits():
    x = every_size_of_float().reshape(1, 1, 1, -1)
    layer = Convolution(
        np.ones((1, 1, 1, 1), np.float32), np.zeros(1, np.float32), activation=Nonlinear("silu")
    )
    with np.errstate(all="ignore"):
        assert layer._run_kernel(x, layer.bias, silu=True).tobytes() == layer.reference(x).tobytes()


def test_a_fused_multiply_add_rounds_once_where_float64_would_meet_a_false_tie():
    a, b, c = np.float32([1 + 2**-23]), np.float32([2**-24 * (1 - 2**-23)]), np.float32([1 + 2**-23])
    exact = Fraction(a.item()) * Fraction(b.item()) + Fraction(c.item())
    assert exact < Fraction(c.item()) + Fraction(1, 2**24)
    assert np.float32(a.item() * b.item() + c.item()) > c
    assert fused_multiply_add(a, b, c) == c


@pytest.mark.parametrize("sizes", [(1, 1, 1), (3, 17, 129), (5, 130, 300)])
def test_the_fused_product_has_the_same_bits(sizes):
    random = np.random.default_rng(0)
    left, right = random.standard_normal(sizes[:2], np.float32), random.standard_normal(sizes[1:], np.float32)
    assert fused_product(left, right).tobytes() == reference_product(left, right).tobytes()
