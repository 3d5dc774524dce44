"""Snapshots, resuming and divergence."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from macc9.golden import Macc9Error
from macc9.golden.demo import write_files
from macc9.golden.quantization import Settings
from macc9.golden.readers.darknet.weights import read_header
from macc9.golden.training import DivergenceError, Monitor, TrainingOptions, train
from macc9.golden.training.snapshots import read_snapshot
from support.paths import DATA
from support.training import CAFFE_DATA, SOLVERS, small_cfg, small_data

STORED = DATA / "version-1.snapshot"


class Killed(Exception):
    pass


class Stopper(Monitor):
    """Stops a run after so many steps as Ctrl-C does, or else with no chance of a snapshot."""

    def __init__(self, steps, *, kill=False):
        self.steps, self.kill, self.notes = steps, kill, []

    def note(self, text):
        self.notes.append(text)

    def step(self, log, steps):
        if self.kill and len(log.loss) == self.steps:
            raise Killed
        return len(log.loss) == self.steps


def detector():
    """With shuffling, augmentation, dropout, batch norm and Adam."""
    write_files("demo", scenes=5)
    text = Path("demo/shapes.cfg").read_text().replace("=128", "=32").replace("batch=16", "batch=4")
    Path("net.cfg").write_text(text.replace("[maxpool]", "[dropout]\nprobability=.2\n[maxpool]", 1))
    return "net.cfg", None, TrainingOptions(data="demo/scenes", steps=7)


def solver():
    options = TrainingOptions(data=CAFFE_DATA, steps=21)
    return SOLVERS / "batchnorm/solver.prototxt", SOLVERS / "bn_init.caffemodel", options


def fine_tuning():
    options = TrainingOptions(data=small_data(), steps=7, output="float.weights")
    train(small_cfg(), None, options)
    return "small.cfg", "float.weights", replace(options, quantization=Settings(format="int6"))


@pytest.mark.parametrize("kill", [False, True], ids=["stopped", "killed"])
@pytest.mark.parametrize("run", [detector, solver, fine_tuning])
def test_the_same_command_ends_as_an_unbroken_run(run, kill):
    model, weights, options = run()
    whole = train(model, weights, replace(options, output="whole"))
    options = replace(options, output="broken", snapshot_every=3)
    if kill:
        with pytest.raises(Killed):
            train(model, weights, options, Stopper(5, kill=True))
    else:
        assert not train(model, weights, options, Stopper(5)).complete
    watcher = Stopper(None)
    resumed = train(model, weights, options, watcher)
    assert f"Resuming after step {resumed.log.first_step + (3 if kill else 5)}," in watcher.notes[0]
    assert resumed.complete
    assert resumed.log == whole.log
    assert resumed.output.read_bytes() == whole.output.read_bytes()


@pytest.fixture
def options():
    return TrainingOptions(data=small_data(), steps=6, output="out.weights")


@pytest.mark.parametrize("output", ["out.weights", "more.weights"])
def test_weights_go_on_with_the_momentum_of_their_snapshot(options, output):
    whole = train(small_cfg(), None, replace(options, output="whole.weights"))
    train("small.cfg", None, options, Stopper(2))
    rest = train("small.cfg", "out.weights", replace(options, steps=4, output=output))
    assert rest.log.first_step == 2
    assert rest.output.read_bytes() == whole.output.read_bytes()


def test_the_same_command_resumes_a_run_in_place(options):
    train(small_cfg(), None, options)
    whole = train("small.cfg", "out.weights", replace(options, output="whole.weights"))
    train("small.cfg", "out.weights", options, Stopper(2))
    assert train("small.cfg", "out.weights", options).output.read_bytes() == whole.output.read_bytes()


def test_an_unfinished_run_may_get_another_end(options):
    whole = train(small_cfg(), None, replace(options, output="whole.weights"))
    train("small.cfg", None, replace(options, steps=1000), Stopper(3))
    with pytest.raises(Macc9Error, match="already holds 3 steps, more than the 2"):
        train("small.cfg", None, replace(options, steps=2))
    watcher = Stopper(None)
    assert train("small.cfg", None, options, watcher).output.read_bytes() == whole.output.read_bytes()
    assert watcher.notes[0].startswith("Resuming after step 3")


def test_the_snapshot_of_other_weights_is_passed_over(options):
    train(small_cfg(), None, options)
    train("small.cfg", None, replace(options, seed=1, output="other.weights"))
    shutil.copy("other.weights", "out.weights")
    found = train("small.cfg", "out.weights", replace(options, output="a.weights"))
    Path("out.weights.snapshot").unlink()
    assert found.log == train("small.cfg", "out.weights", replace(options, output="b.weights")).log


@pytest.mark.parametrize("resume", [False, True])
def test_another_command_must_say_what_becomes_of_an_unfinished_run(options, resume):
    train(small_cfg(), None, options, Stopper(2))
    with pytest.raises(Macc9Error, match="holds 2 steps of an unfinished run"):
        train("small.cfg", None, replace(options, rate=0.02))
    rates = train("small.cfg", None, replace(options, rate=0.02, resume=resume)).log.learning_rate
    assert rates == ([0.05] * 2 + [0.02] * 4 if resume else [0.02] * 6)


def test_a_finished_run_starts_again_or_goes_further(options):
    first, watcher = train(small_cfg(), None, options), Stopper(None)
    assert train("small.cfg", None, options, watcher).log == first.log
    assert not watcher.notes[0].startswith("Resuming")
    assert train("small.cfg", None, replace(options, resume=True)).log == first.log
    assert train("small.cfg", None, replace(options, resume=True, steps=8)).log.loss[:-2] == first.log.loss


def test_resuming_needs_a_snapshot_of_this_network(options):
    with pytest.raises(Macc9Error, match="no snapshot to resume from"):
        train(small_cfg(), None, replace(options, resume=True))
    train("small.cfg", None, options)
    with pytest.raises(Macc9Error, match="of another network or update rule"):
        train(small_cfg("adam=1"), None, replace(options, resume=True))


def test_divergence_leaves_the_last_good_snapshot(options):
    cfg = small_cfg("policy=steps\nsteps=6\nscales=1e9")
    with pytest.raises(DivergenceError, match=r"diverged .* out\.weights holds step 4\."):
        train(cfg, None, replace(options, steps=9, snapshot_every=2))
    good = train(cfg, None, replace(options, steps=4, output="good.weights"))
    assert Path("out.weights").read_bytes() == good.output.read_bytes()


@pytest.mark.parametrize("rate", [1e6, 1e38])
def test_divergence_in_the_last_step_writes_no_weights(rate):
    """Caffe's loss has a ceiling, at which a diverged net would go on for ever."""
    options = TrainingOptions(data=CAFFE_DATA, steps=1, rate=rate, output="out.caffemodel")
    with pytest.raises(DivergenceError, match="no weights were written"):
        train(SOLVERS / "sgd-mults/solver.prototxt", SOLVERS / "plain_init.caffemodel", options)
    assert not list(Path().iterdir())


