"""Every command on Caffe models."""

import shutil

import numpy as np
import pytest
from PIL import Image

from macc9.golden import load
from macc9.golden.layers.boxes import iou, to_corners
from macc9.golden.readers.caffe import blob_message
from macc9.golden.seeding import seeded_inputs
from support.caffe import (
    CAFFE,
    assert_blobs_match,
    case_arguments,
    case_files,
    conv,
    folders,
    layer,
    model_arguments,
    write_net,
    write_random_weights,
)
from support.cases import assert_same_bits, read_json
from support.command import macc9

CAFFE_TOLERANCE = "--rtol", 1e-4, "--atol", 2e-5


def succeed(*arguments):
    outcome = macc9(*arguments)
    assert outcome.status == 0, outcome.stderr + outcome.stdout
    return outcome


def golden_blobs(folder, *arguments):
    succeed("golden", *arguments, "-o", folder / "golden.npz")
    return dict(np.load(folder / "golden.npz"))


def assert_found(outcome, folder):
    """The confident detections are those that Caffe recorded."""
    expected = np.array(read_json(folder / "case.json")["rows_scoring_above_half"])
    found = [one for one in outcome.json["detections"] if one["score"] > 0.5]
    assert [one["class"] for one in found] == expected[:, 1].tolist()
    overlaps = iou(to_corners(np.array([one["box"] for one in found]))[:, None], expected[:, 3:])
    assert overlaps.max(axis=0).min() > 0.9


def assert_all_convolutions_in_rtl(outcome, prototxt):
    convolutions = {each.name for each in load(prototxt).layers if each.kind == "convolutional"}
    assert outcome.json["match"]
    assert convolutions <= set(outcome.json["rtl_layers"])


@pytest.fixture
def two_towers(tmp_path):
    """Two inputs and two outputs, fused and in-place layers, and another batch than is declared."""
    prototxt = write_net(
        tmp_path,
        layer("Input", "", "left right", "input_param { shape { dim: [10, 3, 6, 6] } }"),
        conv("left", "a/conv"),
        layer("BatchNorm", "a/conv", "a/norm"),
        layer("ReLU", "a/norm", "a/relu"),
        conv("right", "b/conv"),
        layer("ReLU", "b/conv", "b/conv", name="b/relu"),
        layer("Eltwise", "a/relu b/conv", "sum"),
        layer("Pooling", "b/conv", "pool", "pooling_param { kernel_size: 3 stride: 2 }"),
        shape=None,
    )
    arguments = [prototxt, write_random_weights(prototxt)[0]]
    for name, values in seeded_inputs(load(prototxt), 1).items():
        np.save(tmp_path / f"{name}.npy", values[:2])
        arguments += ["-i", tmp_path / f"{name}.npy"]
    return arguments


@pytest.mark.parametrize("name", folders("cases"))
def test_golden_dumps_every_blob_of_a_case(tmp_path, name):
    assert_blobs_match(golden_blobs(tmp_path, *case_arguments(name)), CAFFE / "cases" / name)
    assert succeed("check", *case_arguments(name), "--dump", tmp_path / "golden.npz", "--json").json["match"]


@pytest.mark.parametrize("name", folders("cases"))
def test_caffes_own_blobs_pass_a_check_within_its_tolerance(name):
    succeed(
        "check", *case_arguments(name), "--dump", CAFFE / "cases" / name / "expected.npz", *CAFFE_TOLERANCE
    )


def test_golden_on_detection_output_alone(tmp_path):
    folder, inputs = CAFFE / "detection-output/one-image-empty", []
    for name in ("loc", "conf", "priors"):
        np.save(tmp_path / f"{name}.npy", np.load(folder / "input.npz")[name])
        inputs += ["-i", tmp_path / f"{name}.npy"]
    rows = golden_blobs(tmp_path, folder / "net.prototxt", *inputs)["detection_out"]
    np.testing.assert_allclose(rows, np.load(folder / "expected.npy"), atol=1e-6)


def test_info_and_time_name_the_blobs():
    prototxt, _ = case_files("lenet")
    shapes = read_json(prototxt.with_name("case.json"))["shapes"]
    facts = succeed("info", prototxt, "--json").json
    assert facts["inputs"] | {row["name"]: row["shape"] for row in facts["layers"]} == shapes
    assert [row["layer"] for row in succeed("time", prototxt, "--json").json["layers"]] == list(shapes)[1:]


