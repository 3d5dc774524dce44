"""Boxes from imported detectors, and the ways of preparing their pictures."""

import numpy as np
import onnx
import pytest
from PIL import Image

from macc9.golden import Macc9Error, load
from macc9.golden.detection import find_objects, heads
from macc9.golden.images import read_input
from macc9.golden.layers.boxes import iou
from support.command import macc9
from support.onnx_graphs import Graph

CELLS = 8 * 12 + 4 * 6 + 2 * 3
# The input has 64 rows and 96 columns. This box is in its pixels, and then in fractions.
PIXELS, FRACTIONS = (40, 24, 32, 16), (40 / 96, 24 / 64, 32 / 96, 16 / 64)


def giving(table, folder, masks=0, **metadata):
    """A model whose output is ``table``, whatever the picture."""
    g = Graph(1, 3, 64, 96)
    zero = g.Reshape(g.Mul(g.ReduceMean(g.x), 0.0), [1, 1, 1])
    g.Add(zero, np.float32(table)[None], name="boxes")
    if masks:
        g.Conv(g.x, g.normal(masks, 3, 1, 1))
    model = g.model()
    onnx.helper.set_model_props(model, {"stride": "32", **metadata} if metadata else {})
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def table(count, *row, place=0):
    rows = np.zeros((count, len(row)))
    rows[:, :4] = row[:4]
    rows[place] = row
    return rows


def raw_yolox():
    """The box comes from row 1, column 2 of the grid with stride 16."""
    rows = np.zeros((CELLS, 8))
    rows[96 + 6 + 2] = 0.5, 0.5, np.log(2), 0, 0.8, 0.1, 0.2, 0.75
    return rows


NAMES = {"names": "{0: 'cat', 1: 'dog', 2: 'owl'}"}
CASES = {
    "yolox": ("yolox", raw_yolox(), {}),
    "decoded yolox": ("yolox", table(CELLS, *PIXELS, 0.8, 0.1, 0.5, 0.75), {}),
    "yolov5": ("yolov5", table(3 * CELLS, *PIXELS, 0.8, 0.1, 0.5, 0.75), {}),
    "yolov5 in fractions": ("yolov5", table(3 * CELLS, *FRACTIONS, 0.8, 0.1, 0.5, 0.75), {}),
    "yolov8": ("yolov8", table(CELLS, *PIXELS, 0.1, 0.5, 0.6).T, {}),
    "yolov8 in fractions": ("yolov8", table(CELLS, *FRACTIONS, 0.1, 0.5, 0.6).T, {}),
    "yolov8 in rows": ("yolov8", table(CELLS, *PIXELS, 0.1, 0.5, 0.6), NAMES),
    "segmentation": ("yolov8", table(CELLS, *PIXELS, 0.1, 0.5, 0.6, 9, 9).T, {"masks": 2}),
    "pose": ("pose", table(CELLS, *PIXELS, 0.1, 0.5, 0.6, 30, 20, 1).T, {"task": "pose", **NAMES}),
    "end to end": ("end2end", table(20, 24, 16, 56, 32, 0.6, 2), {}),
}


@pytest.mark.parametrize("case", CASES)
def test_each_layout_is_recognised_and_gives_its_box(case, tmp_path):
    name, rows, more = CASES[case]
    network = load(giving(rows, tmp_path, **more))
    assert heads(network)[0][1].name == name
    (found,) = find_objects(network, {"boxes": np.float32(rows)})
    assert (found.class_id, found.score, found.box) == (2, pytest.approx(0.6), pytest.approx(FRACTIONS))


def test_a_named_layout_wins_and_one_that_cannot_be_is_refused(tmp_path):
    path = giving(table(50, *PIXELS, 0.1, 0.5, 0.6).T, tmp_path)
    assert not heads(load(path))
    assert heads(load(path, head="yolov8"))[0][1].classes == 3
    with pytest.raises(Macc9Error, match="1x7x50, which is not the layout yolox"):
        heads(load(path, head="yolox"))
    with pytest.raises(Macc9Error, match="rotated boxes"):
        heads(load(giving(np.zeros((8, CELLS)), tmp_path, task="obb", **NAMES)))


