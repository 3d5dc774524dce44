"""Where the simulators are, and installing Verilator when there is none that cocotb can use."""

import asyncio
import functools
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from ...golden.errors import Macc9Error
from .cache import cache_folder, cached, is_being_filled, is_whole

__all__ = [
    "OLDEST_VERILATOR",
    "Tool",
    "find_icarus",
    "find_verilator",
    "installs_allowed",
    "require_icarus",
    "require_verilator",
]

OLDEST_VERILATOR = "5.036"
# FST traces need the headers of the two compression libraries.
_PACKAGES = [f"verilator >={OLDEST_VERILATOR},<6", "lz4-c", "zlib"]


@dataclass(frozen=True)
class Tool:
    """A simulator's program. ``prefix`` is the conda environment that it came in, if we installed it."""

    path: Path
    version: str
    prefix: Path | None = None


@functools.cache
def _version(program: str, flag: str) -> str:
    try:
        output = subprocess.run([program, flag], capture_output=True, text=True, check=False).stdout
    except OSError:
        return "0.0"
    found = re.search(r"\d+\.\d+", output)
    return found[0] if found else "0.0"


def find_verilator() -> Tool | None:
    """The Verilator on PATH if it is new enough, or else the one in the cache, or else none."""
    if program := shutil.which("verilator"):
        version = _version(program, "--version")
        if float(version) >= float(OLDEST_VERILATOR):
            return Tool(Path(program).absolute(), version)
    prefix = cache_folder() / "verilator"
    # An empty marker lists no files. That is no reason to download 1.2 GB again.
    marker = prefix / ".complete"
    if marker.exists() and (not marker.stat().st_size or is_whole(prefix)):
        # The `verilator` beside it is only a Perl wrapper.
        binary = prefix / "bin" / "verilator_bin"
        return Tool(binary, _version(str(binary), "--version"), prefix)
    return None


def installs_allowed() -> bool:
    return os.environ.get("MACC9_NO_INSTALL", "") in ("", "0")


def require_verilator() -> Tool:
    """As `find_verilator`, but install one if need be, unless ``$MACC9_NO_INSTALL`` is set."""
    if tool := find_verilator():
        return tool
    if not installs_allowed():
        program = shutil.which("verilator")
        found = f"{_version(program, '--version')} at {program}" if program else "none"
        raise Macc9Error(
            f"expected Verilator {OLDEST_VERILATOR} or newer on PATH, found {found}, and MACC9_NO_INSTALL "
            "forbids a download. Install Verilator, unset that variable, or use --simulator icarus"
        )
    if is_being_filled("verilator"):
        print("Another run is installing Verilator. Waiting for it.", file=sys.stderr, flush=True)
    cached("verilator", _install, watched="bin/verilator_bin")
    return require_verilator()


def _install(prefix: Path) -> None:
    from concurrent.futures import ThreadPoolExecutor

    import rattler

    async def install() -> None:
        downloads = prefix / "downloads"
        records = await rattler.solve(
            ["conda-forge"],
            _PACKAGES,
            gateway=rattler.Gateway(cache_dir=downloads),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        version = next(record.version for record in records if record.name.normalized == "verilator")
        megabytes = sum(record.size or 0 for record in records) / 1e6
        print(
            f"No Verilator {OLDEST_VERILATOR} or newer is on PATH. Installing conda-forge's Verilator "
            f"{version} and its C++ compiler, once, into {prefix}: {megabytes:.0f} MB to download, about "
            "1.2 GB on disk. To forbid this, press Ctrl-C and set MACC9_NO_INSTALL=1.",
            file=sys.stderr,
            flush=True,
        )
        await rattler.install(records, prefix, cache_dir=downloads, show_progress=sys.stderr.isatty())
        shutil.rmtree(downloads)
        _escape_in_specs(prefix)

    # A notebook's thread already runs an event loop, so ours gets its own.
    pool = ThreadPoolExecutor(1)
    loop = asyncio.new_event_loop()
    task = loop.create_task(install())
    try:
        pool.submit(loop.run_until_complete, task).result()
    except Exception as error:  # py-rattler's errors share no base class.
        raise Macc9Error(
            f"could not install Verilator from conda-forge: {error}. "
            f"Put Verilator {OLDEST_VERILATOR} or newer on PATH, or use --simulator icarus"
        ) from error
    finally:
        loop.call_soon_threadsafe(task.cancel)
        pool.shutdown()
        loop.close()


def _escape_in_specs(prefix: Path) -> None:
    """Conda writes its folder into GCC's link command as it is, where a space would cut it in two."""
    plain = os.fsencode(prefix)
    for specs in prefix.glob("lib/gcc/*/*/specs"):
        specs.write_bytes(specs.read_bytes().replace(plain, plain.replace(b" ", rb"\ ")))


def find_icarus() -> Tool | None:
    """The Icarus Verilog on PATH, or none."""
    program = shutil.which("iverilog")
    return Tool(Path(program).absolute(), _version(program, "-V")) if program else None


def require_icarus() -> Tool:
    if tool := find_icarus():
        return tool
    raise Macc9Error("Icarus Verilog (iverilog) is not on PATH. Install it, or use Verilator")
