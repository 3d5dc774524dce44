"""The arithmetic of public designs, found from their own dumps."""

import json

import numpy as np
import pytest

from macc9.golden import DumpOptions, check, infer
from support.paths import DATA

NNGEN = DATA / "own-designs/nngen"


def open_mnist(design, tmp_path):
    lines = (DATA / "own-designs/verilog-mnist.toml").read_text().splitlines(keepends=True)
    text = "".join(line for line in lines if not line.startswith("sum"))
    (tmp_path / "open.toml").write_text(text.replace('"weights"', json.dumps(str(design / "weights"))))
    return tmp_path / "open.toml"


def steps_of(found):
    return {layer.name: layer.keys["sum"] for layer in found.layers}


@pytest.mark.parametrize("layers", [None, "pool1,pool2,fc"])
def test_every_layer_of_the_verilog_design(shared, tmp_path, layers):
    design = shared / "own-designs/verilog-mnist"
    found = infer(
        open_mnist(design, tmp_path),
        input=design / "input.txt",
        dump=design / "dump",
        dump_options=DumpOptions(layers=layers),
        output=tmp_path / "out/found.toml",
    )
    assert found.match and steps_of(found) == {
        "conv1": ["shift 8", "add bias", "saturate 12"],
        "conv2": ["shift 7", "add bias", "saturate 12"],
        "fc": ["add bias", "shift 7", "saturate 12"],
    }


@pytest.mark.parametrize(
    ("fault", "layer"),
    [
        ("pixsigned", "conv1"),
        ("tap", "conv1"),
        ("poolcmp", "pool1"),
        ("biaszext", "conv2"),
        ("dropch", "conv2"),
        ("wrongfile", "conv2"),
    ],
)
@pytest.mark.slow
def test_its_faults_are_not_explained_away(shared, tmp_path, fault, layer):
    design = shared / "own-designs/verilog-mnist"
    found = infer(
        open_mnist(design, tmp_path),
        input=design / "input.txt",
        dump=design / "faulty" / fault,
        output=tmp_path / "found.toml",
    )
    assert not found.match and found.check.first_mismatch.name == layer
    assert steps_of(found)["conv1"][:2] == ["shift 8", "add bias"] or fault == "tap"


def test_hex_files_with_no_types_and_no_shapes(shared, tmp_path):
    design = shared / "own-designs/verilog-mnist"
    found = infer(
        input=design / "input.txt",
        weights=design / "weights/conv1_weight_*.txt",
        bias=design / "weights/conv1_bias.txt",
        dump=design / "dump/pool1.hex",
        dump_options=DumpOptions.parse(layout="hwc", radix=16),
        output=tmp_path / "found.toml",
    )
    assert found.match and steps_of(found) == {"conv": ["shift 8", "add bias", "relu", "saturate 12"]}
    assert str(found.network.inputs[0].encoding.format) == "uint8"


def test_rounding_after_each_window_behind_a_pool(shared, tmp_path):
    design = shared / "own-designs/zynq-q88"
    files = {name: design / f"{name}.npy" for name in ("input", "weights", "bias")}
    found = infer(**files, dump=design / "output.npy", output=tmp_path / "found.toml")
    keys = found.layers[0].keys
    assert found.match and keys["window"] == ["shift 8 half-even"] and keys["maxpool"]["size"] == 2
    assert keys["sum"][0] == "if negative: multiply 13, shift 7 half-even"


@pytest.mark.parametrize("dumped", ["all", "1,3,5"])
def test_shifting_each_product(shared, tmp_path, dumped):
    design = shared / "own-designs/hls-int16"
    text = f"""
        version = 1
        folder = {json.dumps(str(design))}
        input = {{ shape = [3, 32, 32], type = "int16" }}
        [defaults]
        padding = 1
        weights = {{ file = "codes.npz", array = "w{{number0}}" }}
        bias = {{ file = "codes.npz", array = "b{{number0}}" }}
    """
    (tmp_path / "open.toml").write_text(
        text + '[[layer]]\nkind = "conv"\n[[layer]]\nkind = "maxpool"\nsize = 2\n' * 3
    )
    x = np.load(design / "codes.npz")["x"]
    found = infer(
        tmp_path / "open.toml",
        input=x,
        dump=design / "dump",
        dump_options=DumpOptions(layers=dumped),
        output=tmp_path / "found.toml",
    )
    points = json.loads((design / "q.json").read_text())
    assert [layer.keys["product"] for layer in found.layers] == [
        [f"shift {q['qw'] + q['qi'] - 19}"] for q in points
    ]
    assert found.match and check(found.network, x, design / "dump").match


@pytest.mark.parametrize("name", ["linear", "relu", "leaky"])
def test_a_multiplier_for_each_filter_in_hwc(tmp_path, name):
    arrays = {
        role: f"{NNGEN}/codes.npz:{array}"
        for role, array in {"input": "x", "weights": "w", "bias": "b", "multipliers": "scale"}.items()
    }
    found = infer(**arrays, dump=NNGEN / f"y_{name}.npy", output=tmp_path / "found.toml")
    assert found.match and found.layers[0].keys["sum"][:2] == ["add bias", "multiply scale"]
    assert found.network.layers[0].operation.activation.name == name
    assert name != "linear" or found.layers[0].keys["sum"][-1] == "saturate 8 symmetric"