@pytest.mark.parametrize(
    ("flags", "pixels"),
    [
        ([], [48, 48, 64, 48]),
        (["--preprocess", "ultralytics"], [24, 48, 96, 48]),
        (["--preprocess", "yolox"], [72, 48, 96, 48]),
        (["--resize", "crop"], [48, 64, 64, 32]),
    ],
)
def test_boxes_come_back_in_the_pixels_of_the_picture(flags, pixels, tmp_path):
    Image.new("RGB", (192, 192)).save(tmp_path / "square.png")
    path = giving(CASES["yolov8"][1], tmp_path)
    outcome = macc9(
        "detect", path, "-i", tmp_path / "square.png", "--json", "-o", tmp_path / "out.png", *flags
    )
    assert list(outcome.json["detections"][0]["pixels"].values()) == pytest.approx(pixels, abs=1e-3)
    assert ("add --preprocess" in outcome.stderr) == (not flags)


def test_the_metadata_of_ultralytics_gives_names_and_preprocessing(tmp_path):
    Image.new("RGB", (192, 192)).save(tmp_path / "square.png")
    outcome = macc9("detect", giving(CASES["yolov8"][1], tmp_path, **NAMES), "-i", tmp_path / "square.png")
    assert outcome.stdout.startswith("owl: 60%\t(left_x:   24")
    assert "letterbox, RGB, 0 to 1." in outcome.stderr


@pytest.mark.parametrize(
    ("options", "corner", "middle"),
    [
        ({"preprocess": "bytes"}, [200, 100, 50], [200, 100, 50]),
        ({"preprocess": "ultralytics"}, [114 / 255] * 3, [200 / 255, 100 / 255, 50 / 255]),
        ({"preprocess": "yolox"}, [50, 100, 200], [50, 100, 200]),
        ({"preprocess": "inception"}, *[[200 / 127.5 - 1, 100 / 127.5 - 1, 50 / 127.5 - 1]] * 2),
        ({"preprocess": "imagenet"}, *[[1.30705, -0.28501, -0.93298]] * 2),
        (
            {"resize": "letterbox", "pad_value": 0, "divisor": 100, "mean": "1", "std": "1,2,4"},
            [-1, -0.5, -0.25],
            [1, 0, -0.125],
        ),
    ],
)
def test_values_of_a_prepared_picture(options, corner, middle, tmp_path):
    Image.new("RGB", (50, 50), (200, 100, 50)).save(tmp_path / "flat.png")
    (x,) = read_input(tmp_path / "flat.png", load(giving(np.zeros((1, 1)), tmp_path), **options))
    np.testing.assert_allclose([x[:, 0, 0], x[:, 32, 48]], [corner, middle], atol=1e-5)


def test_a_quantiser_that_is_too_coarse_for_scores_gets_a_warning(tmp_path):
    g = Graph(1, 3, 32, 32)
    g.DequantizeLinear(g.QuantizeLinear(g.Slice(g.Reshape(g.x, [1, 6, -1]), [0], [21], [2]), 2.5), 2.5)
    np.save(tmp_path / "x.npy", g.feeds["x"])
    assert (
        "step is 2.5, so scores are lost"
        in macc9("detect", g.save(tmp_path), "-i", tmp_path / "x.npy").stderr
    )


def test_too_few_names_in_the_model_are_refused(tmp_path):
    np.zeros((3, 64, 96), np.float32).tofile(tmp_path / "x.bin")
    outcome = macc9(
        "detect", giving(CASES["yolov8"][1], tmp_path, names="{0: 'cat'}"), "-i", tmp_path / "x.bin"
    )
    assert outcome.status == 2
    assert "names 1 classes, but its output has 3" in outcome.stderr


def test_a_classifier_that_ends_in_logits_shows_shares(tmp_path):
    g = Graph(1, 3, 8, 8)
    g.Gemm(g.Flatten(g.GlobalAveragePool(g.x)), np.zeros((3, 2), np.float32), np.log(np.float32([10, 30])))
    np.save(tmp_path / "x.npy", g.feeds["x"])
    arguments = "detect", g.save(tmp_path), "-i", tmp_path / "x.npy"
    assert macc9(*arguments).stdout == " 75.00%: class 1\n 25.00%: class 0\n"
    assert macc9(*arguments, "--json").json["top"][0]["score"] == pytest.approx(np.log(30))


@pytest.mark.parametrize("kind", ["float", "qdq"])
def test_yolox_finds_the_dog_the_bicycle_and_the_car(kind, shared):
    model, picture = shared / f"imported/onnx-yolox-nano-{kind}/model.onnx", shared / "darknet/images/dog.jpg"
    found = macc9("detect", model, "-i", picture, "--preprocess", "yolox", "--json").json["detections"]
    dog = next(one for one in found if one["class"] == 16)
    assert {one["class"] for one in found} >= {1, 2, 16}
    left, top, width, height = dog["pixels"].values()
    assert iou(np.array([left, top, left + width, top + height]), np.array([130, 220, 320, 540])) > 0.75
