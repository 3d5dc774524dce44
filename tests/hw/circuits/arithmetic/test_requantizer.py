import itertools

import numpy as np

from macc9.golden import formats
from macc9.golden.formats import Overflow, Rounding, parse_arithmetic
from macc9.hw.circuits.arithmetic import Requantizer
from support.engines import ICARUS
from support.vectors import run_units

EACH = 16
WIDTHS = [
    ("int4",),
    ("int8",),
    ("int16<AP_RND_CONV,AP_SAT_SYM>",),
    ("ap_fixed<16,6>",),
    ("ap_fixed<32,12,AP_RND_INF,AP_SAT>", "ap_fixed<24,4>", "ap_fixed<64,24>"),
    ("ap_fixed<12,4,AP_RND,AP_SAT>", "ap_fixed<2,2>", "ap_fixed<4,4>"),
]


def spread(rng, bits):
    """Signed values of every magnitude, with both limits."""
    half = 1 << (bits - 1)
    values = rng.integers(-half, half, EACH) >> rng.integers(0, bits, EACH)
    return rng.permutation([-half, half - 1, *values[2:]])


def cases(arithmetic):
    """For each shift: random operands, then ties and their neighbours at zero and at both limits."""
    rng = np.random.default_rng(0)
    data, ones = arithmetic.data, np.ones(EACH, np.int64)
    for shift in range(arithmetic.max_shift + 1):
        zero_point = int(rng.choice([0, data.lowest, data.highest, 1]))
        multipliers = [spread(rng, arithmetic.multiplier_bits) for _ in range(2)]
        yield spread(rng, arithmetic.accumulator.bits), *multipliers, shift, zero_point
        if shift + data.bits + 2 <= arithmetic.accumulator.bits:
            codes = rng.choice([data.lowest - zero_point, 0, data.highest - zero_point], EACH)
            halves = 2 * codes + rng.integers(-3, 4, EACH)
            yield (halves << shift >> 1) + rng.choice([-1, 0, 0, 1], EACH), ones, ones, shift, zero_point


def assert_match_golden(arithmetics, **options):
    units, expected = [], []
    for arithmetic in arithmetics:
        groups = list(cases(arithmetic))
        columns = np.concatenate([np.broadcast_arrays(*group) for group in groups], axis=1)
        inputs = dict(zip(["acc", "positive", "negative", "shift", "zero_point"], columns, strict=True))
        units.append((Requantizer(arithmetic, **options), inputs))
        expected.append(
            [formats.Requantizer(*rest, arithmetic.data)(acc[None, :, None, None]) for acc, *rest in groups]
        )
    for arithmetic, found, codes in zip(
        arithmetics, run_units(units, simulator=ICARUS), expected, strict=True
    ):
        np.testing.assert_array_equal(found["o"], np.concatenate(codes).ravel(), err_msg=str(arithmetic))


def test_every_pair_of_modes():
    pairs = itertools.product(Rounding, Overflow)
    assert_match_golden([parse_arithmetic(f"int8<{rounding},{overflow}>") for rounding, overflow in pairs])


def test_widths():
    assert_match_golden([parse_arithmetic(*names) for names in WIDTHS])


def test_widths_without_dsps():
    assert_match_golden([parse_arithmetic(*names) for names in WIDTHS], use_dsp=False)
