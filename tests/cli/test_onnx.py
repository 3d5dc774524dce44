"""ONNX models through the commands."""

from dataclasses import replace

import numpy as np
import pytest

from macc9.golden import load, run
from macc9.golden.checking.replay.editing import with_rounding
from macc9.golden.formats import Rounding
from macc9.golden.network import run_layers
from support.command import macc9
from support.onnx_cases import random_qonnx
from support.onnx_graphs import Graph, exact_oracle, node_outputs, on_x86, random_cnn, runtime


def files(graph, folder):
    np.save(folder / "x.npy", graph.feeds["x"])
    return graph.save(folder), "-i", folder / "x.npy"


def check(model, folder, tensors, *flags):
    np.savez(folder / "dump.npz", **tensors)
    return macc9("check", *model, "--dump", folder / "dump.npz", *flags)


def qdq():
    """A convolution with SiLU, and a pool."""
    g = Graph(1, 8, 12, 12)

    def both(x, name, scale, zero=0):
        codes = g.QuantizeLinear(x, scale, np.int8(zero), name=name)
        return g.DequantizeLinear(codes, scale, np.int8(zero), name=f"{name}_real")

    weights = g.DequantizeLinear(g.codes(np.int8, 6, 8, 3, 3), 0.003, np.int8(0))
    x = both(g.Conv(both(g.x, "input", 0.04), weights, pads=[1] * 4), "linear", 0.1)
    x = both(g.Mul(x, both(g.Sigmoid(x), "gate", 1 / 255, -128)), "silu", 0.05, -120)
    both(g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2]), "pool", 0.05, -120)
    return g


def signed_codes(graph):
    found = exact_oracle(graph.model(), graph.feeds)
    return {
        name: (x ^ np.uint8(128)).view(np.int8) if x.dtype == np.uint8 else x for name, x in found.items()
    }


def test_golden_writes_inner_tensors_as_codes_and_check_takes_the_runtimes(tmp_path):
    model, expected = files(qdq(), tmp_path), signed_codes(qdq())
    assert macc9("golden", *model, "--codes", "-o", tmp_path / "ours.npz").status == 0
    with np.load(tmp_path / "ours.npz") as ours:
        assert set(node_outputs(qdq().model())[1:]) <= set(ours)
        for name, codes in expected.items():
            np.testing.assert_array_equal(ours[name], codes, strict=True)
    assert check(model, tmp_path, expected).status == 0


@pytest.mark.parametrize("name", ["linear", "gate", "silu"])
@pytest.mark.parametrize("alone", [False, True])
def test_one_wrong_code_in_any_tensor_is_a_mismatch(name, alone, tmp_path):
    model, tensors = files(qdq(), tmp_path), signed_codes(qdq())
    tensors = {name: tensors[name]} if alone else tensors
    assert check(model, tmp_path, tensors).status == 0
    tensors[name][0, 1, 2, 3] ^= 1
    outcome = check(model, tmp_path, tensors)
    assert outcome.status == 1
    assert f"Layer {name}:" in outcome.stdout


def test_a_wrong_inner_tensor_is_blamed_before_a_later_layer(tmp_path):
    model, tensors = files(qdq(), tmp_path), signed_codes(qdq())
    outcome = check(model, tmp_path, {name: tensors[name] ^ np.int8(8) for name in ("linear", "pool")})
    assert "Layer linear:" in outcome.stdout
    assert "add --until linear" in outcome.stdout


def test_a_numbered_constant_in_a_dump_is_not_taken_for_a_layer(tmp_path):
    graph = qdq()
    graph.nodes[0].output[0] = graph.nodes[3].input[1] = "conv1"
    outcome = check(files(graph, tmp_path), tmp_path, signed_codes(graph) | {"conv1": np.zeros(3)})
    assert outcome.status == 0
    assert "Not read: 1 tensor that no layer computes" in outcome.stdout


def test_a_batch_is_dumped_and_checked_with_its_inner_tensors(tmp_path):
    model = files(graph := qdq(), tmp_path)
    np.save(model[2], graph.normal(3, 8, 12, 12))
    assert macc9("golden", *model, "--codes", "-o", f"{tmp_path}/dump/").status == 0
    assert macc9("check", *model, "--dump", tmp_path / "dump").status == 0


