"""Yosys, and nextpnr where the part has it: what a design takes, and how fast it clocks."""

import importlib.util
import json
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

from ...golden.errors import Macc9Error
from ...golden.files import StrPath
from ..designs import Choices, Design, Top, choose_design
from ..processes import run_tool
from .floorplan import apply_floorplan, has_floorplan
from .harness import HARNESS, harness
from .parts import Part, Resources, find_part

__all__ = ["Report", "Routing", "run_yosys", "synthesize"]

OnProgress = Callable[[str], None]

_STEPS = {
    r"\d+\.\d+\. Executing (\w+) pass": r"Yosys: \1",
    r"Info: +at iteration #(\d+), type": r"nextpnr: placing, round \1",
    r"Info: +at iteration #(\d+): temp": r"nextpnr: refining the placement, round \1",
    r"Info: +\d+ \|[ \d]+\|[ \d]+\| +(\d+)\|": r"nextpnr: routing, \1 connections left",
}
"""Lines of the tools' output that show progress, and how to say it."""


@dataclass(frozen=True)
class Routing:
    """The clock that nextpnr reached, and the two ends of the path that limits it."""

    megahertz: float
    target: float
    speed_grade: int
    seed: int
    path_from: str
    path_to: str


@dataclass(frozen=True)
class Report:
    part: Part
    used: Resources
    cells: dict[str, int]
    routing: Routing | None = None

    @property
    def fits(self) -> bool:
        return all(used <= there for used, there in zip(self.used, self.part.capacity, strict=True))

    def to_json(self) -> dict[str, Any]:
        return {
            "part": self.part.name,
            **self.used._asdict(),
            "capacity": self.part.capacity._asdict(),
            "fits": self.fits,
            "fmax_mhz": self.routing and self.routing.megahertz,
            "routing": self.routing and vars(self.routing),
            "cells": self.cells,
        }


def _run(tool: str, arguments: list[str], folder: Path, on_progress: OnProgress | None) -> None:
    def on_line(line: str) -> bool:
        for pattern, words in _STEPS.items():
            if on_progress is not None and (found := re.match(pattern, line)):
                on_progress(found.expand(words))
        return False

    package = f"yowasp_{tool}"
    if importlib.util.find_spec(package) is None:
        name = package.replace("_", "-")
        raise Macc9Error(
            f"{name} is not installed. Install macc9 with its synth extra: "
            "pip install '.[synth]' in its folder, or pip install 'macc9[synth] @ git+URL'"
        )
    program = f"import sys, {package}; sys.tracebacklimit = 0; sys.exit({package}.run_{tool}(sys.argv[1:]))"
    # The tool's own scratch folder goes with ours, even if it is killed.
    program = f"import os, tempfile; tempfile.tempdir = os.getcwd(); {program}"
    run_tool([sys.executable, "-c", program, *arguments], label=tool, folder=folder, on_line=on_line)


def run_yosys(script: str, folder: Path, on_progress: OnProgress | None = None) -> None:
    """Run ``script`` in ``folder``, whose files it names by relative paths. The log is ``yosys.log``."""

    (folder / "script.ys").write_text(script)
    _run("yosys", ["-v", "2", "-l", "yosys.log", "script.ys"], folder, on_progress)


def synthesize(
    top: Top | None = None,
    *,
    part: str | None = None,
    route: bool = True,
    megahertz: float = 100,
    speed_grade: int = 6,
    seed: int = 1,
    folder: StrPath | None = None,
    on_progress: OnProgress | None = None,
    **choices: Unpack[Choices],
) -> Report:
    """Measure what `generate_verilog` gives on ``part``: by default the preset's, or else the ECP5.

    It is placed and routed, aiming at ``megahertz``, if ``route`` is set, the part allows, and it fits.
    The Verilog, netlist and logs stay in ``folder``, if there is one.
    """
    design = choose_design(top, **choices)
    target = find_part(part or choices.get("preset") or "ecp5-85f")
    route = route and bool(target.nextpnr)
    with tempfile.TemporaryDirectory(prefix="macc9-synth-") as scratch:
        work = Path(folder or scratch)
        work.mkdir(parents=True, exist_ok=True)
        cells = _map_to_cells(design, target, work, on_progress, route=route)
        report = Report(target, target.cost(cells), cells)
        if not (route and report.fits):
            return report
        if has_floorplan(design, target.name):
            apply_floorplan(work / "netlist.json")
        routing = _place_and_route(target, work, megahertz, speed_grade, seed, on_progress)
        return replace(report, routing=routing)


def _map_to_cells(
    design: Design, part: Part, folder: Path, on_progress: OnProgress | None, *, route: bool
) -> dict[str, int]:
    """Write the netlist, and count the design's own cells."""
    top, verilog = design.module, design.verilog()
    (folder / "synthesized.v").write_text(
        verilog + (harness(verilog, top) if route else ""), encoding="utf-8"
    )
    script = [
        "read_verilog synthesized.v",
        f"{part.synthesis} -top {HARNESS if route else top}",
        "tee -q -o cells.json stat -json",
        "write_json netlist.json" if route else "write_verilog -noattr netlist.v",
    ]
    run_yosys("\n".join(script), folder, on_progress)
    return dict(_count_cells(json.loads((folder / "cells.json").read_text())["modules"], top))


def _count_cells(modules: dict[str, Any], name: str) -> Counter[str]:
    """The cells in a module and in all below it, from Yosys's statistics."""
    if f"\\{name}" not in modules:
        return Counter([] if name == "$scopeinfo" else [name])
    total: Counter[str] = Counter()
    for kind, copies in modules[f"\\{name}"]["num_cells_by_type"].items():
        total.update({cell: copies * count for cell, count in _count_cells(modules, kind).items()})
    return total


def _place_and_route(
    part: Part, folder: Path, megahertz: float, speed_grade: int, seed: int, on_progress: OnProgress | None
) -> Routing:
    arguments = [*part.nextpnr, "--speed", str(speed_grade), "--freq", str(megahertz), "--seed", str(seed)]
    arguments += ["--json", "netlist.json", "--report", "timing.json", "--log", "nextpnr.log"]
    arguments += ["--sdf", "delays.sdf"]
    _run("nextpnr_ecp5", [*arguments, "--timing-allow-fail"], folder, on_progress)
    timing = json.loads((folder / "timing.json").read_text())
    (clock,) = timing["fmax"].values()
    path = next(each["path"] for each in timing["critical_paths"] if each["from"] == each["to"])
    ends = (path[0]["from"]["cell"], path[-1]["to"]["cell"])
    # Yosys names a cell after a signal near it, followed by the cells between the two.
    start, end = (re.sub(r"_(TRELLIS|LUT4|CCU2C|PFUMX|MULT18|DP16KD).*", "", cell) for cell in ends)
    return Routing(round(clock["achieved"], 2), megahertz, speed_grade, seed, start, end)
