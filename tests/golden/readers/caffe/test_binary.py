import struct

import numpy as np
import pytest

from macc9.golden import Macc9Error, load, run
from macc9.golden.images.preprocessing import with_preprocessing
from macc9.golden.network.parameters import parameters
from macc9.golden.readers.caffe import (
    blob_message,
    messages,
    read_binary_message,
    read_caffemodel,
    read_mean,
    read_training_net,
    write_caffemodel,
)
from support.caffe import case_files, conv, layer, write_net, write_random_weights


def record(number, body):
    """A short length-delimited field."""
    tag = number << 3 | 2
    return bytes([tag] if tag < 128 else [tag & 127 | 128, tag >> 7]) + bytes([len(body)]) + body


@pytest.mark.parametrize("name", ["lenet", "v1-legacy"])
def test_a_truncated_file_names_the_layer(tmp_path, name):
    prototxt, caffemodel = case_files(name)
    data, cut = caffemodel.read_bytes(), tmp_path / "cut.caffemodel"
    cut.write_bytes(data[: data.index(read_caffemodel(caffemodel)["conv2"][0].tobytes()) + 9])
    with pytest.raises(
        Macc9Error, match=r"cut\.caffemodel: .* truncated in layer 'conv2', which lacks [\d,]+ bytes"
    ):
        load(prototxt, cut)


def test_no_truncation_passes_for_whole_weights(tmp_path):
    prototxt = write_net(tmp_path, conv(), layer("Bias", "conv", "shifted"), shape=(1, 1, 3, 3))
    caffemodel, _ = write_random_weights(prototxt)
    definition, data = read_training_net(prototxt, messages.NetState()), caffemodel.read_bytes()
    for length in range(len(data)):
        caffemodel.write_bytes(data[:length])
        with pytest.raises(Macc9Error, match="layer"):
            definition.match(read_caffemodel(caffemodel), caffemodel)


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        (
            conv(settings="kernel_size: 1"),
            r"layer 'conv': expected blob 0 \(weights\) of shape 4x3x3x1, found 4x3x3x3",
        ),
        (conv(settings="bias_term: false"), r"layer 'conv': expected 1 blob \(weights\), found 2"),
        (conv(name="renamed"), "no weights for layer 'renamed'; .* are for 'conv'"),
    ],
)
def test_weights_of_another_net(tmp_path, changed, message):
    caffemodel, _ = write_random_weights(write_net(tmp_path, conv()))
    with pytest.raises(Macc9Error, match=rf"net\.caffemodel: {message}"):
        load(write_net(tmp_path, changed), caffemodel)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\x89HDF\r\n", "an HDF5 file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"),
        (b"<!DOCTYPE html>", "no whole layer"),
        (record(100, record(1, b"fc") + record(7, b"\xff")), "damaged in layer 'fc'"),
        (
            record(100, record(1, b"fc") + record(7, record(5, bytes(8)))),
            "layer 'fc': expected the values .* found 2",
        ),
    ],
)
def test_another_kind_of_file(tmp_path, data, message):
    (tmp_path / "w").write_bytes(data)
    with pytest.raises(Macc9Error, match=message):
        read_caffemodel(tmp_path / "w")


@pytest.mark.parametrize(
    "values",
    [
        record(5, struct.pack("<f", 1.5)) * 2,
        (b"\x2d" + struct.pack("<f", 1.5)) * 2,
        record(8, struct.pack("<2d", 1.5, 1.5)),
    ],
    ids=["packed in pieces", "one by one", "doubles"],
)
def test_each_encoding_of_values_beside_a_forks_own_field(tmp_path, values):
    blob = record(7, record(1, b"\2")) + values
    (tmp_path / "w").write_bytes(record(100, record(1, b"fc") + record(7, blob) + record(106, b"\xff")))
    assert read_caffemodel(tmp_path / "w")["fc"][0].tolist() == [1.5, 1.5]


def test_layers_that_share_a_param_get_the_values_loaded_last(tmp_path):
    def scales(*names, settings='param { name: "gain" }'):
        return write_net(tmp_path, *(layer("Scale", "data", name, settings) for name in names), shape=(1, 2))

    caffemodel, arrays = write_random_weights(scales("b", "a", settings=""))
    blobs = run(load(scales("a", "b", "twin"), caffemodel), np.ones(2))
    assert [blobs[name].tolist() for name in ("a", "b", "twin")] == [[arrays["a"][0].tolist()]] * 3


def test_a_shared_param_has_one_shape(tmp_path):
    shared = 'param { name: "w" }'
    path = write_net(
        tmp_path,
        layer("Scale", "data", "a", shared),
        layer("Bias", "data", "b", shared + " bias_param { axis: 2 }"),
    )
    with pytest.raises(Macc9Error, match="layer 'b': expected the param 'w' to be 3 as in 'a', found 8"):
        load(path)


def test_blobs_in_the_prototxt_are_weights(tmp_path):
    scale = layer("Scale", "data", "out", "blobs { shape { dim: 2 } data: [2, 3] }")
    assert run(load(write_net(tmp_path, scale, shape=(1, 2))), np.ones(2))["out"].tolist() == [[2, 3]]


@pytest.mark.parametrize("name", ["misc-layers", "normalize-permute", "resnet"])
def test_weights_written_from_a_network_are_the_blobs_that_caffe_wrote(tmp_path, name):
    prototxt, caffemodel = case_files(name)
    definition, arrays = read_training_net(prototxt, messages.NetState()), {}
    network = definition.with_arrays(read_caffemodel(caffemodel))
    for blob in definition.blobs:
        own = parameters(network.tensors[blob.tensor].operation)[blob.path]
        arrays.setdefault(blob.layer, []).append(blob.to_caffe(own))
    write_caffemodel(tmp_path / "w", definition.message, arrays)
    ours, theirs = (
        {
            layer.name: list(layer.blobs)
            for layer in read_binary_message(path, "NetParameter").layer
            if layer.blobs
        }
        for path in (tmp_path / "w", caffemodel)
    )
    assert ours == theirs


def test_a_mean_picture_lends_its_centre(tmp_path):
    mean, path = np.arange(16, dtype=np.float32).reshape(1, 1, 4, 4), tmp_path / "mean.binaryproto"
    path.write_bytes(
        messages.BlobProto(num=1, channels=1, height=4, width=4, data=mean.ravel()).SerializeToString()
    )
    network = with_preprocessing(
        load(write_net(tmp_path, layer("ReLU", "data", "r"), shape=(1, 1, 2, 2))), mean=path
    )
    assert network.inputs[0].preprocessing.mean.tolist() == [[[5, 6], [9, 10]]]
    path.write_bytes(blob_message(mean).SerializeToString()[:30])
    with pytest.raises(Macc9Error, match=r"mean\.binaryproto is not a whole"):
        read_mean(path)
