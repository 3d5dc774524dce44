import numpy as np
import pytest

from macc9.golden.checking import compare
from support.cases import CASES, case_arguments
from support.command import macc9
from support.paths import DATA

MINI, ODD = CASES / "tiny-yolo-mini", CASES / "odd-direct"
RIGHT, STALE = MINI / "check.txt", MINI / "variants/check-mac9-stale.txt"
MODEL = ["--model", MINI / "net.cfg"]
WEIGHTS = [*MODEL, "--weights", MINI / "net.weights"]
INPUT = [*WEIGHTS, "-i", MINI / "input.npy"]


def named(*arguments):
    outcome = macc9("compare", *arguments, "--json")
    assert (outcome.status, outcome.json["match"]) == (1, False), outcome.stderr
    return outcome.json["first_mismatch"]["layer"], outcome.json["first_mismatch"]["cause"]


def spoiled(folder, index, spoil):
    layers = dict(np.load(ODD / "expected.npz"))
    name = f"layer_{index:02d}"
    np.savez(folder / "dump.npz", **layers | {name: spoil(layers[name]).astype(np.float32)})
    return folder / "dump.npz"


@pytest.mark.parametrize("options", [[], MODEL, WEIGHTS, INPUT])
def test_a_dump_matches_itself(options):
    assert macc9("compare", RIGHT, RIGHT, *options).status == 0


@pytest.mark.parametrize("options", [MODEL, INPUT])
def test_dumps_of_two_forms_match(options):
    assert macc9("compare", MINI / "expected.npz", RIGHT, *options).status == 0


@pytest.mark.parametrize("options", [MODEL, WEIGHTS, INPUT])
@pytest.mark.parametrize("dumps", [(RIGHT, STALE), (STALE, RIGHT)])
def test_the_fault_is_named_in_either_dump(dumps, options):
    assert named(*dumps, *options) == (0, "padding")


def test_the_model_shows_which_dump_is_at_fault():
    assert f"the fault is in {STALE}" in macc9("compare", STALE, RIGHT, *INPUT).stderr


@pytest.mark.parametrize("options", [[], MODEL, WEIGHTS, INPUT])
@pytest.mark.parametrize("name", ["stock-avx-gemm", "unfused-direct"])
def test_rounding_and_its_tolerance(name, options):
    other = MINI / f"variants/check-{name}.txt"
    assert named(RIGHT, other, *options)[1] == named(other, RIGHT, *options)[1] == "rounding"
    assert macc9("compare", RIGHT, other, *options, "--atol", 1e-5).status == 0


def zeroed_line(values):
    values = values.copy()
    values.ravel()[64:96] = 0
    return values


@pytest.mark.parametrize("options", [[], ["--model", ODD / "net.cfg"]])
@pytest.mark.parametrize(
    ("cause", "spoil"),
    [
        ("layout", lambda x: x.transpose(1, 2, 0).reshape(x.shape)),
        ("layout", lambda x: x.transpose(1, 2, 0)),
        ("shifted", lambda x: np.roll(x, 3)),
        ("scale", lambda x: x / 4),
        ("bias", lambda x: x + np.linspace(-0.2, 0.3, len(x))[:, None, None]),
        ("batch-norm", lambda x: x * np.linspace(0.7, 1.2, len(x))[:, None, None]),
        ("activation", lambda x: np.where(x < 0, x * 1.25, x)),
        ("activation", lambda x: np.maximum(x, 0)),
        ("overflow", lambda x: (x + 1) % 2 - 1),
        ("signedness", lambda x: x % 65536),
        ("unwritten", zeroed_line),
        ("unknown", lambda x: x + np.random.default_rng(0).normal(0, 0.3, x.shape)),
    ],
)
def test_marks_need_no_weights(tmp_path, cause, spoil, options):
    assert named(ODD / "expected.npz", spoiled(tmp_path, 2, spoil), *options) == (2, cause)


def test_shapes_that_all_say_hwc_give_the_layout_of_a_cube_too(tmp_path):
    layers = np.load(MINI / "expected.npz")
    assert layers["layer_06"].shape == (8, 8, 8)
    names = ("layer_00", "layer_04", "layer_06")
    np.savez(tmp_path / "hwc.npz", **{name: layers[name].transpose(1, 2, 0) for name in names})
    outcome = macc9("compare", MINI / "expected.npz", tmp_path / "hwc.npz", *MODEL)
    assert outcome.status == 0 and "HWC order" in outcome.stderr


