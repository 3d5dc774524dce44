import json
from collections import Counter

import pytest

from macc9.golden import Macc9Error
from macc9.hw import apply_floorplan, generate_verilog
from macc9.hw.synthesis.flow import run_yosys
from macc9.hw.synthesis.harness import HARNESS, harness


@pytest.mark.slow
def test_each_dsp_and_buffer_of_the_preset_gets_a_site_of_its_own(tmp_path):
    core = generate_verilog(preset="ecp5-85f")
    # As in a user's flow, the core is flattened into a larger design.
    system = harness(core, "macc9_accelerator").replace("(* keep_hierarchy *) ", "")
    (tmp_path / "top.v").write_text(core + system)
    up_to_blocks = f"synth_ecp5 -top {HARNESS} -run :map_ffram"
    run_yosys(f"read_verilog top.v\n{up_to_blocks}\nblackbox =A:whitebox\nwrite_json netlist.json", tmp_path)

    apply_floorplan(tmp_path / "netlist.json")

    modules = json.loads((tmp_path / "netlist.json").read_text())["modules"].values()
    pinned = [cell for module in modules for cell in module["cells"].values() if "BEL" in cell["attributes"]]
    assert Counter(cell["type"] for cell in pinned) == {"MULT18X18D": 144, "DP16KD": 141}
    assert len({cell["attributes"]["BEL"] for cell in pinned}) == len(pinned)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"modules": {"top": {"cells": {}}}}', "expected the 16 PEs of the ecp5-85f preset, found 0"),
        ("module top(); endmodule", "expected Yosys's JSON netlist"),
        ("[]", "expected Yosys's JSON netlist"),
    ],
)
def test_another_file_is_refused_and_stays_whole(tmp_path, text, message):
    path = tmp_path / "netlist.json"
    path.write_text(text)
    with pytest.raises(Macc9Error, match=message):
        apply_floorplan(path)
    assert path.read_text() == text
