"""The Verilog that is proved: what `macc9 verilog` writes, by the same printer."""

from functools import cache

from filelock import FileLock

from macc9.hw import generate_verilog
from macc9.hw.spec import PRESETS
from macc9.hw.verilog import to_verilog
from support.paths import ROOT

from .source import Source

FOLDER = ROOT / "build/proofs"
_WRITERS = {}


def design(name, write):
    """Registers a function that gives Verilog. Gives ``name``."""
    _WRITERS[name] = write
    return name


def unit(name, build):
    """As `design`, for a function that gives a component."""
    return design(name, lambda: to_verilog(build(), name="unit"))


@cache
def emitted(name):
    """Written once in a run, by whichever process needs it first."""
    path = FOLDER / f"{name}.v"
    with FileLock(FOLDER / f"{name}.lock"):
        if not path.exists():
            path.write_text(_WRITERS[name](), encoding="utf-8")
    return Source.parse(path.read_text(encoding="utf-8"))


for _name in PRESETS:
    design(_name, lambda name=_name: generate_verilog(preset=name))
