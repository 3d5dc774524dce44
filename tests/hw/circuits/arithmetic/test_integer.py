import itertools

import numpy as np

from macc9.hw.circuits.arithmetic import DualMultiplier, WideMultiplier
from macc9.sim.toolchain import Simulator
from support.engines import ICARUS
from support.vectors import compile_unit, run_units


def test_dual_multiplier_on_every_lower_product():
    x, w0, w1 = (
        g.ravel() for g in np.meshgrid(range(-128, 128), range(-128, 128), [-128, -1, 0, 1, 77, 127])
    )
    results = compile_unit(DualMultiplier(), simulator=Simulator(optimize=False))(x=x, w0=w0, w1=w1)
    assert np.array_equal(results["p0"], x * w0)
    assert np.array_equal(results["p1"], x * w1)


def test_narrow_dual_multiplier_on_every_input():
    x, w0, w1 = (grid.ravel() for grid in np.meshgrid(*[range(-8, 8)] * 3))
    results = compile_unit(DualMultiplier(4), simulator=ICARUS)(x=x, w0=w0, w1=w1)
    assert np.array_equal(results["p0"], x * w0)
    assert np.array_equal(results["p1"], x * w1)


def test_wide_multiplier():
    rng, cases = np.random.default_rng(0), []
    for widths, use_dsp in itertools.product([(2, 2), (18, 18), (19, 5), (36, 27)], [True, False]):
        halves = [1 << (bits - 1) for bits in widths]
        a, b = np.meshgrid(*([-half, half - 1, -1, 0, *rng.integers(-half, half, 16)] for half in halves))
        cases.append((WideMultiplier(*widths, use_dsp=use_dsp), {"a": a.ravel(), "b": b.ravel()}))
    for (_, operands), found in zip(cases, run_units(cases, simulator=ICARUS), strict=True):
        assert np.array_equal(found["o"], operands["a"] * operands["b"])