@pytest.mark.parametrize("blob", ["a/conv", "a/relu", "b/conv", "sum", "pool"])
def test_check_and_compare_name_the_wrong_blob(tmp_path, two_towers, blob):
    blobs, dumps = golden_blobs(tmp_path, *two_towers), (tmp_path / "golden.npz", tmp_path / "wrong.npz")
    assert {name: len(values) for name, values in blobs.items()} == dict.fromkeys(
        ["left", "right", "a/conv", "a/norm", "a/relu", "b/conv", "sum", "pool"], 2
    )
    blobs[blob][1, 2, 1, 0] += 1
    np.savez(dumps[1], **blobs)
    for arguments in (["check", *two_towers, "--dump", dumps[1]], ["compare", *dumps]):
        outcome = macc9(*arguments, "--json")
        assert (outcome.status, outcome.json["first_mismatch"]["layer"]) == (1, blob)


@pytest.mark.parametrize(
    ("file", "flags"),
    [("out.bin", ["--layers", "a/conv"]), ("a_conv.bin", []), ("run/a_conv_out.bin", [])],
)
def test_a_blob_inside_a_fused_layer_is_checked_as_itself(tmp_path, two_towers, file, flags):
    blob, path = golden_blobs(tmp_path, *two_towers)["a/conv"].ravel(), tmp_path / file
    path.parent.mkdir(exist_ok=True)
    arguments = "check", *two_towers, "--dump", tmp_path / file.partition("/")[0], *flags, "--json"
    blob.tofile(path)
    succeed(*arguments)
    for wrong in (blob + 1, blob[:-1], blob[:0]):
        wrong.tofile(path)
        outcome = macc9(*arguments)
        assert (outcome.status, outcome.json["first_mismatch"]["layer"]) == (1, "a/conv")


def test_a_fused_layer_is_not_written_in_place_of_a_blob_inside_it(tmp_path, two_towers):
    outcome = macc9("golden", *two_towers, "-o", tmp_path / "out.bin", "--layers", "a/conv")
    assert (outcome.status, "--order gemm" in outcome.stderr) == (2, True)


def test_compare_takes_the_batch_from_the_dumps(tmp_path, two_towers):
    golden_blobs(tmp_path, *two_towers)
    succeed("compare", tmp_path / "golden.npz", tmp_path / "golden.npz", "--model", two_towers[0])


@pytest.mark.parametrize("arithmetic", ["float32", "int8"])
def test_sim_dumps_what_golden_does(tmp_path, two_towers, arithmetic):
    arguments = *two_towers, "--format", arithmetic
    facts = succeed("sim", *arguments, "-o", tmp_path / "rtl.npz", "--json").json
    assert (facts["rtl_layers"], facts["host_layers"]) == (["a/relu", "b/conv", "pool"], ["sum"])
    simulated, blobs = np.load(tmp_path / "rtl.npz"), golden_blobs(tmp_path, *arguments)
    for name in ("a/relu", "b/conv", "pool", "sum"):
        assert_same_bits(simulated[name], blobs[name])


def test_export_names_files_after_blobs(tmp_path, two_towers):
    succeed("export", *two_towers, "-o", tmp_path / "vectors")
    assert (tmp_path / "vectors/a_relu_weights.hex").exists()
    assert '"a/relu"' in (tmp_path / "vectors/manifest.json").read_text()


@pytest.mark.parametrize(
    ("flags", "pixel"),
    [
        ([], [30, 20, 10]),
        (["--channel-order", "rgb"], [10, 20, 30]),
        (["--mean", "1,2,3", "--scale", 0.5], [14.5, 9, 3.5]),
        (["--mean", 10], [20, 10, 0]),
        (["--mean", "mean.binaryproto"], [30, 19, 8]),
    ],
)
def test_a_picture_is_bgr_bytes_less_the_mean_times_the_scale(tmp_path, monkeypatch, flags, pixel):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (8, 8), (10, 20, 30)).save("picture.png")
    mean = np.arange(3).reshape(1, 3, 1, 1) * np.ones((10, 10))
    (tmp_path / "mean.binaryproto").write_bytes(blob_message(mean).SerializeToString())
    model = write_net(tmp_path, conv()), "--random-weights", 1, *flags
    assert golden_blobs(tmp_path, *model, "-i", "picture.png")["data"][0, :, 3, 3].tolist() == pixel
    succeed("quantize", *model, "--format", "ap_fixed<16,8>", "-o", "net.m9")
    assert golden_blobs(tmp_path, "net.m9", "-i", "picture.png")["data"][0, :, 3, 3].tolist() == pixel


