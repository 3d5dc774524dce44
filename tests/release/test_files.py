"""Dumps, snapshots, records and memory images of release 0.1.0 still open whole."""

import json
from pathlib import Path

import pytest

from macc9.golden import TrainingOptions, train
from macc9.sim.regression.journal import Journal
from support.command import macc9
from support.release import DUMPS, TRAINING_RUNS

pytestmark = pytest.mark.usefixtures("in_stored")


@pytest.mark.parametrize("name", DUMPS)
def test_a_stored_dump_matches_its_model_and_what_is_written_today(name):
    writer, model, options = DUMPS[name]
    layout = ["--layout", "hwc"] * (name == "some.npz")  # Only a folder records its layout.
    checked = macc9("check", *model.split(), "-i", "input.npy", "--dump", name, *layout, "--json")
    assert checked.status == 0, checked.stderr
    assert len(checked.json["layers"]) >= (2 if "--layers" in options else 7)
    assert macc9(writer, *model.split(), "-i", "input.npy", *options.split(), "-o", f"new-{name}").status == 0
    assert macc9("compare", name, f"new-{name}", "--atol", 0, "--rtol", 0).status == 0


@pytest.mark.parametrize("name", ["vectors", "float-vectors", "hex-folder/"])
def test_a_folder_keeps_its_files_and_their_values(name):
    writer, model, options = DUMPS[name]
    assert macc9(writer, *model.split(), "-i", "input.npy", *options.split(), "-o", "new/").status == 0
    for old in Path(name).rglob("*.*"):
        new = "new" / old.relative_to(name)
        assert new.exists()
        if old.suffix in (".hex", ".npy"):
            assert new.read_bytes() == old.read_bytes(), new


@pytest.mark.parametrize("name", TRAINING_RUNS)
def test_a_stopped_training_run_goes_on(name):
    model, weights, options = TRAINING_RUNS[name]
    result = train(model, weights, TrainingOptions(**options, output=name, resume=True))
    assert result.complete
    assert result.log.loss == pytest.approx(json.loads(Path(f"{name}.json").read_text()), rel=1e-4)


def test_a_regression_record_keeps_its_reports():
    _, *entries = map(json.loads, Path("record.jsonl").read_text().splitlines())
    assert len(entries) == 2
    with Journal.open(Path("record.jsonl")) as journal:
        assert journal.reports == {entry["key"]: entry["report"] for entry in entries}


def test_the_accelerators_image_is_the_same():
    """The header holds the build's signature, so an equal image also means that stored ones still run."""
    assert macc9("export", "small.m9", "-i", "input.npy", "--preset", "ecp5-85f", "-o", "new").status == 0
    (image,) = Path("board/accelerator").glob("*.bin")
    assert ("new" / image.relative_to("board")).read_bytes() == image.read_bytes()
