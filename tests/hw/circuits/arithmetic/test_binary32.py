# amaranth: UnusedElaboratable=no
import numpy as np
import pytest
from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from macc9.hw.circuits.arithmetic import FloatAdder, FloatLeaky, FloatMultiplier, delay, float_greater
from macc9.sim.toolchain import Simulator
from support.vectors import compile_unit

COUNT = 1_000_000


class EveryUnit(wiring.Component):
    """All units at all latencies on the same operands, so that one build tests them."""

    latency = 3

    def __init__(self):
        results = [f"{kind}{latency}" for kind in ("sum", "product") for latency in range(4)]
        super().__init__({"a": In(32), "b": In(32)} | dict.fromkeys([*results, "leaky", "greater"], Out(32)))

    def elaborate(self, platform):
        m = Module()
        for kind, make in (("sum", FloatAdder), ("product", FloatMultiplier)):
            for latency in range(4):
                m.submodules[f"{kind}_unit{latency}"] = unit = make(latency=latency)
                m.d.comb += [unit.a.eq(self.a), unit.b.eq(self.b)]
                m.d.comb += getattr(self, f"{kind}{latency}").eq(
                    delay(m, f"{kind}{latency}", unit.o, 3 - unit.latency)
                )
        m.submodules.leaky_unit = leaky = FloatLeaky()
        m.d.comb += [leaky.i.eq(self.a), self.leaky.eq(leaky.o)]
        m.d.comb += self.greater.eq(delay(m, "greater", float_greater(self.a, self.b), 3))
        return m


def pack(sign, exponent, fraction):
    return ((sign << 31) | (np.clip(exponent, 0, 255) << 23) | (fraction & 0x7FFFFF)).astype(np.uint32)


def edge_pairs(rng):
    exponents = [*range(6), *range(23, 28), 63, 64, 102, 103, 104, 126, 127, 128, 190, 253, 254, 255]
    fractions = [0, 1, 2, 3, 5, 15, 0x1000, 0x200000, 0x3FFFFF, 0x400000, 0x400001, 0x7FFFFE, 0x7FFFFF]
    values = pack(*np.meshgrid([0, 1], exponents, fractions)).ravel()
    return [grid.ravel() for grid in np.meshgrid(values, values)]


def random_bits(rng):
    return rng.integers(0, 2**32, (2, COUNT), dtype=np.uint32)


def with_exponents(rng, first, second):
    """Fractions with long runs of zeros or ones, which make ties, carries and cancellation common."""
    shape = (2, COUNT)
    fractions = (rng.integers(0, 2**23, shape) >> rng.integers(0, 23, shape)) << rng.integers(0, 23, shape)
    fractions ^= rng.choice([0, -1, 0x2AAAAA], shape)
    return pack(rng.integers(0, 2, shape), np.stack([first, second]), fractions)


def close_exponents(rng):
    first = rng.integers(-10, 260, COUNT)
    return with_exponents(rng, first, first + (rng.integers(-30, 31, COUNT) >> rng.integers(0, 6, COUNT)))


def products_at_the_limits(rng):
    first = rng.integers(-20, 255, COUNT)
    return with_exponents(rng, first, 127 - first + rng.choice([*range(-26, 26), *range(250, 258)], COUNT))


def tiny_negatives(rng):
    """Those whose tenth is subnormal, where it can be an exact tie."""
    a = np.concatenate([np.arange(COUNT // 4), rng.integers(0, 6 << 23, COUNT)]).astype(np.uint32) | 1 << 31
    return a, rng.permutation(a) ^ 1 << 31


def assert_matches_numpy(run, a, b):
    results = run(a=a, b=b)
    x, y = a.view(np.float32), b.view(np.float32)
    with np.errstate(all="ignore"):
        expected = {"sum": x + y, "product": x * y}
        expected = {
            kind: np.where(np.isnan(v), 0x7FC00000, v.view(np.uint32)) for kind, v in expected.items()
        }
        expected["leaky"] = np.where(x > 0, x, (0.1 * x.astype(float)).astype(np.float32)).view(np.uint32)
        expected["greater"] = x > y
    for name, found in results.items():
        wanted = expected[name.rstrip("0123")]
        wrong = np.flatnonzero(found != wanted)
        assert not len(wrong), [
            f"{name} {a[i]:08x} {b[i]:08x}: {found[i]:08x}, not {wanted[i]:08x}" for i in wrong[:5]
        ]


@pytest.fixture(scope="module")
def units():
    return compile_unit(EveryUnit())


@pytest.mark.slow
@pytest.mark.parametrize(
    "operands", [edge_pairs, random_bits, close_exponents, products_at_the_limits, tiny_negatives]
)
def test_units_match_numpy(units, operands):
    assert_matches_numpy(units, *operands(np.random.default_rng(1)))


def test_icarus_gives_the_same_bits():
    a, b = edge_pairs(None)
    assert_matches_numpy(
        compile_unit(EveryUnit(), simulator=Simulator("icarus")), a[::499].copy(), b[::499].copy()
    )


@pytest.mark.slow
def test_leaky_on_every_significand():
    run = compile_unit(FloatLeaky())
    for exponent in (0, 1, 2, 3, 4, 5, 127):
        bits = pack(1, exponent, np.arange(2**23))
        expected = (0.1 * bits.view(np.float32).astype(float)).astype(np.float32)
        assert np.array_equal(run(i=bits)["o"], expected.view(np.uint32))


def test_an_impossible_latency_is_refused():
    with pytest.raises(ValueError, match="not 4"):
        FloatAdder(latency=4)
