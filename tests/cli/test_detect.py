import numpy as np
import pytest
from PIL import Image

from support.cases import CASES, assert_same_objects, case_arguments, read_json
from support.command import macc9

MINI = CASES / "tiny-yolo-mini"
PICTURE = [MINI / "net.cfg", MINI / "net.weights", "-i", MINI / "input.png"]


def test_boxes_are_printed_as_darknet_does_and_drawn(shared, tmp_path):
    model = shared / "darknet/models/yolo-lite-voc-bn"
    photo = shared / "darknet/images/dog.png"
    outcome = macc9(
        "detect", model / "net.cfg", model / "net.weights", "-i", photo, "-o", tmp_path / "out.png"
    )
    assert outcome.stdout.startswith("car: 82%\t(left_x:  424   top_y:   81   width:  158   height:   95)\n")
    changed = (np.asarray(Image.open(tmp_path / "out.png")) != np.asarray(Image.open(photo))).any(axis=2)
    assert changed[90:170, 424].all()
    assert not changed[:40, :100].any()


@pytest.mark.parametrize("name", ["odd-direct", "yolov4-mini"])
@pytest.mark.parametrize("form", ["check.txt", "all.npz"])
def test_a_dump_gives_the_same_boxes_without_weights(name, form, tmp_path):
    recorded = read_json(CASES / name / "case.json")["detections"]
    macc9("golden", *case_arguments(name), "-o", tmp_path / form)
    options = "--from-dump", tmp_path / form, "--thresh", recorded["thresh"], "--json"
    assert_same_objects(macc9("detect", CASES / name / "net.cfg", *options).detections, recorded["boxes"])


def test_the_last_convolution_alone_is_enough_and_an_earlier_one_is_not(tmp_path):
    layers = np.load(MINI / "expected.npz")
    layers["layer_14"].tofile(tmp_path / "out.bin")
    outcome = macc9(
        "detect", MINI / "net.cfg", "--from-dump", tmp_path / "out.bin", "--thresh", 0.2, "--json"
    )
    assert_same_objects(outcome.detections, read_json(MINI / "case.json")["detections"]["boxes"])
    np.savez(tmp_path / "early.npz", layer_13=layers["layer_13"])
    outcome = macc9("detect", *PICTURE, "--from-dump", tmp_path / "early.npz")
    assert outcome.status == 2
    assert "not have the output of layer_14" in outcome.stderr


def test_a_classifier_prints_its_top_five(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "cfg").mkdir()
    (tmp_path / "data/a b.names").write_bytes("\r\n".join([*"àbcdefghij", "", ""]).encode("utf-8-sig"))
    (tmp_path / "cfg/my.data").write_text("classes= 10\nNames = data\\a b.names  # all ten\n")
    arguments = *case_arguments("classifier-mini"), "--order", "gemm", "--names", tmp_path / "cfg/my.data"
    scores = np.load(CASES / "classifier-mini/expected.npz")["layer_11"]
    expected = [f"{scores[index]:7.2%}: {'àbcdefghij'[index]}" for index in np.argsort(-scores)[:5]]
    assert macc9("detect", *arguments).stdout.splitlines() == expected


@pytest.mark.parametrize(("listed", "stated", "status"), [(30, 10, 0), (30, 30, 2), (11, 10, 2)])
def test_a_data_file_may_take_the_start_of_a_long_list(listed, stated, status, tmp_path):
    (tmp_path / "all.list").write_text("".join(f"n{number}\n" for number in range(listed)))
    (tmp_path / "my.data").write_text(f"classes={stated}\nnames=all.list\n")
    outcome = macc9("detect", *case_arguments("classifier-mini"), "--data", tmp_path / "my.data", "--json")
    assert outcome.status == status
    assert status or all(one["name"] == f"n{one['class']}" for one in outcome.json["top"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--names", MINI / "net.cfg"], "the model needs 1"),
        (["-o", "boxes.xyz"], "in .png or .jpg"),
        (["-o", "boxes.h5"], "in .png or .jpg"),
        (["--nms", "nan"], "found nan"),
        (["--layout", "hwc"], "Add --from-dump"),
        (["-o", MINI / "input.png"], "would overwrite an input"),
    ],
)
def test_bad_options_are_refused(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = macc9("detect", *PICTURE, *options)
    assert outcome.status == 2
    assert message in outcome.stderr
    assert not list(tmp_path.iterdir())


def test_dead_hardware_is_no_empty_scene(tmp_path):
    np.savez(tmp_path / "nan.npz", layer_14=np.load(MINI / "expected.npz")["layer_14"] * np.nan)
    outcome = macc9("detect", MINI / "net.cfg", "--from-dump", tmp_path / "nan.npz")
    assert outcome.status == 2
    assert "nan.npz: 120 of its 120 values in layer_14 are NaN" in outcome.stderr
