"""Our numbers against those of the three real programs."""

import numpy as np
import pytest

from macc9.golden import load, read_input, run
from macc9.golden.detection import classify, find_objects, heads
from macc9.golden.images import read_picture
from macc9.golden.network import run_layers
from macc9.golden.network.running import forward, reference
from macc9.golden.readers.darknet.weights import weights_bytes
from support.cases import (
    CASES,
    assert_same_objects,
    load_as,
    load_case,
    read_json,
    reference_seeded_files,
    sha256,
)

pytestmark = pytest.mark.filterwarnings("ignore::macc9.golden.Macc9Warning")

FLOAT_CASES = sorted(
    path.parent.name
    for path in CASES.glob("*/net.weights")
    if read_json(path.with_name("case.json"))["kind"] == "forward" and path.parent.name != "int8-mini"
)
MODELS = ["tiny-darknet", "yolo-fastest-1.1", "yolo-lite-coco", "yolo-lite-voc", "yolo-lite-voc-bn"]
SEEDED = [
    "yolov1-tiny",
    "yolov2-tiny-voc",
    "yolov3-tiny",
    "resnet18",
    "darknet19",
    "yolov4-tiny",
    "tiny-yolo-voc",
]
USES_EXP = {"region", "yolo", "softmax"}


def assert_recorded_layers(network, image, recorded):
    for (layer, output), row in zip(run_layers(network, image), recorded, strict=True):
        if layer.kind in USES_EXP:
            assert output.mean(dtype=np.float64) == pytest.approx(row["mean"], rel=1e-5)
            assert np.abs(output).max() == pytest.approx(row["abs_max"], rel=1e-5)
        else:
            assert sha256(output) == row["sha256"], layer.name


@pytest.mark.parametrize("compute", [reference, forward])
@pytest.mark.parametrize("name", FLOAT_CASES)
def test_every_layer_of_a_case(name, compute):
    rules = read_json(CASES / name / "case.json")["compare"]
    expected = np.load(CASES / name / "expected.npz")
    outputs = list(run_layers(*load_case(name), compute))
    assert [layer.name for layer, _ in outputs] == list(expected)
    for layer, (output,) in outputs:
        assert (output.shape, output.dtype) == (expected[layer.name].shape, np.float32)
        if layer.index in rules["bit_exact_layers"]:
            assert output.tobytes() == expected[layer.name].tobytes(), layer.name
        else:
            np.testing.assert_allclose(output, expected[layer.name], rtol=rules["rtol"], atol=rules["atol"])


@pytest.mark.parametrize(
    "name", [n for n in FLOAT_CASES if "detections" in read_json(CASES / n / "case.json")]
)
def test_boxes_of_a_case(name):
    recorded = read_json(CASES / name / "case.json")["detections"]
    network, image = load_case(name)
    outputs = run(network, image)
    everything = find_objects(network, outputs, threshold=recorded["thresh"], nms=1)
    assert len(everything) == recorded["before_nms"]
    found = find_objects(network, outputs, threshold=recorded["thresh"], nms=recorded["nms"])
    assert_same_objects(found, recorded["boxes"])


def test_stock_cfgs_have_the_recorded_shapes_and_weight_sizes(shared, recwarn):
    recorded = read_json(shared / "darknet/cfgs/shapes.json")
    assert len(recorded) == 21
    for name, expected in recorded.items():
        network = load(shared / "darknet/cfgs" / name)
        assert list(network.inputs[0].shape[1:]) == expected["input"]
        assert weights_bytes(network) == expected["weights_bytes"], name
        for layer, row in zip(network.layers, expected["layers"], strict=True):
            # The record has a region's logical shape, whichever way its program stores it.
            shape = network.input_shapes(layer)[0] if layer.kind == "region" else layer.shape
            assert (layer.kind, list(shape[1:])) == (row["type"], row["shape"]), (name, layer.name)
    assert [str(w.message) for w in recwarn if "yolov3-tiny_xnor" not in str(w.message)] == []


@pytest.mark.slow
@pytest.mark.parametrize("name", SEEDED)
def test_full_size_networks_have_the_recorded_hashes(name, shared, tmp_path):
    cfg = shared / f"darknet/cfgs/{name}.cfg"
    recorded = read_json(cfg.with_name("seeded.json"))[cfg.name]
    weights, image = reference_seeded_files(cfg, tmp_path)
    assert_recorded_layers(load_as(recorded["reference"], cfg, weights), np.load(image), recorded["layers"])
    weights.unlink()


@pytest.mark.parametrize("name", MODELS)
def test_pretrained_models_on_the_photos(name, shared):
    folder, photos = shared / "darknet/models" / name, shared / "darknet/images"
    runs = [one for one in read_json(folder / "expected.json")["runs"] if "mode" not in one["reference"]]
    assert runs
    for recorded in runs:
        network = load_as(recorded["reference"], folder / "net.cfg", folder / "net.weights")
        assert_recorded_layers(
            network, read_input(photos / "dog.png", network), recorded["layers_for_dog_png"]
        )
        assert len(recorded["images"]) == 5
        for photo, result in recorded["images"].items():
            image = read_input(photos / photo, network)
            assert sha256(image) == result["input_sha256"]
            outputs = run(network, image)
            if heads(network):
                found = find_objects(network, outputs, picture_size=read_picture(photos / photo).shape[1:])
                assert_same_objects(found, result["detections"])
            else:
                expected = [(one["class"], pytest.approx(one["score"], rel=1e-5)) for one in result["top5"]]
                assert classify(outputs[network.layers[-1].name]) == expected
