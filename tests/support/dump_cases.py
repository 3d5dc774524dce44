"""A small network in any format, and what its dumps should hold."""

import functools
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from macc9.golden import Network
from macc9.golden.dumps import DumpOptions, read_dump, write_dump
from macc9.golden.network import run_layers
from macc9.golden.quantization import Settings, quantize

from .cases import seeded_network

LAYERS = (
    "[conv] filters=5 size=3 pad=1 batch_normalize=1 activation=leaky [maxpool] size=2 stride=2 "
    "[conv] filters=7 size=3 pad=1 activation=leaky [conv] filters=3 size=1 activation=linear"
)
SHAPE = (3, 6, 10)
CONVOLUTIONS = ["layer_00", "layer_02", "layer_03"]


class Case(NamedTuple):
    """``outputs`` are as ``run_layers`` gives them: codes where the network has them."""

    network: Network
    image: np.ndarray
    outputs: dict[str, np.ndarray]

    def real(self, name):
        return self.network.tensors[name].decode(self.outputs[name])

    def joined(self, names=CONVOLUTIONS):
        return np.concatenate([self.outputs[name].ravel() for name in names])

    def write(self, path, codes=False, **flags):
        with write_dump(path, self.network, DumpOptions.parse(**flags), codes=codes) as dump:
            for layer in self.network.layers:
                dump.add(layer, self.outputs[layer.name])
        return path

    def read(self, path, **flags):
        return read_dump(path, self.network, DumpOptions.parse(**flags), inputs=self.image)

    def assert_holds(self, dump, names=CONVOLUTIONS):
        assert dump.length_fault is None
        assert list(dump.layers) == list(names)
        for name, layer in dump.layers.items():
            np.testing.assert_array_equal(layer.values, self.real(name), strict=True)


@functools.cache
def small_case(format="float32", layers=LAYERS, shape=SHAPE, **settings):
    with tempfile.TemporaryDirectory() as folder:
        network, image = seeded_network(Path(folder), layers, shape)
    if format != "float32":
        network = quantize(network, Settings(format=format, **settings), [image])
    return Case(network, image, {layer.name: output for layer, output in run_layers(network, image)})


def write_text(folder, name, text):
    path = folder / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def read_alone(path, **flags):
    """The one array of a file, read with no model."""
    (layer,) = read_dump(path, None, DumpOptions.parse(**flags)).layers.values()
    return layer
