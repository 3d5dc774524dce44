# amaranth: UnusedElaboratable=no
import numpy as np
import pytest
from amaranth.sim import Simulator as AmaranthSimulator

from macc9.golden.errors import Macc9Error
from macc9.golden.formats import parse_arithmetic, shift_right
from macc9.hw.circuits.pe import FixedPE, FixedPEPair, FloatPE
from macc9.sim.toolchain import Simulator
from support.cases import assert_same_bits
from support.engines import ICARUS, random_codes, sprinkled
from support.vectors import run_units

FORMATS = [
    *((f"int{bits}",) for bits in range(4, 17)),
    ("int8", "int4"),
    ("int8", "int8", "int16"),
    ("ap_fixed<16,6>",),
    ("ap_fixed<8,3>", "ap_fixed<8,2>", "ap_fixed<30,13>"),
    ("ap_fixed<12,2>", "ap_fixed<10,1>", "ap_fixed<18,4,AP_RND,AP_WRAP>"),
    ("ap_fixed<12,2>", "ap_fixed<10,1>", "ap_fixed<21,4,AP_RND_MIN_INF,AP_WRAP>"),
    ("ap_fixed<6,0>", "ap_fixed<6,0>", "ap_fixed<16,16,AP_RND,AP_WRAP>"),
    ("ap_fixed<32,12>", "ap_fixed<24,4>", "ap_fixed<60,24>"),
]


def taps(name, values):
    return {f"{name}_{tap}": row for tap, row in enumerate(values)}


def float_windows(count):
    """Ordinary values, then ones that cancel, underflow and overflow, then special values."""
    rng = np.random.default_rng(0)
    x, w = rng.standard_normal((2, 9, count), np.float32)
    x = x * rng.choice(np.float32([1, 1, 1e-39, 5e37]), count)
    w[:, ::5] = np.sign(w[:, ::5])
    x[:, ::10] = x[0, ::10]
    share = rng.choice([0, 0, 0.1, 0.9], count)
    carry = sprinkled(rng, x[0] * rng.choice(np.float32([0, 1]), count), share)
    skip = rng.integers(0, 512, count) * rng.integers(0, 2, count)
    return sprinkled(rng, x, share), sprinkled(rng, w, share), carry, skip


@pytest.mark.parametrize(
    ("simulator", "count"), [(Simulator(optimize=False), 50_000), (ICARUS, 60)], ids=["verilator", "icarus"]
)
def test_float_pe_sums_in_the_order_of_a_c_loop(simulator, count):
    x, w, total, skip = float_windows(count)
    inputs = taps("x", x.view(np.uint32)) | taps("w", w.view(np.uint32))
    inputs |= {"carry": total.view(np.uint32), "skip": skip}
    with np.errstate(all="ignore"):
        for tap in range(9):
            total = np.where(skip >> tap & 1, total, total + x[tap] * w[tap])
    for found in run_units([(FloatPE(stages=stages), inputs) for stages in (1, 2, 3)], simulator=simulator):
        assert_same_bits(found["o"].astype(np.uint32).view(np.float32), total)


def fixed_operands(rng, format):
    """Columns are windows. The first two hold only the most negative code."""
    codes = random_codes(rng, format, (9, 120)).astype(np.int64)
    codes[:, :2] = format.lowest
    return codes


def fixed_sum(arithmetic, x, w):
    """A running sum that casts to the accumulator after each product, as ``ap_fixed`` does."""
    accumulator, shift = arithmetic.accumulator, arithmetic.product_shift
    total = np.zeros(x.shape[1], object)
    for product in x.astype(object) * w:
        exact = (total.astype(object) << max(shift, 0)) + (product << max(-shift, 0))
        total = accumulator.fit(shift_right(exact, max(shift, 0), accumulator.rounding))
    return total.astype(np.int64)


def test_fixed_pe_in_every_format():
    rng, cases, expected = np.random.default_rng(0), [], []
    for arithmetic in (parse_arithmetic(*names) for names in FORMATS):
        x, w = fixed_operands(rng, arithmetic.data), fixed_operands(rng, arithmetic.weights)
        w[:, 1] = arithmetic.weights.highest
        cases.append((FixedPE(arithmetic), taps("x", x) | taps("w", w)))
        expected.append(fixed_sum(arithmetic, x, w))
    for names, found, sums in zip(FORMATS, run_units(cases, simulator=ICARUS), expected, strict=True):
        np.testing.assert_array_equal(found["o"], sums, err_msg=str(names))
    assert expected[FORMATS.index(("int8",))][0] == 9 * 128 * 128


def test_a_pair_equals_two_pes():
    rng, cases, expected = np.random.default_rng(0), [], []
    for arithmetic in (parse_arithmetic("int8"), parse_arithmetic("int7", "int4")):
        x, weights = (
            fixed_operands(rng, arithmetic.data),
            [fixed_operands(rng, arithmetic.weights) for _ in "ab"],
        )
        cases.append(
            (FixedPEPair(arithmetic), taps("x", x) | taps("w_0", weights[0]) | taps("w_1", weights[1]))
        )
        expected.append([fixed_sum(arithmetic, x, w) for w in weights])
    for found, sums in zip(run_units(cases, simulator=ICARUS), expected, strict=True):
        np.testing.assert_array_equal([found["o_0"], found["o_1"]], sums)


def test_the_pe_is_an_ordinary_amaranth_component():
    pe = FixedPE(parse_arithmetic("int8"))

    async def bench(context):
        for tap in range(9):
            context.set(pe.x[tap], tap + 1)
            context.set(pe.w[tap], -2)
        await context.tick().repeat(pe.latency - 1)
        assert context.get(pe.o) == 0
        await context.tick()
        assert context.get(pe.o) == -90

    simulator = AmaranthSimulator(pe)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()


def test_a_saturating_accumulator_is_refused():
    with pytest.raises(Macc9Error, match="depends on the order of the sum"):
        FixedPE(parse_arithmetic("ap_fixed<16,6,AP_RND,AP_SAT>"))
