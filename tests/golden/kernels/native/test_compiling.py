"""The cache of compiled kernels, seen from fresh processes."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import sys
import numpy as np
from numba.core.event import install_recorder
from macc9.golden.kernels.native.compiling import call

def second(x):
    return x[1]

if "disk-full" in sys.argv:
    import resource
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
with install_recorder("numba:compile") as compilations:
    assert call(second, np.arange(3.0)) == 1
print("compiled" if compilations.buffer else "loaded", end="")
"""


@pytest.fixture
def start(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    environment = {**os.environ, "HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": str(tmp_path / "home")}
    environment.pop("NUMBA_CACHE_DIR", None)
    return lambda *arguments: subprocess.Popen(
        [sys.executable, tmp_path / "program.py", *arguments],
        env=environment,
        stdout=subprocess.PIPE,
        text=True,
    )


def outcome(process):
    said, _ = process.communicate()
    assert process.returncode == 0
    return said


def test_first_runs_at_once_leave_a_cache_whose_damage_does_no_harm(start, tmp_path):
    assert "compiled" in [outcome(process) for process in [start(), start()]]
    assert outcome(start()) == "loaded"
    (cached,) = tmp_path.rglob("*.nbc")
    cached.write_bytes(cached.read_bytes()[:100])
    assert outcome(start()) == "compiled"


def test_a_read_only_install_caches_in_the_home_folder(start, tmp_path):
    # A file in the folder's place stops even root from writing there.
    (tmp_path / "__pycache__").touch()
    assert outcome(start()) == "compiled"
    assert len(list((tmp_path / "home").rglob("*.nbc"))) == 1


def test_nowhere_to_write(start, tmp_path):
    (tmp_path / "__pycache__").touch()
    (tmp_path / "home").touch()
    assert outcome(start()) == "compiled"


def test_a_full_disk(start):
    pytest.importorskip("resource")
    assert outcome(start("disk-full")) == "compiled"
