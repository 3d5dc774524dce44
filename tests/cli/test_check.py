import numpy as np
import pytest

from support.cases import CASES, case_arguments, write_cfg
from support.command import macc9
from support.paths import DATA

MINI = CASES / "tiny-yolo-mini"
ODD = case_arguments("odd-direct")
SATURATING = "ap_fixed<8,2,AP_RND,AP_SAT>"


def check_mini(dump, *options):
    return macc9("check", *case_arguments("tiny-yolo-mini"), "--dump", dump, *options)


def named(outcome):
    assert (outcome.status, outcome.json["match"]) == (1, False), outcome.stderr
    first = outcome.json["first_mismatch"]
    return first["layer"], first["cause"], first["confidence"]


def golden(path, *arguments):
    assert macc9("golden", *arguments, "-o", path).status == 0
    return path


def test_the_recorded_dump_matches():
    outcome = check_mini(MINI / "check.txt")
    assert outcome.status == 0 and "Check done! 8,696 values in 9 layers" in outcome.stdout
    result = check_mini(MINI / "check.txt", "--json").json
    assert (result["version"], result["match"], result["first_mismatch"]) == (1, True, None)


@pytest.mark.parametrize("name", ["stock-avx-gemm", "stock-ofast-gemm", "unfused-direct"])
def test_other_builds_of_the_c_program_differ_by_rounding(name):
    outcome = check_mini(MINI / f"variants/check-{name}.txt", "--json")
    assert named(outcome)[:2] == (0, "rounding") and outcome.json["first_fault"] is None
    assert check_mini(MINI / f"variants/check-{name}.txt", "--atol", 1e-5).status == 0


@pytest.mark.slow
@pytest.mark.parametrize("name", ["stale", "uninitialised"])
def test_stale_buffers_in_the_c_program_are_a_padding_fault(name):
    assert named(check_mini(MINI / f"variants/check-mac9-{name}.txt", "--json")) == (
        0,
        "padding",
        "confirmed",
    )
    text = check_mini(MINI / f"variants/check-mac9-{name}.txt").stdout
    assert "Layer 0: all 252 border values are wrong and the interior is exact. Taps outside" in text
    assert "Check done" not in text


@pytest.mark.parametrize(
    ("length", "layer", "cause"),
    [
        (0, 0, "truncated"),
        (16384, 2, "truncated"),
        (16391, 2, "truncated"),
        (34783, 14, "truncated"),
        (34788, 14, "unknown"),
    ],
)
def test_a_dump_of_another_length_never_passes(tmp_path, length, layer, cause):
    (tmp_path / "check.txt").write_bytes(((MINI / "check.txt").read_bytes() + bytes(4))[:length])
    assert named(check_mini(tmp_path / "check.txt", "--atol", 1e9, "--json"))[:2] == (layer, cause)


def test_printed_values_are_compared_at_their_precision(tmp_path):
    values = np.fromfile(MINI / "check.txt", "<f4")
    np.savetxt(tmp_path / "right.csv", values, "%f")
    assert check_mini(tmp_path / "right.csv").status == 0
    np.savetxt(tmp_path / "stale.csv", np.fromfile(MINI / "variants/check-mac9-stale.txt", "<f4"), "%f")
    assert named(check_mini(tmp_path / "stale.csv", "--json")) == (0, "padding", "confirmed")


@pytest.mark.parametrize(
    ("ours", "theirs", "cause"),
    [
        ([], ["--order", "gemm"], "rounding"),
        ([], ["--dialect", "alexeyab"], "batch-norm"),
        (["--format", "ap_fixed<16,6>"], ["--format", "ap_fixed<16,6,AP_RND>"], "rounding"),
        (["--format", SATURATING], ["--format", "ap_fixed<8,2,AP_RND,AP_WRAP>"], "overflow"),
        (
            ["--format", "ap_fixed<16,6>"],
            ["--format", "ap_fixed<16,6>", "--leaky-slope", "1/8"],
            "activation",
        ),
    ],
)
def test_a_dump_made_with_other_options(tmp_path, ours, theirs, cause):
    dump = golden(tmp_path / "dump.npz", *ODD, *theirs)
    assert named(macc9("check", *ODD, *ours, "--dump", dump, "--json"))[1:] == (cause, "confirmed")


