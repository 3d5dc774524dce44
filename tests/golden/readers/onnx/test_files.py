"""Shapes left open, external data, and files that must be refused."""

import subprocess
import sys

import numpy as np
import pytest
from onnx import TensorProto

from macc9.golden import Macc9Error, load, run
from support.onnx_graphs import Graph, random_cnn
from support.paths import ROOT


def refused(graph, folder, **options):
    with pytest.raises(Macc9Error) as caught:
        graph.load(folder, **options)
    return str(caught.value)


def test_open_sizes_need_an_input_shape(tmp_path):
    g = Graph("batch", 3, "rows", "columns")
    g.Add(g.x, g.input("mask", ("batch", 1, "rows", "columns")))
    assert "(batch, 3, rows, columns)" in (message := refused(g, tmp_path))
    assert "--input-shape 1,3,640,640" in message
    assert [x.shape for x in g.load(tmp_path, input_shape=(2, 3, 5, 7)).inputs] == [
        (2, 3, 5, 7),
        (2, 1, 5, 7),
    ]
    assert g.load(tmp_path, input_shape=(3, 5, 7)).layers[0].shape == (1, 3, 5, 7)
    assert "it has 4 axes" in refused(g, tmp_path, input_shape=(5, 7))


def test_every_unsupported_node_is_listed_and_until_runs_the_part_before(tmp_path):
    g = Graph(1, 3, 8, 8)
    good = g.Relu(g.Conv(g.x, g.normal(4, 3, 1, 1), name="sums"), name="good")
    g.Where(g.Atan(g.add("acme_Warp", g.Atan(good, name="first")), name="second"), good, good, name="last")
    assert refused(g, tmp_path).splitlines()[1:] == [
        "  Atan: node 2 '/first', node 4 '/second'",
        "  acme.Warp: node 3 '/warp_t3'",
        "  Where (supported only on constants): node 5 '/last'",
        "To run the part before them, add --until 'good'",
    ]
    assert [layer.name for layer in g.load(tmp_path, until="good").layers] == ["good"]
    assert [layer.name for layer in g.load(tmp_path, until="/sums, good").outputs] == ["sums", "good"]
    assert "Did you mean good?" in refused(g, tmp_path, until="goood")


def test_nodes_may_stand_in_any_order_but_not_in_a_loop(tmp_path):
    graph = random_cnn(1)
    expected = run(graph.load(tmp_path), graph.feeds)
    graph.nodes.reverse()
    np.testing.assert_equal(run(graph.load(tmp_path), graph.feeds), expected)
    graph.nodes[-1].input[0] = graph.nodes[1].output[0]
    assert "has a loop" in refused(graph, tmp_path)


@pytest.fixture
def external(tmp_path):
    """Saves a model whose weights are in ``folder/weights.bin``, with entries of their place changed."""
    g = Graph(1, 2)
    g.Mul(g.x, np.float32([3, 4]))
    (folder := tmp_path / "folder").mkdir()
    for path in (folder / "weights.bin", tmp_path / "outside.bin"):
        path.write_bytes(np.float32([0, 3, 4]).tobytes())

    def save(**entries):
        model = g.model()
        (tensor,) = model.graph.initializer
        tensor.ClearField("raw_data")
        tensor.data_location = TensorProto.EXTERNAL
        for key, value in ({"location": "weights.bin", "offset": "4"} | entries).items():
            tensor.external_data.add(key=key, value=value)
        (folder / "model.onnx").write_bytes(model.SerializeToString())
        return folder / "model.onnx"

    return save


