import shutil
import subprocess
from pathlib import Path

import pytest

from macc9.hw.compiler import compile_network
from macc9.hw.driver import write_program
from macc9.sim.accelerator import accelerator_verilog
from support.accelerators import ONE_BUS, bare_core, run_scenarios, small_network

HOST = Path(__file__).with_name("host_program.c")
STRICT = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror", "-I."]


@pytest.mark.skipif(not (shutil.which("cc") and shutil.which("c++")), reason="needs C and C++ compilers")
def test_the_c_driver_runs_two_frames_on_the_simulated_core(tmp_path):
    network, x = small_network()
    write_program(compile_network(network, ONE_BUS), tmp_path, x)
    library = ["-shared", "-fPIC", "-o", "host.so"]
    subprocess.run(["cc", "-std=c99", *STRICT, *library, "macc9.c", HOST], cwd=tmp_path, check=True)
    subprocess.run(["c++", *STRICT, "-fsyntax-only", "-xc++", "macc9.c", HOST], cwd=tmp_path, check=True)
    run_scenarios(bare_core(accelerator_verilog(ONE_BUS)), ONE_BUS, tmp_path, "support.driver_scenario")


RESET_IN_MID_RUN = """
#include <stdio.h>
#include "macc9.h"

static uint32_t statuses[] = {MACC9_STATUS_BUSY, 0, MACC9_STATUS_DONE}, *next = statuses;
static uint32_t get(void *context, uint32_t offset) { return offset == MACC9_REG_STATUS ? *next++ : 0; }
static void put(void *context, uint32_t offset, uint32_t value) {}

int main(void)
{
    macc9_core core = {.read = get, .write = put};
    for (int call = 0; call < 3; call++)
        puts(macc9_describe(macc9_finish(&core)));
}
"""


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_core_that_is_neither_busy_nor_done_is_an_error(tmp_path):
    network, x = small_network()
    write_program(compile_network(network, ONE_BUS), tmp_path, x)
    (tmp_path / "main.c").write_text(RESET_IN_MID_RUN)
    subprocess.run(["cc", "-I.", "macc9.c", "main.c"], cwd=tmp_path, check=True)
    busy, reset, done = subprocess.check_output([tmp_path / "a.out"], text=True).splitlines()
    assert (busy, done) == ("the core is running", "no error") and "the core was reset" in reset
