"""Building the accelerator into a bench with a memory, and one start-to-interrupt run on it."""

import json
import tempfile
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import jinja2
import numpy as np

from ...golden.files import StrPath
from ...hw.compiler.memory import MEMORY_LATENCY
from ...hw.spec import AcceleratorConfig
from ...hw.spec.accelerator import BEAT_BYTES
from ...hw.spec.registers import Control, ErrorCode, Register
from .. import testcases
from ..toolchain import Build, Simulator, build
from ..toolchain.generated import generated_verilog

__all__ = ["MODULE", "Bench", "Outcome", "accelerator_verilog", "build_accelerator"]

MODULE = "macc9_accelerator"
# Verilator gives up on a step of time after 100 delta cycles.
EDGES_PER_STEP = 64
RATE_UNIT = 1 << 16
MOST_BEATS = 3
"""In one clock: two buses read, and one writes."""


@dataclass(frozen=True)
class Outcome:
    """The registers after a run, and for each mark, the cycle at which so many beats were in memory."""

    interrupted: bool
    registers: dict[Register, int]
    times: dict[int, int]

    @property
    def error(self) -> ErrorCode:
        return ErrorCode(self.registers[Register.ERROR])


@dataclass(frozen=True)
class Bench:
    """A compiled accelerator with its memory model."""

    config: AcceleratorConfig
    build: Build

    def run(
        self,
        memory: bytearray,
        settings: Mapping[Register, int],
        *,
        limit: int,
        marks: Collection[int] = (),
        rate: float | None = None,
        stall: float = 0.0,
        seed: int = 1,
        timeout: float | None = None,
        on_progress: Callable[[int], None] | None = None,
        waves: StrPath | None = None,
    ) -> Outcome:
        """Write ``settings``, start, and wait at most ``limit`` clocks. ``memory`` changes in place.

        ``marks`` are counts of written beats, whose times are noted. The memory moves at most ``rate`` beats
        a clock, and each AXI channel pauses for the share ``stall`` of all clocks. A burst that is illegal,
        or outside its part of the memory, raises `SimulationError`.
        """
        writable = settings[Register.WRITABLE]
        plusargs = {
            "base": settings[Register.BASE],
            "beats": len(memory) // BEAT_BYTES,
            "writable": writable // BEAT_BYTES,
            "stall": round(256 * stall),
            "rate": round(RATE_UNIT * min(rate or 0, MOST_BEATS)),
            "seed": seed % 2**31,
        }
        writes = {**settings, Register.IRQ_ENABLE: 1, Register.CONTROL: Control.START}
        in_a_hurry = waves is None and self.build.simulator.name == "verilator"
        request = {
            "write": list(writes.items()),
            "read": list(Register),
            "limit": limit,
            "edges_per_step": EDGES_PER_STEP if in_a_hurry else 1,
        }
        with tempfile.TemporaryDirectory(prefix="macc9-sim-") as scratch:
            folder = Path(scratch)
            np.frombuffer(memory, "<u8").byteswap().tofile(folder / "before.bin")
            (folder / "request.json").write_text(json.dumps(request))
            (folder / "marks.txt").write_text("".join(f"{mark}\n" for mark in sorted({*marks} - {0})))
            self.build.run(
                f"{testcases.__name__}.accelerator",
                folder=folder,
                plusargs=[f"+{name}={value}" for name, value in plusargs.items()],
                label="accelerator",
                timeout=timeout,
                on_progress=on_progress,
                waves=waves,
                seed=seed,
            )
            memory[writable:] = (folder / "after.bin").read_bytes()
            reply = json.loads((folder / "reply.json").read_text())
            events = dict(line.split() for line in (folder / "times.txt").read_text().splitlines())
        start = int(events.pop("start"))
        times = {0: 0} | {int(mark): int(cycle) - start for mark, cycle in events.items()}
        return Outcome(reply["interrupt"], dict(zip(Register, reply["read"], strict=True)), times)


def accelerator_verilog(config: AcceleratorConfig) -> str:
    """The module ``macc9_accelerator``, from the cache if it has been generated before."""

    def component() -> object:
        from ...hw.circuits.accelerator.core import Accelerator

        return Accelerator(config)

    return generated_verilog(MODULE, config, component)


def _bench_source(config: AcceleratorConfig) -> tuple[str, list[str]]:
    """The bench, and the signals in it that cocotb touches."""
    from amaranth.lib.wiring import In

    from ...hw.circuits.accelerator.axi import core_signature

    members = core_signature(config).members.flatten()
    ports = {"_".join(path): member for path, member in members if member.is_port}
    template = jinja2.Template(Path(__file__).with_name("bench.sv.j2").read_text(), trim_blocks=True)
    source = template.render(
        latency=MEMORY_LATENCY,
        buses=config.bus_names,
        ports=[(name, member.shape) for name, member in ports.items()],
        driven=[name for name, member in ports.items() if member.flow == In],
    )
    own = ["aclk", "aresetn", "irq", "save", "now", "edges_per_step"]
    return source, [*own, *(name for name in ports if name.startswith("s_axi"))]


def build_accelerator(
    config: AcceleratorConfig, simulator: Simulator | None = None, *, verilog: str | None = None
) -> Bench:
    """Compile the bench, or find it in the cache. ``verilog`` stands in for the generated module."""
    source, public = _bench_source(config)
    sources = {"accelerator.v": verilog or accelerator_verilog(config), "bench.sv": source}
    return Bench(config, build(sources, top="bench", simulator=simulator, public=public))
