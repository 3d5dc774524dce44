"""Worker threads for kernels that release the GIL.

Numba's own threading layers are each unsafe after a fork or under several calling threads.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from .policy import thread_count

Result = TypeVar("Result")

# Waking a thread costs about as much as this many multiply-accumulates.
WORK_PER_THREAD = 4_000_000


def threads_for(macs: int) -> int:
    return max(1, min(thread_count(), macs // WORK_PER_THREAD))


def run_together(work: Callable[[], Result], threads: int) -> list[Result]:
    """Call ``work`` on up to ``threads`` threads, this one among them.

    Each call must take tasks from a shared counter until none is left, so a helper that has not
    started by the time this thread is done is not needed.
    """
    helpers = [_pool().submit(work) for _ in range(threads - 1)]
    return [work(), *(helper.result() for helper in helpers if not helper.cancel())]


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(thread_count(), os.cpu_count() or 1), "macc9-kernel")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
