"""Fine-tuning in the hardware's arithmetic."""

from pathlib import Path

import numpy as np
import pytest

from macc9.golden import load, run
from macc9.golden.demo import write_files
from macc9.golden.formats import Encoding, parse_arithmetic
from macc9.golden.layers import Activation
from macc9.golden.network import Input, Layer
from macc9.golden.network.operation import Training
from macc9.golden.training.descent.straight_through import StraightThrough
from support.command import macc9
from support.training import CAFFE_DATA, SOLVERS, refusal, small_cfg, small_data, train


@pytest.fixture
def model():
    cfg = small_cfg("batch=10", first="batch_normalize=1")
    return cfg, train(cfg, "--data", small_data(), "--steps", 2)["output"]


@pytest.mark.parametrize(
    "options",
    [
        ("--format", "int4", "--calibrate", "small.npz"),
        ("--format", "int8", "--calibrate", "small.npz", "--requantize", "shift", "--layer", "2=int5"),
        ("--format", "ap_fixed<8,4,AP_RND,AP_SAT>", "--acc-format", "ap_fixed<16,8>"),
    ],
    ids=["int4", "shifts", "ap_fixed"],
)
def test_it_starts_as_quantize_ends_and_its_loss_is_that_of_the_m9(model, options):
    assert macc9("quantize", *model, *options, "-o", "plain.m9").status == 0
    still = train(*model, *options, "--data", "small.npz", "--steps", 1, "--rate", 0)
    data = np.load("small.npz")
    plain, ours = (run(load(path), data["images"]) for path in ("plain.m9", still["output"]))
    for name, values in plain.items():
        np.testing.assert_array_equal(ours[name], values)
    chances = plain["layer_03"][np.arange(10), data["labels"]]
    assert still["loss"] == pytest.approx([-np.log(chances).mean()], rel=1e-5)
    tuned = train(*model, *options, "--data", "small.npz", "--steps", 25, "--rate", 0.05)
    assert tuned["loss"][-1] < still["loss"][0] / 2


def test_no_gradient_pushes_a_value_further_out_of_range():
    tensor = Input(name="x", shape=(1, 6))
    encoding = Encoding(parse_arithmetic("int4").data, (1.0,))
    layer = Layer(name="y", shape=(1, 6), encoding=encoding, index=0, operation=Activation(), inputs=("x",))
    x, gradient = np.float32([[-9, -9, 3, 3, 8, 8]]), np.float32([[1, -1, 1, -1, 1, -1]])
    traced = StraightThrough(Activation(), layer, (tensor,)).trace(Training(np.random.default_rng()), x)
    assert traced.backward(gradient).first.tolist() == [[0, -1, 1, -1, 1, 0]]


def test_a_caffe_net_is_fused_as_the_hardware_runs_it():
    weights = SOLVERS / "batchnorm/run_iter_30.caffemodel"
    found = train(
        SOLVERS / "batchnorm/solver.prototxt",
        weights,
        "--data",
        CAFFE_DATA,
        "--format",
        "int4",
        "--steps",
        30,
    )
    kinds = [layer.kind for layer in load(found["output"]).layers]
    assert kinds == ["convolutional", "convolutional", "shortcut", "maxpool", "connected"]
    assert sum(found["loss"][-5:]) < sum(found["loss"][:5])


def test_a_frozen_layer_keeps_its_codes():
    model = SOLVERS / "sgd-mults/solver.prototxt", SOLVERS / "plain_init.caffemodel"
    before, after = (
        load(train(*model, "--data", CAFFE_DATA, "--format", "int8", "--steps", 2, "--rate", rate)["output"])
        for rate in (0, 0.1)
    )
    same = [np.array_equal(*(one.layers[i].operation.weights for one in (before, after))) for i in (0, 2)]
    assert same == [True, False]


def test_a_solvers_layers_take_overrides():
    Path("layers.txt").write_text("conv1=int5\nconv2=int6\n")
    model = SOLVERS / "sgd-plain/solver.prototxt", SOLVERS / "plain_init.caffemodel", "--data", CAFFE_DATA
    formats = "--format", "int8", "--layer-file", "layers.txt", "--layer", "conv2=int4"
    first, _, second, *_ = load(train(*model, *formats, "--steps", 1)["output"]).layers
    assert [layer.encoding.format.highest for layer in (first, second)] == [15, 7]
    assert "need a format" in refusal(*model, "--layer-file", "layers.txt")


def test_a_target_between_two_codes_is_not_chased_across_their_edge():
    cfg = small_cfg("batch=10", layers="[connected]\noutput=1\nactivation=linear\n[cost]")
    np.savez("level.npz", images=np.load(small_data())["images"], truth=np.full(10, 0.2))
    data = "--data", "level.npz", "--steps", 60
    whole_numbers = "--format", "ap_fixed<8,4,AP_RND,AP_SAT>", "--layer", "0:data=ap_fixed<4,4,AP_RND,AP_SAT>"
    losses = train(
        cfg,
        train(cfg, *data)["output"],
        *data,
        *whole_numbers,
        "--acc-format",
        "ap_fixed<16,8>",
        "--rate",
        0.1,
    )["loss"]
    assert losses[-30:] == pytest.approx([0.2**2] * 30)


def test_what_it_refuses(model):
    data = "--data", "small.npz"
    assert "from trained WEIGHTS" in refusal(model[0], *data, "--format", "int8")
    assert "expected .m9 as the output" in refusal(*model, *data, "--format", "int8", "-o", "a.weights")
    assert "expected .weights as the output" in refusal(*model, *data, "-o", "a.m9")
    assert "expected .m9 as the output" in refusal(*model, *data, "--format", "int8", "-o", "a.cfg")
    assert "need a format" in refusal(*model, *data, "--symmetric")
    assert "cannot be trained" in refusal(*model, *data, "--format", "yolo2_light-int8")
    quantized = train(*model, *data, "--format", "int8", "--steps", 1)["output"]
    assert "already quantised" in refusal(quantized, *data)


@pytest.mark.slow
def test_the_detector_wins_back_half_of_what_int4_loses():
    write_files("unseen", scenes=60)
    write_files(".", scenes=64, seed=1)
    # With multipliers, int4 loses too little to measure on so few scenes.
    model = "shapes.cfg", "shapes.weights"
    int4 = "--format", "int4", "--requantize", "shift", "--calibrate", "scenes"
    assert macc9("quantize", *model, *int4, "-o", "plain.m9").status == 0
    train(*model, *int4, "--data", "scenes", "--steps", 50, "-o", "tuned.m9")
    whole, plain, tuned = (
        macc9("eval", *arguments, "--data", "unseen/scenes", "--json").json["map50"]
        for arguments in (model, ("plain.m9",), ("tuned.m9",))
    )
    assert tuned - plain > (whole - plain) / 2 > 0.02
