import shutil
import subprocess
from pathlib import Path

import pytest

from macc9.hw.compiler import compile_network
from macc9.hw.driver import write_program
from support.accelerators import ONE_BUS, small_network

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
CHECKS = Path(__file__).with_name("driver_checks.c")
TRAP_IF_UNALIGNED = ["-fsanitize=alignment", "-fsanitize-undefined-trap-on-error"]
TIMEOUT = 70


@pytest.fixture(scope="module")
def program():
    return compile_network(small_network()[0], ONE_BUS)


@pytest.fixture(scope="module")
def folder(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    write_program(program, folder)
    subprocess.run(["cc", "-O2", *TRAP_IF_UNALIGNED, "-I.", "macc9.c", CHECKS], cwd=folder, check=True)
    return folder


def lines(folder, check):
    return subprocess.check_output(["./a.out", check], cwd=folder, text=True).splitlines()


def test_the_image_is_flushed_before_the_start_and_the_outputs_invalidated_after_the_end(program, folder):
    assert lines(folder, "caches") == [
        f"mine flush 0 {program.size}",
        "start",
        "done",
        f"mine invalidate {program.writable} {program.size - program.writable}",
        "0 after 3",
    ]


def test_polling_ends_when_the_core_makes_no_progress(folder):
    slow, *stuck = lines(folder, "polls")
    assert slow == "0 after 95"
    assert stuck == ["abort", f"{TIMEOUT} after 10", "abort", f"{TIMEOUT} after {1 << 24}"]


def test_planes_of_odd_length_are_copied_by_aligned_accesses(folder):
    assert lines(folder, "copies") == []


def test_the_compiler_does_not_turn_the_copies_into_calls_of_memcpy(folder):
    assembly = subprocess.check_output(["cc", "-O3", "-S", "-o-", "macc9.c"], cwd=folder, text=True)
    assert [name for name in ("memcpy", "memmove", "memcmp", "memset") if name in assembly] == []
