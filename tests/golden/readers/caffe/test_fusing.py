import numpy as np
import pytest

from macc9.golden import load, run
from macc9.golden.seeding import seeded_inputs, seeded_weights
from support.caffe import conv, layer, load_case, write_net, write_random_weights
from support.cases import assert_same_bits
from support.command import macc9

FC = layer("InnerProduct", "data", "conv", "inner_product_param { num_output: 4 }")
FOLLOWERS = {
    "norm": ("BatchNorm", ""),
    "batch": ("BatchNorm", "batch_norm_param { use_global_stats: false }"),
    "scale": ("Scale", "scale_param { bias_term: true }"),
    "gain": ("Scale", ""),
    "rows": ("Scale", "scale_param { axis: 2 }"),
    "bias": ("Bias", ""),
    "relu": ("ReLU", ""),
    "prelu": ("PReLU", ""),
    "tanh": ("TanH", ""),
    "drop": ("Dropout", ""),
}


def chain(names, *, in_place=False):
    """Layers after the blob ``conv``, each named for what it is."""
    bottom = "conv"
    for name in names.split():
        top = bottom if in_place else name
        yield layer(FOLLOWERS[name][0], bottom, top, FOLLOWERS[name][1], name)
        bottom = top


def fused_and_checked(tmp_path, *layers):
    """The fused network, once every blob has been found equal to the unfused one's."""
    path = write_net(tmp_path, *layers, shape=(2, 3, 6, 6))
    caffemodel, _ = write_random_weights(path)
    network = load(path, caffemodel)
    inputs = seeded_inputs(network, 1)
    fused, apart = run(network, inputs), run(load(path, caffemodel, order="gemm"), inputs)
    for name in (name for name in apart if "@" not in name):
        np.testing.assert_allclose(fused[name], apart[name], rtol=1e-4, atol=1e-5, err_msg=name)
    return network


@pytest.mark.parametrize(
    ("first", "followers", "left"),
    [
        (conv(), "norm scale relu", "relu"),
        (conv(settings="bias_term: false"), "norm gain prelu", "prelu"),
        (FC, "norm scale prelu", "prelu"),
        (conv(), "norm", "norm"),
        (conv(), "norm bias", "bias"),
        (conv(), "norm relu", "relu"),
        (conv(), "scale relu", "relu"),
        (conv(), "relu norm scale", "relu norm scale"),
        (conv(), "scale norm", "scale norm"),
        (conv(), "gain bias", "gain bias"),
        (conv(), "relu prelu", "relu prelu"),
        (conv(), "batch", "conv batch"),
        (conv(), "rows", "conv rows"),
        (conv(), "tanh drop", "conv tanh drop"),
    ],
)
def test_what_is_fused_and_that_no_blob_is_lost(tmp_path, first, followers, left):
    network = fused_and_checked(tmp_path, first, *chain(followers))
    assert [layer.name for layer in network.layers] == left.split()


def test_an_in_place_chain_is_one_layer_with_the_blobs_name(tmp_path):
    (only,) = fused_and_checked(tmp_path, conv(), *chain("norm scale drop relu", in_place=True)).layers
    assert (only.name, only.hidden, only.operation.activation.name) == ("conv", (), "relu")


def test_a_blob_may_have_an_at_sign_in_its_name(tmp_path):
    (only,) = fused_and_checked(tmp_path, conv(top="conv@2x"), layer("ReLU", "conv@2x", "relu")).layers
    assert [name for name, _ in only.hidden] == ["conv@2x"]


@pytest.mark.parametrize("order", ["direct", "gemm"])
def test_relu_gives_a_positive_zero_as_caffe_does(tmp_path, order):
    double = "convolution_param { num_output: 1 kernel_size: 1 bias_term: false } blobs { data: 2 }"
    path = write_net(
        tmp_path, layer("Convolution", "data", "conv", double), *chain("relu"), shape=(1, 1, 1, 3)
    )
    found = run(load(path, order=order), np.array([[[-1, 0, 1]]]))["relu"]
    assert_same_bits(found.ravel(), np.array([0, 0, 2], np.float32))


def test_a_value_with_two_readers_is_kept(tmp_path):
    total = layer("Eltwise", "conv relu", "sum"), layer("ReLU", "sum", "out")
    network = fused_and_checked(tmp_path, conv(), *chain("relu"), *total)
    assert [(layer.name, layer.kind) for layer in network.layers] == [
        ("conv", "convolutional"),
        ("relu", "activation"),
        ("out", "shortcut"),
    ]


def test_a_quantised_dump_holds_what_it_can_and_names_the_rest(tmp_path):
    total = layer("Eltwise", "relu relu", "sum"), layer("ReLU", "sum", "out")
    path = write_net(tmp_path, conv(), *chain("norm scale relu"), *total)
    caffemodel, _ = write_random_weights(path)
    np.save(tmp_path / "x.npy", seeded_inputs(load(path), 1)["data"])
    dumps = {}
    for name in ("float32", "int16"):
        arguments = "-i", tmp_path / "x.npy", "-o", tmp_path / "dump.npz", "--format", name
        outcome = macc9("golden", path, caffemodel, *arguments)
        dumps[name] = dict(np.load(tmp_path / "dump.npz"))
    assert set(dumps["float32"]) == {"data", "conv", "norm", "scale", "relu", "sum", "out"}
    assert set(dumps["float32"]) - set(dumps["int16"]) == {"conv", "norm"}
    assert "fused into the weights: conv, norm\n" in outcome.stderr
    for name, values in dumps["int16"].items():
        np.testing.assert_allclose(values, dumps["float32"][name], atol=2e-3, err_msg=name)


def test_seeded_weights_give_every_layer_a_signal():
    network, x = load_case("resnet")
    for name, values in run(seeded_weights(load(network.source), 1), x).items():
        assert 0.01 < values.std() < 100, name
