import re
import subprocess
from dataclasses import replace

import cocotb_tools.config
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


@pytest.mark.slow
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


@pytest.mark.slow
def test_the_quick_signed_arithmetic_equals_verilators_own(tmp_path):
    """At every width, on the values at the ends of the range and around zero."""
    body = """
    #include <cstdio>
    #undef VL_EXTENDS_II
    #undef VL_EXTENDS_QQ
    #undef VL_MULS_III
    #undef VL_MULS_QQQ
    #undef VL_GTS_III
    #undef VL_LTS_III
    int main() {
      int same = 0;
      for (int bits = 1; bits <= 64; bits++) {
        const QData all = VL_MASK_Q(bits), values[] = {0, 1, all >> 1, (all >> 1) + 1, all / 3, all - 1, all};
        for (QData a : values) for (QData b : values)
          same += macc9::extend_64(64, bits, a) == VL_EXTENDS_QQ(64, bits, a)
            && macc9::multiply_64(bits, a, b) == VL_MULS_QQQ(bits, a, b)
            && (bits > 32 || (macc9::extend_32(32, bits, a) == VL_EXTENDS_II(32, bits, a)
              && macc9::multiply_32(bits, a, b) == VL_MULS_III(bits, a, b)
              && macc9::is_greater(bits, a, b) == VL_GTS_III(bits, a, b)
              && macc9::is_less(bits, a, b) == VL_LTS_III(bits, a, b)));
      }
      printf("%d", same);
    }
    """
    (tmp_path / "main.cpp").write_text(body)
    verilator.compile_design(
        require_verilator(),
        {"top.v": "module top; endmodule\n"},
        top="top",
        public=(),
        options=verilator.flags(waves=False, random_init=False, optimize=False),
        program=tmp_path / "program",
        main=tmp_path / "main.cpp",
    )
    libraries = dict.fromkeys(("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"), str(cocotb_tools.config.libs_dir))
    assert int(subprocess.check_output(tmp_path / "program", env=libraries)) == 64 * 7 * 7