def test_external_data_are_read_only_inside_the_folder(external, tmp_path):
    assert run(load(external()), np.ones(2))["mul_t0"].tolist() == [[3, 4]]
    (tmp_path / "folder/link.bin").symlink_to(tmp_path / "outside.bin")
    for location in ("../outside.bin", "..\\outside.bin", str(tmp_path / "outside.bin"), "link.bin"):
        with pytest.raises(Macc9Error, match="outside the model's folder"):
            load(external(location=location))


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "gone.bin"}, "'gone.bin' is missing"),
        ({"location": ""}, "is missing"),
        ({"offset": "8"}, "has 12 bytes, but 16 are needed"),
        ({"offset": "-4"}, "is damaged"),
    ],
)
def test_damaged_external_data(entries, message, external):
    with pytest.raises(Macc9Error, match=message):
        load(external(**entries))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not an ONNX model"),
        (b"[net]\nwidth=416\n", "not an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (random_cnn(0).model().SerializeToString()[:3000], "cut short"),
    ],
    ids=["empty", "text", "pointer", "cut"],
)
def test_files_that_are_no_model(data, message, tmp_path):
    (tmp_path / "model.onnx").write_bytes(data)
    with pytest.raises(Macc9Error, match=message):
        load(tmp_path / "model.onnx")


def sharing(g):
    weights = g.ConstantOfShape([10**6, 3, 1, 1])
    for _ in range(1000):
        g.Mul(g.Conv(g.x, weights), 2.0)


def doubling(g):
    x = g.normal(1000)
    for _ in range(40):
        x = g.Concat(x, x, axis=0)
    g.Add(g.x, x)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (doubling, "passes the limit"),
        (sharing, "passes the limit"),
        (
            lambda g: g.Add(g.x, g.MaxPool(g.ConstantOfShape([1, 1, 2000, 2000]), kernel_shape=[999, 999])),
            "passes the limit",
        ),
        (
            lambda g: g.Add(g.x, g.MatMul(g.ConstantOfShape([1, 10**7]), g.ConstantOfShape([10**7, 1]))),
            "passes the limit",
        ),
        (lambda g: g.Add(g.x, g.ConstantOfShape([10**6, 10**6])), "passes the limit"),
        (lambda g: g.Add(g.x, g.Range(0.0, 1e12, 1.0)), "passes the limit"),
        (lambda g: g.Tile(g.x, [1, 10**4, 10**4, 1]), "at most 536,870,912 values"),
        (lambda g: g.Resize(g.x, None, [1.0, 1.0, 1e9, 1.0]), "a side must be"),
        (lambda g: g.Add(g.x, TensorProto(dims=[10**5] * 3, data_type=1)), "the limits are"),
        (lambda g: g.Add(g.x, TensorProto(dims=[10**8], data_type=1)), "do not fill its shape"),
        (
            lambda g: g.Conv(g.x, g.normal(4, 2, 3, 3), name="stem"),
            r"node 0 '/stem' \(Conv\): expected 2 input channels",
        ),
        (lambda g: g.Conv(g.x, g.Relu(g.x)), "must be a constant"),
        (lambda g: g.Reshape(g.x, [1, 100]), "cannot be reshaped to 1x100"),
        (lambda g: g.Relu("nothing"), "nothing produces it"),
        (lambda g: g.QuantizeLinear(g.x, 0.0), "positive and finite"),
    ],
)
def test_impossible_nodes(build, message, tmp_path):
    build(graph := Graph(1, 3, 8, 8))
    with pytest.raises(Macc9Error, match=message):
        graph.load(tmp_path)


def test_a_half_precision_model_runs_in_float32(tmp_path):
    g = Graph(1, 2, dtype=np.float16)
    g.Mul(g.x, np.float16([3, 4]))
    with pytest.warns(UserWarning, match="computed in float32"):
        assert run(g.load(tmp_path), np.ones(2))["mul_t0"].tolist() == [[3, 4]]


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
def test_damaged_files_load_or_are_refused_under_a_memory_cap(tmp_path):
    command = [sys.executable, "-m", "support.onnx_fuzzing", "0", "1500", tmp_path]
    done = subprocess.run(
        command, cwd=ROOT / "tests", capture_output=True, text=True, timeout=600, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert min(map(int, done.stdout.split()[::2])) > 100, done.stdout
