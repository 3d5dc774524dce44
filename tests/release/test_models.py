"""Every .m9 file of release 0.1.0 opens, and gives the bits that it gave then."""

import json
import tarfile

import numpy as np
import pytest

from macc9.golden import load, run, save_quantized
from macc9.golden.network import run_layers
from macc9.golden.network.running import forward, reference
from macc9.golden.readers.description import write_description
from support.cases import assert_same_bits
from support.paths import RELEASE

with tarfile.open(RELEASE / "models.tar.xz") as archive:
    MODELS = [name.removesuffix(".m9") for name in archive.getnames() if name.endswith(".m9")]


def part(recorded, prefix):
    return {key.removeprefix(prefix): recorded[key] for key in recorded if key.startswith(prefix)}


def assert_as_recorded(network, recorded):
    about, inputs = json.loads(str(recorded["about"])), part(recorded, "input/")
    assert network.arithmetic == about["arithmetic"]
    assert str(network.numerics) == about["arithmetic"]
    assert network.numerics.format == about["arithmetic"].split()[0].rstrip(",")
    assert list(network.class_names) == about["class_names"]
    assert [layer.name for layer in network.outputs] == about["outputs"]
    layers = [[one.name, one.kind, [*one.inputs], [*one.shape], network.macs(one)] for one in network.layers]
    assert layers == about["layers"]
    for compute in (reference, forward):
        for layer, codes in run_layers(network, inputs, compute):
            np.testing.assert_array_equal(codes, recorded[f"stored/{layer.name}"], layer.name)
    outputs, expected = run(network, inputs), part(recorded, "real/")
    assert list(outputs) == list(expected)
    for name, values in expected.items():
        assert_same_bits(outputs[name], values)


@pytest.mark.parametrize("name", MODELS)
def test_a_stored_model_gives_its_recorded_outputs_also_when_saved_again(stored, tmp_path, name):
    recorded, network = dict(np.load(stored / f"{name}.npz")), load(stored / f"{name}.m9")
    assert_as_recorded(network, recorded)
    save_quantized(network, tmp_path / "again.m9")
    assert_as_recorded(load(tmp_path / "again.m9"), recorded)


def test_a_stored_model_keeps_how_pictures_are_prepared(stored):
    steps = load(stored / "small.pictures.m9").inputs[0].preprocessing
    assert (steps.resize, steps.divisor, steps.scale, steps.channel_order) == ("letterbox", 255, 2, "bgr")
    np.testing.assert_array_equal(steps.mean.ravel(), np.float32([0.1, 0.2, 0.3]))


@pytest.mark.parametrize("name", [name for name in MODELS if not name.endswith(".float")])
def test_a_stored_model_keeps_its_outputs_as_a_description(stored, tmp_path, name):
    recorded, network = dict(np.load(stored / f"{name}.npz")), load(stored / f"{name}.m9")
    write_description(network, tmp_path / "design.toml")
    inputs = {name: x.astype(np.float32) for name, x in part(recorded, "input/").items()}
    for layer, codes in run_layers(load(tmp_path / "design.toml"), inputs):
        np.testing.assert_array_equal(codes, recorded[f"stored/{layer.name}"], layer.name)
        assert layer.encoding == network.tensors[layer.name].encoding