@on_x86
def test_codes_are_dumped_in_the_types_of_the_file_and_all_tensors_follow_unfused(tmp_path):
    graph = qdq()
    graph.Slice("pool_real", [0], [1], [2])
    model, tensors = files(graph, tmp_path), runtime(graph.model(), graph.feeds, node_outputs(graph.model()))
    macc9("golden", *model, "--dialect", "unfused", "--codes", "-o", tmp_path / "ours.npz")
    with np.load(tmp_path / "ours.npz") as ours:
        for name in node_outputs(graph.model())[1:]:
            np.testing.assert_array_equal(ours[name], tensors[name], strict=True, err_msg=name)
    gate = node_outputs(graph.model(), "Sigmoid")[0]
    tensors[gate] = np.nextafter(tensors[gate], 2)
    assert "All codes match, and only float" in check(model, tmp_path, tensors, "--dialect", "unfused").stdout


@pytest.mark.parametrize("second_table", [False, True])
def test_another_rounding_before_an_imported_table_is_named(second_table, tmp_path):
    graph = qdq()
    del graph.nodes[-3:]
    graph.QuantizeLinear(graph.Tanh("silu_real") if second_table else "silu_real", 0.05, np.int8(-120))
    network = load((model := files(graph, tmp_path))[0])

    def truncating(layer, arguments):
        operation = layer.operation
        if network.macs(layer):
            operation = replace(operation, steps=with_rounding(operation.steps, Rounding.FLOOR))
        return operation.forward(*arguments)

    tensors = {layer.name: codes for layer, codes in run_layers(network, graph.feeds, truncating)}
    assert "rounding, confirmed" in check(model, tmp_path, tensors).stdout


def test_decoded_tensors_stand_for_their_layers(tmp_path):
    model = files(qdq(), tmp_path)
    real = {name: x for name, x in run(load(model[0]), qdq().feeds).items() if name.endswith("_real")}
    outcome = check(model, tmp_path, real)
    assert outcome.status == 0
    assert "silu_real as silu" in outcome.stdout + outcome.stderr


def test_check_names_the_dialect_that_a_dump_follows(tmp_path):
    model = files(qdq(), tmp_path)
    assert macc9("golden", *model, "--dialect", "avx2", "-o", tmp_path / "avx2.npz").status == 0
    outcome = macc9("check", *model, "--dump", tmp_path / "avx2.npz")
    assert outcome.status == 1
    assert "--dialect avx2" in outcome.stdout


def test_a_float_dump_of_the_runtime_passes_with_the_stated_tolerance(tmp_path):
    graph = random_cnn(2)
    tensors = runtime(graph.model(), graph.feeds, node_outputs(graph.model()))
    assert check(files(graph, tmp_path), tmp_path, tensors, "--atol", "1e-3", "--rtol", "1e-4").status == 0


@pytest.mark.parametrize("format", ["int8", "ap_fixed<16,6>"])
@pytest.mark.parametrize("seed", range(4))
def test_a_float_model_is_quantised_saved_and_stays_near(seed, format, tmp_path):
    graph = random_cnn(seed)
    path, _, x = files(graph, tmp_path)
    assert (
        macc9("quantize", path, "--format", format, "--calibrate", x, "-o", tmp_path / "net.m9").status == 0
    )
    in_float, quantized = (run(load(one), graph.feeds) for one in (path, tmp_path / "net.m9"))
    logits = node_outputs(graph.model(), "Gemm")[0]
    assert np.abs(quantized[logits] - in_float[logits]).max() < 0.1 * np.abs(in_float[logits]).max()


@pytest.mark.slow
@pytest.mark.parametrize("format", ["float32", "int8"])
def test_a_float_model_runs_on_the_rtl(format, tmp_path):
    model = *files(random_cnn(4, blocks=2), tmp_path), "--format", format
    assert macc9("sim", *model, "--pes", "2", "-o", tmp_path / "rtl.npz").status == 0
    assert macc9("check", *model, "--dump", tmp_path / "rtl.npz").status == 0


