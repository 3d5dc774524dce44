import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.cases import CASES
from support.paths import ROOT

pytestmark = pytest.mark.slow


def run(*command):
    env = {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    done = subprocess.run(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return done.returncode, done.stdout


@pytest.mark.parametrize(
    ("parameter", "status", "words"),
    [
        ("SHIFT=10", 0, "Check done!"),
        ("STALE_BORDER=1", 1, 'fails the test "one frame"'),
        ("ALWAYS_READY=1", 1, "It fails when m_axis_tready is low for one clock"),
        ("SUM_BITS=18", 1, "The accumulator wraps at 18 bits"),
    ],
)
def test_the_verilog_convolution_is_one_command(parameter, status, words, tmp_path):
    folder = ROOT / "examples/verilog_conv"
    design = ("--rtl", folder / "conv3x3.v", "--top", "conv3x3", "--parameter", parameter)
    # Icarus starts at once, and Verilator is quicker over the whole of the tests.
    simulator = "icarus" if status else "verilator"
    found, log = run(
        "macc9", "verify", folder / "conv.toml", *design, "--simulator", simulator, "-o", tmp_path
    )
    assert found == status and words in log, log


def test_the_hls_kernel_writes_darknets_own_bits_and_its_bug_is_named(tmp_path):
    command = ["make", "-s", "-C", ROOT / "examples/hls_conv", f"BUILD={tmp_path}"]
    status, log = run(*command)
    assert status == 0, log
    assert (tmp_path / "check.txt").read_bytes() == (CASES / "tiny-yolo-mini/check.txt").read_bytes()
    status, log = run(*command, "STALE_BORDER=1")
    assert status != 0 and "padding" in log and "interior is exact" in log, log
