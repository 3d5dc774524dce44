"""Where jobs run: in local processes, or on an existing Dask cluster."""

import multiprocessing
import os
import pickle
import signal
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from ...golden.errors import Macc9Error, warn

CONNECT_SECONDS = 10
# A batch system grants workers one by one, long after the run has begun.
RECOUNT_SECONDS = 5
GO_ON = "Finished images are recorded: run again to go on"


class Packed:
    """A large value that many jobs need. Each job unpacks a copy of its own."""

    def __init__(self, pickled: bytes) -> None:
        self._pickled = pickled

    def unpack(self) -> Any:
        return pickle.loads(self._pickled)


class Workers(NamedTuple):
    """``slots`` tells how many jobs can run at once just now.

    ``share`` sends a value once, and returns an argument for jobs, which reaches them as a ``Packed``.
    """

    executor: Executor
    slots: Callable[[], int]
    share: Callable[[object], Any]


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
            yield Workers(pool, lambda: jobs, lambda value: Packed(pickle.dumps(value)))
        except BrokenExecutor:
            raise Macc9Error(f"a worker process died. {GO_ON}") from None
        except BaseException:
            held.close()
            raise


@contextmanager
def open_cluster(address: str, advice: str = GO_ON) -> Iterator[Workers]:
    """``advice`` ends the message about a lost scheduler."""
    try:
        import distributed
    except ImportError:
        raise Macc9Error(
            "--scheduler needs Dask. Install macc9 with its cluster extra: "
            "pip install '.[cluster]' in its folder, or pip install 'macc9[cluster] @ git+URL'"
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

    def share(value: object) -> Any:
        # Dask advises scattering a large value, but that is lost with the workers that hold it.
        # The scheduler keeps one copy of a task, and runs it again when its result is lost.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return client.submit(Packed, pickle.dumps(value), pure=False)

    with client:
        try:
            if not slots():
                warn(f"{address}: the cluster has no workers yet; waiting for some")
            yield Workers(client.get_executor(pure=False), slots, share)
        except BrokenExecutor:
            raise Macc9Error(f"{address}: the scheduler was lost. {advice}") from None


def open_executor(jobs: int, scheduler: str | None = None) -> AbstractContextManager[Workers]:
    return _local(jobs) if scheduler is None else open_cluster(scheduler)
