"""``macc9 quantize``, and the format options that other commands share with it."""

import numpy as np
import pytest

from macc9.golden import load
from support import caffe
from support.cases import CASES, case_arguments, read_json
from support.command import macc9
from support.paths import DATA

*MODEL, _, INPUT = RUN = case_arguments("int8-mini")
INT8 = ["--format", "int8", "--calibrate", INPUT]


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MACC9_KERNELS", "never")


def layers(*arguments):
    outcome = macc9("golden", *arguments, "-o", "dump.npz")
    assert outcome.status == 0, outcome.stderr
    with np.load("dump.npz") as dump:
        return dict(dump)


def assert_same(actual, expected):
    for name, values in expected.items():
        np.testing.assert_array_equal(actual[name], values, err_msg=name)


@pytest.mark.parametrize("name", ["default-16-6", "round-saturate-8", "wrapping-12"])
def test_ap_fixed_equals_the_xilinx_headers_with_or_without_a_file(name):
    folder = DATA / "fixed-point" / name
    case, files = read_json(folder / "case.json"), [folder / "net.cfg", folder / "net.weights"]
    types = [
        "--format",
        case["data"],
        "--weight-format",
        case["weights"],
        "--acc-format",
        case["accumulator"],
    ]
    assert macc9("quantize", *files, *types, "-o", "a.m9").status == 0
    for model in ([*files, *types], ["a.m9"]):
        assert_same(layers(*model, "-i", folder / "input.npy"), dict(np.load(folder / "expected.npz")))
        assert (
            macc9("check", *model, "-i", folder / "input.npy", "--dump", folder / "expected.npz").status == 0
        )


def test_yolo2_lights_int8_with_or_without_a_file():
    expected = dict(np.load(CASES / "int8-mini/expected.npz"))
    del expected["layer_09"]  # The head depends on exp.
    light = ["--format", "yolo2_light-int8"]
    assert macc9("quantize", *MODEL, *light, "--calibrate", INPUT, "-o", "a.m9").status == 0
    for model in ([*MODEL, *light], ["a.m9"], ["a.m9", *light]):
        assert_same(layers(*model, "-i", INPUT), expected)


def test_yolo2_lights_int8_has_that_programs_reorg():
    light = [*case_arguments("yolov2-mini-light"), "--format", "yolo2_light-int8"]
    implied = layers(*light)
    assert_same(implied, layers(*light, "--dialect", "yolo2_light"))
    last = max(implied)
    assert not np.array_equal(implied[last], layers(*light, "--dialect", "alexeyab")[last])


def test_the_dialect_is_printed_and_kept():
    outcome = macc9("quantize", *case_arguments("yolov2-mini"), "--format", "int8", "-o", "a.m9")
    assert "dialect darknet" in outcome.stderr and "dialect darknet" in macc9("info", "a.m9").stderr


@pytest.mark.parametrize("name", ["int8.weights", "int8.CFG"])
def test_a_name_that_could_not_be_opened_again_is_refused(tmp_path, name):
    outcome = macc9("quantize", *MODEL, *INT8, "-o", name)
    assert outcome.status == 2 and "such as int8.m9" in outcome.stderr and not (tmp_path / name).exists()


def test_the_report():
    outcome = macc9("quantize", *MODEL, *INT8, "-o", "a.m9", "--json")
    exact, fixed = layers(*RUN)["layer_02"], layers("a.m9", "-i", INPUT)["layer_02"]
    row = outcome.json["layers"][3]
    assert (row["layer"], row["format"], row["saturated"]) == (2, "int8", 0)
    assert row["range"] == [exact.min(), exact.max()]
    assert row["snr_db"] == pytest.approx(10 * np.log10((exact**2).sum() / ((exact - fixed) ** 2).sum()))
    assert 16 < row["observed_bits"] <= row["worst_case_bits"] < row["accumulator_bits"] == 32
    table = macc9("quantize", *MODEL, *INT8, "--requantize", "shift", "-o", "a.m9").stdout.splitlines()
    assert table[1].split()[:5] == ["input", "input", "int8", "2^-7", "0"] and len(table) == 12


def test_the_report_warns_of_types_that_are_too_small():
    stderr = macc9(
        "quantize",
        *RUN,
        "--format",
        "ap_fixed<8,1,AP_RND,AP_SAT>",
        "--acc-format",
        "ap_fixed<16,1>",
        "-o",
        "a.m9",
    ).stderr
    assert "the accumulator overflows" in stderr and "first in layer 0" in stderr
    stderr = macc9("quantize", *MODEL, *INT8, "--headroom", 0.1, "-o", "a.m9").stderr
    assert "do not fit int8" in stderr
    stderr = macc9("quantize", *MODEL, *INT8, "--headroom", 256, "-o", "a.m9").stderr
    assert "layer 0 keeps almost none of its signal" in stderr


def test_with_no_calibration_every_command_makes_the_same_model():
    outcome = macc9("golden", *RUN, "--format", "int8", "-o", "made.npz")
    assert "Calibrating on the input itself" in outcome.stderr
    macc9("quantize", *RUN, "--format", "int8", "-o", "a.m9")
    assert macc9("export", *RUN, "--format", "int8", "-o", "vectors").status == 0
    for model in ([*MODEL, "--format", "int8"], [*MODEL, *INT8], ["a.m9"], ["a.m9", "--format", "INT8"]):
        for dump in ("made.npz", "vectors"):
            assert macc9("check", *model, "-i", INPUT, "--dump", dump).status == 0
        assert (
            macc9("detect", *model, "-i", INPUT).stdout == macc9("detect", "a.m9", "-i", INPUT).stdout != ""
        )
        assert macc9("time", *model, "--runs", 1, "--json").json["forward_seconds"] > 0
        assert macc9("info", *model, "--json").json == macc9("info", "a.m9", "--json").json
    assert macc9("info", MODEL[0], "--format", "int8", "--json").json == macc9("info", "a.m9", "--json").json