@pytest.mark.parametrize("options", [[], MODEL])
def test_a_slope_shows_in_four_negative_values(tmp_path, options):
    right = np.load(MINI / "expected.npz")["layer_00"]
    assert np.count_nonzero(right < 0) == 4
    np.savez(tmp_path / "dump.npz", layer_00=np.where(right < 0, right * 1.25, right))
    assert named(MINI / "expected.npz", tmp_path / "dump.npz", *options) == (0, "activation")


def test_a_wider_kernel_has_a_wider_border(tmp_path):
    def spoil(x):
        said = x + np.random.default_rng(0).normal(0, 0.3, x.shape)
        said[:, 2:-2, 2:-2] = x[:, 2:-2, 2:-2]
        return said

    assert named(ODD / "expected.npz", spoiled(tmp_path, 2, spoil)) == (2, "padding")


@pytest.mark.parametrize("folder", [MINI, ODD])
@pytest.mark.parametrize(("cause", "options"), [("batch-norm", ["--dialect", "alexeyab"]), ("input", [])])
def test_an_epsilon_and_an_input_range_need_no_model(tmp_path, folder, cause, options):
    np.save(tmp_path / "x.npy", np.load(folder / "input.npy") * (255 if cause == "input" else 1))
    files = [folder / "net.cfg", folder / "net.weights", "-i", tmp_path / "x.npy"]
    assert macc9("golden", *files, *options, "-o", tmp_path / "dump.npz").status == 0
    assert named(folder / "expected.npz", tmp_path / "dump.npz") == (0, cause)


def test_a_map_of_one_pixel_is_not_the_start_of_an_hwc_map(tmp_path):
    np.savez(tmp_path / "dump.npz", layer_11=np.load(MINI / "expected.npz")["layer_11"][:, :1, :1])
    assert named(MINI / "expected.npz", tmp_path / "dump.npz") == (11, "pool")


def test_two_reports_need_two_files(tmp_path):
    outcome = macc9("compare", RIGHT, STALE, "--report", tmp_path / "a", "--junit", tmp_path / "a")
    assert outcome.status == 2 and "two files" in outcome.stderr


def test_a_pool_is_recomputed_without_weights(tmp_path):
    dump = spoiled(tmp_path, 1, lambda x: np.maximum(x, 0))
    assert named(ODD / "expected.npz", dump, "--model", ODD / "net.cfg") == (1, "pool")


def test_a_smaller_map_needs_no_model(tmp_path):
    assert named(ODD / "expected.npz", spoiled(tmp_path, 6, lambda x: x[:, :-1, :-1])) == (6, "pool")


def test_the_first_dump_may_be_the_unwritten_one(tmp_path):
    assert named(spoiled(tmp_path, 2, zeroed_line), ODD / "expected.npz") == (2, "unwritten")


@pytest.mark.parametrize("options", [[], MODEL])
@pytest.mark.parametrize("length", [0, 20000, 20001])
def test_a_short_dump_on_either_side(tmp_path, length, options):
    (short := tmp_path / "check.txt").write_bytes(RIGHT.read_bytes()[:length])
    assert named(RIGHT, short, *options)[1] == named(short, RIGHT, *options)[1] == "truncated"


def test_the_batch_comes_from_the_dumps(tmp_path):
    folder = DATA / "caffe/cases/lenet"
    np.savez(tmp_path / "one.npz", **{name: x[:1] for name, x in np.load(folder / "expected.npz").items()})
    assert (
        macc9(
            "compare", tmp_path / "one.npz", tmp_path / "one.npz", "--model", folder / "net.prototxt"
        ).status
        == 0
    )


def test_a_very_long_array_is_compared_but_not_searched(tmp_path, monkeypatch):
    monkeypatch.setattr("macc9.golden.checking.diagnosis.tracing._MOST_VALUES", 1000)
    (short := tmp_path / "check.txt").write_bytes(RIGHT.read_bytes()[:20000])
    assert named(RIGHT, short)[1] == "truncated"
    assert "No cause is sought" in macc9("compare", RIGHT, STALE).stdout


@pytest.mark.parametrize("count", [60, 95, 100, 103])
def test_a_long_array_measures_the_same_in_blocks(tmp_path, monkeypatch, count):
    words = [f"{word:02x}\n" for word in range(110)]
    (tmp_path / "a.hex").write_text("".join(words[:100]))
    words[37], words[38], words[90] = "00\n", "xx\n", "7f\n"
    (tmp_path / "b.hex").write_text("".join(words[:count]))
    whole = macc9("compare", tmp_path / "a.hex", tmp_path / "b.hex", "--json")
    monkeypatch.setattr("macc9.golden.checking.measuring.difference._BLOCK", 16)
    assert macc9("compare", tmp_path / "a.hex", tmp_path / "b.hex", "--json") == whole
    assert whole.status == 1


