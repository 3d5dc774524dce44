import numpy as np
from PIL import Image

from support.command import macc9


def test_the_rtl_finds_the_objects_that_the_golden_model_finds(tmp_path):
    outcome = macc9("demo", "-o", tmp_path, "--json")
    assert (outcome.status, outcome.json["match"], len(outcome.json["host_layers"])) == (0, True, 1)
    arguments = tmp_path / "shapes.cfg", tmp_path / "shapes.weights", "-i", tmp_path / "scene.png"
    golden = macc9("detect", *arguments, "-o", tmp_path / "golden.png", "--json")
    assert len(outcome.json["detections"]) >= 3
    assert outcome.json["detections"] == golden.json["detections"]
    np.testing.assert_array_equal(Image.open(tmp_path / "boxes.png"), Image.open(tmp_path / "golden.png"))
    assert macc9("check", *arguments, "--dump", tmp_path / "check.txt").status == 0


def test_files_only_runs_nothing(tmp_path):
    assert macc9("demo", "--files-only", "-o", tmp_path).status == 0
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {"scene.png", "scenes", "shapes.cfg", "shapes.names", "shapes.weights"}


def test_an_edited_file_is_kept(tmp_path):
    command = "demo", "--files-only", "--scenes", 0, "-o", tmp_path
    macc9(*command)
    assert "warning" not in macc9(*command).stderr
    (tmp_path / "shapes.cfg").write_text("mine")
    outcome = macc9(*command)
    assert outcome.status == 0 and "shapes.cfg was changed" in outcome.stderr
    assert (tmp_path / "shapes.cfg").read_text() == "mine"
