import numpy as np
import pytest

from macc9.golden import Macc9Error, load
from support.tflite_files import Graph, file_codes, run_in
from support.tflite_graphs import RandomGraph


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tflite"


def assert_as_in_litert(graph, path):
    inputs, network = graph.feed(), load(graph.save(path), dialect="ref")
    found = file_codes(network, inputs)[network.outputs[0].name]
    np.testing.assert_allclose(found, run_in("ref", path, inputs)[0], atol=1e-4, strict=True)
    return network


def with_unsupported_operators():
    graph = RandomGraph(0)
    known = graph.conv(graph.start())
    x = graph.add("L2_NORMALIZATION", [known], graph.like(known))
    x = graph.add("ELU", [graph.relu(x)], graph.like(x))
    x = graph.add("L2_NORMALIZATION", [x], graph.like(x))
    graph.add("TFLite_Detection_PostProcess", [x], graph.tensor((1, 10, 4), name="boxes"))
    return graph, known


def test_all_unsupported_operators_are_listed_at_once(path):
    graph, known = with_unsupported_operators()
    with pytest.raises(Macc9Error) as caught:
        load(graph.save(path))
    assert str(caught.value).splitlines()[1:] == [
        "  L2_NORMALIZATION: node 1 ('t4'), node 4 ('t7')",
        "  ELU on int8: node 3 ('t6')",
        "  TFLite_Detection_PostProcess (custom): node 5 ('boxes')",
        f"To run the part before node 1, add --until tensor_{known}",
    ]


@pytest.mark.parametrize("spelling", ["t3", "3", "tensor_3"])
def test_until_runs_the_part_before_them(path, spelling):
    network = load(with_unsupported_operators()[0].save(path), until=spelling)
    assert [layer.name for layer in network.layers] == [layer.name for layer in network.outputs] == ["t3"]


@pytest.mark.parametrize(
    ("until", "message"), [("t33", "no tensor 't33'. Did you mean t3"), ("2", "is a constant or an input")]
)
def test_a_wrong_until_is_refused(path, until, message):
    with pytest.raises(Macc9Error, match=message):
        load(with_unsupported_operators()[0].save(path), until=until)


def test_an_unknown_dialect_is_refused(path):
    with pytest.raises(Macc9Error, match=r"'darknet' is not a dialect of TFLite.*tflite-micro, "):
        load(with_unsupported_operators()[0].save(path), dialect="darknet")


def test_dynamic_range_quantisation_is_refused_by_name(path):
    graph = Graph()
    inputs = [graph.input((1, 4)), graph.constant(np.ones((2, 4), np.int8), 0.1), -1]
    graph.add("FULLY_CONNECTED", inputs, graph.tensor((1, 2)), "FullyConnected")
    with pytest.raises(Macc9Error, match=r"FULLY_CONNECTED with .* \(dynamic range quantisation\): node 0"):
        load(graph.save(path))


def test_a_shape_that_is_computed_in_the_graph_becomes_a_constant(path):
    graph = RandomGraph(1)
    x = graph.start((1, 3, 4, 2))
    shape = graph.add("SHAPE", [x], graph.tensor((4,), "int32"), "Shape", outType=2)
    ends = [shape, *map(graph.constant, ([0], [1], [1]))]
    batch = graph.add("STRIDED_SLICE", ends, graph.tensor((), "int32"), "StridedSlice", shrinkAxisMask=1)
    sizes = graph.add("PACK", [batch, graph.constant(24)], graph.tensor((2,), "int32"), "Pack", valuesCount=2)
    graph.add("RESHAPE", [x, sizes], graph.like(x, (1, 24)))
    assert [layer.kind for layer in assert_as_in_litert(graph, path).layers] == ["reshape"]


def test_float16_weights_are_widened_while_reading(path):
    graph = RandomGraph(2, "float32")
    stored = graph.constant(graph.values((5, 6)).astype(np.float16))
    inputs = [graph.start((1, 6)), graph.add("DEQUANTIZE", [stored], graph.tensor((5, 6))), -1]
    graph.add("FULLY_CONNECTED", inputs, graph.tensor((1, 5)), "FullyConnected")
    assert len(assert_as_in_litert(graph, path).layers) == 1


