"""Small training runs through the command line."""

import json
from pathlib import Path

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


SMALL_LAYERS = """
[convolutional]
filters=4
size=3
pad=1
activation=leaky
{first}
[maxpool]
size=2
stride=2
[connected]
output=2
activation=linear
[softmax]
"""


def small_cfg(keys="", first="", layers=SMALL_LAYERS):
    """A classifier of 4x4 pictures. ``keys`` win over those of [net]; ``first`` adds to layer 0."""
    net = f"[net]\n{keys}\nwidth=4\nheight=4\nchannels=1\nbatch=4\nlearning_rate=.05\n"
    Path("small.cfg").write_text(net + layers.format(first=first))
    return Path("small.cfg")


def small_data(count=10):
    """Noise whose class is the brighter half."""
    images = np.random.default_rng(0).random((count, 1, 4, 4), np.float32)
    labels = np.arange(count) % 2
    images[labels == 0, :, :2] += 0.5
    images[labels == 1, :, 2:] += 0.5
    np.savez("small.npz", images=images / 1.5, labels=labels)
    return Path("small.npz")
