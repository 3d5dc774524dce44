"""Worker threads for work that releases the GIL.

Each of Numba's own threading layers is unsafe after a fork, or under several calling threads, or
needs a library that may be missing.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import TypeVar

from ..errors import Macc9Error

Result = TypeVar("Result")

# Waking a thread costs about as much as this many multiply-accumulates.
WORK_PER_THREAD = 4_000_000
MAX_THREADS = 1024


def thread_count() -> int:
    """``MACC9_THREADS``; or the limit that a scheduler set for numerical libraries; or every usable core."""
    if text := os.environ.get("MACC9_THREADS", "").strip():
        if not _is_count(text):
            raise Macc9Error(f"MACC9_THREADS: expected a number from 1 to {MAX_THREADS}, found {text!r}")
        return int(text)
    for name in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"):
        if _is_count(text := os.environ.get(name, "")):
            return int(text)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threads_for(macs: int) -> int:
    """How many threads repay waking for work as long as so many multiply-accumulates."""
    return min(thread_count(), most) if (most := macs // WORK_PER_THREAD) > 1 else 1


def run_together(work: Callable[[], Result], threads: int) -> list[Result]:
    """Call ``work`` on up to ``threads`` threads, this one among them, under this one's ``np.errstate``.

    Each call must take tasks from a shared counter until none is left, so a worker that has not
    started by the time this thread is done is not needed.
    """
    workers = [_pool().submit(copy_context().run, work) for _ in range(threads - 1)]
    return [work(), *(worker.result() for worker in workers if not worker.cancel())]


def _is_count(text: str) -> bool:
    return text.isdecimal() and 1 <= float(text) <= MAX_THREADS


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(thread_count(), os.cpu_count() or 1), "macc9-kernel")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
