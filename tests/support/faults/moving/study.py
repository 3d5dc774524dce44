"""How often `macc9 check` solves a fault in moving data. It prints the table of docs/diagnosis.md.

PYTHONPATH=tests python -m support.faults.moving.study [--cases 4] [--seed 2024] [FAULT]...
"""

import argparse
import shutil
import sys
import tempfile
import zlib
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from macc9.golden import Macc9Error

from ...command import macc9
from ..design import DoesNotApply, require
from .faults import FAULTS, Unit
from .networks import pick, picture, random_model

SCORED_SEED = 2024
_MOST_ATTEMPTS = 3000
_FEWEST_WRONG = 4


class Case(NamedTuple):
    injection: object
    format: str
    layer: int
    is_hidden: bool
    arguments: tuple


def _run(network, x, faulty=None):
    values = {network.inputs[0].name: network.inputs[0].encode(x)}
    for layer in network.layers:
        inputs = [values[name] for name in layer.inputs]
        output = faulty(layer, inputs, values) if faulty else None
        values[layer.name] = (
            layer.operation.forward(*inputs) if output is None else np.ascontiguousarray(output)
        )
    return values


def _dumped(network, random):
    """All layers; the convolutions; or all but a convolution whose pool is fused with it."""
    layers = network.layers
    fused = {one.inputs[0] for one in layers if one.kind == "maxpool" and one.index > 1}
    convolutions = [one for one in layers if one.kind == "convolutional"]
    return pick(random, layers, layers, convolutions, [one for one in layers if one.name not in fused])


def _write(injection, random, folder):
    model = random_model(random, folder)
    network, dumped, is_hwc = model.network, _dumped(model.network, random), pick(random, False, True)
    candidates = [
        layer
        for layer in network.layers
        if layer.kind in injection.kinds and (injection.may_hide or layer in dumped)
    ]
    require(candidates)
    chosen, right, last = (
        pick(random, *candidates),
        _run(network, model.x),
        _run(network, picture(random, model.x.shape)),
    )

    def faulty(layer, inputs, values):
        if layer is not chosen:
            return None
        unit = Unit(layer, inputs, network.layers[: layer.index], last[layer.name], is_hwc, random)
        return injection.inject(unit).astype(unit.right.dtype)

    found = _run(network, model.x, faulty)
    first = next(layer.name for layer in dumped if layer.index >= chosen.index)
    scale = 0 if chosen.encoding else 1e-5 * np.abs(right[first]).max()
    require(np.count_nonzero(~np.isclose(found[first], right[first], rtol=0, atol=scale)) >= _FEWEST_WRONG)
    shutil.rmtree(folder / "dump", ignore_errors=True)
    (folder / "dump").mkdir()
    for layer in dumped:
        values = found[layer.name].transpose(0, 2, 3, 1) if is_hwc else found[layer.name]
        values.tofile(folder / "dump" / f"layer{layer.index}.bin")
    arguments = (*model.files(folder), "--dump", folder / "dump", "--layout", "hwc" if is_hwc else "chw")
    return Case(injection, model.format, chosen.index, chosen not in dumped, arguments)


def make_case(injection, number, folder, seed):
    """Networks are drawn until the fault can occur, and makes a few values of the dump wrong."""
    for attempt in range(_MOST_ATTEMPTS):
        random = np.random.default_rng(
            [seed, zlib.crc32(injection.inject.__name__.encode()), number, attempt]
        )
        with np.errstate(all="ignore"), suppress(DoesNotApply, Macc9Error):
            return _write(injection, random, folder)
    raise AssertionError(f"{injection.inject.__name__} never applies")


class Answer(NamedTuple):
    case: Case
    row: dict

    @property
    def is_right(self):
        """The cause, and the layer: named outright, or as a suspect where the dump cannot tell."""
        layers = (self.row["faulty_layer"], *self.row["suspects"])
        return self.row["cause"] in self.case.injection.causes and self.case.layer in layers

    @property
    def is_confirmed(self):
        return self.row["confidence"] == "confirmed"

    def __str__(self):
        case, row = self.case, self.row
        return (
            f"{case.injection.inject.__name__}, {case.format}, layer {case.layer}"
            f"{' (not dumped)' * case.is_hidden}: "
            f"{row['cause']} ({row['confidence']}) in {row['faulty_layer']}. "
            f"{row['symptom']}. {row['explanation']}"
        )


def ask(case):
    outcome = macc9("check", *case.arguments, "--json")
    assert outcome.status == 1, outcome.stderr
    return Answer(case, outcome.json["first_mismatch"])


def table_row(title, answers):
    counts = [
        len(answers),
        sum(answer.case.format != "float32" for answer in answers),
        sum(answer.is_right for answer in answers),
        sum(answer.is_right and answer.row["faulty_layer"] != answer.case.layer for answer in answers),
        sum(answer.is_right and answer.is_confirmed for answer in answers),
        sum(answer.is_confirmed and not answer.is_right for answer in answers),
    ]
    return f"| {title} | {' | '.join(map(str, counts))} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", nargs="*", help="by name; all if none")
    parser.add_argument("--cases", type=int, default=4, help="for each fault")
    parser.add_argument("--seed", type=int, default=SCORED_SEED)
    options, by_cause = parser.parse_args(), defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for injection in FAULTS:
            for number in range(
                options.cases * (injection.inject.__name__ in options.faults or not options.faults)
            ):
                answer = ask(make_case(injection, number, Path(folder), options.seed))
                by_cause[injection.causes[0]].append(answer)
                if not answer.is_right:
                    print(f"{number}: {answer}", file=sys.stderr, flush=True)
    print(
        "| Injected | Cases | Fixed point | Right | Of those, as a suspect | Confirmed | Wrongly confirmed |"
    )
    print("|---|" + "--:|" * 6)
    for cause, answers in by_cause.items():
        print(table_row(f"`{cause}`", answers))
    print(table_row("**All**", [answer for answers in by_cause.values() for answer in answers]))


if __name__ == "__main__":
    main()
