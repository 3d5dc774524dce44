"""How often `macc9 check` names the injected fault. It prints the table of docs/diagnosis.md.

PYTHONPATH=tests python -m support.faults.study [--cases 40] [--seed 7]
"""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from ..command import macc9
from .cases import Case, make_case
from .variants import VARIANTS


class Answer(NamedTuple):
    case: Case
    layer: int | str | None
    cause: str
    is_confirmed: bool

    @property
    def has_right_layer(self):
        return self.layer == self.case.layer

    @property
    def has_right_cause(self):
        return self.cause == self.case.cause

    @property
    def is_wrongly_confirmed(self):
        return self.is_confirmed and not self.has_right_cause


def ask(case):
    outcome = macc9("check", *case.arguments, "--json")
    assert outcome.status == (case.layer is not None), outcome.stderr
    first = outcome.json["first_mismatch"] or {"layer": None, "cause": "none", "confidence": None}
    return Answer(case, first["layer"], first["cause"], first["confidence"] == "confirmed")


def table_row(title, answers):
    counts = [
        len(answers),
        sum(answer.case.format != "float32" for answer in answers),
        sum(answer.has_right_layer for answer in answers),
        sum(answer.has_right_cause for answer in answers),
        sum(answer.has_right_cause and answer.is_confirmed for answer in answers),
        sum(answer.is_wrongly_confirmed for answer in answers),
    ]
    return f"| {title} | {' | '.join(map(str, counts))} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=40, help="for each cause")
    parser.add_argument("--seed", type=int, default=7)
    options, everything = parser.parse_args(), []
    print("| Injected | Cases | Fixed point | Right layer | Right cause | Confirmed | Wrongly confirmed |")
    print("|---|" + "--:|" * 6)
    with tempfile.TemporaryDirectory() as folder:
        for cause in VARIANTS:
            answers = [
                ask(make_case(cause, number, Path(folder), options.seed)) for number in range(options.cases)
            ]
            print(
                table_row({"none": "nothing", "unknown": "random damage"}.get(cause, f"`{cause}`"), answers),
                flush=True,
            )
            everything += answers
    print(table_row("**All**", everything))
    for answer in everything:
        if not (answer.has_right_layer and answer.has_right_cause):
            case = answer.case
            print(
                f"{case.variant} in {case.network}, {case.format}, layer {case.layer}: {answer.cause}",
                file=sys.stderr,
            )


if __name__ == "__main__":
    main()
