"""When the kernels are used in place of NumPy."""

import os

from ..errors import Macc9Error

# Work is counted in NumPy element operations, at under a nanosecond each. Starting Numba takes about a
# second, and compiling a few more. So it starts at the first layer that belongs to a big network, or
# once small layers have added up to that second.
BIG_LAYER = 64_000_000
STARTING_NUMBA = 1_500_000_000
NUMPY_CALL = 4_000

_work_so_far = 0


def expect_much_work() -> None:
    """Use the kernels from now on, however small the layers are."""
    global _work_so_far
    _work_so_far = STARTING_NUMBA


def is_worth_compiling(elements: int, calls: int) -> bool:
    """Whether to use a kernel for work that takes NumPy so many element operations and calls."""
    global _work_so_far
    choice = os.environ.get("MACC9_KERNELS", "").strip().lower() or "auto"
    if choice not in ("auto", "always", "never"):
        raise Macc9Error(f"MACC9_KERNELS: expected auto, always or never, found {choice!r}")
    if choice != "auto":
        return choice == "always"
    _work_so_far += STARTING_NUMBA if elements >= BIG_LAYER else elements + calls * NUMPY_CALL
    return _work_so_far >= STARTING_NUMBA
