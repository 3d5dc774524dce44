"""The commands on a TFLite model: its names, its layout and its codes."""

import json

import numpy as np
import pytest
from PIL import Image

from macc9.golden import check, load, read_input, run
from macc9.golden.network import run_layers
from support.command import macc9
from support.tflite_files import Graph, run_in
from support.tflite_graphs import RandomGraph

LONG_NAME = "model/relu_1/Relu;model/batch_normalization_1/FusedBatchNormV3;model/conv2d_1/Conv2D"
MODEL = ("model.tflite", "-i", "x.npy")


@pytest.fixture
def graph(tmp_path, monkeypatch):
    """Pad, convolution, SiLU, three more convolutions and a classifier."""
    monkeypatch.chdir(tmp_path)
    graph = RandomGraph(12)
    graph.activation = lambda: {}
    graph.graph.inputs = [x] = [graph.tensor((1, 40, 36, 3), "int8", 1 / 255, -128, name="image")]
    widths = graph.constant([[0, 0], [0, 1], [0, 1], [0, 0]])
    x = graph.silu(graph.conv(graph.add("PAD", [x, widths], graph.like(x, (1, 41, 37, 3)), "Pad")))
    x = graph.conv(graph.depthwise(named := graph.conv(x)))
    graph.graph.tensors[named].name = LONG_NAME
    shape = (10, int(np.prod(graph.shape(x))))
    graph.weighted("FULLY_CONNECTED", "FullyConnected", x, shape, 0, (1, 10), {})
    graph.save(tmp_path / "model.tflite")
    np.save("x.npy", *graph.feed())
    return graph


def runtime_dump(graph, tmp_path, runtime="micro"):
    """Each tensor that an operator writes, by index."""
    graph.graph.outputs = indices = [operator.outputs[0] for operator in graph.graph.operators]
    values = run_in(runtime, graph.save(tmp_path / "all.tflite"), [np.load("x.npy")])
    return dict(zip(indices, values, strict=True))


def named(graph, dump):
    return {graph.graph.tensors[index].name: values for index, values in dump.items()}


def test_golden_writes_every_tensor_as_the_runtime_has_it(graph, tmp_path):
    assert macc9("golden", *MODEL, "--codes", "-o", "ours.npz").status == 0
    expected, ours = (
        named(graph, runtime_dump(graph, tmp_path)) | {"image": np.load("x.npy")},
        np.load("ours.npz"),
    )
    assert set(ours) == set(expected)
    for name, values in expected.items():
        np.testing.assert_array_equal(ours[name], values, name, strict=True)
    assert {name: x.shape for name, x in run(load("model.tflite"), ours["image"]).items()} == {
        name: x.shape for name, x in expected.items()
    }


def test_the_pad_and_silu_are_fused_into_the_convolution(graph):
    first = load("model.tflite").layers[0]
    assert [part.kind for part in first.parts] == ["pad", "convolutional", "activation"]
    assert (first.kind, first.operation.activation.name) == ("convolutional", "silu")


@pytest.mark.parametrize("spelling", ["name", "{}", "tensor_{}"])
@pytest.mark.parametrize("form", ["npz", "npy", "bin"])
def test_check_takes_a_dump_named_and_laid_out_as_in_the_file(graph, tmp_path, spelling, form):
    dump = runtime_dump(graph, tmp_path) | {0: np.load("x.npy")}
    arrays = named(graph, dump) if spelling == "name" else {spelling.format(i): x for i, x in dump.items()}

    def checked():
        if form == "npz":
            np.savez("theirs.npz", **arrays)
        (tmp_path / "theirs").mkdir(exist_ok=True)
        for name, values in arrays.items():
            path = tmp_path / "theirs" / f"{name.replace('/', '_')}.{form}"
            np.save(path.with_suffix(".npy"), values) if form == "npy" else values.tofile(path)
        outcome = macc9("check", *MODEL, "--dump", "theirs.npz" if form == "npz" else "theirs", "--json")
        assert outcome.status in (0, 1), outcome.stderr
        return outcome.json

    report = checked()
    assert report["match"] and not any(report["not_compared"].values())
    for values in (
        dump[min(dump, key=lambda index: index or 99)],
        dump[max(dump)],
    ):  # The pad, and the output.
        values.flat[3] ^= 16
        assert not checked()["match"]
        values.flat[3] ^= 16


