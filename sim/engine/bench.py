"""Building the engine into its test bench, and running jobs on it."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ...golden.files import StrPath
from ...hw.spec import EngineConfig, command_bits
from .. import testcases
from ..toolchain import Build, Simulator, build
from ..toolchain.generated import generated_verilog, without_initial_values
from .stimulus import Stimulus

__all__ = ["Bench", "build_engine", "engine_verilog"]

_PUBLIC = (
    *("start", "expected_beats", "patience", "edges_per_step"),
    *("done", "unstable", "unknown", "drained", "clocks", "cycles", "received_beats"),
)
# Verilator gives up on a step of time after 100 delta cycles.
EDGES_PER_STEP = 64


@dataclass(frozen=True)
class Bench:
    """A compiled engine. It can be pickled, and run by many processes at once."""

    config: EngineConfig
    build: Build

    def run(
        self,
        stimulus: Stimulus,
        *,
        label: str = "engine",
        timeout: float | None = None,
        on_progress: Callable[[int], None] | None = None,
        waves: StrPath | None = None,
        stall: float = 0.0,
        seed: int = 1,
    ) -> tuple[bytes, int]:
        """The output tensor's bytes, and the clocks from reset to its last beat.

        Each stream pauses for about the share ``stall`` of all clocks, and at times for longer.
        """
        if not 0 <= stall <= 0.9:
            raise ValueError(f"Expected a stall share of 0 to 0.9, found {stall}")
        edges_per_step = EDGES_PER_STEP if waves is None else 1
        report_clocks = 128 if self.build.simulator.name == "icarus" else 16384
        with tempfile.TemporaryDirectory(prefix="macc9-sim-") as scratch:
            folder = Path(scratch)
            stimulus.write(folder)
            self.build.run(
                f"{testcases.__name__}.engine",
                folder=folder,
                env={
                    "MACC9_OUTPUT_BEATS": str(stimulus.output_beats),
                    "MACC9_PATIENCE": str(4 * self.config.tile + 8192),
                    "MACC9_EDGES_PER_STEP": str(edges_per_step),
                    "MACC9_STEPS_PER_REPORT": str(2 * report_clocks // edges_per_step),
                },
                plusargs=[f"+stall={round(256 * stall)}", f"+seed={seed % 2**31}"],
                timeout=timeout,
                label=label,
                on_progress=on_progress,
                waves=waves,
                seed=seed,
            )
            output = stimulus.store((folder / "output.bin").read_bytes())
            return output, int((folder / "cycles.txt").read_text())


def engine_verilog(config: EngineConfig) -> str:
    """The module ``engine``."""

    def component() -> object:
        from ...hw.circuits.engine.core import Engine

        return Engine(config)

    return generated_verilog("engine", config, component)


def bench_sources(config: EngineConfig, verilog: str) -> dict[str, str]:
    sizes = f"`define COMMAND_BITS {command_bits(config)}\n`define BEAT_BITS {config.beat_bits}\n"
    bench = Path(__file__).with_name("bench.sv").read_text(encoding="utf-8")
    return {"engine.v": verilog, "bench.sv": sizes + bench}


def build_engine(
    config: EngineConfig, simulator: Simulator | None = None, *, verilog: str | None = None
) -> Bench:
    """Compile the engine, or find it in the cache.

    ``verilog`` stands in for the generated module ``engine``: a netlist of it, or an edited copy.
    """
    verilog = engine_verilog(config) if verilog is None else verilog
    if simulator is not None and simulator.random_init:
        verilog = without_initial_values(verilog)
    sources = bench_sources(config, verilog)
    return Bench(config, build(sources, top="bench", simulator=simulator, public=_PUBLIC))
