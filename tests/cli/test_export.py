import json

import numpy as np
import pytest

from support.cases import case_arguments, write_cfg
from support.command import macc9

NETWORK = case_arguments("tiny-yolo-mini")


@pytest.mark.parametrize("format", ["float32", "int8", "ap_fixed<16,6>"])
def test_check_reads_an_export_and_sees_one_changed_word(tmp_path, format):
    model = [*NETWORK, "--format", format]
    assert macc9("export", *model, "-o", tmp_path, "--layout", "chw8", "--pack", 4).status == 0
    assert macc9("check", *model, "--dump", tmp_path).status == 0
    path = tmp_path / "layer_08_output.hex"
    first, *rest = path.read_text().split()
    path.write_text("\n".join([f"{int(first, 16) ^ 64:0{len(first)}x}", *rest]))
    outcome = macc9("check", *model, "--dump", tmp_path, "--json")
    assert (outcome.status, outcome.json["first_mismatch"]["layer"]) == (1, 8)


def test_a_preset_writes_its_image_header_and_driver(tmp_path):
    report = macc9("export", *NETWORK, "-o", tmp_path, "--preset", "zynq-7020", "--json").json
    folder = tmp_path / "accelerator"
    assert sorted(report["accelerator"]) == sorted(map(str, folder.iterdir()))
    assert {"macc9.c", "macc9.h", "macc9_network.h"} < {path.name for path in folder.iterdir()}
    layout = json.loads((folder / "macc9_image.json").read_text())
    assert (folder / "macc9_image.bin").stat().st_size == layout["writable"]
    assert report["files"][0]["width"] == 8


def test_a_preset_in_another_format_is_refused_before_anything_is_written(tmp_path):
    outcome = macc9("export", *NETWORK, "-o", tmp_path / "out", "--preset", "ecp5-85f", "--format", "int12")
    assert (outcome.status, list(tmp_path.iterdir())) == (2, [])
    assert "expected a model in int8" in outcome.stderr


def test_a_network_for_the_host_alone_still_has_vectors(tmp_path):
    cfg = write_cfg(tmp_path, "[softmax]", (3, 64, 64))
    outcome = macc9("export", cfg, "--random-weights", 1, *NETWORK[2:], "-o", tmp_path / "out", "--json")
    assert "No accelerator image" in outcome.stderr
    assert [file["role"] for file in outcome.json["files"]] == ["input", "output"]


@pytest.fixture
def mish(tmp_path):
    cfg = write_cfg(tmp_path, "[conv] filters=4 size=1 activation=mish [conv] filters=2 size=1", (3, 64, 64))
    options = ["--preset", "ecp5-85f", "--form", "npy", "-o", tmp_path]
    assert macc9("export", cfg, "--random-weights", 1, *NETWORK[2:], *options).status == 0
    layer = json.loads((tmp_path / "manifest.json").read_text())["layers"][0]
    return layer, lambda role: np.load(tmp_path / f"layer_00_{role}.npy")


def test_the_vectors_lead_through_an_activation_with_no_integer_form(mish):
    layer, read = mish
    sums = read("weights").reshape(4, 3).astype(int) @ read("input").reshape(3, -1) + read("bias")[:, None]
    rounded = (sums * read("multipliers")[:, None] + (1 << layer["shift"] - 1)) >> layer["shift"]
    linear = np.clip(rounded + layer["linear_zero_point"], -128, 127)
    np.testing.assert_array_equal(linear, read("linear").reshape(4, -1))
    outputs = read("activation_table")[256 * np.arange(4)[:, None] + linear + 128]
    np.testing.assert_array_equal(outputs, read("output").reshape(4, -1))


def test_the_driver_has_the_scales_from_before_and_after_the_hosts_activation(mish, tmp_path):
    _, read = mish
    tensors = json.loads((tmp_path / "accelerator/macc9_image.json").read_text())["tensors"]
    got, put = (tensor for tensor in tensors if tensor["name"] == "layer_00")
    assert [(one["role"], one["run"]) for one in (got, put)] == [("output", 0), ("input", 1)]
    x = (read("linear").reshape(4, -1) - float(got["zero_point"])) * np.c_[got["scales"]]
    codes = np.clip(x * np.tanh(np.log1p(np.exp(x))) / np.c_[put["scales"]] + put["zero_point"], -128, 127)
    assert np.abs(codes - read("output").reshape(4, -1)).max() < 0.51


def test_files_of_an_earlier_export_are_named(tmp_path):
    for form, is_stale in (("hex", False), ("hex", False), ("bin", True)):
        outcome = macc9("export", *NETWORK, "-o", tmp_path, "--form", form)
        assert ("of an earlier run, such as layer_00_bias.hex" in outcome.stderr) == is_stale
