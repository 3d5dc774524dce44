"""Code for other processors than this one gives the same bits."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from macc9.golden.kernels.native.target import FEATURES

KERNEL_TESTS = Path(__file__).parent.parent
CHOSEN = " or ".join(
    [
        "whole_layer",
        "sums_of_any",
        "(codes_of_any and int4 and not int40)",
        "(any_window and float32)",
        "depthwise",
        "looked_up",
    ]
)
PROGRAM = """
import sys, pytest
from macc9.golden.kernels.native import target
target.IS_X86 = {uses_x86}
assert target.VECTOR_BITS == {native_bits}
target.VECTOR_BITS = {bits}
sys.exit(pytest.main(sys.argv[1:]))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cpu", "features", "bits", "uses_x86"),
    [
        # The fused multiply-add is on offer here, and would change the bits.
        pytest.param("haswell", "+avx2,+fma", 256, True, id="AVX2"),
        pytest.param("generic", "", 128, False, id="the code that Arm gets"),
        # LLVM cuts these vectors into those that the processor has.
        pytest.param("generic", "", 512, False, id="the loops that AVX-512 gets"),
    ],
)
def test_other_processors(tmp_path, cpu, features, bits, uses_x86):
    if uses_x86 and not {"avx2", "fma"} <= FEATURES:
        pytest.skip("needs AVX2")
    settings = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": str(tmp_path)}
    program = PROGRAM.format(uses_x86=uses_x86, native_bits=bits if features else 128, bits=bits)
    arguments = ["-q", "-p", "no:cacheprovider", KERNEL_TESTS, "-k", CHOSEN]
    subprocess.run([sys.executable, "-c", program, *arguments], env=os.environ | settings, check=True)