@pytest.mark.parametrize(
    "theirs",
    [["--resize", "letterbox"], ["--channel-order", "bgr"], ["--scale", 255], ["--mean", "0.4,0.5,0.6"]],
)
def test_a_picture_prepared_otherwise(tmp_path, theirs):
    arguments = [*ODD[:3], MINI / "input.png"]
    dump = golden(tmp_path / "check.txt", *arguments, *theirs)
    assert named(macc9("check", *arguments, "--dump", dump, "--json")) == (0, "input", "confirmed")


def test_fixed_point_against_the_float_model_is_rounding(tmp_path):
    dump = golden(tmp_path / "dump.npz", *ODD, "--format", "ap_fixed<16,6,AP_RND>")
    outcome = macc9("check", *ODD, "--dump", dump, "--json")
    assert named(outcome) == (0, "rounding", "likely")
    assert "10 fraction bits" in outcome.json["first_mismatch"]["explanation"]


@pytest.mark.slow
def test_a_garbled_late_layer_leaves_the_earlier_ones_readable(tmp_path):
    arguments = [*ODD, "--format", "ap_fixed<16,6>"]
    values = np.fromfile(dump := golden(tmp_path / "check.txt", *arguments), "<f4")
    values[5 * 23 * 37 :].byteswap(inplace=True)
    values.tofile(dump)
    assert named(macc9("check", *arguments, "--dump", dump, "--json"))[:2] == (2, "layout")


def test_raw_codes_with_x_digits(tmp_path):
    arguments = [*ODD, "--format", "int8", "--layers", 2]
    dump = golden(tmp_path / "out.hex", *arguments, "--codes")
    assert macc9("check", *arguments, "--dump", dump).status == 0
    dump.write_text("\n".join([*dump.read_text().splitlines()[:-3], "xx", "xx", "xx"]))
    assert named(macc9("check", *arguments, "--dump", dump, "--json")) == (2, "unwritten", "confirmed")


@pytest.fixture
def fused_blobs(tmp_path):
    (tmp_path / "net.prototxt").write_text(
        'input: "data" input_shape { dim: 1 dim: 3 dim: 8 dim: 8 }\n'
        'layer { name: "c" type: "Convolution" bottom: "data" top: "conv"\n'
        "        convolution_param { num_output: 4 kernel_size: 3 } }\n"
        'layer { name: "r" type: "ReLU" bottom: "conv" top: "relu" }\n'
    )
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random((1, 3, 8, 8), np.float32))
    arguments = [tmp_path / "net.prototxt", "--random-weights", 1, "-i", tmp_path / "x.npy"]
    return arguments, dict(np.load(golden(tmp_path / "right.npz", *arguments)))


@pytest.mark.parametrize("spoiled", [["data"], ["conv"], ["conv", "relu"]])
def test_inputs_and_fused_blobs_are_compared(tmp_path, fused_blobs, spoiled):
    arguments, blobs = fused_blobs
    np.savez(tmp_path / "dump.npz", **blobs | {name: blobs[name] * 2 for name in spoiled})
    outcome = macc9("check", *arguments, "--dump", tmp_path / "dump.npz", "--json")
    assert named(outcome) == (spoiled[0], "scale", "confirmed")


def test_a_dump_of_a_fused_blob_alone(tmp_path, fused_blobs):
    arguments, blobs = fused_blobs
    np.savez(tmp_path / "dump.npz", conv=blobs["conv"])
    assert macc9("check", *arguments, "--dump", tmp_path / "dump.npz").status == 0


@pytest.mark.parametrize("name", ["lenet", "resnet", "fire", "misc-layers", "ssd-mini"])
def test_the_real_caffe_raises_no_alarm(name):
    folder = DATA / "caffe/cases" / name
    arguments = [folder / "net.prototxt", folder / "net.caffemodel", "-i", folder / "input.npy"]
    assert (
        macc9("check", *arguments, "--dump", folder / "expected.npz", "--atol", 1e-4, "--rtol", 1e-4).status
        == 0
    )
    assert macc9("check", *arguments, "--dump", folder / "expected.npz", "--json").json["first_fault"] is None


def test_any_value_can_be_explained():
    outcome = check_mini(MINI / "check.txt", "--at", "6:1,0,3")
    assert outcome.status == 0 and "How layer 6 computes (channel, y, x) = (1, 0, 3)" in outcome.stdout


