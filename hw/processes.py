"""Running a tool so that neither it nor its children outlive us."""

import os
import select
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ..golden.errors import Macc9Error

__all__ = ["run_tool", "stop_tools"]

_KEPT_LINES = 40
_thread_of_group: dict[int, int] = {}


def stop_tools(threads: Container[int]) -> None:
    """Kill the tools that the threads with these identifiers are running. Those threads get an error.

    Ctrl-C reaches only the main thread, which should call this before it waits for the others.
    """
    for group, thread in _thread_of_group.copy().items():
        if thread in threads:
            _kill(group)


def _kill(group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


@contextmanager
def _process_group() -> Iterator[int]:
    """A process group whose leader kills it when our end of a pipe closes, even by SIGKILL."""
    watch = ["/bin/sh", "-c", "read line; kill -s KILL 0"]
    with subprocess.Popen(watch, stdin=subprocess.PIPE, process_group=0) as leader:
        _thread_of_group[leader.pid] = threading.get_ident()
        try:
            yield leader.pid
        finally:
            del _thread_of_group[leader.pid]
            _kill(leader.pid)


def run_tool(
    command: Sequence[str | Path],
    *,
    label: str,
    folder: Path,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    on_line: Callable[[str], bool] | None = None,
    error: type[Macc9Error] = Macc9Error,
) -> str:
    """Run ``command`` in ``folder`` and give the end of its output. Errors begin with ``label``.

    ``on_line`` sees each line. It returns true for one that shows progress, which is left out of
    the output and starts the ``timeout`` (in seconds) again.
    """
    tail: deque[str] = deque(maxlen=_KEPT_LINES)
    with (
        _process_group() as group,
        subprocess.Popen(
            command,
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            process_group=group,
        ) as process,
    ):
        assert process.stdout is not None
        try:
            pending = b""
            progressed = time.monotonic()
            while True:
                if timeout is not None and time.monotonic() - progressed > timeout:
                    raise error(f"{label}: timeout: no progress for {timeout:g} s")
                if not select.select([process.stdout], [], [], 0.25)[0]:
                    continue
                if not (chunk := os.read(process.stdout.fileno(), 1 << 16)):
                    break
                *lines, pending = (pending + chunk).split(b"\n")
                for line in (raw.decode(errors="replace") for raw in lines):
                    if on_line is not None and on_line(line):
                        progressed = time.monotonic()
                    else:
                        tail.append(line)
            status = process.wait()
        finally:
            _kill(group)
    output = "\n".join([*tail, pending.decode(errors="replace")]).strip()
    if status:
        ending = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
        raise error(f"{label}: {Path(command[0]).name} {ending}\n{output}".strip())
    return output
