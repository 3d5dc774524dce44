"""Parts of the study in support/faults/moving, through the command line."""

import ast
from pathlib import Path

import numpy as np
import pytest

from support.faults import moving
from support.faults.moving.faults import FAULTS
from support.faults.moving.study import ask, make_case


def test_the_injectors_import_nothing_of_the_diagnosis():
    for path in Path(moving.__file__).parent.parent.rglob("*.py"):
        imports = [
            node
            for node in ast.walk(ast.parse(path.read_text()))
            if isinstance(node, ast.ImportFrom | ast.Import)
        ]
        assert "checking" not in "".join(map(ast.unparse, imports)), path


@pytest.mark.slow
@pytest.mark.parametrize("injection", FAULTS, ids=lambda injection: injection.inject.__name__)
def test_each_fault_is_solved(injection, tmp_path):
    answer = ask(make_case(injection, 0, tmp_path, seed=1))
    assert answer.is_right, str(answer)


def test_a_layer_that_is_all_at_its_limit_confirms_no_fault(tmp_path):
    """Here a wrong bit of the weights gives 127 everywhere, and so does an unsigned multiplier."""
    (injection,) = (one for one in FAULTS if one.inject.__name__ == "bit_of_the_weights")
    case = make_case(injection, 0, tmp_path, seed=2)
    assert set((tmp_path / "dump/layer2.bin").read_bytes()) == {127}
    assert not ask(case).is_confirmed


@pytest.mark.slow
def test_the_rate_over_more_networks(tmp_path):
    answers = [
        ask(make_case(injection, number, tmp_path, seed=2)) for injection in FAULTS for number in range(3)
    ]
    assert [str(answer) for answer in answers if answer.is_confirmed and not answer.is_right] == []
    assert np.mean([answer.is_right for answer in answers]) >= 0.9
