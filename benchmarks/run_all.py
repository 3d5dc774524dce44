"""Run the benchmarks, and rewrite their tables in docs/performance.md.

    python benchmarks/run_all.py [NAME...]

With names, only those run, and the other tables stay. Each table is written as soon as it is measured.
"""

import importlib
import os
import platform
import re
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path

from measuring import ROOT, Row

from macc9.golden.files import atomic_path
from macc9.sim.toolchain.tools import require_verilator

TITLES = {
    "golden_speed": "The golden model on one thread",
    "imported_speed": "Imported models on one thread",
    "command_speed": "The golden model on all cores, and as a command",
    "sim_speed": "Int8 on the RTL",
    "network_speed": "Float32 and the accelerator on the RTL",
    "sim_scale": "More images and larger images on the RTL",
    "rtl_speed": "The engine's test bench",
    "verify_speed": "The test bench for your RTL",
    "diagnosis_speed": "Checking a dump",
    "dump_speed": "Reading large dumps",
    "infer_speed": "Finding a design's arithmetic",
    "detection_output": "SSD's last layer",
    "training_speed": "Training",
}
PAGE = ROOT / "docs/performance.md"
MARK = "<!-- make bench writes all that follows. -->\n"


def rows_of(name: str) -> list[Row]:
    return importlib.import_module(name).rows()


def measure(name: str) -> list[Row]:
    """Each has a new process, so that none finds another's threads or warm caches."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(rows_of, name).result()


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    tools = ", ".join(f"{name} {version(name)}" for name in ("NumPy", "Numba", "cocotb"))
    return (
        f"{os.cpu_count()} cores of {named[1] if named else platform.machine()}, with Python "
        f"{platform.python_version()}, {tools} and Verilator {require_verilator().version}"
    )


def with_table(page: str, name: str, rows: list[Row]) -> str:
    """Each table names its own machine, because the others may come from another one."""
    prose, _, tables = page.partition(MARK)
    sections = dict(re.findall(r"(?ms)^## ([^\n]*)\n(.*?)(?=^## |\Z)", tables))
    rows = [("Work", "Compared with", "Measured", "Target"), ("---",) * 4, *rows]
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    sections[TITLES[name]] = f"`{name}`, on {machine()}.\n\n{table}"
    kept = [f"\n## {title}\n\n{sections[title].strip()}\n" for title in TITLES.values() if title in sections]
    return "".join([prose, MARK, *kept])


def main(chosen: list[str]) -> None:
    if unknown := set(chosen) - set(TITLES):
        raise SystemExit(f"There is no benchmark {', '.join(unknown)}. Choose from {', '.join(TITLES)}")
    failed = []
    for name in chosen or TITLES:
        print(f"Measuring {name}...", file=sys.stderr)
        start = time.perf_counter()
        try:
            rows = measure(name)
        except (Exception, SystemExit):
            traceback.print_exc()
            failed.append(name)
            continue
        if not rows:
            print(f"{name} needs the folder ../shared, so its table stays.", file=sys.stderr)
            continue
        with atomic_path(PAGE) as scratch:
            scratch.write_text(with_table(PAGE.read_text(), name, rows))
        print(*map(" | ".join, rows), sep="\n", flush=True)
        print(f"{name} took {time.perf_counter() - start:.0f} s.", file=sys.stderr)
    if failed:
        raise SystemExit(f"These failed, so their tables stay: {', '.join(failed)}")


if __name__ == "__main__":
    main(sys.argv[1:])
