"""QONNX's quantisers, against the qonnx package."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.transformation.infer_shapes import InferShapes

from macc9.golden import run
from support.onnx_cases import quant, random_qonnx
from support.onnx_graphs import Graph, assert_exact, node_outputs, on_x86

MODES = ("ROUND", "CEIL", "FLOOR", "UP", "DOWN", "HALF_UP", "HALF_DOWN")


def oracle(graph, version=1):
    model = graph.model()
    model.opset_import.append(helper.make_opsetid("qonnx.custom_op.general", version))
    for output in model.graph.output:
        output.type.tensor_type.elem_type = TensorProto.FLOAT
    every = execute_onnx(ModelWrapper(model).transform(InferShapes()), graph.feeds, True)
    return {name: np.float32(every[name]) for name in node_outputs(model, "Quant", "BipolarQuant", "Trunc")}


def ramp():
    g = Graph(1, 4, 5, 16, opset=13)
    g.feeds["x"] = (np.arange(320, dtype=np.float32).reshape(1, 4, 5, 16) - 160) / 8
    return g


@pytest.mark.parametrize("mode", MODES)
def test_quant(mode, tmp_path):
    g = ramp()
    for bits in (1, 2, 3, 8, 12):
        for signed, narrow in np.ndindex(2, 2):
            quant(g, g.x, 0.5, bits, zero=float(bits > 2), signed=signed, narrow=narrow, mode=mode)
    quant(g, g.x, g.positive(1, 4, 1, 1), 4, mode=mode)
    quant(g, g.x, g.positive(16), 4, zero=g.normal(5, 1), mode=mode)
    g.qonnx_BipolarQuant(g.x, 0.3)
    assert_exact(g.load(tmp_path), g.feeds, oracle(g))


@pytest.mark.parametrize("mode", ["FLOOR", "ROUND", "CEIL"])
@pytest.mark.parametrize("version", [1, 2])
def test_trunc(version, mode, tmp_path):
    g = ramp()
    for zero in (0.0, 4.0, 3.0):
        if version == 1:
            g.qonnx_Trunc(g.x, 0.25, zero, 8.0, 6.0, rounding_mode=mode)
        else:
            g.qonnx_Trunc(
                g.x,
                0.25,
                zero,
                8.0,
                1.0,
                4.0,
                rounding_mode=mode,
                signed=int(zero != 4),
                narrow=int(zero == 3),
            )
    quant(g, g.Conv(g.nodes[-1].output[0], quant(g, g.normal(2, 4, 3, 3), 0.5, 4)), 0.125, 16)
    assert_exact(g.load(tmp_path), g.feeds, oracle(g, version))


@on_x86
@pytest.mark.parametrize("seed", range(8))
def test_random_networks(seed, tmp_path):
    graph = random_qonnx(seed)
    network = graph.load(tmp_path)
    assert_exact(network, graph.feeds, oracle(graph))
    blocks = [layer for layer in network.layers if layer.kind != "quantize"][:6]
    assert [layer.kind for layer in blocks] == ["convolutional", "maxpool"] * 3
    assert blocks[0].operation.core.is_integer == bool(seed % 2)


def test_the_exact_dialect_sums_integers_and_differs_by_at_most_a_code(tmp_path):
    graph = random_qonnx(0)
    usual, exact = (graph.load(tmp_path, dialect=dialect) for dialect in (None, "exact"))
    assert all(layer.operation.core.is_integer for layer in exact.layers if exact.macs(layer))
    first = exact.layers[1]
    codes = [
        first.encoding.nearest_codes(run(network, graph.feeds)[first.name]) for network in (usual, exact)
    ]
    assert np.abs(codes[0] - codes[1]).max() <= 1
    np.testing.assert_array_equal(
        *(one.layers[1].operation.tables()["weights"].values for one in (usual, exact))
    )


def test_a_spelled_out_activation_keeps_its_last_bit_before_a_quantiser(tmp_path):
    g = Graph(1, 4, 32, 32, opset=13)
    quant(g, g.Div(g.Mul(g.x, g.Clip(g.Add(g.x, 3.0), 0.0, 6.0)), 6.0), 2.0**-20, 24)
    assert_exact(g.load(tmp_path), g.feeds, oracle(g))
