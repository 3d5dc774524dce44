"""Public designs, each from an honest description, against the dumps of the designs themselves."""

import json
import shutil

import numpy as np
import pytest

from macc9.golden import check, load, read_input
from support.paths import DATA


def assert_exact(network, x, dump, layers):
    result = check(network, x, dump)
    assert result.match and "exactly" in result.verdict()
    assert len(result.rows) == layers


def described(tmp_path, folder, text):
    (tmp_path / "design.toml").write_text(f"version = 1\nfolder = {json.dumps(str(folder))}\n{text}")
    return load(tmp_path / "design.toml")


def test_the_verilog_mnist_design(shared, tmp_path):
    design = shared / "own-designs/verilog-mnist"
    (tmp_path / "weights").symlink_to(design / "weights")
    network = load(shutil.copy(DATA / "own-designs/verilog-mnist.toml", tmp_path))
    x = read_input(design / "input.txt", network)
    assert_exact(network, x, design / "dump", 5)
    first = {
        fault.name: check(network, x, fault).first_mismatch.name for fault in (design / "faulty").iterdir()
    }
    assert first == {
        **dict.fromkeys(["slice", "pixsigned", "tap"], "conv1"),
        "poolcmp": "pool1",
        **dict.fromkeys(["biaszext", "dropch", "wrongfile"], "conv2"),
    }


def test_rounding_after_each_window(shared, tmp_path):
    design = shared / "own-designs/zynq-q88"
    text = """
        input = { shape = [64, 52, 52], type = "Q8.8" }
        [[layer]]
        kind = "conv"
        padding = 1
        weights = { file = "weights.npy", type = "Q8.8" }
        bias = { file = "bias.npy", type = "Q8.8" }
        window = ["Q24.8<AP_RND_CONV>"]
        activation = "leaky"
        slope = "26/256"
        type = "Q8.8<AP_RND_CONV,AP_SAT>"
        [[layer]]
        name = "pool"
        kind = "maxpool"
        size = 2
    """
    dump = {"pool": np.load(design / "output.npy")}
    assert_exact(described(tmp_path, design, text), np.load(design / "input.npy"), dump, 1)


def test_shifting_each_product(shared, tmp_path):
    design = shared / "own-designs/hls-int16"
    text = """
        input = { shape = [3, 32, 32], type = "int16" }
        [defaults]
        padding = "same"
        weights = { file = "codes.npz", array = "w{number0}", type = "int16" }
        bias = { file = "codes.npz", array = "b{number0}", type = "int16" }
        accumulator = "int32"
        activation = ["if negative: multiply 3276, shift 15"]
        type = "int16"
    """
    for q in json.loads((design / "q.json").read_text()):
        text += f"""
            [[layer]]
            kind = "conv"
            start = ["add bias", "shift left {19 - q["qb"]}"]
            product = ["shift {q["qw"] + q["qi"] - 19}"]
            sum = ["activation", "shift {19 - q["qo"]}"]
            [[layer]]
            kind = "maxpool"
            size = 2
        """
    assert_exact(described(tmp_path, design, text), np.load(design / "codes.npz")["x"], design / "dump", 6)


@pytest.mark.parametrize(
    ("name", "activation"),
    [
        ("linear", '"linear"'),
        ("relu", '"relu"'),
        ("leaky", '["if negative: multiply 6554, shift 16 half-away"]'),
    ],
)
def test_a_multiplier_for_each_filter(tmp_path, name, activation):
    design = DATA / "own-designs/nngen"
    text = f"""
        layout = "hwc"
        input = {{ shape = [8, 12, 12], type = "int8" }}
        [[layer]]
        kind = "conv"
        padding = 1
        weights = {{ file = "codes.npz", array = "w", layout = "ohwi" }}
        bias = {{ file = "codes.npz", array = "b" }}
        scale = {{ file = "codes.npz", array = "scale" }}
        sum = ["multiply scale", "shift 16 half-away", "clamp -127 127"]
        activation = {activation}
    """
    network = described(tmp_path, design, text)
    assert_exact(network, np.load(design / "codes.npz")["x"], design / f"y_{name}.npy", 1)
