import itertools
import time

import numpy as np
import pytest

from macc9.golden import Macc9Error, Macc9Warning
from macc9.golden.dumps import read_dump, write_dump
from macc9.golden.network import run_layers
from support.cases import CASES, load_case
from support.dump_cases import CONVOLUTIONS, small_case, write_text
from support.paths import DATA

NAMES = ["a.bin", "a.hex", "a.coe", "a.mif", "a.h", "a.csv", "a.npy", "a.npz", "folder/"]
ALL = ["layer_00", "layer_01", "layer_02", "layer_03"]


def held_by(name):
    return ALL if name.endswith(("npz", "/")) else CONVOLUTIONS


def test_check_txt_is_the_real_programs(tmp_path):
    network, image = load_case("tiny-yolo-mini")
    with write_dump(tmp_path / "check.txt", network) as dump:
        for layer, output in run_layers(network, image):
            dump.add(layer, output)
    assert (tmp_path / "check.txt").read_bytes() == (CASES / "tiny-yolo-mini/check.txt").read_bytes()


def test_an_npz_has_only_its_layers_and_the_same_bytes_every_day(tmp_path, monkeypatch):
    case = small_case("int8")
    first = case.write(tmp_path / "a.npz").read_bytes()
    monkeypatch.setattr(time, "time", lambda: 1e9)
    assert case.write(tmp_path / "a.npz").read_bytes() == first
    arrays = np.load(tmp_path / "a.npz")
    assert list(arrays) == ALL
    np.testing.assert_array_equal(arrays["layer_02"], case.real("layer_02")[0], strict=True)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("format", ["float32", "int4", "int8", "int12", "int16", "ap_fixed<18,6>"])
def test_every_form_is_read_back_with_no_flags(tmp_path, name, format):
    case = small_case(format)
    for codes in {False, format != "float32"}:
        case.assert_holds(case.read(case.write(f"{tmp_path}/{name}", codes)), held_by(name))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("format", ["float32", "int4", "int8", "ap_fixed<18,6>"])
def test_every_layout_and_packing_is_read_back_with_the_same_flags(tmp_path, name, format):
    case = small_case(format)
    packings = [{}, {"pack": 2, "lane_order": "msb"}, {"word_bits": 64, "byte_order": "big"}]
    for layout, packing in itertools.product(("hwc", "chw4"), packings):
        path = case.write(f"{tmp_path}/{name}", format != "float32", layout=layout, **packing)
        case.assert_holds(case.read(path, layout=layout, **packing), held_by(name))


@pytest.mark.parametrize("name", ["a.hex", "a.coe", "a.mif"])
@pytest.mark.parametrize(
    ("format", "pack"), [("int8", 4), ("int8", 16), ("int4", 8), ("int12", 3), ("float32", 4)]
)
def test_packing_is_found_from_the_length(tmp_path, name, format, pack):
    case = small_case(format)
    case.assert_holds(case.read(case.write(tmp_path / name, format != "float32", pack=pack)))


@pytest.mark.parametrize(
    ("name", "radix"), [("a.mem", 2), ("a.coe", 2), ("a.coe", 10), ("a.mif", 8), ("a.mif", 10)]
)
@pytest.mark.parametrize("format", ["float32", "int8", "int12"])
def test_other_radixes(tmp_path, name, radix, format):
    case = small_case(format)
    case.assert_holds(case.read(case.write(tmp_path / name, format != "float32", radix=radix)))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("type", ["float16", "bfloat16", "ap_fixed<16,6>"])
def test_lossy_types_come_back_within_their_allowance(tmp_path, name, type):
    case = small_case()
    layer = case.read(case.write(f"{tmp_path}/{name}", type=type), type=type).layers["layer_00"]
    errors = np.abs(layer.values - case.real("layer_00")) / layer.precision.allowance(layer.values)
    assert 0.5 < errors.max() <= 1


