"""Small training runs through the command line."""

import json

import numpy as np

from support.command import macc9
from support.paths import DATA

SOLVERS = DATA / "caffe" / "solver"
CAFFE_DATA = SOLVERS / "data.npz"


def train(*arguments):
    outcome = macc9("train", *arguments, "--json")
    assert outcome.status == 0, outcome.stderr
    return outcome.json


def refusal(*arguments):
    outcome = macc9("train", *arguments)
    assert outcome.status == 2, outcome.stderr
    return outcome.stderr.splitlines()[-1]


def case_file(folder):
    return json.loads((folder / "case.json").read_text())


def darknet_case(folder, scratch):
    """The arguments that train a recorded case."""
    data = scratch / "data.npz"
    np.savez(data, images=np.load(folder / "input.npy"), truth=np.load(folder / "truth.npy"))
    return folder / "net.cfg", folder / "net.weights", "--data", data
