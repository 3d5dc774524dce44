import numpy as np

from macc9.golden.formats import Rounding, parse_format
from macc9.golden.formats.steps import (
    Add,
    Divide,
    IfNegative,
    Multiply,
    MultiplyReal,
    Shift,
    Table,
    fit_steps,
    run_steps,
)
from macc9.hw.circuits.arithmetic import MeanDivider, WideRequantizer
from macc9.hw.spec.units import Ties
from support.engines import ICARUS
from support.vectors import run_units

INT8 = parse_format("int8")
COUNT = 600


def spread(rng, bits=32):
    """Signed values of every magnitude, with both limits."""
    half = 1 << (bits - 1)
    values = rng.integers(-half, half, COUNT) >> rng.integers(0, bits, COUNT)
    return rng.permutation([-half, half - 1, *values[2:]])


def codes(acc, steps, zero_point, output):
    """Each value is a channel of its own."""
    return run_steps((*steps, Add(Table("", zero_point)), *fit_steps(output)), acc[None, :])[0].astype(
        np.int64
    )


def integer_cases(rng, output, ties, *, twice):
    """Any operands; then results about as large as the output, with products that end in many zeros."""
    shift = rng.integers(32 if twice else 0, 64, 2 * COUNT)
    few_ones = rng.integers(-9, 10, (2, COUNT)) << np.clip(shift[COUNT:] - 24, 0, 27)
    near = rng.integers(-200, 200, COUNT) << np.clip(shift[COUNT:] - 2, 0, 22)
    acc = np.concatenate([spread(rng), near + rng.choice([-1, 0, 0, 1], COUNT)])
    positive, negative = (np.concatenate([spread(rng), each]) for each in few_ones)
    zero_point = rng.integers(*output.limits, 2 * COUNT, endpoint=True)
    steps = [IfNegative((Multiply(Table("", negative)),), (Multiply(Table("", positive)),))]
    steps += [Shift(31, Rounding.HALF_UP)] * twice + [
        Shift(Table("", shift - 31 * twice), ties.rounding(output.rounding))
    ]
    inputs = {
        "acc": acc,
        "positive": positive,
        "negative": negative,
        "shift": shift,
        "zero_point": zero_point,
    }
    inputs |= {"ties": ties, "twice": twice, "in_float32": 0}
    return inputs, codes(acc, steps, zero_point, output)


def float_cases(rng):
    """Products within a few last places of a tie, where the two roundings to 24 bits decide."""
    acc = np.concatenate([spread(rng, 31) | 1 for _ in range(4)] + [rng.choice([-3, -1, 1, 3, 5, 17], COUNT)])
    ties = (rng.integers(0, 130, len(acc)) >> rng.integers(0, 8, len(acc))) + 0.5
    factors = (ties / np.abs(acc)).astype(np.float32)
    factors = (factors.view(np.int32) + rng.integers(-1, 2, len(acc)).astype(np.int32)).view(np.float32)
    fractions, exponents = np.frexp(factors.astype(np.float64))
    digits, shift, zero_point = np.ldexp(fractions, 24).astype(np.int64), 24 - exponents, 0 * acc
    inputs = {"acc": acc, "positive": digits, "negative": digits, "shift": shift, "zero_point": zero_point}
    expected = codes(acc, [MultiplyReal(Table("", factors))], zero_point, INT8)
    rounded_once = codes(
        acc, [Multiply(Table("", digits)), Shift(Table("", shift), Rounding.HALF_EVEN)], zero_point, INT8
    )
    assert (expected != rounded_once).sum() > 100
    return inputs | {"ties": Ties.HALF_EVEN, "twice": 0, "in_float32": 1}, expected


def joined(unit, cases):
    names = [name for name in unit.signature.members if name != "o"]
    inputs = {
        name: np.concatenate([np.broadcast_to(each[name], len(o)) for each, o in cases]) for name in names
    }
    return (unit, inputs), np.concatenate([expected for _, expected in cases])


def assert_all_match(*tests):
    found = run_units([case for case, _ in tests], simulator=ICARUS)
    for outputs, (_, expected) in zip(found, tests, strict=True):
        np.testing.assert_array_equal(outputs["o"], expected)


def test_one_rounding_two_roundings_and_float32():
    rng, wrapping = np.random.default_rng(0), parse_format("uint6<AP_TRN_ZERO,AP_WRAP>")
    modes = [(ties, twice) for ties in Ties for twice in (False, True)]
    every = [integer_cases(rng, INT8, ties, twice=twice) for ties, twice in modes[2:]]
    assert_all_match(
        joined(WideRequantizer(32, 32, INT8, multiplies_floats=True), [*every, float_cases(rng)]),
        joined(
            WideRequantizer(32, 32, wrapping),
            [integer_cases(rng, wrapping, t, twice=w) for t, w in modes[:2]],
        ),
        joined(WideRequantizer(32, 25, INT8, rounds_twice=False, multiplies_floats=True), [float_cases(rng)]),
    )


def test_without_dsps():
    cases = [integer_cases(np.random.default_rng(1), INT8, Ties.HALF_AWAY, twice=True)]
    assert_all_match(joined(WideRequantizer(32, 32, INT8, use_dsp=False), cases))


def test_the_mean_of_any_number_of_taps():
    """For each count: both limits, and the totals on and around ties."""
    rng, count = np.random.default_rng(0), np.arange(1, 256).repeat(12)
    total = rng.integers(-128, 127, len(count)) * count + count // 2 + rng.integers(-1, 2, len(count))
    total[0::12], total[1::12] = -128 * count[0::12], 127 * count[1::12]
    total, ties_up = total.clip(-128 * count, 127 * count), rng.integers(0, 2, len(count))
    away, up = (
        run_steps((Divide(Table("", count), mode),), total[None])[0]
        for mode in (Rounding.HALF_AWAY, Rounding.HALF_UP)
    )
    assert_all_match(
        ((MeanDivider(8), {"total": total, "count": count, "ties_up": ties_up}), np.where(ties_up, up, away))
    )
