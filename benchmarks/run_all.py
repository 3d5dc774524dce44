"""Run the benchmarks, and rewrite the table in docs/performance.md.

    python benchmarks/run_all.py [NAME...]

With names, only those run, and the others' rows are those that they last left in build/bench.
"""

import importlib
import json
import os
import platform
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path

from measuring import ROOT, Row

from macc9.golden.files import atomic_path
from macc9.sim.toolchain.tools import require_verilator

NAMES = (
    "golden_speed",
    "imported_speed",
    "rtl_speed",
    "verify_speed",
    "network_speed",
    "diagnosis_speed",
    "dump_speed",
    "infer_speed",
    "detection_output",
    "training_speed",
)
RESULTS, PAGE = ROOT / "build/bench", ROOT / "docs/performance.md"
MARK = "<!-- make bench writes all that follows. -->\n"


def rows_of(name: str) -> list[Row]:
    return importlib.import_module(name).rows()


def measure(name: str) -> None:
    """Each has a new process, so that none finds another's threads or warm caches."""
    print(f"Measuring {name}...", file=sys.stderr)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        rows = pool.submit(rows_of, name).result()
    with atomic_path(RESULTS / f"{name}.json") as scratch:
        scratch.write_text(json.dumps(rows))
    print(*map(" | ".join, rows), sep="\n")


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    tools = ", ".join(f"{name} {version(name)}" for name in ("NumPy", "Numba", "cocotb"))
    return (
        f"Measured on {os.cpu_count()} cores of {named[1] if named else platform.machine()}, with Python "
        f"{platform.python_version()}, {tools} and Verilator {require_verilator().version}."
    )


def main(chosen: list[str]) -> None:
    if unknown := set(chosen) - set(NAMES):
        raise SystemExit(f"expected names among {', '.join(NAMES)}, found {', '.join(unknown)}")
    for name in chosen or NAMES:
        measure(name)
    paths = [RESULTS / f"{name}.json" for name in NAMES]
    if missing := [path.stem for path in paths if not path.exists()]:
        print(f"{PAGE.name} is unchanged until these have run too: {', '.join(missing)}", file=sys.stderr)
        return
    rows = [("Work", "Beside", "Measured", "Target"), ("---",) * 4]
    rows += [row for path in paths for row in json.loads(path.read_text())]
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    with atomic_path(PAGE) as scratch:
        scratch.write_text(f"{PAGE.read_text().partition(MARK)[0]}{MARK}\n{machine()}\n\n{table}")


if __name__ == "__main__":
    main(sys.argv[1:])
