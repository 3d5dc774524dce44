"""What the processor offers. Numba's ``NUMBA_CPU_NAME`` and ``NUMBA_CPU_FEATURES`` are respected."""

from numba.core.registry import cpu_target

CPU: tuple[str, str, str] = cpu_target.target_context.codegen().magic_tuple()
"""Triple, model and feature list."""

FEATURES = {feature[1:] for feature in CPU[2].split(",") if feature.startswith("+")}
IS_X86 = CPU[0].startswith("x86_64")

VECTOR_BITS = 512 if "avx512bw" in FEATURES else 256 if "avx2" in FEATURES else 128
REGISTERS = 16 if IS_X86 and VECTOR_BITS < 512 else 32

# A tile's sums stay in registers: a total and a window sum for each filter and vector of pixels.
TILE_FILTERS = 4
TILE_VECTORS = 3 if REGISTERS == 32 else 2
