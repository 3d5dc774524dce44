"""A design compiled once for a simulator, and cocotb runs of it."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from xml.etree import ElementTree

from ...golden.errors import Macc9Error
from ...golden.files import StrPath, atomic_path
from .cache import cached, digest
from .processes import SimulationError, run_process
from .tools import Tool, require_icarus, require_verilator

__all__ = ["Build", "Simulator", "build"]

_PROGRAM = "simulation"
_TRACE = "waves.fst"
_COCOTB_SETTING = re.compile(r"(COCOTB|GPI|PYGPI)_|(TESTCASE|PLUSARGS|COVERAGE)$")


@dataclass(frozen=True)
class Simulator:
    """Which simulator, and how it builds.

    ``waves`` lets runs write an FST trace. ``random_init`` starts Verilator's uninitialised
    registers and memories at random, which shows a missing reset. Without ``optimize`` Verilator
    builds sooner and runs slower, which suits runs of a few thousand cycles.
    """

    name: str = "verilator"
    waves: bool = False
    random_init: bool = False
    optimize: bool = True

    def __post_init__(self) -> None:
        if self.name not in ("verilator", "icarus"):
            raise Macc9Error(f"simulator: expected verilator or icarus, found {self.name!r}")


@dataclass(frozen=True)
class Build:
    """A compiled design. Any number of threads or processes may run it, each in its own folder."""

    program: Path
    top: str
    simulator: Simulator
    tool: Tool

    def run(
        self,
        test_module: str,
        *,
        folder: StrPath,
        env: Mapping[str, str] | None = None,
        plusargs: Sequence[str] = (),
        timeout: float | None = None,
        label: str | None = None,
        on_progress: Callable[[int], None] | None = None,
        on_output: Callable[[str], None] = lambda line: None,
        waves: StrPath | None = None,
        seed: int = 1,
    ) -> str:
        """Run the cocotb tests of ``test_module`` in ``folder``, and give the end of their output.

        A line ``PROGRESS n`` from the bench calls ``on_progress(n)``. ``timeout`` is how many seconds
        may pass without a new ``n``. The trace goes to ``waves`` even if the run fails. Raises
        `SimulationError`, beginning with ``label``, unless at least one test ran and all passed.
        ``on_output`` sees every other line.
        """
        if waves is not None and not self.simulator.waves:
            raise ValueError("A trace needs a build with Simulator(waves=True)")
        folder = Path(folder).absolute()
        label = label or self.top
        results = folder / "results.xml"
        results.unlink(missing_ok=True)
        latest = None

        def on_line(line: str) -> bool:
            nonlocal latest
            found = re.fullmatch(r"PROGRESS +(\d+)\s*", line)
            if found is None:
                on_output(line)
            if found is None or int(found[1]) == latest:
                return False
            latest = int(found[1])
            if on_progress is not None:
                on_progress(latest)
            return True

        try:
            output = run_process(
                [*self._command(trace=waves is not None, seed=seed), *plusargs],
                label=label,
                folder=folder,
                env={**self._environment(test_module, results, seed), **(env or {})},
                timeout=timeout,
                on_line=on_line,
            )
        finally:
            if waves is not None and (folder / _TRACE).exists():
                with atomic_path(waves) as scratch:
                    shutil.move(folder / _TRACE, scratch)
        _check_results(results, label, output)
        return output

    def _command(self, *, trace: bool, seed: int) -> list[str | Path]:
        import cocotb_tools.config

        if self.simulator.name == "icarus":
            library = cocotb_tools.config.lib_entry("vpi", "icarus")
            vvp = self.tool.path.with_name("vvp")
            return [vvp, "-n", "-m", library, self.program, "-fst" if trace else "-none"]
        command: list[str | Path] = [self.program]
        if trace:
            command += ["--trace", "--trace-file", _TRACE]
        if self.simulator.random_init:
            command += ["+verilator+rand+reset+2", f"+verilator+seed+{seed % (2**31 - 1) or 1}"]
        return command

    def _environment(self, test_module: str, results: Path, seed: int) -> dict[str, str]:
        import cocotb_tools.config
        import find_libpython

        libpython = os.environ.get("LIBPYTHON_LOC") or find_libpython.find_libpython()
        if libpython is None:
            raise Macc9Error(
                f"cocotb needs the shared library of {sys.executable}, and there is none. "
                "Install it (libpython3-dev on Debian and Ubuntu), or name it in LIBPYTHON_LOC"
            )
        # A user's own cocotb settings are meant for their own benches.
        env = {name: value for name, value in os.environ.items() if not _COCOTB_SETTING.match(name)}
        search = "DYLD_LIBRARY_PATH" if sys.platform == "darwin" else "LD_LIBRARY_PATH"
        libraries = [cocotb_tools.config.libs_dir, env.get(search)]
        return env | {
            search: os.pathsep.join(str(path) for path in libraries if path),
            "PYTHONPATH": os.pathsep.join(str(Path(path).absolute()) for path in sys.path),
            "PYTHONUNBUFFERED": "1",
            "PYGPI_PYTHON_BIN": sys.executable,
            "GPI_USERS": f"{libpython};{cocotb_tools.config.pygpi_entry_point()}",
            "TOPLEVEL_LANG": "verilog",
            "COCOTB_TOPLEVEL": self.top,
            "COCOTB_TEST_MODULES": test_module,
            "COCOTB_RESULTS_FILE": str(results),
            "COCOTB_RANDOM_SEED": str(seed),
            "COCOTB_ANSI_OUTPUT": "0",
            "COCOTB_LOG_LEVEL": "WARNING",
            "COCOTB_REWRITE_ASSERTION_FILES": "",
            "COCOTB_TRUST_INERTIAL_WRITES": str(int(self.simulator.name == "verilator")),
        }


def _check_results(results: Path, label: str, output: str) -> None:
    cases = list(ElementTree.parse(results).iter("testcase")) if results.exists() else []
    if not cases:
        raise SimulationError(f"{label}: the simulation ended without running a test\n{output}".strip())
    for case in cases:
        for failure in (*case.iter("failure"), *case.iter("error")):
            reason = failure.get("message") or failure.get("error_msg") or f"{case.get('name')} failed"
            error = SimulationError(f"{label}: {reason}")
            error.add_note(output)
            raise error


def build(
    sources: Mapping[str, str],
    *,
    top: str,
    simulator: Simulator | None = None,
    public: Sequence[str] | None = None,
) -> Build:
    """Compile ``sources`` (text by file name), or find the same build in the cache.

    ``public`` names the signals of ``top`` that cocotb may touch: by default, all of them.
    """
    from . import verilator

    simulator = simulator or Simulator()
    tool = require_icarus() if simulator.name == "icarus" else require_verilator()
    options = verilator.flags(
        waves=simulator.waves, random_init=simulator.random_init, optimize=simulator.optimize
    )

    def compile_into(folder: Path) -> None:
        program = folder / _PROGRAM
        if simulator.name == "icarus":
            _compile_with_icarus(tool, sources, top=top, waves=simulator.waves, program=program)
        else:
            verilator.compile_design(tool, sources, top=top, public=public, options=options, program=program)

    key = digest(
        dict(sources), top, public and list(public), simulator, options, tool, metadata.version("cocotb")
    )
    return Build(cached(f"builds/{top}-{key}", compile_into) / _PROGRAM, top, simulator, tool)


def _compile_with_icarus(
    tool: Tool, sources: Mapping[str, str], *, top: str, waves: bool, program: Path
) -> None:
    files = {"timescale.v": "`timescale 1ns/1ps\n", **sources}
    command: list[str | Path] = [tool.path, "-g2012", "-o", program.name, "-s", top]
    if waves:
        files["trace.v"] = (
            f'module trace; initial begin $dumpfile("{_TRACE}"); $dumpvars(0, {top}); end endmodule\n'
        )
        command += ["-s", "trace"]
    for name, text in files.items():
        (program.parent / name).write_text(text, encoding="utf-8")
    run_process([*command, *files], label=top, folder=program.parent)