def test_wide_codes_keep_their_bits_where_the_form_allows(tmp_path):
    case = small_case("ap_fixed<32,6>")
    case.assert_holds(case.read(case.write(tmp_path / "a.npz")), ALL)
    layer = case.read(case.write(tmp_path / "a.bin")).layers["layer_00"]
    assert (np.abs(layer.values - case.real("layer_00")) <= layer.precision.allowance(layer.values)).all()


def test_layers_of_different_widths_share_a_file(tmp_path):
    case = small_case("int8", overrides=("0=int16",))
    for name in NAMES:
        case.assert_holds(case.read(case.write(f"{tmp_path}/{name}", codes=True)), held_by(name))


@pytest.mark.parametrize("name", ["a.npz", "folder/"])
def test_stages_and_inputs_go_beside_the_layers(tmp_path, name):
    case, path = small_case(), f"{tmp_path}/{name}"
    layer = case.network.layers[0]
    stages = layer.operation.stages(case.image)
    with write_dump(path, case.network) as dump:
        dump.add_named("input", case.image)
        dump.add(layer, case.outputs[layer.name], stages)
    found = case.read(path)
    case.assert_holds(found, ["layer_00"])
    assert list(found.extras) == ["input", "layer_00.sum", "layer_00.biased"]
    np.testing.assert_array_equal(found.extras["layer_00.sum"].values, stages["sum"])


@pytest.mark.parametrize("name", NAMES)
def test_a_failure_leaves_the_old_dump_whole(tmp_path, name):
    case = small_case()
    path = case.write(f"{tmp_path}/{name}")
    before = {file: file.is_file() and file.read_bytes() for file in tmp_path.rglob("*")}
    with pytest.raises(KeyboardInterrupt), write_dump(path, case.network) as dump:
        dump.add(case.network.layers[0], case.outputs["layer_00"] + 1)
        raise KeyboardInterrupt
    assert {file: file.is_file() and file.read_bytes() for file in tmp_path.rglob("*")} == before


def test_another_programs_manifest_is_kept(tmp_path):
    write_text(tmp_path, "manifest.json", "{}")
    with pytest.raises(Macc9Error, match="found another file"):
        small_case().write(f"{tmp_path}/")


def test_saturation_is_reported(tmp_path):
    with pytest.warns(Macc9Warning, match="saturate in int8"):
        small_case().write(tmp_path / "a.bin", type="int8", fraction_bits=12)


@pytest.mark.parametrize(
    ("format", "name", "flags", "message"),
    [
        ("float32", "a.png", {}, "expected check.txt or a name ending in"),
        ("float32", "a.bin", {"codes": True}, "expected a quantised network"),
        ("float32", "a.bin", {"type": "int8"}, "expected --fraction-bits"),
        ("float32", "a.bin", {"layers": "2,0"}, "network's order"),
        ("float32", "a.h", {"pack": 4}, "at most 64 bits"),
        ("int16", "a.bin", {"type": "int8"}, "expected codes that fit int8"),
    ],
)
def test_what_cannot_be_written_is_refused(tmp_path, format, name, flags, message):
    with pytest.raises(Macc9Error, match=message):
        small_case(format).write(tmp_path / name, **flags)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["version-1.npz", "version-1"])
def test_files_of_version_1_still_open(name):
    dump = read_dump(DATA / "dumps" / name)
    (layer,) = dump.layers.values()
    assert (layer.name, layer.values.ravel().tolist()) == ("layer_00", [-1.5, -0.25, 0, 0.75, 2, 7.5])


def test_memb_holds_binary_digits(tmp_path):
    case = small_case("int8")
    path = case.write(tmp_path / "a.memb", codes=True)
    assert path.read_text().split() == [f"{code:08b}" for code in case.joined().view("u1")]
    with pytest.raises(Macc9Error, match="only binary digits"):
        case.write(path, codes=True, radix=16)
