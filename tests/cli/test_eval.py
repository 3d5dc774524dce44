import numpy as np
import pytest
from PIL import Image

from support.cases import CASES, read_json
from support.command import macc9

MODEL = [CASES / "yolov3-mini/net.cfg", CASES / "yolov3-mini/net.weights"]


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    """Noise, labelled with the float model's own best boxes; and other noise to calibrate on."""
    folder, random = tmp_path_factory.mktemp("scenes"), np.random.default_rng(1)
    for name in ("scored/a.png", "scored/b.png", "other/c.png"):
        (folder / name).parent.mkdir(exist_ok=True)
        Image.fromarray(random.integers(0, 256, (40, 50, 3), np.uint8)).save(folder / name)
    found = {
        image: macc9("detect", *MODEL, "-i", image, "--thresh", 0.005, "--nms", 0.45, "--json").json[
            "detections"
        ]
        for image in (folder / "scored").iterdir()
    }
    for image, objects in found.items():
        rows = [f"{one['class']} {' '.join(map(str, one['box']))}" for one in objects if max(one["box"]) < 1]
        image.with_suffix(".txt").write_text("\n".join(rows))
    return folder


def test_float_stands_beside_fixed(scenes):
    alone = macc9("eval", *MODEL, "--data", scenes / "scored", "--json")
    assert alone.json["images"] == 2 and "float" not in alone.json and "a small sample" in alone.stderr
    options = ["--data", scenes / "scored", "--format", "int4", "--calibrate", scenes / "other"]
    both = macc9("eval", *MODEL, *options, "--json").json
    assert both["float"]["map50"] == alone.json["map50"] > both["map50"] > 0
    table = macc9("eval", *MODEL, *options, "--by-class").stdout.splitlines()
    assert table[0].split() == ["float32", "int4", "change"]
    assert table[1].split()[:3] == ["mAP50", f"{alone.json['map50']:.2%}", f"{both['map50']:.2%}"]
    assert table[-1].startswith("AP50 ")


@pytest.mark.parametrize("reading", [[], ["--resize", "letterbox"], ["--dialect", "alexeyab"]], ids=str)
def test_a_stored_model_scores_as_the_one_made_on_the_way(scenes, tmp_path, reading):
    options, data = (
        ["--format", "int6", "--calibrate", scenes / "other", *reading],
        ["--data", scenes / "scored", "--json"],
    )
    macc9("quantize", *MODEL, *options, "-o", tmp_path / "a.m9")
    stored = macc9("eval", tmp_path / "a.m9", "--float", *MODEL, *data).json
    assert stored == macc9("eval", *MODEL, *options, *data).json


def test_a_data_file_names_the_list(scenes, tmp_path):
    (tmp_path / "obj.data").write_text("train = missing.txt\nvalid = valid.txt\n")
    (tmp_path / "valid.txt").write_text(f"{scenes}/scored/a.png\n")
    assert macc9("eval", *MODEL, "--data", tmp_path / "obj.data", "--json").json["images"] == 1


def test_the_scored_images_never_calibrate_unasked(scenes, tmp_path):
    command = ["eval", *MODEL, "--data", scenes / "scored", "--format", "int8"]
    refused = macc9(*command)
    assert refused.status == 2 and "Add --calibrate IMAGES" in refused.stderr
    assert "look too good" in macc9(*command, "--calibrate", scenes / "scored/a.png").stderr
    for image, flatters in (("scored/b.png", True), ("other/c.png", False)):
        (tmp_path / "list.txt").write_text(f"{scenes / image}\n")
        assert ("look too good" in macc9(*command, "--calibrate", tmp_path / "list.txt").stderr) == flatters


@pytest.mark.parametrize(
    ("text", "message"),
    [("0 0.5 0.5 0.1", "a.txt, line 1: expected five numbers"), ("", "at least one labelled object")],
)
def test_bad_labels_are_refused(tmp_path, text, message):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")
    (tmp_path / "a.txt").write_text(text)
    outcome = macc9("eval", *MODEL, "--data", tmp_path)
    assert (outcome.status, outcome.stdout) == (2, "") and message in outcome.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "format", "most_lost"),
    [
        ("yolo-lite-coco", "int16", 0.002),
        ("yolo-lite-coco", "int8", 0.010),
        ("yolo-fastest-1.1", "int16", 0.002),
        ("yolo-fastest-1.1", "int8", 0.015),
    ],
)
def test_accuracy_on_photos(shared, name, format, most_lost):
    darknet = shared / "darknet"
    files = [darknet / "models" / name / file for file in ("net.cfg", "net.weights")]
    options = ["--format", format, "--calibrate", darknet / "images", "--data", darknet / "labelled"]
    found = macc9("eval", *files, *options, "--json").json
    recorded = read_json(darknet / "labelled/expected.json")["models"][name]["map50"]
    assert found["float"]["map50"] == pytest.approx(recorded, abs=0.005)
    assert found["float"]["map50"] - found["map50"] <= most_lost
