"""Generating Verilog takes seconds, so it is cached until its generator changes."""

from collections.abc import Callable
from importlib import metadata
from pathlib import Path

from .cache import cached, digest

__all__ = ["generated_verilog"]

_ROOT = Path(__file__).parents[2]
_GENERATORS = (
    "hw/*.py",
    "hw/arithmetic/*.py",
    "hw/engine/*.py",
    "hw/accelerator/*.py",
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
