"""Which hardware to simulate, and how."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..golden.errors import Macc9Error
from ..hw.compiler.memory import beats_per_clock
from ..hw.spec.accelerator import DEFAULT_CLOCK

DEFAULT_TIMEOUT = 300.0


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def default_top(
    preset: str | None, fuse: bool = False, units: str | None = None, memory_rate: float | None = None
) -> Literal["engine", "accelerator"]:
    return "accelerator" if fuse or (preset, units, memory_rate) != (None, None, None) else "engine"


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The keywords of :func:`macc9.sim.simulate`, which explains them."""

    top: Literal["engine", "accelerator"] = "engine"
    preset: str | None = None
    pes: int | None = None
    layers: str | None = None
    simulator: str = "verilator"
    jobs: int = 1
    waves: Path | None = None
    stall: float = 0.0
    timeout: float = DEFAULT_TIMEOUT
    fuse: bool = False
    units: str | None = None
    memory_rate: float | None = None
    clock: float = DEFAULT_CLOCK

    @property
    def beats_per_clock(self) -> float | None:
        return beats_per_clock(self.memory_rate, self.clock)

    def __post_init__(self) -> None:
        if self.top not in ("engine", "accelerator"):
            raise Macc9Error(f"top: expected engine or accelerator, found {self.top!r}")
        if self.preset is not None and self.pes is not None:
            raise Macc9Error(f"expected a preset or a number of PEs, found both: {self.preset} has its own")
        if (self.beats_per_clock or self.fuse or self.units is not None) and self.top == "engine":
            raise Macc9Error(
                "--fuse, --units and --memory-rate are for the accelerator, so they cannot be used with "
                "--top engine"
            )
        if self.jobs < 1:
            raise Macc9Error(f"jobs: expected at least 1, found {self.jobs}")
        if not 0 <= self.stall <= 0.9:
            raise Macc9Error(f"stall: expected a share from 0 to 0.9, found {self.stall}")
        if not self.timeout > 0:
            raise Macc9Error(f"timeout: expected seconds above 0, found {self.timeout}")
        if self.waves is not None and self.waves.suffix.lower() != ".fst":
            raise Macc9Error(f"{self.waves}: expected a name ending in .fst for the trace")
