import numpy as np
import pytest

from macc9.golden import load, run
from macc9.golden.detection import find_objects
from macc9.golden.network import run_layers
from macc9.golden.network.running import reference
from macc9.golden.quantization import Settings, light_int8, quantize
from support.cases import CASES, assert_same_bits, assert_same_objects, load_case, read_json
from support.paths import DATA


@pytest.mark.parametrize("name", ["default-16-6", "round-saturate-8", "wrapping-12"])
def test_ap_fixed_networks_equal_the_xilinx_headers(name):
    folder = DATA / "fixed-point" / name
    case, image = read_json(folder / "case.json"), np.load(folder / "input.npy")
    settings = Settings(format=case["data"], weight_format=case["weights"], acc_format=case["accumulator"])
    network = quantize(load(folder / "net.cfg", folder / "net.weights"), settings)
    plain = {layer.name: layer.decode(codes)[0] for layer, codes in run_layers(network, image, reference)}
    with np.load(folder / "expected.npz") as expected:
        for outputs in (run(network, image), plain):
            assert list(outputs) == list(expected)
            for key, values in outputs.items():
                np.testing.assert_array_equal(values, expected[key])


def test_int8_equals_yolo2_light():
    case = read_json(CASES / "int8-mini/case.json")
    original, image = load_case("int8-mini")
    network = light_int8(original)
    outputs = run(network, image)
    with np.load(CASES / "int8-mini/expected.npz") as expected:
        for index in case["compare"]["bit_exact_layers"]:
            assert_same_bits(outputs[f"layer_{index:02d}"], expected[f"layer_{index:02d}"])
    for recorded in case["multipliers"][1:-1]:
        operation = network.layers[recorded["layer"]].operation
        assert operation.constants()["weight_multiplier"] == recorded["weights"]
        assert operation.constants()["input_multiplier"] == recorded["input"]
    assert_same_objects(find_objects(network, outputs, threshold=0.35), case["detections"]["boxes"])
