import numpy as np
import pytest

from macc9.hw.arithmetic import DualMultiplier, WideMultiplier
from macc9.sim.toolchain import Simulator
from support.vectors import compile_unit

ICARUS = Simulator("icarus")


def test_dual_multiplier_on_every_lower_product():
    x, w0, w1 = (
        g.ravel() for g in np.meshgrid(range(-128, 128), range(-128, 128), [-128, -1, 0, 1, 77, 127])
    )
    results = compile_unit(DualMultiplier())(x=x, w0=w0, w1=w1)
    assert np.array_equal(results["p0"], x * w0)
    assert np.array_equal(results["p1"], x * w1)


def test_narrow_dual_multiplier_on_every_input():
    x, w0, w1 = (grid.ravel() for grid in np.meshgrid(*[range(-8, 8)] * 3))
    results = compile_unit(DualMultiplier(4), simulator=ICARUS)(x=x, w0=w0, w1=w1)
    assert np.array_equal(results["p0"], x * w0)
    assert np.array_equal(results["p1"], x * w1)


@pytest.mark.parametrize("use_dsp", [True, False])
@pytest.mark.parametrize("widths", [(2, 2), (18, 18), (19, 5), (36, 27)])
def test_wide_multiplier(widths, use_dsp):
    rng = np.random.default_rng(0)
    halves = [1 << (bits - 1) for bits in widths]
    a, b = np.meshgrid(*([-half, half - 1, -1, 0, *rng.integers(-half, half, 16)] for half in halves))
    run = compile_unit(WideMultiplier(*widths, use_dsp=use_dsp), simulator=ICARUS)
    assert np.array_equal(run(a=a.ravel(), b=b.ravel())["o"], (a * b).ravel())