@pytest.mark.parametrize(("runtime", "dialect"), [("opt", "litert-optimized"), ("xnn", "xnnpack")])
def test_check_names_the_runtime_that_a_dump_follows(graph, tmp_path, runtime, dialect):
    arrays = named(graph, runtime_dump(graph, tmp_path, runtime))
    np.savez("theirs.npz", **arrays)
    outcome = macc9("check", *MODEL, "--dump", "theirs.npz", "--json")
    assert (outcome.status, outcome.json["dialects"][0]) == (1, dialect)
    assert f"--dialect {dialect}" in outcome.json["verdict"]
    first = outcome.json["first_mismatch"]
    assert (first["cause"], first["confidence"], outcome.json["first_fault"]) == (
        "rounding",
        "confirmed",
        None,
    )
    assert macc9("check", *MODEL, "--dump", "theirs.npz", "--dialect", dialect).status == 0

    network = load("model.tflite")
    arrays[last := network.outputs[0].name] ^= 64
    result = check(network, np.load("x.npy"), {layer.name: arrays[layer.name] for layer in network.layers})
    assert (result.dialects[0], result.first_fault.name) == (dialect, last)


def test_the_weights_in_a_runtimes_dump_are_listed_as_not_read(graph, tmp_path):
    graph.graph.tensors[weights := graph.graph.operators[4].inputs[1]].name = f"{LONG_NAME}1"
    graph.save(tmp_path / "model.tflite")
    np.savez("theirs.npz", **named(graph, runtime_dump(graph, tmp_path) | {weights: np.zeros(3, np.int8)}))
    for label in ("model/relu_1/Relu", "1"):
        report = macc9("check", *MODEL, "--dump", "theirs.npz", "--at", f"{label}:0,1,1", "--json").json
        assert (report["match"], report["not_compared"]["unread"]) == (
            True,
            ["1 tensor that no layer computes (such as weights)"],
        )
        assert report["trace"]["layer"] == LONG_NAME


def test_the_advice_for_a_short_dump_can_be_pasted(graph, tmp_path):
    first = graph.graph.operators[3].outputs[0]
    graph.graph.tensors[first].name = "a;b c" * 20
    graph.save(tmp_path / "model.tflite")
    np.savez("theirs.npz", **{str(first): runtime_dump(graph, tmp_path)[first]})
    command = ("check", *MODEL, "--dump", "theirs.npz")
    advice = macc9(*command).stderr.split("give ")[-1].split()
    assert len(advice) == 2 and ";" not in advice[1]
    assert macc9(*command, *advice).status == 0


def test_one_scale_for_all_channels_and_a_moved_zero_point_are_named(graph):
    network, x = load("model.tflite"), np.load("x.npy")
    layer = next(one for one in network.layers[1:] if np.ptp(one.operation.tables()["multipliers"].values))
    values = {one.name: codes for one, codes in run_layers(network, x)}
    wrong = layer.operation
    for name in ("multipliers", "shifts"):
        wrong = wrong.with_table(name, np.full(wrong.filters, wrong.tables()[name].values[0]))
    for cause, codes in (
        ("scale", wrong.forward(values[layer.inputs[0]])),
        ("signedness", (values[layer.name].astype(int) + 128).astype(np.uint8)),
    ):
        row = check(network, x, {layer.name: layer.to_file_layout(codes)}).first_mismatch
        assert (row.cause, row.confidence) == (cause, "confirmed")


def test_a_fault_is_not_blamed_on_a_runtime(graph, tmp_path):
    arrays = named(graph, runtime_dump(graph, tmp_path))
    arrays[LONG_NAME][0, 2, 1, 0] ^= 1
    np.savez("theirs.npz", **arrays)
    report = macc9("check", *MODEL, "--dump", "theirs.npz", "--json").json
    assert (report["dialects"], report["first_mismatch"]["name"]) == ([], LONG_NAME)


def test_compare_takes_our_dump_beside_the_runtimes(graph, tmp_path):
    np.savez("theirs.npz", **named(graph, runtime_dump(graph, tmp_path)))
    for ours in ("ours.npz", "ours/"):
        macc9("golden", *MODEL, "--codes", "-o", ours)
        assert macc9("compare", ours, "theirs.npz").status == 0
        assert macc9("compare", ours, "theirs.npz", "--model", *MODEL).status == 0


def test_export_writes_the_files_weights_and_layout(graph, tmp_path):
    assert macc9("export", *MODEL, "--form", "npy", "-o", "vectors").status == 0
    files = json.loads((tmp_path / "vectors/manifest.json").read_text())["files"]
    own = {one["role"]: np.load(f"vectors/{one['file']}") for one in files if one["layer"] == LONG_NAME}
    np.testing.assert_array_equal(own["output"], named(graph, runtime_dump(graph, tmp_path))[LONG_NAME])
    (operator,) = (
        one for one in graph.graph.operators if graph.graph.tensors[one.outputs[0]].name == LONG_NAME
    )
    for role, index in (("weights", operator.inputs[1]), ("bias", operator.inputs[2])):
        assert own[role].tobytes() == graph.model.buffers[graph.graph.tensors[index].buffer].data.tobytes()
    assert macc9("check", *MODEL, "--dump", "vectors").status == 0


