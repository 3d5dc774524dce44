import subprocess
import sys
from pathlib import Path

import pytest

from macc9.hw.compiler import compile_network
from macc9.hw.driver import write_program
from macc9.sim.accelerator import accelerator_verilog
from support.accelerators import TWO_BUSES, bare_core, run_scenarios, small_network
from support.paths import ROOT

UIO = ROOT / "examples/zynq/uio.c"
KERNEL = Path(__file__).with_name("uio_kernel.c")
WRAPPED = ("fopen", "open", "mmap", "read", "write", "poll", "macc9_open")


@pytest.mark.skipif(sys.platform != "linux", reason="UIO is Linux's")
def test_the_uio_and_pynq_examples_run_two_frames_on_the_simulated_core(tmp_path):
    write_program(compile_network(small_network()[0], TWO_BUSES), tmp_path)
    strict = ["-Wall", "-Wextra", "-Wconversion", "-Werror"]
    subprocess.run(["cc", *strict, "-I.", UIO, "macc9.c", "-o", "uio"], cwd=tmp_path, check=True)
    library = ["-shared", "-fPIC", "-o", "uio.so", *(f"-Wl,--wrap={name}" for name in WRAPPED)]
    subprocess.run(["cc", "-I.", *library, UIO, "macc9.c", KERNEL], cwd=tmp_path, check=True)
    log = run_scenarios(
        bare_core(accelerator_verilog(TWO_BUSES)), TWO_BUSES, tmp_path, "support.zynq_scenarios"
    )
    for words in ("expected a second map of at least", "expected exactly 280 bytes", "no interrupt came"):
        assert words in log
