"""Generating Verilog takes seconds, so it is cached until its generator changes."""

import re
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

from .cache import cached, digest

__all__ = ["generated_verilog", "without_initial_values"]

_ROOT = Path(__file__).parents[2]
_GENERATORS = (
    "hw/verilog/*.py",
    "hw/circuits/**/*.py",
    "hw/spec/*.py",
    "golden/formats/*.py",
)


def generated_verilog(name: str, parameters: object, component: Callable[[], object]) -> str:
    """The module ``name`` from ``component()``, which ``parameters`` must describe in full."""

    def generate(folder: Path) -> None:
        from ...hw.verilog import to_verilog

        (folder / "top.v").write_text(to_verilog(component(), name=name), encoding="utf-8")

    sources = [path.read_bytes() for pattern in _GENERATORS for path in sorted(_ROOT.glob(pattern))]
    key = digest(parameters, sources, metadata.version("amaranth"))
    return (cached(f"verilog/{name}-{key}", generate) / "top.v").read_text(encoding="utf-8")


def without_initial_values(verilog: str) -> str:
    """The design as it wakes in an ASIC, or after an earlier run: only its reset may be relied on.

    Amaranth gives every register and FIFO an initial value, which hides a missing reset even from
    a simulator that starts at random.
    """
    verilog = re.sub(r"^(  reg .*) = \S+;$", r"\1;", verilog, flags=re.MULTILINE)
    return re.sub(r"^  initial begin\n(?:    .*\n)*  end\n", "", verilog, flags=re.MULTILINE)