def test_tables_show_short_names_that_layers_takes(graph):
    for arguments in (("info", "model.tflite"), ("time", "model.tflite")):
        outcome = macc9(*arguments)
        assert outcome.status == 0 and "model/relu_1/Relu;... " in outcome.stdout
    assert macc9("info", "model.tflite", "--json").json["inputs"] == {"image": [1, 40, 36, 3]}
    for spelling in ("model/relu_1/Relu;...", "model/relu_1/Relu", LONG_NAME, "1"):
        assert macc9("golden", *MODEL, "--layers", spelling, "-o", "one.npz", "--json").json["layers"] == [
            LONG_NAME
        ]


def test_floats_are_real_values_and_a_pictures_bytes_span_the_codes(graph):
    network, codes = load("model.tflite"), np.load("x.npy")
    pixels = (codes.astype(int) + 128).astype(np.uint8)
    Image.fromarray(pixels[0]).save("x.png")
    expected = run(network, codes)
    for same in (pixels / 255, read_input("x.png", network), codes.astype(np.int64)[0]):
        np.testing.assert_equal(run(network, same), expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: (x.astype(int) + 128).astype(np.uint8), "If they are pixels, subtract 128"),
        (lambda x: x.transpose(0, 3, 1, 2), "it looks like CHW, so transpose it to HWC"),
    ],
)
def test_an_input_that_cannot_be_codes_is_refused(graph, change, message):
    np.save("x.npy", change(np.load("x.npy")))
    outcome = macc9("golden", *MODEL, "-o", "ours.npz")
    assert outcome.status == 2 and message in outcome.stderr


@pytest.mark.parametrize("dialect", ["micro", "xnn"])
def test_input_codes_of_a_float_input_are_those_of_its_quantiser(tmp_path, monkeypatch, dialect):
    monkeypatch.chdir(tmp_path)
    graph, codes = Graph(), np.arange(-128, 128).reshape(1, 4, 8, 8)
    graph.add("QUANTIZE", [graph.input(codes.shape)], graph.tensor(codes.shape, "int8", 0.37, 9))
    graph.save(tmp_path / "model.tflite")
    for values in (codes, codes.astype(float)):
        np.save("x.npy", values)
        outcome = macc9("golden", *MODEL, "--dialect", dialect, "--input-codes", "--codes", "-o", "ours.npz")
        assert outcome.status == 0, outcome.stderr
        np.testing.assert_array_equal(np.load("ours.npz")["t1"], codes)


def test_input_codes_for_a_model_of_our_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.cfg").write_text(
        "[net]\nwidth=4\nheight=4\nchannels=2\n[convolutional]\nactivation=linear\n"
    )
    codes, model = np.arange(32, dtype=np.int16).reshape(2, 4, 4), ("golden", "a.cfg", "--random-weights", 1)
    np.save("codes.npy", codes)
    np.save("real.npy", codes / 16)
    fixed = (*model, "--format", "ap_fixed<8,4>", "-i")
    macc9(*fixed, "real.npy", "-o", "real.npz")
    for flags, status in ((["--input-codes"], 0), ([], 1)):
        macc9(*fixed, "codes.npy", *flags, "-o", "codes.npz")
        assert macc9("compare", "real.npz", "codes.npz").status == status
    for arguments, message in (
        ((*fixed, "real.npy"), "needs a .npy file of whole numbers"),
        ((*model, "-i", "codes.npy"), "cannot be given as codes"),
        ((*model, "--format", "int8", "-i", "codes.npy"), "add --calibrate"),
    ):
        outcome = macc9(*arguments, "--input-codes", "-o", "no.npz")
        assert outcome.status == 2 and message in outcome.stderr


def test_a_float_model_takes_quantize_and_keeps_its_layout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graph = RandomGraph(3, "float32")
    graph.mean(graph.plus(graph.depthwise(graph.conv(graph.start()))))
    for number, values in enumerate(inputs := graph.feed()):
        np.save(f"x{number}.npy", values)
    given = [word for number in range(len(inputs)) for word in ("-i", f"x{number}.npy")]
    outcome = macc9("quantize", graph.save(tmp_path / "a.tflite"), "--format", "int16", *given, "-o", "a.m9")
    assert outcome.status == 0, outcome.stderr
    network, (expected,) = load("a.m9"), run_in("ref", tmp_path / "a.tflite", inputs)
    found = run(network, {one.name: x for one, x in zip(network.inputs, inputs, strict=True)})
    np.testing.assert_allclose(found[network.outputs[0].name], expected, atol=0.01)
