"""A damaged or oversized file gives a network that runs, or one clear error."""

import os
import subprocess
import sys

import pytest

from macc9.golden import Macc9Error, load
from support.paths import ROOT
from support.tflite_files import Graph
from support.tflite_graphs import chain


@pytest.mark.parametrize("count", [300, pytest.param(4000, marks=pytest.mark.slow)])
def test_fuzzing_under_a_memory_cap(tmp_path, count):
    command = [sys.executable, "-m", "support.tflite_fuzz", tmp_path, str(count), str(count)]
    environment = {**os.environ, "MACC9_KERNELS": "never", "OPENBLAS_NUM_THREADS": "1"}
    outcome = subprocess.run(command, cwd=ROOT / "tests", env=environment, capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stderr
    assert 0 < int(outcome.stdout) < count


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: b"", "not a TFLite model"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "not a TFLite model"),
        (lambda data: data[: len(data) // 2], "damaged or cut short"),
    ],
)
def test_what_is_not_a_whole_model_is_refused(tmp_path, change, message):
    path = chain(0).save(tmp_path / "a.tflite")
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(Macc9Error, match=f"a.tflite: .*{message}"):
        load(path)


def test_a_vast_tensor_is_refused(tmp_path):
    graph, shape = Graph(), (1, 100_000, 100_000, 3)
    graph.add("RELU", [graph.input(shape)], graph.tensor(shape))
    with pytest.raises(Macc9Error, match="at most 536,870,912 values"):
        load(graph.save(tmp_path / "a.tflite"))


def test_a_vast_file_is_refused_before_it_is_read(tmp_path):
    path = chain(0).save(tmp_path / "a.tflite")
    os.truncate(path, 3 << 30)
    with pytest.raises(Macc9Error, match="larger than the limit of 2 GB"):
        load(path)