def test_eval_scores_a_classifier(tmp_path):
    graph = random_cnn(1)
    images = graph.normal(8, 4, 14, 14)
    labels = [runtime(graph.model(), {"x": x[None]}).popitem()[1].argmax() for x in images]
    labels[0] = (labels[0] + 1) % 10
    np.savez(tmp_path / "set.npz", images=images, labels=labels)
    assert "87.50%" in macc9("eval", graph.save(tmp_path), "--data", tmp_path / "set.npz").stdout


@on_x86
@pytest.mark.parametrize("graph", [random_cnn(0), qdq(), random_qonnx(0), random_qonnx(1)], ids=range(4))
def test_every_command_takes_every_kind(graph, tmp_path):
    model, folder = files(graph, tmp_path), f"{tmp_path}/dump/"
    for arguments in (
        ("info", model[0]),
        ("time", model[0]),
        ("golden", *model, "-o", folder),
        ("check", *model, "--dump", folder),
        ("compare", folder, folder),
        ("export", *model, "-o", tmp_path / "vectors"),
    ):
        outcome = macc9(*arguments)
        assert outcome.status == 0, outcome


@pytest.mark.parametrize(
    ("dtype", "text", "expected"),
    [(np.float32, "1 -2.5\r\n", [1, -2.5]), (np.int8, "1 -2\n", [0.5, -1]), (np.int8, "1,-2.5\n", [1, -2.5])],
)
def test_an_input_in_a_text_holds_real_values_unless_it_can_be_codes(dtype, text, expected, tmp_path):
    g = Graph(1, 2, dtype=dtype)
    g.Identity(g.x if dtype is np.float32 else g.DequantizeLinear(g.x, 0.5), name="y")
    (tmp_path / "x.dat").write_text(text)
    assert macc9("golden", g.save(tmp_path), "-i", tmp_path / "x.dat", "-o", tmp_path / "y.npz").status == 0
    assert np.load(tmp_path / "y.npz")["y"].tolist() == [expected]


def test_input_shape_and_until(tmp_path):
    g = Graph("n", 3, "h", "w")
    g.Atan(g.Relu(g.x, name="kept"))
    path = g.save(tmp_path)
    assert "--until 'kept'" in macc9("info", path).stderr
    assert "--input-shape 1,3,640,640" in macc9("info", path, "--until", "kept").stderr
    for shape in ("1,3,5,7", "3x5x7", "[1, 3, 5, 7]"):
        assert "1 x 3 x 5 x 7" in macc9("info", path, "--until", "kept", "--input-shape", shape).stdout
    assert macc9("info", path, "--input-shape", "-1,3").status == 2
    np.save(tmp_path / "x.npy", np.ones((3, 5, 7), np.float32))
    assert (
        macc9("golden", path, "--until", "kept", "-i", tmp_path / "x.npy", "-o", tmp_path / "y.npz").status
        == 0
    )


def test_detect_finishes_a_dfl_head_from_the_last_convolutions(tmp_path):
    g = Graph(1, 3, 32, 32)
    maps = [g.Conv(g.x, g.normal(18, 3, 1, 1), strides=[stride] * 2) for stride in (8, 16, 32)]
    bins, classes = g.Split(
        g.Concat(*(g.Reshape(x, [1, 18, -1]) for x in maps), axis=2), [16, 2], axis=1, outputs=2
    )
    shares = g.Softmax(g.Transpose(g.Reshape(bins, [1, 4, 4, 21]), perm=[0, 2, 1, 3]), axis=1)
    boxes = g.Reshape(g.Conv(shares, np.float32([0, 8, 16, 24]).reshape(1, 4, 1, 1)), [1, 4, 21])
    g.Concat(boxes, g.Sigmoid(classes), axis=1)
    model = files(g, tmp_path)
    macc9("golden", *model, "--layers", ",".join(maps), "-o", tmp_path / "heads.npz")
    found = macc9("detect", *model, "--json").json
    assert found["detections"]
    assert macc9("detect", model[0], "--from-dump", tmp_path / "heads.npz", "--json").json == found
