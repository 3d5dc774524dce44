"""Yosys, which reads the Verilog, and the ABC that comes with it. Both are conda-forge's native build."""

import asyncio
import shutil
from functools import cache
from pathlib import Path

from macc9.hw.processes import run_tool
from macc9.sim.toolchain.cache import cached
from macc9.sim.toolchain.tools import installs_allowed

from .verdicts import SECONDS, NotProved

VERSION = "0.69"
# The package also asks for Graphviz and GTK, which only draw schematics.
_NEEDED = {"yosys", "libffi", "libgcc", "libstdcxx", "libzlib", "ncurses", "readline", "tk"}


@cache
def programs():
    """The folder of ``yosys`` and ``yosys-abc``. The first call installs them into macc9's cache."""
    return cached(f"yosys-{VERSION}", _install, watched="bin/yosys*") / "bin"


def _install(prefix):
    import rattler

    async def install():
        downloads = prefix / "downloads"
        records = await rattler.solve(
            ["conda-forge"],
            [f"yosys =={VERSION}"],
            gateway=rattler.Gateway(cache_dir=downloads),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        needed = [record for record in records if record.name.normalized in _NEEDED]
        await rattler.install(needed, prefix, cache_dir=downloads, show_progress=False)
        shutil.rmtree(downloads)

    if not installs_allowed():
        raise NotProved(f"Yosys {VERSION} is not in {prefix}, and MACC9_NO_INSTALL forbids a download")
    print(f"Installing conda-forge's Yosys {VERSION} and ABC, once, into {prefix}", flush=True)
    try:
        asyncio.run(install())
    except Exception as error:  # py-rattler's errors share no base class.
        raise NotProved(f"could not install Yosys from conda-forge: {error}") from error


def yosys(script: str, folder: Path):
    """A warning is an error: it may mean that Yosys reads the text differently from other tools."""
    return _run("yosys", ["-q", "-e", ".", "-p", script], folder)


def abc(script: str, folder: Path):
    return _run("yosys-abc", ["-s", "-q", script], folder)


def _run(program, arguments, folder):
    command = [programs() / program, *arguments]
    return run_tool(command, label=program, folder=folder, timeout=SECONDS, error=NotProved)
