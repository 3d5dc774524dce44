"""Compiling the bench around files that stay where their owner keeps them."""

import codecs
import re
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from ...golden.errors import Macc9Error
from ..toolchain import Build, SimulationError, Simulator, run_process, verilator
from ..toolchain.cache import cached, digest
from ..toolchain.tools import Tool, require_icarus, require_verilator
from .rtl import Module
from .source import TOP, bench_source
from .wiring import Wiring

EDGES_PER_STEP = 1024

# Verilator takes these for errors, but other simulators and synthesis tools accept the code.
_TOLERATED = ("BLKANDNBLK", "BLKLOOPINIT", "ENUMVALUE", "MODDUP", "PROCASSWIRE", "TIMESCALEMOD")
_ERROR_LINES = 24
_BENCH = f"{TOP}.sv"


def verilator_flags(simulator: Simulator) -> verilator.Flags:
    usual = verilator.flags(
        waves=simulator.waves, random_init=simulator.random_init, optimize=simulator.optimize
    )
    own = ["--converge-limit", str(4 * EDGES_PER_STEP), "--error-limit", "3", "--relative-includes"]
    own += ["--max-num-width", "2097152", *(f"-Wno-{name}" for name in _TOLERATED)]
    return usual._replace(verilator=(*usual.verilator, *own))


def build_bench(module: Module, wiring: Wiring, simulator: Simulator) -> Build:
    is_verilator = simulator.name == "verilator"
    tool = require_verilator() if is_verilator else require_icarus()
    bench = bench_source(
        module, wiring, is_verilator=is_verilator, traces=simulator.waves or not is_verilator
    )
    rtl = module.rtl

    def compile_into(folder: Path) -> None:
        (folder / _BENCH).write_text(bench, encoding="utf-8")
        common = [*(f"-I{path}" for path in rtl.folders), *(f"-D{macro}" for macro in rtl.macros)]
        try:
            (_with_verilator if is_verilator else _with_icarus)(tool, module, simulator, common, folder)
        except SimulationError as error:
            with module.blaming_syntax():
                raise Macc9Error(_compile_error(str(error), simulator)) from None

    if not is_verilator:
        simulator = Simulator("icarus")
    options = verilator_flags(simulator)
    key = digest(
        [path.read_bytes() for path in (Path(__file__), *verilator.RECIPE)],
        bench,
        module.sources,
        module.text,
        rtl.macros,
        options,
        tool,
        metadata.version("cocotb"),
    )
    folder = cached(f"builds/{re.sub(r'[^A-Za-z0-9_]', '_', rtl.top)[:80]}-{key}", compile_into)
    return Build(folder / "simulation", TOP, replace(simulator, waves=False), tool)


def _with_verilator(
    tool: Tool, module: Module, simulator: Simulator, common: list[str], folder: Path
) -> None:
    # Delays in the design are ignored, as synthesis ignores them. The bench turns its own back on.
    settings = folder / "delays.vlt"
    settings.write_text('`verilator_config\ntiming_off -file "*"\n')
    language = [f"+1364-2005ext+{path.suffix}" for path in module.sources if path.suffix != ".sv"]
    flags = verilator_flags(simulator)
    own = [*common, *(language if module.is_verilog_2005 else ()), settings, folder / _BENCH, *module.sources]
    verilator.compile_design(
        tool,
        {},
        top=TOP,
        public=("finished", "clock"),
        options=flags._replace(verilator=(*flags.verilator, *map(str, own))),
        program=folder / "simulation",
    )


def _with_icarus(tool: Tool, module: Module, simulator: Simulator, common: list[str], folder: Path) -> None:
    sources = list(module.sources)
    for number, path in enumerate(module.sources):
        # After a byte-order mark, Icarus skips the file without a word.
        if (data := path.read_bytes()).startswith(codecs.BOM_UTF8):
            sources[number] = folder / f"{number}_{path.name}"
            sources[number].write_bytes(data.removeprefix(codecs.BOM_UTF8))
    if module.is_verilog_2005:
        sources = [folder / "begin.v", *sources, folder / "end.v"]
        sources[0].write_text('`begin_keywords "1364-2005"\n')
        sources[-1].write_text("`end_keywords\n")
    command: list[str | Path] = [tool.path, "-g2012", "-grelative-include", "-o", "simulation", "-s", TOP]
    run_process([*command, *common, _BENCH, *sources], label=module.rtl.top, folder=folder)


def _compile_error(output: str, simulator: Simulator) -> str:
    """The simulator's errors, without its warnings."""
    kept, is_warning = [], False
    for line in output.splitlines()[1:]:
        if not line[:1].isspace():
            is_warning = bool(re.match(r"%Warning|%Error: Exiting|.*: warning: |\S+:\d+: +: ", line))
        if not is_warning and "verilator.org" not in line and "See the manual" not in line:
            kept.append(line)
    hint = "\nIcarus knows only part of SystemVerilog. If the code is right, try --simulator verilator."
    errors = "\n".join(kept[:_ERROR_LINES]) or output
    return f"the design does not compile:\n{errors}{hint * (simulator.name == 'icarus')}"
