"""Nothing but a solver's definite answer counts as a proof."""

from dataclasses import dataclass

import pytest

pytest.importorskip("bitwuzla", reason="`make prove` installs it")

from proofs import algebra
from proofs.datapath import Claim, Identity
from proofs.proof import Bug, Proof
from proofs.source import Source
from proofs.verdicts import NotProved
from proofs.words import solve, variable


def test_a_time_out_is_no_proof():
    a, b = variable("a", 40), variable("b", 40)
    with pytest.raises(NotProved, match="no answer"):
        solve(a * b == 2**61 - 1, seconds=0.05)


def test_conditions_that_no_input_meets_are_no_proof():
    a = variable("a", 4)
    with pytest.raises(NotProved, match="no input meets"):
        Claim("empty", a == 0, given=a > 15).counterexample([a])


def test_the_solver_also_searches_what_the_cases_leave_out():
    a = variable("a", 4)
    assert Claim("not 9", a != 9, cases=(a < 4, a > 12)).counterexample([a]) == [9]


def test_algebra_proves_a_product_by_its_halves_and_refutes_one_with_a_lost_sign():
    a, b = variable("a", 16).as_signed(), variable("b", 16).as_signed()
    assert not algebra.difference((a[8:].as_signed() * b << 8) + a[:8] * b, a * b)
    x, y = Identity("unsigned", (a[8:] * b << 8) + a[:8] * b, a * b).counterexample([a, b])
    assert x < 0 and y != 0


@dataclass(frozen=True, kw_only=True)
class AlwaysHolds(Proof):
    @staticmethod
    def source_of(design, path):
        return Source.parse(f"module unit(o);\n  assign o = {design};\nendmodule\n")

    def check(self, source, folder, only=None):
        return 1, 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bugs": ()}, "lacks"),
        ({"bugs": (Bug("claim", "o = 1", "o = 0"),)}, "misses an injected bug"),
        ({"bugs": (Bug("claim", "o = 2", "o = 0"),)}, "found it 0 times"),
        ({"bugs": (), "also": ("0",)}, "differs"),
    ],
)
def test_a_proof_must_catch_a_bug_in_the_text_that_it_is_about(tmp_path, options, message):
    with pytest.raises(NotProved, match=message):
        AlwaysHolds(name="unit", design="1", **options).run(tmp_path)
