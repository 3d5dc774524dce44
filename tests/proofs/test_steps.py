"""The proofs' statement of each step is that of the golden model."""

import numpy as np
import pytest

pytest.importorskip("bitwuzla", reason="`make prove` installs it")

from macc9.golden.formats import Rounding
from macc9.golden.formats.steps import (
    Add,
    Clamp,
    IfNegative,
    Multiply,
    MultiplyReal,
    Shift,
    Table,
    Wrap,
    run_steps,
)
from proofs.steps import after_steps
from proofs.words import TRUE, constant, solve

LARGE = np.random.default_rng(0).integers(-(2**31), 2**31, 8).tolist()
VALUES = [*range(-13, 14), 2**24 + 1, 2**24 + 3, -(2**25) - 2, 2**31 - 1, -(2**31), *LARGE]
FACTOR = 0xABCDEF
TABLES = {"bits": constant(3, 6), "factor": (constant(FACTOR, 24), constant(26, 6))}
STEPS = [
    Add(-5),
    Multiply(-7),
    Shift(-2),
    *(Shift(bits, rounding) for bits in (2, Table("bits", np.array([3]))) for rounding in Rounding),
    Wrap(4),
    Wrap(4, signed=False),
    Clamp(-3, 5),
    Clamp(0, None),
    Clamp(-3, 5, to_zero=True),
    IfNegative((Multiply(3),), (Add(1),)),
    MultiplyReal(Table("factor", np.float32([FACTOR / 2**26]))),
]


@pytest.mark.parametrize("step", STEPS, ids=str)
def test_a_step_gives_what_the_interpreter_gives(step):
    words = [after_steps([step], constant(value, 32).as_signed(), TABLES) for value in VALUES]
    assert solve(TRUE, show=words) == run_steps((step,), np.array([VALUES]))[0].tolist()
