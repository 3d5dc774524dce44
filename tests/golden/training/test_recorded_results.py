"""Runs of the real Darknet and Caffe, repeated through the command line."""

import json
from pathlib import Path

import numpy as np
import pytest

from macc9.golden.readers.caffe import blob_values, messages, read_binary_message, read_caffemodel
from macc9.golden.readers.darknet.cfg import Option, Section
from macc9.golden.readers.darknet.weights import NEW_HEADER, read_header
from macc9.golden.training.caffe.recipe import read_schedule
from macc9.golden.training.caffe.solver import Solver
from macc9.golden.training.descent.schedules import darknet_schedule
from support.paths import DATA
from support.training import CAFFE_DATA, SOLVERS, case_file, darknet_case, train

RUNS = sorted(path.parent.name for path in SOLVERS.glob("*/case.json"))
DARKNET_POLICIES = case_file(DATA / "darknet" / "learning-rates")["policies"]
CAFFE_POLICIES = json.loads((SOLVERS / "lr_policies.json").read_text())["policies"]


def weights_in(path):
    return np.fromfile(path, "<f4", offset=NEW_HEADER.size)


@pytest.mark.parametrize("name", ["classifier", "region", "yolo", "yolov1"])
def test_darknet(name, tmp_path):
    folder = DATA / "darknet" / f"train-{name}"
    case, after = case_file(folder), folder / "after_8.weights"
    found = train(*darknet_case(folder, tmp_path), "--steps", 8, "-o", "out.weights")
    assert found["loss"] == pytest.approx(case["loss"], rel=case["compare"]["loss_rtol"])
    assert found["learning_rate"] == pytest.approx(case["learning_rate"], rel=1e-5)
    assert read_header("out.weights") == read_header(after)
    assert weights_in("out.weights") == pytest.approx(weights_in(after), abs=case["compare"]["weights_atol"])


@pytest.mark.filterwarnings("ignore:.*unknown policy")
@pytest.mark.parametrize("name", DARKNET_POLICIES)
def test_darknet_policy(name):
    options, expected = DARKNET_POLICIES[name]["options"], np.array(DARKNET_POLICIES[name]["rate"])
    net = Section("net.cfg", 1, "net", {key: Option(text, 1) for key, text in options.items()})
    rate = net.real("learning_rate", 0)
    schedule = darknet_schedule(net, rate)
    if options.get("policy") == "sigmoid":
        # Darknet's is 0 before the step. Ours is the curve's mirror image.
        step = net.integer("step", 0)
        assert not expected[:step].any()
        expected[:step] = rate - expected[2 * step : step : -1]
    assert [schedule(n - 1) for n in range(1, 41)] == pytest.approx(expected[1:], rel=1e-5)


@pytest.mark.parametrize("policy", CAFFE_POLICIES, ids=lambda policy: policy["solver"]["lr_policy"])
def test_caffe_policy(policy):
    schedule = read_schedule(Solver(Path(), messages.SolverParameter(**policy["solver"]), None))
    assert list(map(schedule, range(25))) == pytest.approx(policy["lr"], rel=2e-5)


def assert_caffe_run(name, weights, expected):
    folder = SOLVERS / name
    tolerance = case_file(folder)["tolerance"]
    found = train(folder / "solver.prototxt", folder / weights, "--data", CAFFE_DATA, "-o", "run.caffemodel")
    np.testing.assert_allclose(found["smoothed_loss"], expected["smoothed_loss"], **tolerance)
    np.testing.assert_allclose(found["learning_rate"], expected["lr"], rtol=2e-5)
    assert found["tests"] == [
        pytest.approx(test, rel=tolerance["rtol"]) for test in expected.get("tests", [])
    ]

    ours, theirs = read_caffemodel("run.caffemodel"), read_caffemodel(folder / "run_iter_30.caffemodel")
    assert list(ours) == list(theirs)
    pairs = [pair for layer in ours for pair in zip(ours[layer], theirs[layer], strict=True)]
    ours, theirs = (
        read_binary_message(at / "run_iter_30.solverstate", "SolverState") for at in (Path(), folder)
    )
    for field in ("iter", "current_step", "learned_net"):
        assert getattr(ours, field) == getattr(theirs, field)
    pairs += zip(map(blob_values, ours.history), map(blob_values, theirs.history), strict=True)
    for blob, wanted in pairs:
        np.testing.assert_allclose(blob, wanted, **tolerance, strict=True)


def test_every_caffe_run_is_here():
    assert len(RUNS) == 17


@pytest.mark.parametrize("name", RUNS)
def test_caffe(name):
    case = case_file(SOLVERS / name)
    assert_caffe_run(name, case["initial_weights"], case["expected"])


@pytest.mark.parametrize("name", ["resume-sgd", "resume-adam"])
def test_caffe_from_its_own_snapshot(name):
    resume = case_file(SOLVERS / name)["resume"]
    assert_caffe_run(name, resume["state"], resume["expected"])