def test_integer_and_printed_dumps_need_no_model(tmp_path):
    values = np.random.default_rng(0).integers(-128, 128, 500, np.int8)
    np.save(tmp_path / "right.npy", values)
    np.savetxt(tmp_path / "same.txt", values, "%d")
    np.savetxt(tmp_path / "late.txt", np.roll(values, 2), "%d")
    assert macc9("compare", tmp_path / "right.npy", tmp_path / "same.txt").status == 0
    assert named(tmp_path / "right.npy", tmp_path / "late.txt")[1] == "shifted"
    np.savetxt(tmp_path / "coarse.txt", values / 7, "%.3f")
    np.savetxt(tmp_path / "fine.txt", values / 7, "%.6f")
    assert macc9("compare", tmp_path / "coarse.txt", tmp_path / "fine.txt").status == 0


def test_the_last_digit_and_the_last_bit_count(tmp_path):
    (tmp_path / "a.txt").write_text("0.5 1.5")
    (tmp_path / "b.txt").write_text("0.6 1.5")
    assert macc9("compare", tmp_path / "a.txt", tmp_path / "b.txt").status == 1
    np.save(tmp_path / "a.npy", np.array([2**60, 5]))
    np.save(tmp_path / "b.npy", np.array([2**60 + 1, 5]))
    assert macc9("compare", tmp_path / "a.npy", tmp_path / "b.npy").status == 1


def test_a_short_layer_that_is_not_compared_still_fails(tmp_path):
    layers = np.load(ODD / "expected.npz")
    np.savez(tmp_path / "a.npz", layer_00=layers["layer_00"])
    np.savez(tmp_path / "b.npz", layer_00=layers["layer_00"], layer_02=layers["layer_02"].ravel()[:-1])
    assert named(tmp_path / "a.npz", tmp_path / "b.npz", "--model", ODD / "net.cfg")[1] == "truncated"


def test_the_python_call(tmp_path):
    assert compare(ODD / "expected.npz", spoiled(tmp_path, 5, lambda x: x * 2)).first_mismatch.layer == 5


def test_what_cannot_be_compared_is_refused(tmp_path):
    np.savez(tmp_path / "other.npz", a=np.ones(3), b=np.ones(3))
    (empty := tmp_path / "check.txt").touch()
    for arguments, message in [
        ([ODD / "expected.npz", tmp_path / "other.npz"], "expected a layer in common"),
        ([empty, empty], "the dump is empty"),
        ([RIGHT, RIGHT, "--format", "int8"], "Add --model"),
    ]:
        outcome = macc9("compare", *arguments)
        assert outcome.status == 2 and message in outcome.stderr


def test_sums_that_grow_without_end_do_not_blame_the_right_dump(tmp_path):
    dump = spoiled(tmp_path, 0, lambda x: np.cumsum(np.abs(x)).reshape(x.shape))
    outcome = macc9("compare", ODD / "expected.npz", dump, "--json")
    assert outcome.json["first_mismatch"]["cause"] == "unknown"
    assert "for the reference" not in outcome.stderr


def test_zeros_on_the_border_alone_confirm_nothing(tmp_path):
    dump = spoiled(tmp_path, 0, lambda x: np.pad(x[:, :-1], [(0, 0), (0, 1), (0, 0)]))
    first = macc9("compare", ODD / "expected.npz", dump, "--json").json["first_mismatch"]
    assert (first["cause"], first["confidence"]) == ("unwritten", "likely")


def test_convolutions_that_are_counted_alone_need_the_model(tmp_path):
    layers = np.load(MINI / "expected.npz")
    for number in (1, 2, 3):
        np.save(tmp_path / f"conv{number}.npy", layers[f"layer_{2 * number - 2:02d}"])
    outcome = macc9("compare", MINI / "expected.npz", tmp_path)
    assert outcome.status == 2 and "count layers differently: give --model" in outcome.stderr
    assert macc9("compare", MINI / "expected.npz", tmp_path, *MODEL, "--layers", "0,2,4").status == 0


def test_codes_beside_real_values_need_the_model(tmp_path):
    model, reals, codes = (tmp_path / name for name in ("net.m9", "reals.npz", "codes.npz"))
    macc9("quantize", *case_arguments("odd-direct"), "--format", "int8", "-o", model)
    for dump, options in ((reals, []), (codes, ["--codes"])):
        macc9("golden", model, "-i", ODD / "input.npy", "--layers", "conv", "-o", dump, *options)
    outcome = macc9("compare", reals, codes)
    assert outcome.status == 2 and "expected real values" in outcome.stderr
    assert macc9("compare", reals, codes, "--model", model).status == 0
