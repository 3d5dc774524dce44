import numpy as np
import pytest

from macc9.golden import Macc9Error, Mismatch, Settings, assert_layer_matches, assert_matches, quantize, run
from support.cases import load_case


@pytest.fixture(scope="module")
def int8():
    network, x = load_case("yolov3-mini")
    return quantize(network, Settings(format="int8"), [x]), x


def stimulus(network, name, seed=0):
    return np.random.default_rng(seed).integers(-128, 128, network.tensors[name].shape, np.int8)


def test_codes_and_real_values_both_match(int8):
    network, x = int8
    real = run(network, x)["layer_01"]
    assert assert_matches(network, x, {1: real}).match
    assert assert_matches(network, x, {"layer_01": network.layers[1].encode(real).ravel().tolist()}).match


def test_a_mismatch_is_an_assertion_that_holds_the_diagnosis(int8):
    network, x = int8
    codes = network.layers[1].encode(run(network, x)["layer_01"])
    with pytest.raises(
        AssertionError, match=r"(?s)layer 1: layout \(confirmed\).*HWC.*running sum"
    ) as raised:
        assert_matches(network, x, {1: codes.transpose(1, 2, 0)})
    assert raised.value.result.first_mismatch.cause == "layout"


@pytest.mark.parametrize("index", [0, 3])
def test_one_layer_on_a_stimulus_of_the_bench(int8, index):
    network, layer = int8[0], int8[0].layers[index]
    x = stimulus(network, layer.inputs[0])
    assert_layer_matches(network, index, x, layer.operation.forward(x))
    with pytest.raises(Mismatch, match="shifted"):
        assert_layer_matches(network, index, x, np.roll(layer.operation.forward(x), 2))


def test_a_layer_with_two_inputs_takes_a_list(int8):
    network, layer = int8[0], int8[0].layers[4]
    inputs = [stimulus(network, name, seed) for seed, name in enumerate(layer.inputs)]
    assert_layer_matches(network, 4, inputs, layer.operation.forward(*inputs))
    with pytest.raises(Macc9Error, match="a list of 2 inputs"):
        assert_layer_matches(network, 4, inputs[0], inputs[0])


@pytest.mark.parametrize(
    ("x", "message"), [(np.zeros((48, 64, 3)), "shape 3x48x64"), (np.full((3, 48, 64), 200), "signed codes")]
)
def test_a_bad_stimulus_is_refused(int8, x, message):
    with pytest.raises(Macc9Error, match=message):
        assert_layer_matches(int8[0], 0, x, [0])