def test_clear_counts_from_zero(options):
    train(small_cfg(), None, options)
    assert train("small.cfg", "out.weights", replace(options, clear=True)).log.first_step == 0
    assert read_header("out.weights").seen == 6 * 4


def test_a_snapshot_of_version_1_still_resumes(options):
    shutil.copy(STORED, "out.weights.snapshot")
    found = train(small_cfg(), None, replace(options, resume=True))
    assert found.log.loss == pytest.approx(train("small.cfg", None, options).log.loss, rel=1e-4)


def test_a_newer_snapshot_is_refused():
    np.savez("new.npz", header=np.frombuffer(json.dumps({"version": 2}).encode(), np.uint8))
    with pytest.raises(Macc9Error, match="found version 2; it needs a newer macc9"):
        read_snapshot(Path("new.npz"))


@pytest.mark.parametrize("length", [0, 10, 900, -30])
def test_a_cut_snapshot_is_refused(length):
    Path("cut").write_bytes(STORED.read_bytes()[:length])
    with pytest.raises(Macc9Error, match="cut is not a snapshot of macc9 train"):
        read_snapshot(Path("cut"))


def test_by_default_a_killed_run_loses_at_most_100_steps(options):
    with pytest.raises(Killed):
        train(small_cfg(), None, replace(options, steps=300), Stopper(110, kill=True))
    assert read_snapshot(Path("out.weights.snapshot")).state.updates >= 10
