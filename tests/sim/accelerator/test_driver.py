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
