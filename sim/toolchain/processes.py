"""Running a simulator or its compiler."""

from functools import partial

from ...golden.errors import Macc9Error
from ...hw.processes import run_tool, stop_tools

__all__ = ["SimulationError", "run_process", "stop_tools"]


class SimulationError(Macc9Error):
    """A simulator failed, or a simulation hung or broke a check of its bench."""


run_process = partial(run_tool, error=SimulationError)
