"""What a solver or its net may say that the recorded runs leave out."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from macc9.golden import load
from macc9.golden.readers.caffe import read_binary_message, read_caffemodel
from support.command import macc9
from support.training import CAFFE_DATA, SOLVERS, case_file, refusal, train

PLAIN, START = (SOLVERS / "plain.prototxt").read_text(), SOLVERS / "plain_init.caffemodel"
PLAIN_LOSSES = case_file(SOLVERS / "sgd-plain")["expected"]["last_batch_loss"]
SETTINGS = 'lr_policy: "fixed" base_lr: 0.03 max_iter: 4 '
INPUT = 'layer { type: "Input" top: "data" input_param { shape { dim: 8 dim: 1 dim: 12 dim: 12 } } }\n'


def solver(text=SETTINGS, net=PLAIN):
    Path("net.prototxt").write_text(net)
    Path("solver.prototxt").write_text(f'net: "net.prototxt"\n{text}')
    return "solver.prototxt"


def dense(name, bottom, outputs=4, filler='type: "xavier"', more=""):
    settings = f"inner_product_param {{ num_output: {outputs} weight_filler {{ {filler} }} }}"
    blobs = f'bottom: "{bottom}" top: "{name}"'
    return f'layer {{ name: "{name}" type: "InnerProduct" {blobs} {settings} {more} }}\n'


def softmax(bottom):
    return f'layer {{ type: "Softmax" bottom: "{bottom}" top: "prob" }}\n'


def test_the_snapshot_prefix_names_the_files():
    found = train(solver(SETTINGS + 'snapshot: 3 snapshot_prefix: "runs/a"'), START, "--data", CAFFE_DATA)
    names = {path.name for path in Path("runs").glob("*_iter_*")}
    assert names == {f"a_iter_{i}.{kind}" for i in (3, 4) for kind in ("caffemodel", "solverstate")}
    assert Path(found["output"]).read_bytes() == Path("runs/a_iter_4.caffemodel").read_bytes()


def test_a_moved_solverstate_goes_on_from_its_place_in_the_data_to_max_iter():
    train(solver(), START, "--data", CAFFE_DATA, "--steps", 2, "-o", "first/a.caffemodel")
    shutil.move("first", "moved")
    found = train("solver.prototxt", "moved/a_iter_2.solverstate", "--data", CAFFE_DATA, "--steps", 4)
    assert found["loss"] == pytest.approx(PLAIN_LOSSES[2:4], rel=1e-4)


def test_no_snapshot_replaces_the_starting_weights():
    data = "--data", CAFFE_DATA
    train(solver(), START, *data, "-o", "a.caffemodel")
    message = refusal("solver.prototxt", "a_iter_4.caffemodel", *data, "-o", "a.caffemodel")
    assert "replaced by a snapshot of this run" in message
    more = "solver.prototxt", "a_iter_4.solverstate", *data, "--steps", 1
    assert "would overwrite an input" in refusal(*more, "-o", "a_iter_4.caffemodel")
    assert train(*more, "-o", "a.caffemodel")["first_step"] == 4


def with_second_loss(layer, kind="SoftmaxWithLoss", labels="other"):
    return PLAIN + f'{layer}\nlayer {{ name: "second" type: "{kind}" bottom: "ip" bottom: "{labels}" }}'


def test_labels_may_be_reshaped():
    net = with_second_loss('layer { type: "Flatten" bottom: "label" top: "other" }')
    found = train(solver(net=net), START, "--data", CAFFE_DATA, "--steps", 1)
    assert found["loss"] == pytest.approx([2 * PLAIN_LOSSES[0]], rel=1e-4)


@pytest.mark.parametrize(("kind", "key"), [("HDF5Data", "hdf5_data"), ("ImageData", "image_data")])
def test_each_data_layer_sets_the_batch(kind, key):
    net = f'layer {{ type: "{kind}" top: "data" top: "label" {key}_param {{ source: "a" batch_size: 8 }} }}\n'
    net += PLAIN[PLAIN.index('layer {\n  name: "conv1"') :]
    found = train(solver(net=net), START, "--data", CAFFE_DATA)
    assert found["loss"] == pytest.approx(PLAIN_LOSSES[:4], rel=1e-4)


def test_a_solverstate_of_another_rule_is_refused():
    state = SOLVERS / "adam/run_iter_30.solverstate"
    message = refusal(solver(), state, "--data", CAFFE_DATA)
    assert "run_iter_30.solverstate: expected 6 history blobs for Sgd on this net, found 12" in message


def test_a_net_inside_the_solver_as_windows_saves_it():
    text = f"{SETTINGS}\nsolver_type: SGD\nnet_param {{\n{PLAIN}}}\n"
    Path("inline.txt").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert train("inline.txt", START, "--data", CAFFE_DATA)["loss"] == pytest.approx(
        PLAIN_LOSSES[:4], rel=1e-4
    )


def test_a_deploy_net_learns_through_its_last_softmax():
    solver(net=INPUT + dense("ip", "data") + softmax("ip"))
    found = train("net.prototxt", "--data", CAFFE_DATA, "--steps", 40, "--rate", 0.01)
    assert found["loss"][-1] < found["loss"][0] / 5
    assert load("net.prototxt", found["output"]).has_weights


def test_shared_weights_get_the_sum_of_their_gradients():
    def step(first, second):
        net = INPUT + dense("in", "data") + dense("a", "in", 4, "value: .1", first)
        net += dense("b", "a", 4, "value: .1", second) + softmax("b")
        blobs = read_caffemodel(train(solver(net=net), "--data", CAFFE_DATA, "--steps", 1)["output"])
        return blobs["a"][0] - 0.1, blobs["b"][0] - 0.1

    apart, shared = step("", ""), step(*['param { name: "w" }'] * 2)
    np.testing.assert_allclose(shared, [sum(apart)] * 2, atol=1e-7)
    assert len(read_binary_message("solver_iter_1.solverstate", "SolverState").history) == 5


def test_euclidean_loss_with_a_weight():
    net = INPUT.replace('top: "data"', 'top: "data" top: "target"').replace("} } }", "} shape { dim: 8 } } }")
    net += dense("ip", "data", 1, "value: 0")
    net += 'layer { type: "EuclideanLoss" bottom: "ip" bottom: "target" top: "l2" loss_weight: 3 }'
    found = train(solver(net=net), "--data", CAFFE_DATA, "--steps", 1)
    targets = np.load(CAFFE_DATA)["train_label"][:8]
    assert found["loss"] == pytest.approx([3 * np.mean(targets**2) / 2])
    assert read_caffemodel(found["output"])["ip"][1] == pytest.approx([0.03 * 3 * targets.mean()])


@pytest.mark.parametrize(
    ("filler", "mean", "deviation"),
    [
        ("value: 0.5", 0.5, 0),
        ('type: "uniform" min: -1 max: 2', 0.5, 0.75**0.5),
        ('type: "gaussian" mean: 1 std: 2', 1, 2),
        ('type: "gaussian" sparse: 9', 0, 0.5),
        ('type: "xavier"', 0, 1 / 12),
        ('type: "xavier" variance_norm: FAN_OUT', 0, 1 / 6),
        ('type: "msra" variance_norm: AVERAGE', 0, (2 / 90) ** 0.5),
        ('type: "positive_unitball"', 1 / 144, 1 / 144 / 3**0.5),
    ],
)
def test_fillers(filler, mean, deviation):
    net = INPUT + dense("ip", "data", 36, filler) + softmax("ip")
    found = train(solver(net=net), "--data", CAFFE_DATA, "--steps", 1, "--rate", 0)
    weights, _ = read_caffemodel(found["output"])["ip"]
    assert (weights.mean(), weights.std()) == pytest.approx((mean, deviation), abs=0.06 * deviation)


def test_the_bilinear_filler_interpolates():
    settings = 'num_output: 1 kernel_size: 4 stride: 2 weight_filler { type: "bilinear" }'
    net = 'layer { name: "up" type: "Deconvolution" bottom: "data" top: "up" '
    net += f"convolution_param {{ {settings} }} }}"
    found = train(
        solver(net=INPUT + net + dense("ip", "up") + softmax("ip")), "--data", CAFFE_DATA, "--rate", 0
    )
    tent = [0.25, 0.75, 0.75, 0.25]
    np.testing.assert_array_equal(read_caffemodel(found["output"])["up"][0][0, 0], np.outer(tent, tent))


def test_a_renamed_layer_starts_from_its_filler():
    outcome = macc9(
        "train", solver(net=PLAIN.replace('name: "ip"', 'name: "new"')), START, "--data", CAFFE_DATA
    )
    assert outcome.status == 0
    assert "lacks 'new'" in outcome.stderr
    assert "'new' has no weight_filler" in outcome.stderr


def test_folders_of_classes_stand_in_for_a_database():
    for index, name in enumerate(["dark", "light"] * 3):
        Path("pictures", name).mkdir(parents=True, exist_ok=True)
        Image.new("L", (10, 10), 200 * (index % 2) + index).save(f"pictures/{name}/{index}.png")
    net = """
        layer { type: "Data" top: "data" top: "label" data_param { source: "lmdb" batch_size: 3 }
                transform_param { crop_size: 8 mirror: true mean_value: 100 scale: 0.01 } }
        layer { type: "SoftmaxWithLoss" bottom: "ip" bottom: "label" top: "loss" }
        layer { type: "Accuracy" bottom: "ip" bottom: "label" top: "accuracy" include { phase: TEST } }"""
    net = net.replace('layer { type: "Softmax', dense("ip", "data", 2) + 'layer { type: "Softmax')
    text = SETTINGS + "test_iter: 2 test_interval: 4 test_initialization: false"
    assert (
        "does not run without --test-data" in macc9("train", solver(text, net), "--data", "pictures").stderr
    )
    found = train("solver.prototxt", "--data", "pictures", "--test-data", "pictures")
    assert [(test["iter"], test["accuracy"]) for test in found["tests"]] == [(4, 1)]
    assert read_caffemodel(found["output"])["ip"][0].shape == (2, 64)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "base_lr: 1",
            "lr_policy: expected one of fixed, step, multistep, exp, inv, poly, sigmoid, found none",
        ),
        ('lr_policy: "step"', "stepsize: expected at least 1"),
        ('lr_policy: "fixed"', "max_iter: it is 0"),
        (SETTINGS + 'type: "Lion"', "type: expected one of SGD"),
        (SETTINGS + 'type: "AdaGrad" momentum: 0.9', "momentum: expected 0 with AdaGrad, found 0.9"),
        (SETTINGS + "iter_size: 0", "iter_size: expected a number of at least 1, found 0"),
        (SETTINGS + "weight_decay: nan", "weight_decay: expected a number of at least 0, found nan"),
        (SETTINGS + 'regularization_type: "L3"', "expected L1 or L2, found 'L3'"),
        (SETTINGS + 'train_net: "net.prototxt"', "found net and train_net"),
        (SETTINGS + 'test_net: "net.prototxt"', "expected a test_iter for each of 1 test nets"),
        (SETTINGS + "test_iter: 2", "test_interval of at least 1"),
        (SETTINGS + 'test_net: "gone" test_iter: 1 test_interval: 1', "the net 'gone' is not beside it"),
    ],
)
def test_bad_solvers(text, message):
    assert message in refusal(solver(text), START, "--data", CAFFE_DATA)


@pytest.mark.parametrize(
    ("net", "message"),
    [
        (PLAIN.replace("SoftmaxWithLoss", "MultiBoxLoss"), "layer 'loss': expected a loss among"),
        (INPUT + dense("ip", "data"), "or a last Softmax"),
        (INPUT + dense("ip", "data", filler='type: "he"') + softmax("ip"), "layer 'ip': expected a filler"),
        (INPUT + dense("ip", "data", more="loss_weight: 1") + softmax("ip"), "loss_weight only on a loss"),
        (INPUT + dense("ip", "data", 3) + softmax("ip"), "expected a class from 0 to 2, found 3"),
        (with_second_loss('layer { type: "Power" bottom: "label" top: "other" }'), "changed by the 'Power'"),
        (with_second_loss("").replace('top: "label"', 'top: "label" top: "other"'), "one blob of labels"),
        (with_second_loss("", "EuclideanLoss", "label"), "1 number(s) for loss and 4 number(s) for second"),
    ],
    ids=["loss", "no loss", "filler", "loss_weight", "classes", "changed labels", "two labels", "two truths"],
)
def test_bad_nets(net, message):
    assert message in refusal(solver(net=net), "--data", CAFFE_DATA)