def test_a_truncated_caffemodel_is_one_message(tmp_path):
    prototxt, caffemodel, *rest = case_arguments("lenet")
    (tmp_path / "cut.caffemodel").write_bytes(caffemodel.read_bytes()[:20_000])
    outcome = macc9("golden", prototxt, tmp_path / "cut.caffemodel", *rest, "-o", tmp_path / "dump.npz")
    assert (outcome.status, outcome.stderr.count("\n")) == (2, 1)
    assert "truncated in layer 'ip1'" in outcome.stderr
    assert not (tmp_path / "dump.npz").exists()


@pytest.mark.parametrize("arithmetic", ["float32", "int8"])
@pytest.mark.parametrize("name", ["face", "qr"])
def test_a_detector_finds_its_objects(shared, name, arithmetic):
    folder, model = model_arguments(shared, name)
    assert_found(
        succeed("detect", *model, "-i", folder / "image.png", "--format", arithmetic, "--json"), folder
    )


def test_detect_drops_no_image_of_a_batch_in_silence(tmp_path):
    *model, tensor = case_arguments("ssd-mini")
    np.save(tmp_path / "two.npy", np.load(tensor).repeat(2, axis=0))
    outcome = macc9("detect", *model, tmp_path / "two.npy")
    assert outcome.status == 2
    assert "expected the output for one image" in outcome.stderr


def test_a_label_map_names_the_classes(tmp_path):
    names = tmp_path / "labelmap.prototxt"
    names.write_text("".join(f'item {{ label: {label} name: "kind {label}" }}' for label in range(4)))
    found = succeed("detect", *case_arguments("ssd-mini"), "--names", names, "--json").json["detections"]
    assert {one["name"] == f"kind {one['class']}" for one in found} == {True}


@pytest.mark.parametrize("label", [0, 1])
def test_eval_leaves_out_the_background_however_labels_count(shared, tmp_path, label):
    folder, model = model_arguments(shared, "face")
    shutil.copy(folder / "image.png", tmp_path)
    (tmp_path / "image.txt").write_text(f"{label} 0.44 0.3 0.18 0.33\n")
    assert succeed("eval", *model, "--data", tmp_path, "--json").json["map50"] == 1


def test_lenet_reads_637_of_640_digits(shared):
    folder, model = model_arguments(shared, "lenet")
    assert succeed("eval", *model, "--data", folder / "digits.npz", "--json").json["top1"] == 637 / 640


@pytest.mark.slow
def test_the_rtl_finds_the_face_in_int8(shared, tmp_path):
    folder, model = model_arguments(shared, "face")
    picture, quantized, dump = folder / "image.png", tmp_path / "face.m9", tmp_path / "check.txt"
    succeed("quantize", *model, "--format", "int8", "--calibrate", picture, "-o", quantized)
    assert_all_convolutions_in_rtl(succeed("sim", quantized, "-i", picture, "-o", dump, "--json"), model[0])
    assert_found(succeed("detect", quantized, "--from-dump", dump, "--json"), folder)


@pytest.mark.slow
@pytest.mark.parametrize(("arithmetic", "side"), [("int8", 256), ("float32", 64)])
def test_zynqnet_passes_through_the_rtl_exactly(shared, tmp_path, arithmetic, side):
    text, prototxt = (shared / "caffe/prototxts/zynqnet.prototxt").read_text(), tmp_path / "net.prototxt"
    prototxt.write_text(text.replace("dim: 256", f"dim: {side}"))
    np.save(tmp_path / "input.npy", *seeded_inputs(load(prototxt), 1).values())
    arguments = prototxt, "--random-weights", 1, "-i", tmp_path / "input.npy", "--format", arithmetic
    outcome = succeed("sim", *arguments, "--json")
    assert_all_convolutions_in_rtl(outcome, prototxt)
