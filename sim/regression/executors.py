"""Where jobs run: in local processes, or on an existing Dask cluster."""

import multiprocessing
import os
import signal
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from multiprocessing.connection import Connection

from ...golden.errors import Macc9Error, warn

CONNECT_SECONDS = 10
GO_ON = "Finished images are recorded: run again to go on"

Workers = tuple[Executor, Callable[[], int]]


def _start_worker(lifeline: Connection, scratch: str) -> None:
    """Make this worker exit when its parent closes the pipe or dies. Its simulators then follow it."""

    def watch() -> None:
        lifeline.poll(None)
        os._exit(1)

    # Such an exit cleans up nothing, so the parent owns the scratch files.
    tempfile.tempdir = scratch
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _local(jobs: int) -> Iterator[Workers]:
    context = multiprocessing.get_context("spawn")
    lifeline, held = context.Pipe(duplex=False)
    with (
        lifeline,
        held,
        tempfile.TemporaryDirectory(prefix="macc9-", ignore_cleanup_errors=True) as scratch,
        ProcessPoolExecutor(jobs, context, _start_worker, (lifeline, scratch)) as pool,
    ):
        try:
            yield pool, lambda: jobs
        except BrokenExecutor:
            raise Macc9Error(f"a worker process died. {GO_ON}") from None
        except BaseException:
            held.close()
            raise


@contextmanager
def _cluster(address: str) -> Iterator[Workers]:
    try:
        import distributed
    except ImportError:
        raise Macc9Error(
            "--scheduler needs Dask: install macc9 with its cluster extra, '.[cluster]'"
        ) from None
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise Macc9Error(f"{address}: expected a Dask scheduler there, found none ({error})") from None

    def slots() -> int:
        try:
            return int(sum(client.nthreads().values()))
        except (OSError, RuntimeError) as error:
            raise BrokenExecutor from error

    with client, warnings.catch_warnings():
        # Each job carries the network, so that workers need no shared folder.
        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            if not slots():
                warn(f"{address}: the cluster has no workers yet; waiting for some")
            yield client.get_executor(pure=False), slots
        except BrokenExecutor:
            raise Macc9Error(f"{address}: the scheduler was lost. {GO_ON}") from None


def open_executor(jobs: int, scheduler: str | None = None) -> AbstractContextManager[Workers]:
    """An executor, and a function that tells how many jobs it can run at once just now."""
    return _local(jobs) if scheduler is None else _cluster(scheduler)
