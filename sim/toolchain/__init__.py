"""Finding simulators, building Verilog with them, and running cocotb on the result."""

from .builds import Build, Simulator, build
from .cache import cache_folder
from .processes import SimulationError, run_process, stop_tools

__all__ = ["Build", "SimulationError", "Simulator", "build", "cache_folder", "run_process", "stop_tools"]