@pytest.mark.parametrize(("padding", "size"), [(0, (8, 10)), (0, (7, 9)), (1, (9, 10))])
def test_a_transposed_convolution(path, padding, size):
    graph = RandomGraph(3, "float32")
    weights, bias, x = (
        graph.constant(graph.values((3, 3, 2, 2))),
        graph.constant(graph.values(3)),
        graph.start((1, 4, 5, 2)),
    )
    inputs = [graph.constant([1, *size, 3]), weights, x, bias]
    options = {"padding": padding, "strideH": 2, "strideW": 2}
    graph.add("TRANSPOSE_CONV", inputs, graph.tensor((1, *size, 3)), "TransposeConv", **options)
    assert_as_in_litert(graph, path)


@pytest.mark.parametrize(
    ("kind", "constants", "shape", "table", "options"),
    [
        ("GATHER", [[2, 0]], (1, 4, 1, 2), "Gather", {"axis": 3}),
        ("EXPAND_DIMS", [1], (1, 1, 4, 1, 3), None, {}),
        ("SQUEEZE", [], (1, 4, 3), "Squeeze", {"squeezeDims": [2]}),
        ("STRIDED_SLICE", [[0, 1], [0, 3], [1, 1]], (1, 4, 1, 2), "StridedSlice", {"ellipsisMask": 1}),
        ("STRIDED_SLICE", [[0, 0], [1, 0], [1, 1]], (1, 1, 4, 1, 3), "StridedSlice", {"newAxisMask": 2}),
        ("STRIDED_SLICE", [[0, 3], [1, 0], [1, -2]], (1, 2, 1, 3), "StridedSlice", {}),
        ("PADV2", [[[0, 0], [1, 0], [0, 2], [0, 0]], np.float32([7])], (1, 5, 3, 3), None, {}),
        ("DIV", [np.float32([2, 3, 4])], (1, 4, 1, 3), "Div", {}),
        *((kind, [], (1, 4, 1, 3), None, {}) for kind in ("ABS", "ELU", "EXP", "NEG", "RELU_N1_TO_1")),
    ],
)
def test_the_rarer_operators(path, kind, constants, shape, table, options):
    graph = RandomGraph(4, "float32")
    inputs = [graph.start((1, 4, 1, 3)), *map(graph.constant, constants)]
    graph.add(kind, inputs, graph.tensor(shape), table, **options)
    assert_as_in_litert(graph, path)


def test_input_shape_gives_a_convolutional_model_another_size(path):
    def model(side):
        graph = RandomGraph(5)
        graph.conv(graph.start((1, side, side, 2)))
        return graph

    inputs = model(11).feed()
    expected = run_in("micro", model(11).save(path), inputs)[0]
    network = load(model(8).save(path), input_shape=(1, 11, 11, 2))
    np.testing.assert_array_equal(file_codes(network, inputs)[network.outputs[0].name], expected)
    with pytest.raises(Macc9Error, match="1x2x11x11 does not fit the file's input of 1x8x8x2"):
        load(path, input_shape=(1, 2, 11, 11))


def test_input_shape_does_not_turn_space_into_a_batch(path):
    graph = Graph()
    graph.add("RESHAPE", [graph.input((1, 2, 2, 3)), graph.constant([-1, 12])], graph.tensor((1, 12)))
    assert load(graph.save(path), input_shape=(5, 2, 2, 3)).outputs[0].shape == (5, 12)
    with pytest.raises(Macc9Error, match=r"into a batch of 4\. --input-shape cannot change"):
        load(path, input_shape=(1, 4, 4, 3))


def test_tensors_without_a_name_of_their_own_are_called_by_index(path):
    graph = Graph()
    x = graph.input((1, 4), name="")
    for name in ("same", "same", "same_1"):
        x = graph.add("TANH", [x], graph.tensor((1, 4), name=name))
    network = load(graph.save(path))
    assert {*network.tensors, *network.parts} == {"tensor_0", "same_1_", "same_2", "same_1"}


def test_the_outputs_are_those_that_the_file_declares(path):
    graph = RandomGraph(6)
    first = graph.conv(graph.start())
    graph.graph.outputs = [graph.logistic(first), first]
    assert [layer.name for layer in load(graph.save(path)).outputs] == ["t4", "t3"]
