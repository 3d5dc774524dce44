"""The engine in the stream bench, and running jobs on it."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...golden.files import StrPath
from ...hw.spec import EngineConfig, command_bits
from ..streams import NEVER, Module, Pauses, Port, Record, Rtl, Segment, Stream, StreamBench, Traffic, Wiring
from ..toolchain import SimulationError, Simulator
from ..toolchain.cache import cached, digest
from ..toolchain.generated import generated_verilog, without_initial_values
from .stimulus import OUTPUT, Stimulus

__all__ = ["Bench", "build_engine", "engine_verilog"]


@dataclass(frozen=True)
class Bench:
    """A compiled engine. It can be pickled, and run by many processes at once."""

    config: EngineConfig
    streams: StreamBench

    @property
    def patience(self) -> int:
        """The most clocks that a working engine goes without a beat."""
        return 4 * self.config.tile + 8192

    def run(self, stimulus: Stimulus, *, label: str = "engine", **options: Any) -> tuple[bytes, int]:
        """As :meth:`run_in_turn`, for one stimulus."""
        return self.run_in_turn([(label, stimulus)], **options)[0]

    def run_in_turn(
        self,
        stimuli: Sequence[tuple[str, Stimulus]],
        *,
        timeout: float | None = None,
        on_progress: Callable[[int], None] | None = None,
        waves: StrPath | None = None,
        stall: float = 0.0,
        stalled: Container[str] | None = None,
        seed: int = 1,
    ) -> list[tuple[bytes, int]]:
        """For each labelled stimulus: the output tensor's bytes, and the clocks from its reset to its end.

        They share one start of the simulator. Each stream pauses for about the share ``stall`` of all
        clocks, and at times for longer. ``stalled`` limits that to some streams.
        """
        if not 0 <= stall <= 0.9:
            raise ValueError(f"Expected a stall share of 0 to 0.9, found {stall}")

        def segment(stimulus: Stimulus) -> Segment:
            counts = {name: (len(beats), beats) for name, beats in stimulus.beats().items()}
            traffic = {
                name: Traffic(
                    count,
                    beats,
                    pauses=Pauses(stall * (stalled is None or name in stalled), seed=seed, rests=True),
                )
                for name, (count, beats) in (counts | {OUTPUT: (stimulus.output_beats, None)}).items()
            }
            return Segment(traffic=traffic, reset_clocks=1, wait=1, patience=self.patience)

        records = self.streams.run(
            (segment(stimulus) for _, stimulus in stimuli),
            label=", ".join(dict.fromkeys(label for label, _ in stimuli)),
            timeout=timeout,
            on_progress=on_progress,
            waves=None if waves is None else (Path(waves), 0, NEVER),
            seed=seed,
        )
        results = []
        for (label, stimulus), record in zip(stimuli, records, strict=True):
            if fault := _fault(record, stimulus.output_beats):
                raise SimulationError(f"{label}: {fault}")
            output = record.streams[OUTPUT]
            results.append((stimulus.store(output.beats.tobytes()), output.last - record.start))
        return results


def _fault(record: Record, expected: int) -> str | None:
    output = record.streams.get(OUTPUT)
    if output is None:
        return f"the engine stopped the simulation: {' '.join(record.complaints)}"
    if record.fault == "hang" and output.count < expected:
        return f"timeout: the engine hung after {output.count:,} of {expected:,} output beats"
    faults = {
        None: None,
        "hang": "the engine finished without reading all of its input",
        "extra": f"the engine gave more than the {expected:,} beats expected",
        "unknown": f"the engine's handshake on {record.faulty} is unknown (X)",
    }
    fault = faults.get(record.fault, "the engine changed its output while that was stalled")
    return fault or ("the engine gave unknown (X) bits" if output.unknown.any() else None)


def engine_verilog(config: EngineConfig) -> str:
    """The module ``engine``."""

    def component() -> object:
        from ...hw.circuits.engine.core import Engine

        return Engine(config)

    return generated_verilog("engine", config, component)


def _wiring(config: EngineConfig) -> Wiring:
    def stream(name: str, bits: int) -> Stream:
        is_input = name != OUTPUT
        data, valid = Port(f"{name}_payload", bits, is_input), Port(f"{name}_valid", 1, is_input)
        return Stream(name, is_input, {"data": (data,)}, (valid,), (Port(f"{name}_ready", 1, not is_input),))

    streams = [
        stream("jobs", command_bits(config)),
        *(stream(name, config.beat_bits) for name in ("i", "weights", OUTPUT)),
    ]
    return Wiring((Port("clk", 1, True),), (Port("rst", 1, True),), streams)


def build_engine(
    config: EngineConfig, simulator: Simulator | None = None, *, verilog: str | None = None
) -> Bench:
    """Compile the engine, or find it in the cache.

    ``verilog`` stands in for the generated module ``engine``: a netlist of it, or an edited copy.
    """
    text = engine_verilog(config) if verilog is None else verilog
    if simulator is not None and simulator.random_init:
        text = without_initial_values(text)

    def write(folder: Path) -> None:
        (folder / "engine.v").write_text(text, encoding="utf-8")

    path, wiring = cached(f"verilog/bench-engine-{digest(text)}", write) / "engine.v", _wiring(config)
    ports = [*wiring.clocks, *wiring.resets, *(port for stream in wiring.streams for port in stream.ports)]
    # The file's path stands for its text, which is long.
    streams = StreamBench(Module(Rtl((path,), "engine"), [path], "", ports), wiring, simulator or Simulator())
    streams.compile()
    return Bench(config, streams)
