"""QDQ and QOperator models, to the bit against ONNX Runtime's integer kernels."""

import logging

import numpy as np
import onnx
import pytest
from onnxruntime import quantization

from macc9.golden import load, run
from macc9.golden.network.running import reference, run_layers
from support.onnx_cases import OTHER_QDQ, QOPERATORS, both, from_tensorflow, terms
from support.onnx_graphs import Graph, assert_exact, exact_oracle, node_outputs, on_x86, random_cnn, runtime

pytestmark = on_x86


class Samples(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self.left = [feeds]

    def get_next(self):
        return self.left.pop() if self.left else None


def quantized(graph, folder, form, *, signed, per_channel, **options):
    """By the runtime's own quantiser."""
    types = quantization.QuantType
    logging.disable(logging.WARNING)
    model = onnx.shape_inference.infer_shapes(graph.model())
    quantization.quantize_static(
        model,
        folder / "quantized.onnx",
        Samples(graph.feeds),
        quant_format=quantization.QuantFormat[form],
        activation_type=types.QInt8 if signed else types.QUInt8,
        per_channel=per_channel,
        **options,
    )
    logging.disable(logging.NOTSET)
    return folder / "quantized.onnx"


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
@pytest.mark.parametrize("seed", range(20))
def test_random_networks(seed, form, tmp_path):
    graph = random_cnn(seed)
    path = quantized(graph, tmp_path, form, signed=seed % 2 == 0, per_channel=seed % 4 < 2)
    network, expected = load(path), exact_oracle(onnx.load(path), graph.feeds)
    assert_exact(network, graph.feeds, expected)
    assert all(layer.operation.is_integer for layer in network.layers if network.macs(layer))
    for (_, fast), (_, plain) in zip(
        run_layers(network, graph.feeds), run_layers(network, graph.feeds, reference), strict=True
    ):
        np.testing.assert_array_equal(fast, plain, strict=True)


@pytest.mark.parametrize("seed", range(10))
def test_the_unfused_dialect_is_the_runtime_without_optimisation(seed, tmp_path):
    graph = random_cnn(seed)
    path = quantized(graph, tmp_path, "QDQ", signed=True, per_channel=True)
    model, network = onnx.load(path), load(path, dialect="unfused")
    assert_exact(network, graph.feeds, runtime(model, graph.feeds, node_outputs(model, "QuantizeLinear")))
    assert [layer.name for layer in network.layers] == [layer.name for layer in load(path).layers]


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_a_quantised_graph_from_tensorflow(form, tmp_path):
    graph = from_tensorflow()
    path = quantized(graph, tmp_path, form, signed=False, per_channel=True)
    assert_exact(load(path), graph.feeds, exact_oracle(onnx.load(path), graph.feeds))


def assert_runtime_codes(g, folder):
    assert_exact(g.load(folder), g.feeds, exact_oracle(g.model(), g.feeds))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("operator", ["microsoft_QLinearAdd", "microsoft_QLinearMul"])
def test_sums_and_products_round_as_the_runtime_does_at_ties(operator, dtype, tmp_path):
    g = Graph(1, 256, 16, 16, dtype=dtype)
    every = np.arange(256).astype(dtype)
    g.feeds["x"][:] = every.reshape(16, 16)
    channels, whole = g.input("channels", (1, 256, 1, 1), dtype), g.input("whole", (1, 256, 16, 16), dtype)
    g.feeds[channels][:] = g.feeds[whole][:] = every[:, None, None]
    pairs = [
        (g.x, whole),
        (g.x, channels),
        (channels, g.x),
        (g.x, g.feeds[channels][0]),
        (g.feeds[channels], g.x),
    ]
    for first, second in pairs * 2:
        a, b, y = (np.float32(g.pick(0.1, 0.3, 0.05, 0.07)) for _ in range(3))
        g.add(
            operator, first, a, terms(g, dtype)[1], second, b, terms(g, dtype)[1], 2 * y, terms(g, dtype)[1]
        )
    assert_runtime_codes(g, tmp_path)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("name", QOPERATORS)
def test_operator(name, dtype, tmp_path):
    g = Graph(2, 6, 8, 8, dtype=dtype)
    QOPERATORS[name](g, (g.x, *terms(g, dtype)), dtype)
    assert_runtime_codes(g, tmp_path)


def test_the_quantiser_divides_in_float32(tmp_path):
    g = Graph(1, 255, 3)
    ties = (np.arange(255, dtype=np.float32) - 126.5) * np.float32(0.013)
    g.feeds["x"][0] = np.stack([np.nextafter(ties, -9), ties, np.nextafter(ties, 9)], 1)
    g.QuantizeLinear(g.x, 0.013, np.int8(1))
    assert_runtime_codes(g, tmp_path)


@pytest.mark.parametrize("name", OTHER_QDQ)
def test_other_quantisers(name, tmp_path):
    OTHER_QDQ[name](g := Graph(2, 6, 8, 8, opset=21))
    assert_exact(g.load(tmp_path), g.feeds, runtime(g.model(), g.feeds))


def test_a_kept_relu_becomes_the_lower_limit_of_an_integer_convolution(tmp_path):
    """As PyTorch exports quantisation-aware training: float weights behind a quantiser, and a float bias."""
    g = Graph(1, 6, 8, 8)
    weights = both(g, g.normal(4, 6, 3, 3), np.full(4, 2**-5, np.float32), np.zeros(4, np.int8), axis=0)
    sums = g.Conv(both(g, g.x, 2**-4, np.int8(0)), weights, np.float32([1, -2, 0.5, 0]))
    g.QuantizeLinear(g.Relu(sums), 0.25, np.int8(-5))
    network = g.load(tmp_path)
    assert [layer.kind for layer in network.layers] == ["quantize", "convolutional"]
    assert list(map(str, network.layers[1].operation.steps))[-2:] == ["add -5", "clamp -5 127"]
    assert_exact(network, g.feeds, runtime(g.model(), g.feeds))


def test_the_avx2_dialect_saturates_pairs_in_the_order_row_column_channel(tmp_path):
    g = Graph(1, 2, 1, 2, dtype=np.uint8)
    g.feeds["x"][:] = 255
    weights = np.int8([[[[127, 0]], [[127, 0]]], [[[127, 127]], [[0, 0]]]])
    name = g.QLinearConv(g.x, 1.0, np.uint8(0), weights, 1.0, np.int8(0), 256.0, np.uint8(0))
    results = {
        dialect: run(g.load(tmp_path, dialect=dialect), g.feeds)[name].ravel() / 256
        for dialect in ("exact", "avx2")
    }
    assert results["exact"].tolist() == [253, 253]
    assert results["avx2"].tolist() == [128, 253]