def test_dumps_hold_codes_on_request():
    macc9("quantize", *MODEL, *INT8, "-o", "a.m9")
    values, codes = layers("a.m9", "-i", INPUT), layers("a.m9", "-i", INPUT, "--codes")
    for layer in load("a.m9").layers[:-1]:
        assert codes[layer.name].dtype == np.int8
        np.testing.assert_array_equal(layer.decode(codes[layer.name]), values[layer.name])
    assert macc9("check", "a.m9", "-i", INPUT, "--dump", "dump.npz").status == 0


def test_overrides_come_from_a_file_and_the_command_line(tmp_path):
    (tmp_path / "layers.txt").write_bytes(
        b"\xef\xbb\xbf# formats\r\n0 - 2 = INT16\r\n\r\n4:Weights=int4 # small\r\n"
    )
    options = [*MODEL, *INT8, "--layer-file", "layers.txt", "--layer", "2=int12", "-o", "a.m9", "--json"]
    rows = macc9("quantize", *options).json["layers"][1:6:2]
    formats = [(row["format"], row["weight_format"]) for row in rows]
    assert formats == [("int16", "int16"), ("int12", "int12"), ("int8", "int4")]
    (tmp_path / "layers.txt").write_text("0=int16\n44=int8\n")
    assert "layers.txt, line 2: layer override '44=int8'" in macc9("quantize", *options).stderr


@pytest.mark.parametrize("format", ["int16", "ap_fixed<32,12>"])
@pytest.mark.parametrize("name", caffe.folders("cases"))
def test_caffe_models(name, format):
    arguments = caffe.case_arguments(name)
    outcome = macc9("quantize", *arguments, "--format", format, "-o", "a.m9", "--json")
    noisy = [
        row for row in outcome.json["layers"] if row["format"] != "float32" and (row["snr_db"] or 99) < 45
    ]
    assert noisy == []
    assert_same(layers("a.m9", *arguments[2:]), layers(*arguments, "--format", format))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "needs a fixed-point format"),
        (["--format", "itn8"], "Did you mean int8?"),
        (["--format", ""], "unknown format ''"),
        (["--format", "int8"], "Add --calibrate IMAGES"),
        (["--format", "int8", "--calibrate", "empty"], "empty has no images"),
        (["--format", "int8", "--calibrate", "broken"], "a.png is not a file that can be an input"),
        ([*INT8, "-i", INPUT], "--calibrate and -i both give"),
        ([*INT8, "--leaky-slope", "3/2"], "expected a leaky slope"),
        ([*INT8, "--headroom", "nan"], "expected a headroom"),
        (["--format", "ap_fixed<16,6>", "--symmetric"], "no choice of zero points"),
        (["--format", "yolo2_light-int8", "--layer", "2=int16"], "need an intN or ap_fixed format"),
        (["--format", "yolo2_light-int8", "--acc-format", "int32"], "--acc-format cannot be used"),
    ],
)
def test_bad_options_leave_the_old_file_whole(tmp_path, options, message):
    for folder in ("empty", "broken"):
        (tmp_path / folder).mkdir()
    for file in ("a.m9", "broken/a.png"):
        (tmp_path / file).write_text("old")
    outcome = macc9("quantize", *MODEL, *options, "-o", "a.m9")
    assert outcome.status == 2 and message in outcome.stderr
    assert (tmp_path / "a.m9").read_text() == "old"


@pytest.mark.parametrize("format", ["int8", "ap_fixed<16,6>", "yolo2_light-int8"])
def test_nan_weights_are_refused(tmp_path, format):
    (tmp_path / "nan.weights").write_bytes(MODEL[1].read_bytes()[:-4] + np.float32("nan").tobytes())
    outcome = macc9("quantize", MODEL[0], "nan.weights", "-i", INPUT, "--format", format, "-o", "a.m9")
    assert outcome.status == 2 and "layer 8" in outcome.stderr and "NaN" in outcome.stderr


@pytest.mark.parametrize(
    "command",
    [
        ["golden", "a.m9", "--format", "int16", "-i", INPUT, "-o", "x.npz"],
        ["golden", "a.m9", "--calibrate", INPUT, "-i", INPUT, "-o", "x.npz"],
        ["golden", *RUN, "--calibrate", INPUT, "-o", "x.npz"],
        ["quantize", "a.m9", *INT8, "-o", "b.m9"],
    ],
)
def test_options_that_would_be_ignored_are_refused(command):
    macc9("quantize", *MODEL, *INT8, "-o", "a.m9")
    outcome = macc9(*command)
    assert outcome.status == 2 and (
        "cannot be used" in outcome.stderr or "already quantised" in outcome.stderr
    )


@pytest.mark.slow
def test_a_quantised_detector_finds_the_dog_on_the_rtl(shared, monkeypatch):
    monkeypatch.delenv("MACC9_KERNELS")
    model, photos = shared / "darknet/models/yolo-lite-coco", shared / "darknet/images"
    macc9(
        "quantize",
        model / "net.cfg",
        model / "net.weights",
        "--format",
        "int8",
        "--calibrate",
        photos,
        "-o",
        "a.m9",
    )
    report = macc9("sim", "a.m9", "-i", photos / "dog.png", "-o", "rtl.npz", "--json").json
    assert report["match"] and report["host_layers"] == [12]
    found = macc9("detect", "a.m9", "--from-dump", "rtl.npz", "--thresh", 0.5, "--json").json["detections"]
    assert {one["name"] for one in found} == {"dog", "car", "bicycle"}
