import numpy as np
import pytest

from macc9.golden import load
from macc9.golden.errors import Macc9Error
from macc9.golden.formats import parse_arithmetic
from macc9.golden.quantization import Settings, quantize
from macc9.golden.readers.darknet import write_weights
from macc9.hw.compiler import choose_config, default_config, place
from macc9.hw.spec import EngineConfig
from support.cases import seeded_network, write_cfg
from support.command import macc9

CONVOLUTION = "[convolutional] filters=2 size=3 pad=1 activation=leaky"


def placed(network, config=None):
    layer = network.layers[-1]
    return place(layer, network.input_shapes(layer)[0], config or choose_config(network))


@pytest.mark.parametrize(
    ("layers", "in_rtl", "reason"),
    [
        (CONVOLUTION, True, "one pass a channel"),
        ("[convolutional] filters=2 size=7 pad=1 activation=relu", True, "6 passes a channel"),
        ("[convolutional] filters=2 size=1 activation=linear", True, "nine channels a pass"),
        ("[maxpool] size=3 stride=2", True, "max of one window a clock"),
        ("[maxpool] size=5 stride=1", False, "a 5x5 pool has more than nine taps"),
        ("[upsample] stride=2", False, "it only moves values"),
        (f"{CONVOLUTION} [route] layers=-1", False, "it only moves values"),
        (f"{CONVOLUTION} {CONVOLUTION} [shortcut] from=-2 activation=linear", False, "it combines tensors"),
        ("[avgpool]", False, "it needs a division"),
        ("[softmax]", False, "it needs exp"),
        ("[local] filters=2 size=3 activation=leaky", False, "every pixel has its own weights"),
    ],
)
def test_where_a_layer_runs_and_why(layers, in_rtl, reason, tmp_path):
    placement = placed(load(write_cfg(tmp_path, layers)))
    assert (placement.in_rtl, placement.host_part) == (in_rtl, "")
    assert placement.reason.startswith(reason)


def test_an_activation_that_needs_exp_is_the_hosts_part(tmp_path):
    placement = placed(load(write_cfg(tmp_path, CONVOLUTION.replace("leaky", "mish"))))
    assert (placement.in_rtl, placement.host_part) == (True, "activation (mish)")


def test_a_binary_layer_is_judged_with_the_padding_that_the_host_adds(tmp_path):
    placement = placed(load(write_cfg(tmp_path, f"{CONVOLUTION} xnor=1", shape=(32, 1, 1))))
    assert (placement.in_rtl, placement.host_part) == (True, "binarisation")


def test_a_float_layer_does_not_run_on_an_integer_engine(tmp_path):
    placement = placed(load(write_cfg(tmp_path, CONVOLUTION)), default_config(parse_arithmetic("int8")))
    assert (placement.in_rtl, placement.reason) == (False, "a float32 layer, on a fixed-point engine")


@pytest.mark.parametrize("name", ["int8", "ap_fixed<12,4,AP_RND,AP_SAT>"])
def test_a_quantised_network_of_pools_alone_gets_an_engine_in_its_format(name, tmp_path):
    network, x = seeded_network(tmp_path, "[maxpool] size=2 stride=2")
    assert placed(quantize(network, Settings(format=name), [x])).in_rtl


def test_the_lines_grow_for_a_wide_image(tmp_path):
    network = load(write_cfg(tmp_path, CONVOLUTION, shape=(1, 8, 5000)))
    assert choose_config(network).line == 16384
    with pytest.raises(Macc9Error, match=r"net.cfg:5: layer 0 is too large .* the line buffers hold 2,048"):
        placed(network, EngineConfig(line=2048))


@pytest.mark.parametrize(
    ("layers", "shape", "message"),
    [
        (CONVOLUTION.replace("size=3", "size=7"), (1, 8, 16000), "the line buffers hold 65,536"),
        ("[upsample] stride=4 [convolutional] filters=1 size=1", (1, 1, 10000), "up to 32,767, found 40,000"),
        (f"{CONVOLUTION} stride=300", (1, 8, 8), "up to 255, found 300"),
    ],
)
def test_sim_refuses_a_layer_that_is_too_large(layers, shape, message, tmp_path):
    network, x = seeded_network(tmp_path, layers, shape)
    write_weights(tmp_path / "net.weights", network)
    np.save(tmp_path / "input.npy", x)
    dump = tmp_path / "check.txt"
    dump.write_text("earlier")
    outcome = macc9(
        "sim", tmp_path / "net.cfg", tmp_path / "net.weights", "-i", tmp_path / "input.npy", "-o", dump
    )
    assert (outcome.status, dump.read_text()) == (2, "earlier")
    assert "is too large for the engine" in outcome.stderr
    assert message in outcome.stderr
