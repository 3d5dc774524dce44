import json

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
