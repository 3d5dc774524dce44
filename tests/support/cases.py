"""The reference cases, and small networks written in a test."""

import hashlib
import json
import subprocess
import sys

import numpy as np

from macc9.golden import load
from macc9.golden.seeding import seeded_inputs, seeded_weights

from .paths import DATA, SHARED

CASES = DATA / "darknet"
DIALECT = {"yolo2_light": "yolo2_light", "pjreddie": "darknet", "alexeyab": "alexeyab"}


def read_json(path):
    return json.loads(path.read_text())


def sha256(array):
    return hashlib.sha256(np.ascontiguousarray(array, "<f4")).hexdigest()


def load_as(reference, cfg, weights):
    """The network as the program that made a recorded result computes it."""
    return load(cfg, weights, dialect=DIALECT[reference["program"]], order=reference["convolution"])


def load_case(name):
    """The network of a stored case, and its input."""
    folder = CASES / name
    network = load_as(
        read_json(folder / "case.json")["reference"], folder / "net.cfg", folder / "net.weights"
    )
    return network, np.load(folder / "input.npy")


def case_arguments(name):
    folder = CASES / name
    return [folder / "net.cfg", folder / "net.weights", "-i", folder / "input.npy"]


def reference_seeded_files(cfg, folder, seed=1):
    """The weights and input that the recorded full-size results were made from."""
    weights, image = folder / "net.weights", folder / "input.npy"
    tool = [sys.executable, SHARED / "tools/seeded_darknet.py", cfg, "--seed", str(seed)]
    subprocess.run([*tool, "--weights", weights, "--input", image], check=True)
    return weights, image


def write_cfg(folder, layers, shape=(3, 8, 8)):
    """A cfg of ``layers``, in which spaces stand for line ends. The first layer is on line 5."""
    path = folder / "net.cfg"
    text = "[net] channels={} height={} width={} ".format(*shape) + layers
    path.write_text("\n".join(text.split()) + "\n")
    return path


def seeded_network(folder, layers, shape=(3, 8, 8), seed=1, **options):
    network = seeded_weights(load(write_cfg(folder, layers, shape), **options), seed)
    return network, seeded_inputs(network, seed)["input"]


def assert_same_bits(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(actual, expected)
    np.testing.assert_array_equal(np.signbit(actual) & (actual == 0), np.signbit(expected) & (expected == 0))


def assert_same_objects(found, recorded, tolerance=2e-5):
    assert len(found) == len(recorded)
    rows = np.array([[one.class_id, one.score, *one.box] for one in found])
    for one in recorded:
        row = [one["class"], one["score"], *one["box"]]
        assert np.isclose(rows, row, rtol=tolerance, atol=tolerance).all(axis=1).any(), one
