"""Compiling a design with Verilator into a program that cocotb drives."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import cocotb_tools.config

from .cache import cached, digest
from .processes import run_process
from .tools import Tool

__all__ = ["RECIPE", "Flags", "compile_design", "flags"]

COCOTB_MAIN = cocotb_tools.config.share_dir / "lib/verilator/verilator.cpp"
_SIGNED_ARITHMETIC = Path(__file__).with_name("signed.h")
# The files that say how a design is compiled, for the key of a cached build.
RECIPE = Path(__file__), _SIGNED_ARITHMETIC

# All copies of a module share one compiled function if it is not inlined, its ports stay variables
# and the data-flow optimiser is off. For the float units, that is most of the design's code.
_SHARED_CODE = 'no_inline -module "*_float_*"\n' + "".join(
    f'public_flat_rd -module "*_float_*" -var "{port}"\n' for port in "abo"
)

# Parsing Verilator's headers takes longer than most of its files do, so those are joined into two.
_MAKEFILE = """\
override VK_OBJS = slow.o
include Vtop.mk
slow.o: override OPT_FAST = -O0
"""


class Flags(NamedTuple):
    verilator: tuple[str, ...]
    optimization: str


def flags(*, waves: bool, random_init: bool, optimize: bool) -> Flags:
    unknown = "unique" if random_init else "fast"
    options = ["--cc", "--exe", "--vpi", "--timing", "--timescale", "1ns/1ps", "-O3", "-fno-dfg"]
    options += ["-Wno-fatal", "-Wno-lint", "-Wno-style", "--output-groups", "0"]
    options += ["--x-assign", unknown, "--x-initial", unknown]
    if waves:
        options += ["--trace-fst", "--no-trace-params"]
    return Flags(tuple(options), "-O2" if optimize else "-O0")


def compile_design(
    tool: Tool,
    sources: Mapping[str, str],
    *,
    top: str,
    public: Sequence[str] | None,
    options: Flags,
    program: Path,
    main: Path = COCOTB_MAIN,
) -> None:
    """Build ``program``. Only the ``public`` signals of ``top`` stay visible: the largest gain in speed."""
    # Make cannot work with spaces in paths, so it sees everything through links in a plain folder.
    parent = "/tmp" if re.search(r"[^\w/.+-]", tempfile.gettempdir()) else None
    with tempfile.TemporaryDirectory(prefix="macc9-build-", dir=parent) as scratch:
        folder = Path(scratch)
        names = ["*"] if public is None else public
        exposed = "".join(f'public_flat_rw -module "{top}" -var "{name}"\n' for name in names)
        files = {"public.vlt": f"`verilator_config\n{_SHARED_CODE}{exposed}", **sources}
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
        (folder / "cocotb").symlink_to(cocotb_tools.config.libs_dir)
        shutil.copy(main, folder / "main.cpp")

        env = {name: value for name, value in os.environ.items() if name not in ("MAKEFLAGS", "MFLAGS")}
        command: list[str | Path] = [tool.path, *options.verilator, "--top-module", top, "--prefix", "Vtop"]
        command += ["-Mdir", ".", "-o", "simulation", "-LDFLAGS", "-Lcocotb -lcocotbvpi_verilator"]
        command += ["--no-MMD"]  # That file would tell Make the path of Verilator itself.
        if tool.prefix is not None:
            prefix = folder / "conda"
            prefix.symlink_to(tool.prefix)
            # Last on PATH, because it holds a Python.
            env["PATH"] = os.pathsep.join([env.get("PATH", os.defpath), str(prefix / "bin")])
            env["VERILATOR_ROOT"] = str(prefix / "share/verilator")
            command += ["-CFLAGS", "-idirafter conda/include"]
            command += ["-LDFLAGS", "-Lconda/lib -Wl,-rpath-link,conda/lib"]
        run_process([*command, "fast.cpp", *files], label=top, folder=folder, env=env)
        _spread_memories(folder / "Vtop___024root.h")
        _make(tool, folder, env, label=f"compiling {top}", optimization=options.optimization)
        shutil.copy(folder / "simulation", program)


def _spread_memories(header: Path) -> None:
    """Put a cache line after each large memory.

    Without it, memories of 4 kB that share an address all compete for one set of the processor's cache.
    """
    memory = rb"(?m)^ +VlUnpacked<.*, \d{3,}> (\w+__DOT__\w+);$"
    header.write_bytes(re.sub(memory, rb"\g<0> char __Vgap_\1[64];", header.read_bytes()))


def _make(tool: Tool, folder: Path, env: Mapping[str, str], *, label: str, optimization: str) -> None:
    generated = sorted(path.name for path in folder.glob("Vtop*.cpp"))
    slow = [name for name in generated if name.endswith("__Slow.cpp")]
    _join(folder / "slow.cpp", slow)
    shutil.copy(_SIGNED_ARITHMETIC, folder)
    _join(
        folder / "fast.cpp",
        [_SIGNED_ARITHMETIC.name, *(name for name in generated if name not in slow), "main.cpp"],
    )
    (folder / "Makefile").write_text(_MAKEFILE)

    def make(*targets: str) -> None:
        command = ["make", "-s", f"-j{min(os.cpu_count() or 1, 8)}", f"OPT_FAST={optimization}", *targets]
        run_process(command, label=label, folder=folder, env=env)

    # Verilator's own library takes longer to compile than most designs, and never changes.
    classes = (folder / "Vtop_classes.mk").read_text()
    objects = [f"{name}.o" for name in re.findall(r"^\s+(verilated\w*) \\$", classes, re.MULTILINE)]
    switches = re.findall(r"^VM_(?!PARALLEL)\w+ = \d", classes, re.MULTILINE)

    def compile_library(library: Path) -> None:
        make(*objects)
        for name in objects:
            shutil.copy(folder / name, library)

    library = cached(f"builds/library-{digest(tool, objects, switches)}", compile_library)
    for name in objects:
        shutil.copy(library / name, folder)
    make("simulation")


def _join(path: Path, names: Iterable[str]) -> None:
    path.write_text("".join(f'#include "{name}"\n' for name in names))
