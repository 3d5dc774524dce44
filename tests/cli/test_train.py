import csv
import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from macc9.golden.readers.darknet.weights import read_header
from support.command import macc9
from support.paths import DATA
from support.training import CAFFE_DATA, SOLVERS, darknet_case, refusal, small_cfg, small_data, train


@pytest.fixture(autouse=True)
def in_a_scratch_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def test_darknets_lines_and_the_loss_curve(tmp_path):
    outcome = macc9(
        "train", *darknet_case(DATA / "darknet/train-region", tmp_path), "--steps", 2, "-o", "a/b.weights"
    )
    assert outcome.status == 0
    assert len(re.findall(r"(?m)^Region Avg IOU: .* Avg Recall: [\d.]+,  count: \d+$", outcome.stderr)) == 4
    assert re.search(
        r"(?m)^3199: 27\.78\d+, 29\.90\d+ avg, 0\.001000 rate, [\d.]+ seconds, 12796 images$", outcome.stderr
    )
    rows = list(csv.DictReader(Path("a/b.weights.loss.csv").read_text().splitlines()))
    assert [(row["step"], round(float(row["loss"]), 2)) for row in rows] == [("3198", 30.14), ("3199", 27.78)]
    with Image.open("a/b.weights.loss.png") as curve:
        assert curve.size == (800, 500)


@pytest.mark.parametrize("quiet", [False, True])
def test_caffes_lines(quiet):
    model = SOLVERS / "batchnorm/solver.prototxt", SOLVERS / "bn_init.caffemodel"
    outcome = macc9("train", *model, "--data", CAFFE_DATA, "--steps", 1, *["--quiet"] * quiet)
    assert ("Iteration 0, loss = 1.6450" in outcome.stderr) != quiet
    assert ("accuracy = 0.3" in outcome.stderr) != quiet


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_writes_a_snapshot_and_ends_the_run(name):
    arguments = [small_cfg(), "--data", small_data(), "-o", "out.weights", "--snapshot-every", 10**6]
    command = [
        sys.executable,
        "-m",
        "macc9.cli",
        "train",
        *map(str, arguments),
        "--steps",
        "1000000",
        "--json",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert any(" avg, " in line for line in process.stderr)
        process.send_signal(getattr(signal, name))
        stdout, stderr = process.communicate()
    stopped = json.loads(stdout)
    assert (process.returncode, stopped["complete"]) == (2, False)
    assert f"interrupted after step {stopped['steps']}" in stderr
    assert read_header("out.weights").seen == 4 * stopped["steps"]
    assert train(*arguments, "--resume", "--steps", stopped["steps"] + 1)["loss"][:-1] == stopped["loss"]


def test_no_input_is_overwritten():
    start = small_cfg(), "--data", small_data(), "--steps", 1
    Path("theirs.weights").write_bytes(Path(train(*start)["output"]).read_bytes())
    assert "would overwrite an input" in refusal(*start, "theirs.weights", "-o", "theirs.weights")
    assert "expected .weights as the output" in refusal(*start, "-o", "other.cfg")
    assert "is a folder" in refusal(*start, "-o", ".")


def test_options_that_do_not_fit_the_model():
    darknet, caffe = (
        (small_cfg(), "--data", small_data()),
        (SOLVERS / "adam/solver.prototxt", "--data", CAFFE_DATA),
    )
    assert "expected .weights as the starting weights" in refusal(*darknet, SOLVERS / "bn_init.caffemodel")
    assert "has no test net" in refusal(*darknet, "--test-data", "small.npz")
    assert "rate: expected a finite number" in refusal(*darknet, "--rate", "nan")
    assert "expected .caffemodel as the output" in refusal(*caffe, "-o", "a.solverstate")
    assert "has no dialect" in refusal(*caffe, "--dialect", "darknet")
    assert "Add test_iter and test_interval" in refusal(*caffe, "--test-data", CAFFE_DATA)
