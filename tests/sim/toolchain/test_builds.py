import re
from dataclasses import replace

import pytest

from macc9.sim.engine import engine_verilog
from macc9.sim.toolchain import SimulationError, build, verilator
from macc9.sim.toolchain.generated import without_initial_values
from macc9.sim.toolchain.tools import require_verilator
from support.engines import FLOAT, ICARUS


def bench(body):
    return build(
        {"bench.v": f"module bench; reg done = 0; {body} endmodule\n"}, top="bench", simulator=ICARUS
    )


def test_progress_is_passed_on_and_a_users_cocotb_settings_are_not(tmp_path, monkeypatch):
    monkeypatch.setenv("COCOTB_TEST_FILTER", "theirs")
    monkeypatch.setenv("GPI_EXTRA", "theirs")
    seen = []
    built = bench('initial begin $display("PROGRESS 5"); $display("PROGRESS 9"); #1 done = 1; #1; end')
    built.run("support.until_done", folder=tmp_path, on_progress=seen.append)
    assert seen == [5, 9]


def test_a_simulation_that_never_advances_ends_in_a_timeout_with_its_label(tmp_path):
    with pytest.raises(SimulationError, match="layer 7: timeout"):
        bench("always #1 done = 0;").run("support.until_done", folder=tmp_path, label="layer 7", timeout=0.5)


@pytest.mark.parametrize("module", ["support.until_done", "no_such_module"])
def test_a_simulation_that_ends_before_its_test_has_passed_is_an_error(module, tmp_path):
    with pytest.raises(SimulationError, match=r"^layer 7: "):
        bench("initial #1 $finish;").run(module, folder=tmp_path, label="layer 7")


def test_a_compilers_complaint_is_shown():
    with pytest.raises(SimulationError, match=r"bench\.v:1: syntax error"):
        bench("not verilog")


def test_a_random_start_leaves_no_register_or_queue_initialised():
    initialised = re.compile(r"^ +(reg .* = |storage\[\d+\] = )", re.MULTILINE)
    verilog = engine_verilog(FLOAT)
    assert initialised.search(verilog)
    assert not initialised.search(without_initial_values(verilog))


def test_verilator_works_from_a_folder_with_a_space(tmp_path):
    tool, folder = require_verilator(), tmp_path / "my tools"
    folder.symlink_to(tool.path.parent)
    verilator.compile_design(
        replace(tool, path=folder / tool.path.name),
        {"top.v": "module top(input a, output b); assign b = a; endmodule\n"},
        top="top",
        public=None,
        options=verilator.flags(waves=False, random_init=False, optimize=False),
        program=tmp_path / "program",
    )
    assert (tmp_path / "program").stat().st_size > 0
