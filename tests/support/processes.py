"""Watching the processes that a test has started."""

import subprocess
import sys
import time

import psutil

# Far above any real wait, so that only a hang reaches it.
PATIENCE = 900


def start_macc9(*arguments):
    command = [sys.executable, "-m", "macc9.cli", *map(str, arguments)]
    return psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def _name(process):
    try:
        return None if process.status() == psutil.STATUS_ZOMBIE else process.name()
    except psutil.NoSuchProcess:
        return None


def is_running(process):
    return _name(process) is not None


def is_simulating(process):
    assert is_running(process), "it ended too soon"
    return any(_name(child) == "simulation" for child in process.children(recursive=True))