def test_reports_are_written_beside_json(tmp_path):
    reports = ["--report", tmp_path / "a.html", "--junit", tmp_path / "a.xml"]
    assert named(check_mini(MINI / "variants/check-mac9-stale.txt", *reports, "--json"))[1] == "padding"
    assert "padding" in (tmp_path / "a.html").read_text() and "<failure" in (tmp_path / "a.xml").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--atol", -1], "finite atol"),
        (["--rtol", "nan"], "finite rtol"),
        (["--at", "6"], "LAYER:CHANNEL,Y,X"),
        (["--at", "1:0,0,0"], "a layer of the dump"),
        (["--at", "6:8,0,0"], "inside layer 6 (8x8x8)"),
    ],
)
def test_bad_options_are_refused(options, message):
    outcome = check_mini(MINI / "check.txt", *options)
    assert outcome.status == 2 and message in outcome.stderr


def test_a_report_never_replaces_the_dump(tmp_path):
    dump = golden(tmp_path / "check.txt", *ODD)
    before = dump.read_bytes()
    assert macc9("check", *ODD, "--dump", dump, "--report", dump).status == 2
    assert dump.read_bytes() == before


@pytest.mark.parametrize(
    ("case", "theirs", "ours"),
    [
        ("yolov3-mini", "ap_fixed<16,6>", "ap_fixed<16,6,AP_RND,AP_SAT>"),
        ("yolov4-mini", "ap_fixed<16,6,AP_RND>", "ap_fixed<16,6>"),
    ],
)
def test_another_rounding_mode_through_shortcuts_and_mish(tmp_path, case, theirs, ours):
    files = [CASES / case / "net.cfg", CASES / case / "net.weights", "-i", CASES / case / "input.npy"]
    assert macc9("golden", *files, "--format", theirs, "-o", tmp_path / "check.txt").status == 0
    outcome = macc9("check", *files, "--format", ours, "--dump", tmp_path / "check.txt", "--json")
    first = outcome.json["first_mismatch"]
    assert (first["layer"], first["cause"], first["confidence"]) == (0, "rounding", "confirmed")
    assert outcome.json["first_fault"] is None


def border_of_zeros(codes):
    return np.pad(codes[:, 1:-1, 1:-1], [(0, 0), (1, 1), (1, 1)])


@pytest.mark.parametrize(
    ("format", "spoil", "cause"),
    [
        ("int8", border_of_zeros, "padding"),
        ("int8", lambda codes: np.maximum(codes, 0), "activation"),
        ("ap_fixed<16,6>", lambda codes: np.minimum(codes, 6 << 10), "activation"),
        ("ap_fixed<16,6>", lambda codes: np.where(codes >> 12 > 0, 0, codes), "overflow"),
    ],
)
def test_slips_in_the_last_step_of_a_fixed_point_layer(tmp_path, format, spoil, cause):
    np.save(tmp_path / "x.npy", 6 * np.random.default_rng(0).random((3, 8, 8), np.float32))
    cfg = write_cfg(tmp_path, "[conv] filters=8 size=3 pad=1 activation=leaky")
    model = [cfg, "--random-weights", 1, "-i", tmp_path / "x.npy", "--format", format]
    np.save(tmp_path / "dump.npy", spoil(np.load(golden(tmp_path / "a.npz", *model, "--codes"))["layer_00"]))
    assert named(macc9("check", *model, "--dump", tmp_path / "dump.npy", "--json")) == (0, cause, "confirmed")


def test_padded_files_keep_their_numbers_although_one_has_another_layers_size(tmp_path):
    layers = "[conv] filters=12 size=1 [conv] filters=12 size=1 [conv] filters=16 size=1"
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random((3, 8, 8), np.float32))
    model = [write_cfg(tmp_path, layers), "--random-weights", 1, "-i", tmp_path / "x.npy", "--format", "int8"]
    codes = np.load(golden(tmp_path / "a.npz", *model, "--codes"))
    (tmp_path / "dump").mkdir()
    for number in (0, 1):
        padded = np.pad(codes[f"layer_0{number}"].transpose(1, 2, 0), [(0, 0), (0, 0), (0, 4)])
        padded.tofile(tmp_path / f"dump/layer{number}.bin")
    assert named(macc9("check", *model, "--dump", tmp_path / "dump", "--json"))[:2] == (0, "layout")
