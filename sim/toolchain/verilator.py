"""Compiling a design with Verilator into a program that cocotb drives."""

import os
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import cocotb_tools.config

from .cache import cached, digest
from .processes import run_process
from .tools import Tool

__all__ = ["compile_design", "flags"]


def flags(*, waves: bool, random_init: bool, optimize: bool) -> tuple[list[str], list[str]]:
    """The options of Verilator and of make."""
    unknown = "unique" if random_init else "fast"
    options = ["--cc", "--exe", "--vpi", "--timing", "--timescale", "1ns/1ps", "-O3", "-Wno-fatal"]
    options += ["-Wno-lint", "-Wno-style", "--x-assign", unknown, "--x-initial", unknown]
    if waves:
        options += ["--trace-fst", "--no-trace-params"]
    return options, [f"OPT_FAST={'-O2' if optimize else '-O0'}"]


def compile_design(
    tool: Tool,
    sources: Mapping[str, str],
    *,
    top: str,
    public: Sequence[str] | None,
    options: tuple[list[str], list[str]],
    program: Path,
) -> None:
    """Build ``program``. Only the ``public`` signals of ``top`` stay visible: the largest gain in speed."""
    # Make cannot work with spaces in paths, so it sees everything through links in a plain folder.
    parent = "/tmp" if re.search(r"[^\w/.+-]", tempfile.gettempdir()) else None
    with tempfile.TemporaryDirectory(prefix="macc9-build-", dir=parent) as scratch:
        folder = Path(scratch)
        for name, text in sources.items():
            (folder / name).write_text(text, encoding="utf-8")
        exposed = "".join(f'public_flat_rw -module "{top}" -var "{name}"\n' for name in public or ["*"])
        (folder / "public.vlt").write_text(f"`verilator_config\n{exposed}")
        (folder / "cocotb").symlink_to(cocotb_tools.config.libs_dir)
        shutil.copy(cocotb_tools.config.share_dir / "lib/verilator/verilator.cpp", folder / "main.cpp")

        env = {name: value for name, value in os.environ.items() if name not in ("MAKEFLAGS", "MFLAGS")}
        command: list[str | Path] = [tool.path, *options[0], "--top-module", top, "--prefix", "Vtop"]
        command += ["-Mdir", ".", "-o", "simulation", "-LDFLAGS", "-Lcocotb -lcocotbvpi_verilator"]
        if tool.prefix is not None:
            prefix = folder / "conda"
            prefix.symlink_to(tool.prefix)
            # Last on PATH, because it holds a Python.
            env["PATH"] = os.pathsep.join([env.get("PATH", os.defpath), str(prefix / "bin")])
            env["VERILATOR_ROOT"] = str(prefix / "share/verilator")
            command += ["-CFLAGS", "-idirafter conda/include"]
            command += ["-LDFLAGS", "-Lconda/lib -Wl,-rpath-link,conda/lib"]
        run_process([*command, "public.vlt", "main.cpp", *sources], label=top, folder=folder, env=env)

        def make(*targets: str) -> None:
            jobs = f"-j{min(os.cpu_count() or 1, 8)}"
            arguments = ["make", "-s", jobs, "-f", "Vtop.mk", *options[1], *targets]
            run_process(arguments, label=f"compiling {top}", folder=folder, env=env)

        # Verilator's own library takes longer to compile than a small design, and never changes.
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
        make()
        shutil.copy(folder / "simulation", program)
