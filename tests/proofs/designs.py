"""The Verilog that is proved: what `macc9 verilog` writes, by the same printer."""

import re
from functools import cache

from filelock import FileLock

from macc9.hw.compiler.equipping import UNIT_NAMES
from macc9.hw.designs import choose_design
from macc9.hw.spec import PRESETS
from macc9.hw.verilog import to_verilog
from support.paths import ROOT

from .source import Source

FOLDER = ROOT / "build/proofs"
_WRITERS = {}


def slug(name):
    return re.sub(r"\W+", "-", name).strip("-")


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
    path = FOLDER / f"{slug(name)}.v"
    with FileLock(FOLDER / f"{slug(name)}.lock"):
        if not path.exists():
            path.write_text(_WRITERS[name](), encoding="utf-8")
    return Source.parse(path.read_text(encoding="utf-8"))


ALL_UNITS = "all-units"
BUILDS = {name: choose_design(preset=name) for name in PRESETS}
BUILDS[ALL_UNITS] = choose_design("engine", format="int8", pes=4, units=",".join(UNIT_NAMES))
BUILDS["float32"] = choose_design("engine", pes=2)
for _name, _build in BUILDS.items():
    design(_name, _build.verilog)
