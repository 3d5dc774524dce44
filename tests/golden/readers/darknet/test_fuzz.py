"""A damaged cfg or weights file gives a network that runs, or one clear error."""

import random
from contextlib import suppress

import numpy as np
import pytest

from macc9.golden import Macc9Error, find_objects, load, run
from macc9.golden.seeding import seeded_inputs, seeded_weights
from support.cases import CASES

pytestmark = pytest.mark.filterwarnings("ignore::macc9.golden.Macc9Warning")

CFGS = [path.read_text(encoding="utf-8").splitlines() for path in sorted(CASES.glob("*-mini/net.cfg"))]
KEYS = (
    "size stride stride_x pad padding groups dilation filters layers from num mask anchors classes xnor side"
)
VALUES = [
    "0",
    "1",
    "2",
    "3",
    "7",
    "-1",
    "-2",
    "",
    "1,1",
    "1e9",
    "2147483647",
    "9" * 400,
    "nan",
    "0.5",
    "x",
    "٣",
]


def damaged_cfg(rng):
    lines = list(rng.choice(CFGS))
    for _ in range(rng.randint(1, 3)):
        at, value = rng.randrange(len(lines)), rng.choice(VALUES)
        other = rng.choice(CFGS)
        start = rng.randrange(len(other))
        lines[at : at + 1] = rng.choice(
            [
                [],
                [f"{lines[at].partition('=')[0]}={value}"],
                [f"{rng.choice(KEYS.split())}={value}", lines[at]],
                [lines[at], *other[start : start + rng.randint(1, 8)]],
            ]
        )
    return "\n".join(lines)


def try_cfg(seed, path):
    """Whether the cfg of this seed ran. Anything but a result or a Macc9Error is raised."""
    rng = random.Random(seed)
    path.write_text(damaged_cfg(rng), encoding="utf-8")
    with suppress(Macc9Error):
        network = load(path, dialect=rng.choice([None, "yolo2_light", "darknet", "alexeyab"]))
        if sum(network.macs(layer) + np.prod(layer.shape) for layer in network.layers) < 2e7:
            outputs = run(seeded_weights(network, 0), seeded_inputs(network, 0))
            assert [output.shape for output in outputs.values()] == [one.shape[1:] for one in network.layers]
            with suppress(Macc9Error):
                find_objects(network, outputs)
            return True
    return False


def try_weights(seed, path):
    rng, case = random.Random(seed), CASES / "classifier-mini"
    data = bytearray((case / "net.weights").read_bytes())
    at = rng.randrange(24)
    data[at : at + rng.choice([0, 1, 4])] = rng.randbytes(rng.choice([0, 1, 4]))
    path.write_bytes(data[: rng.choice([None, None, rng.randrange(30), rng.randrange(len(data))])])
    with suppress(Macc9Error):
        return load(case / "net.cfg", path).has_weights
    return False


@pytest.mark.parametrize(("attempt", "name"), [(try_cfg, "net.cfg"), (try_weights, "net.weights")])
def test_damaged_files(attempt, name, tmp_path):
    assert {attempt(seed, tmp_path / name) for seed in range(150)} == {True, False}
