"""The Caffe reference cases, and small Caffe nets written in a test."""

import numpy as np

from macc9.golden import load
from macc9.golden.readers.caffe import messages, read_training_net, write_caffemodel

from .cases import read_json
from .paths import DATA

CAFFE = DATA / "caffe"
MODELS = {
    "face": ("yufacedetectnet-v1", ["--mean", "104,117,123"]),
    "qr": ("wechat-qrcode", ["--scale", 1 / 255]),
    "lenet": ("lenet-mnist", ["--scale", 1 / 256]),
}


def folders(group):
    return sorted(path.name for path in (CAFFE / group).iterdir())


def case_files(name):
    return [CAFFE / "cases" / name / file for file in ("net.prototxt", "net.caffemodel")]


def case_arguments(name):
    return [*case_files(name), "-i", CAFFE / "cases" / name / "input.npy"]


def load_case(name, **options):
    return load(*case_files(name), **options), np.load(CAFFE / "cases" / name / "input.npy")


def model_arguments(shared, name):
    """A pretrained model's folder, and its files and preprocessing as a command takes them."""
    folder = shared / "caffe/models" / MODELS[name][0]
    return folder, [folder / "net.prototxt", folder / "net.caffemodel", *MODELS[name][1]]


def assert_blobs_match(found, folder, file="expected.npz"):
    tolerance = read_json(folder / "case.json")["tolerance"]
    for name, expected in np.load(folder / file).items():
        assert found[name].shape == expected.shape, name
        np.testing.assert_allclose(found[name], expected, err_msg=name, **tolerance)


def layer(kind, bottoms, tops, settings="", name=None):
    """One line of a prototxt. The layer is named after its first top."""
    blobs = [
        f'{role}: "{blob}"' for role, names in (("bottom", bottoms), ("top", tops)) for blob in names.split()
    ]
    return f'layer {{ name: "{name or tops.split()[0]}" type: "{kind}" {" ".join(blobs)} {settings} }}'


def conv(bottom="data", top="conv", settings="", name=None):
    return layer(
        "Convolution", bottom, top, f"convolution_param {{ num_output: 4 kernel_size: 3 {settings} }}", name
    )


def write_net(folder, *layers, shape=(1, 3, 8, 8)):
    """A prototxt whose input is ``data``, and whose first layer is on line 2."""
    header = f'input: "data" input_shape {{ dim: {list(shape)} }}' if shape else ""
    path = folder / "net.prototxt"
    path.write_text("\n".join([header, *layers]) + "\n")
    return path


def write_random_weights(prototxt, seed=1):
    """A caffemodel beside ``prototxt``, and its blobs by layer."""
    definition = read_training_net(prototxt, messages.NetState())
    random, arrays = np.random.default_rng(seed), {}
    for blob in definition.blobs:
        low = 0.5 if blob.path in ("variance", "factor") else -1
        arrays.setdefault(blob.layer, []).append(random.uniform(low, 1, blob.shape).astype(np.float32))
    write_caffemodel(prototxt.with_suffix(".caffemodel"), definition.message, arrays)
    return prototxt.with_suffix(".caffemodel"), arrays
