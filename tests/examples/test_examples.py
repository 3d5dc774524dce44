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


def test_the_verilog_convolution_passes_and_its_bug_is_named(tmp_path):
    command = [sys.executable, ROOT / "examples/verilog_conv/run.py", "--build", tmp_path]
    status, log = run(*command)
    assert status == 0, log
    status, log = run(*command, "--stale-border")
    assert status == 1 and "padding" in log and "interior is exact" in log, log


def test_the_hls_kernel_writes_darknets_own_bits_and_its_bug_is_named(tmp_path):
    command = ["make", "-s", "-C", ROOT / "examples/hls_conv", f"BUILD={tmp_path}"]
    status, log = run(*command)
    assert status == 0, log
    assert (tmp_path / "check.txt").read_bytes() == (CASES / "tiny-yolo-mini/check.txt").read_bytes()
    status, log = run(*command, "STALE_BORDER=1")
    assert status != 0 and "padding" in log and "interior is exact" in log, log
