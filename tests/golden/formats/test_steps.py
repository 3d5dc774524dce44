import numpy as np
import pytest
from hypothesis import assume, given, settings

from macc9.golden.formats import Rounding, parse_format
from macc9.golden.formats import steps as s
from support.kernel_cases import seeds
from support.steps import by_hand, pick, random_steps


@settings(max_examples=400)
@given(seeds)
def test_the_interpreter_is_exact_and_its_bounds_hold(rng):
    bits = pick(rng, [4, 8, 31, 62])
    steps = random_steps(rng, 5, 3, bits)
    assume(bits < 31 or not any(isinstance(step, s.MultiplyReal) for step in s.every_step(steps)))
    values = rng.integers(-(1 << bits), 1 << bits, (2, 3, 5))
    found = s.run_steps(steps, values)
    expected = [by_hand(steps, int(values[place]), place[1]) for place in np.ndindex(values.shape)]
    assert found.ravel().tolist() == expected
    low, high = s.bounds_after(steps, *s.bounds_of(values))
    assert low <= min(expected) <= max(expected) <= high


@given(seeds)
def test_steps_narrow_to_some_channels(rng):
    steps, values, kept = random_steps(rng, 5, 4), rng.integers(-999, 999, (1, 4, 2, 2)), np.array([3, 1])
    narrow = tuple(step.for_channels(kept) for step in steps)
    assert np.array_equal(s.run_steps(narrow, values[:, kept]), s.run_steps(steps, values)[:, kept])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("uint8", [0, 0, 255, 255]),
        ("uint8<AP_TRN,AP_WRAP>", [255, 0, 255, 0]),
        ("ap_ufixed<1,1>", [1, 0, 1, 0]),
        ("int1", [-1, 0, 0, 0]),
        ("uint64<AP_TRN,AP_WRAP>", [2**64 - 1, 0, 255, 256]),
    ],
)
def test_unsigned_and_one_bit_formats(name, expected):
    format, values = parse_format(name), np.array([-1, 0, 255, 256])
    assert str(format) == name
    assert format.fit(values).tolist() == s.run_steps(s.fit_steps(format), values).tolist() == expected


def test_a_divisor_may_differ_by_pixel():
    step = s.Divide(s.Table("counts", np.array([[2, 4]])), Rounding.HALF_AWAY)
    assert s.run_steps((step,), np.full((1, 2, 1, 2), -6)).ravel().tolist() == [-3, -2, -3, -2]
