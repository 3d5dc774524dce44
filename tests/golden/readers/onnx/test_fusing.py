"""What becomes one layer, and what stays available by name."""

import numpy as np
import pytest

from support.onnx_cases import from_tensorflow
from support.onnx_graphs import Graph, assert_close


def table(network):
    return [f"{layer.kind} {layer.operation.describe()}".strip() for layer in network.layers]


def relu6_of(g, x):
    return g.Clip(g.Add(x, 3.0), 0.0, 6.0)


@pytest.mark.parametrize(
    ("name", "spelling"),
    [
        ("silu", lambda g, x: g.Mul(g.Sigmoid(x), x)),
        ("silu", lambda g, x: g.Div(x, g.Add(1.0, g.Exp(g.Neg(x))))),
        ("hard_swish", lambda g, x: g.Mul(x, g.HardSigmoid(x, alpha=1 / 6))),
        ("hard_swish", lambda g, x: g.Div(g.Mul(x, relu6_of(g, x)), 6.0)),
        ("hard_sigmoid", lambda g, x: g.Mul(relu6_of(g, x), 1 / 6)),
        ("mish", lambda g, x: g.Mul(x, g.Tanh(g.Softplus(x)))),
        ("gelu", lambda g, x: g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)), 0.5)),
        ("leaky", lambda g, x: g.Max(x, g.Mul(x, 0.1))),
        ("relu6", lambda g, x: g.Min(g.Relu(x), 6.0)),
    ],
)
def test_pad_bias_batch_norm_and_activation_join_the_convolution(name, spelling, tmp_path):
    g = Graph(1, 3, 8, 8)
    x = g.Add(
        g.Conv(g.Pad(g.x, [0, 0, 0, 0, 0, 0, 1, 1]), g.normal(4, 3, 3, 3), strides=[2, 2]), g.normal(4, 1, 1)
    )
    spelling(g, g.Identity(g.BatchNormalization(x, g.normal(4), g.normal(4), g.normal(4), g.positive(4))))
    network = assert_close(g, tmp_path)
    assert table(network) == [f"convolutional 4 3x3/2 {name}"]
    assert [*network.parts, network.layers[0].name] == [node.output[0] for node in g.nodes]


@pytest.mark.parametrize(
    "spelling",
    [
        lambda g, x: g.Mul(x, g.HardSigmoid(x, alpha=0.1667)),
        lambda g, x: g.Add(g.Relu(x), 1e-8),
        lambda g, x: g.Min(g.Mul(x, g.Sigmoid(x)), 1e4),
        lambda g, x: g.Mul(x, g.Sigmoid(g.Mul(x, 1.702))),
    ],
)
def test_a_function_that_is_only_similar_is_not_replaced(spelling, tmp_path):
    g = Graph(1, 3, 8, 8)
    spelling(g, g.x)
    assert len(assert_close(g, tmp_path).layers) > 1


def test_a_tensor_with_another_reader_stays_a_layer(tmp_path):
    g = Graph(1, 3, 8, 8)
    x = g.Conv(g.Pad(g.x, [0, 0, 1, 1] * 2, 1.0), g.normal(4, 3, 3, 3))
    gate = g.Sigmoid(x)
    g.Relu(g.Add(g.Mul(x, gate), g.MaxPool(gate, kernel_shape=[1, 1])))
    kinds = [
        "pad constant",
        "convolutional 4 3x3/1 linear",
        "activation logistic",
        "eltwise prod",
        "maxpool 1x1/1",
        "shortcut relu",
    ]
    assert table(assert_close(g, tmp_path)) == kinds


def test_a_quantised_silu_is_one_table_at_the_end_of_its_convolution(tmp_path):
    g, zero = Graph(1, 3, 8, 8, dtype=np.uint8), np.uint8(100)
    x = g.QLinearConv(
        g.x, 0.1, zero, g.codes(np.int8, 4, 3, 1, 1), 0.01, np.int8(0), 0.1, zero, name="linear"
    )
    gate = g.microsoft_QLinearSigmoid(x, 0.1, zero, 1 / 255, np.uint8(0), name="gate")
    g.microsoft_QLinearMul(x, 0.1, zero, gate, 1 / 255, np.uint8(0), 0.05, np.uint8(6))
    network = g.load(tmp_path)
    assert table(network) == ["convolutional 4 1x1/1 silu"]
    assert list(network.parts) == ["linear", "gate"]
    assert str(network.layers[0].operation.steps[-1]) == "lookup activation_table"


def test_splits_and_whole_factors_become_what_hardware_has(tmp_path):
    g = Graph(1, 4, 8, 8)
    g.Resize(g.Split(g.x, axis=1, outputs=2)[1], None, [1.0, 1.0, 2.0, 2.0])
    assert table(assert_close(g, tmp_path)) == ["route part 0 of 2", "route part 1 of 2", "upsample 2x"]


def test_an_nhwc_input_is_held_with_its_channels_first(tmp_path):
    g = Graph(1, 8, 9, 3)
    g.Transpose(g.Conv(g.Transpose(g.x, perm=[0, 3, 1, 2]), g.normal(4, 3, 3, 3)), perm=[0, 2, 3, 1])
    network = assert_close(g, tmp_path)
    assert (network.inputs[0].shape, network.inputs[0].file_shape) == ((1, 3, 8, 9), (1, 8, 9, 3))
    assert network.layers[0].kind == "convolutional"


def test_the_transposes_of_a_graph_from_tensorflow_disappear(tmp_path):
    assert table(assert_close(from_tensorflow(), tmp_path)) == [
        "eltwise prod",
        "convolutional 4 3x3/1 hard_swish",
        "avgpool",
        "convolutional 4 1x1/1 logistic",
        "eltwise prod",
        "eltwise sum",
        "route",
        "convolutional 5 3x3/1 linear",
        "permute 0, 2, 3, 1",
        "softmax",
    ]
