"""The reader and the layers against what Caffe computed."""

import math

import numpy as np
import pytest

from macc9.golden import load, read_input, run
from macc9.golden.images.preprocessing import with_preprocessing
from macc9.golden.network import run_layers
from macc9.golden.network.running import reference
from macc9.golden.readers.caffe import messages, read_training_net
from support.caffe import CAFFE, assert_blobs_match, case_files, folders, load_case, model_arguments
from support.cases import assert_same_bits, read_json


@pytest.mark.parametrize("order", ["direct", "gemm"])
@pytest.mark.parametrize("name", folders("cases"))
def test_every_blob_of_a_case(name, order):
    network, x = load_case(name, order=order)
    blobs = run(network, x)
    assert_blobs_match(blobs, CAFFE / "cases" / name)
    for layer, output in run_layers(network, x, reference):
        assert_same_bits(blobs[layer.name], output)
        assert output.shape == layer.shape or not layer.operation.fixed_shape


def test_the_gemm_order_keeps_what_in_place_layers_overwrite():
    network, x = load_case("resnet", order="gemm")
    blobs = run(network, x)
    names = [
        layer.name for layer in read_training_net(case_files("resnet")[0], messages.NetState()).message.layer
    ]
    by_layer = {name: blobs[layer.name] for name, layer in zip(names, network.layers, strict=True)}
    assert by_layer["bn_conv1"] is blobs["conv1@bn_conv1"]
    assert_blobs_match(by_layer, CAFFE / "cases/resnet", "by_layer.npz")


@pytest.mark.parametrize("name", folders("prior-box"))
def test_prior_box(name):
    folder = CAFFE / "prior-box" / name
    network = load(folder / "net.prototxt")
    found = run(network, {tensor.name: np.zeros(tensor.shape) for tensor in network.inputs})["priors"]
    assert_same_bits(found, np.load(folder / "expected.npy"))


@pytest.mark.filterwarnings("ignore:.*save_output_param")
def test_the_shapes_of_well_known_nets(shared):
    recorded = read_json(shared / "caffe/prototxts/shapes.json")
    assert len(recorded) == 11
    for name, shapes in recorded.items():
        path = shared / "caffe/prototxts" / name
        tensors = load(path).tensors
        assert {blob: list(tensors[blob].shape) for blob in tensors if "@" not in blob} == shapes["blobs"]
        blobs, parameters = read_training_net(path, messages.NetState()).blobs, {}
        for blob in blobs:
            parameters.setdefault(blob.layer, []).append(list(blob.shape))
        assert parameters == shapes["parameters"]
        assert sum(math.prod(blob.shape) for blob in blobs) == shapes["parameter_count"]


@pytest.mark.parametrize(("name", "steps"), [("face", {"mean": [104, 117, 123]}), ("qr", {"scale": 1 / 255})])
def test_a_pretrained_detector(shared, name, steps):
    folder, arguments = model_arguments(shared, name)
    network = with_preprocessing(load(*arguments[:2]), **steps)
    assert_blobs_match(run(network, read_input(folder / "image.png", network)), folder)


def test_lenet_reads_637_of_640_digits(shared):
    folder, arguments = model_arguments(shared, "lenet")
    digits = np.load(folder / "digits.npz")
    blobs = run(load(*arguments[:2]), digits["images"][:, None] / 256)
    assert_blobs_match(blobs, folder)
    assert (blobs["prob"].argmax(axis=1) == digits["labels"]).sum() == 637
