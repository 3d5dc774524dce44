"""When the kernels are used, and on how many threads."""

import os

from ..errors import Macc9Error

# Work is counted in NumPy element operations, at roughly a nanosecond each. Starting Numba takes
# about a second, so it starts at the first layer that belongs to a big network, or once small
# layers have added up to a good part of that second.
BIG_LAYER = 50_000_000
MANY_SMALL_LAYERS = 400_000_000
NUMPY_CALL = 4_000

_work_so_far = 0


def repays(elements: int, calls: int) -> bool:
    """Whether to use a kernel for work that takes NumPy so many element operations and calls."""
    global _work_so_far
    choice = os.environ.get("MACC9_KERNELS", "").lower() or "auto"
    if choice not in ("auto", "always", "never"):
        raise Macc9Error(f"MACC9_KERNELS: expected auto, always or never, found {choice!r}")
    if choice != "auto":
        return choice == "always"
    work = elements + calls * NUMPY_CALL
    _work_so_far += MANY_SMALL_LAYERS if work >= BIG_LAYER else work
    return _work_so_far >= MANY_SMALL_LAYERS


def thread_count() -> int:
    """``MACC9_THREADS``, or the number of cores that this process may use."""
    if text := os.environ.get("MACC9_THREADS", "").strip():
        if not text.isdecimal() or int(text) < 1:
            raise Macc9Error(f"MACC9_THREADS: expected a whole number from 1, found {text!r}")
        return int(text)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
