"""Engines in many fixed-point formats against the golden model, in Icarus, which builds at once."""

import numpy as np
import pytest

from macc9.golden.formats import Overflow, Rounding, parse_arithmetic
from macc9.golden.layers import Window
from macc9.hw.spec import EngineConfig
from macc9.sim.engine import build_engine
from support.cases import assert_same_bits, read_json
from support.command import macc9
from support.engines import ICARUS, INT8, check, convolution_case, run_layer, short_exam
from support.paths import DATA

ORDER_FREE = (Rounding.FLOOR, Rounding.HALF_UP, Rounding.HALF_DOWN)


def random_arithmetic(seed):
    """Seeds walk through the modes: 28 cover every pair of a rounding and an overflow."""
    rng = np.random.default_rng(seed)
    modes = f"{list(Rounding)[seed % 7]},{list(Overflow)[seed % 4]}"
    if seed % 3:
        data, weights = rng.integers(4, 17, 2)
        return parse_arithmetic(f"int{data}<{modes}>", f"int{weights}")
    data, weights = rng.integers(4, 25, 2)
    whole, weights_whole = rng.integers(1, data), rng.integers(1, 4)
    fraction = data - whole + weights - weights_whole - rng.integers(-2, weights - 1)
    sum_whole = whole + weights_whole + rng.integers(0, 5)
    return parse_arithmetic(
        f"ap_fixed<{data},{whole},{modes}>",
        f"ap_fixed<{weights},{weights_whole}>",
        f"ap_fixed<{sum_whole + fraction},{sum_whole},{rng.choice(ORDER_FREE)},AP_WRAP>",
    )


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 28))]
)
def test_random_widths_and_modes(seed):
    config = EngineConfig(random_arithmetic(seed), pes=2, tile=16, line=64, finishers=1 + seed % 2)
    check(build_engine(config, ICARUS), short_exam(config))


def test_a_layer_with_its_own_formats_gets_its_own_engine():
    wider = EngineConfig(INT8.arithmetic, output=parse_arithmetic("int16").data)
    operation, x = convolution_case(np.random.default_rng(0), wider, (2, 4, 4), 2, Window.square(3))
    config = EngineConfig(INT8.arithmetic, pes=2, tile=16, line=64, finishers=8, paired=True)
    run = run_layer(build_engine(config, ICARUS), operation, x)
    assert_same_bits(run.output, operation.reference(x))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["default-16-6", "round-saturate-8", "wrapping-12"])
def test_ap_fixed_networks_equal_the_xilinx_headers(name, tmp_path):
    folder, dump = DATA / "fixed-point" / name, tmp_path / "rtl.npz"
    case = read_json(folder / "case.json")
    outcome = macc9(
        *("sim", folder / "net.cfg", folder / "net.weights", "-i", folder / "input.npy", "-o", dump),
        *("--format", case["data"], "--weight-format", case["weights"], "--acc-format", case["accumulator"]),
        *("--pes", 2, "--json"),
    )
    assert (outcome.status, outcome.json["rtl_layers"]) == (0, [0, 1, 2, 3])
    with np.load(folder / "expected.npz") as expected, np.load(dump) as found:
        for key in expected:
            np.testing.assert_array_equal(found[key], expected[key])


@pytest.mark.parametrize("modes", ["AP_TRN,AP_SAT", "AP_RND_CONV,AP_WRAP", "AP_TRN_ZERO,AP_WRAP"])
def test_an_accumulator_that_depends_on_the_order_is_refused(modes):
    folder = DATA / "fixed-point/default-16-6"
    outcome = macc9(
        *("sim", folder / "net.cfg", folder / "net.weights", "-i", folder / "input.npy"),
        *("--format", "ap_fixed<16,6>", "--acc-format", f"ap_fixed<16,6,{modes}>"),
    )
    assert outcome.status == 2
    assert "depends on the order of the sum" in outcome.stderr
