"""A whole network on the RTL, checked against the golden model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ..golden.checking import Result
from ..golden.checking.comparison import check_outputs
from ..golden.checking.coverage import with_fused_layers
from ..golden.dumps import pick_layers
from ..golden.errors import Macc9Error
from ..golden.files import StrPath
from ..golden.network import Array, Inputs, Layer, Network, run_layers
from ..golden.network.running import forward, with_batch
from ..hw.compiler import Placement, Program, choose_accelerator, choose_config, compile_network, place
from ..hw.spec import EngineConfig
from ..hw.spec.accelerator import DEFAULT_CLOCK
from .accelerator import build_accelerator, run_program
from .engine import Bench, build_engine
from .layer_jobs import OnProgress, run_side_by_side, trace_path
from .settings import DEFAULT_TIMEOUT, Settings, default_top, usable_cores
from .toolchain import Simulator


@dataclass(frozen=True, eq=False, kw_only=True)
class Simulation:
    """What the RTL computed, and how it compares with the golden model.

    ``result`` has a row for each layer that ran in RTL, and no other. ``outputs`` (codes, in a
    quantised network) and ``layer_cycles`` are by layer name. ``utilization`` is those layers' MACs
    over multipliers times ``cycles``. Layers that are not among the ``chosen`` count as the host's.
    A key of ``fused_layers`` ran in RTL but was not written, so it has no row and no output: it was checked
    only through the layer that is its value.
    """

    network: Network
    chosen: Sequence[Layer]
    hardware: str
    result: Result
    outputs: dict[str, Array]
    placements: dict[str, Placement]
    layer_cycles: dict[str, int]
    cycles: int
    utilization: float
    traces: tuple[Path, ...] = ()
    fused_layers: Mapping[Layer, Layer] = field(default_factory=dict)

    @property
    def match(self) -> bool:
        return self.result.match

    @property
    def rtl_layers(self) -> list[int | str]:
        return [layer.label for layer in self.network.layers if layer.name in self.layer_cycles]

    @property
    def host_layers(self) -> list[int | str]:
        return [layer.label for layer in self.network.layers if layer.name not in self.layer_cycles]

    @property
    def unchosen_layers(self) -> list[int | str]:
        chosen = set(self.chosen)
        return [layer.label for layer in self.network.layers if layer not in chosen]

    def to_json(self) -> dict[str, Any]:
        host_steps = {name: at.host_part for name, at in self.placements.items() if at.host_part}
        return {
            **self.result.to_json(),
            "hardware": self.hardware,
            "cycles": self.cycles,
            "utilization": self.utilization,
            "rtl_layers": self.rtl_layers,
            "host_layers": self.host_layers,
            "unchosen_layers": self.unchosen_layers,
            "host_steps": host_steps,
            "layer_cycles": self.layer_cycles,
        }

    def compute(self, layer: Layer, arguments: Sequence[Array]) -> Array:
        """For ``run_layers``: the RTL's outputs, and the host's layers computed from those."""
        return self.outputs[layer.name] if layer.name in self.outputs else forward(layer, arguments)


def _chosen(network: Network, layers: str | None) -> Sequence[Layer]:
    return network.layers if layers is None else pick_layers(network, layers)


def place_layers(network: Network, config: EngineConfig, layers: str | None) -> dict[str, Placement]:
    """Where each layer runs. At least one runs in RTL."""
    picked = _chosen(network, layers)
    placements = {layer.name: Placement(False, "not among the chosen layers") for layer in network.layers}
    placements |= {layer.name: place(layer, network.input_shapes(layer)[0], config) for layer in picked}
    if not any(placement.in_rtl for placement in placements.values()):
        first = picked[0]
        raise Macc9Error(
            f"{network.source}: no layer can run in RTL (layer {first.label}: "
            f"{placements[first.name].reason}). 'macc9 info' gives the reason for each layer"
        )
    return placements


def _layer_inputs(network: Network, inputs: Inputs, names: set[str]) -> list[tuple[Layer, Array]]:
    """Each of these layers with the golden model's input to it, so that no layer waits for another."""
    work: list[tuple[Layer, Array]] = []

    def compute(layer: Layer, arguments: Sequence[Array]) -> Array:
        if layer.name in names:
            work.append((layer, arguments[0]))
        return forward(layer, arguments)

    for _ in run_layers(network, inputs, compute):
        if len(work) == len(names):
            break
    return work


def _simulator(settings: Settings) -> Simulator:
    return Simulator(settings.simulator, waves=settings.waves is not None)


def _engine_config(network: Network, settings: Settings) -> EngineConfig:
    if settings.preset is None:
        return choose_config(network, settings.pes)
    return choose_accelerator(network, settings.preset).engine


def _program(network: Network, settings: Settings) -> Program:
    config = choose_accelerator(
        network, settings.preset, settings.pes, fuse=settings.fuse, units=settings.units
    )
    chosen = {layer.name for layer in _chosen(network, settings.layers)}
    return compile_network(network, config, chosen, fuse=settings.fuse)


def unwritten_layers(network: Network, settings: Settings) -> list[Layer]:
    """Those that the simulation will compute, but give no outputs of."""
    return list(_program(network, settings).fused_layers) if settings.fuse else []


def check_fits(network: Network, settings: Settings) -> None:
    """Raise the error that simulating would raise for any input, without a simulator."""
    if settings.top == "engine":
        place_layers(network, _engine_config(network, settings), settings.layers)
    else:
        _program(network, settings)


def simulate_engine(
    network: Network, inputs: Inputs, settings: Settings, on_progress: OnProgress, bench: Bench | None = None
) -> Simulation:
    """``bench`` stands in for the engine that ``settings`` would build."""
    config = bench.config if bench else _engine_config(network, settings)
    placements = place_layers(network, config, settings.layers)
    work = _layer_inputs(network, inputs, {name for name, at in placements.items() if at.in_rtl})
    on_progress(0, 1, "building the engine")
    bench = bench or build_engine(config, _simulator(settings))
    runs = run_side_by_side(bench, work, settings, on_progress)
    outputs = {name: run.output for name, run in runs.items()}
    cycles = sum(run.cycles for run in runs.values())
    macs = sum(layer.operation.macs(x.shape) for layer, x in work)
    return Simulation(
        network=network,
        chosen=_chosen(network, settings.layers),
        hardware=f"engine of {config.describe()}",
        result=check_outputs(network, inputs, outputs),
        outputs=outputs,
        placements=placements,
        layer_cycles={name: run.cycles for name, run in runs.items()},
        cycles=cycles,
        utilization=macs / (config.multipliers * cycles),
        traces=tuple(trace_path(settings.waves, layer, len(work)) for layer, _ in work if settings.waves),
    )


def simulate_accelerator(
    network: Network, inputs: Inputs, settings: Settings, on_progress: OnProgress
) -> Simulation:
    program = _program(network, settings)
    on_progress(0, 1, "building the accelerator")
    bench = build_accelerator(program.config, _simulator(settings))
    run = run_program(
        bench,
        program,
        inputs,
        rate=settings.beats_per_clock,
        stall=settings.stall,
        timeout=settings.timeout,
        waves=settings.waves,
        on_progress=on_progress,
    )
    return Simulation(
        network=network,
        chosen=_chosen(network, settings.layers),
        hardware=f"accelerator of {program.config.describe()}",
        result=with_fused_layers(check_outputs(network, inputs, run.outputs), program.fused_layers),
        outputs=run.outputs,
        placements=run.placements,
        layer_cycles=run.layer_cycles,
        cycles=run.cycles,
        utilization=run.utilization,
        fused_layers=program.fused_layers,
    )


def no_progress(done: float, total: float, note: str) -> None:
    pass


def simulate_with(
    network: Network, inputs: Inputs, settings: Settings, on_progress: OnProgress = no_progress
) -> Simulation:
    run = simulate_engine if settings.top == "engine" else simulate_accelerator
    return run(with_batch(network, inputs), inputs, settings, on_progress)


def simulate(
    network: Network,
    inputs: Inputs,
    *,
    top: Literal["engine", "accelerator"] | None = None,
    preset: str | None = None,
    pes: int | None = None,
    layers: str | None = None,
    simulator: str = "verilator",
    jobs: int | None = None,
    waves: StrPath | None = None,
    stall: float = 0.0,
    timeout: float = DEFAULT_TIMEOUT,
    fuse: bool = False,
    units: str | None = None,
    memory_rate: float | None = None,
    clock: float = DEFAULT_CLOCK,
) -> Simulation:
    """Run ``network`` on the generated Verilog under cocotb, and check every layer that ran there.

    ``top`` is the bare engine, fed one layer at a time, or the accelerator, which runs the network
    from memory and is the default with a ``preset``. That or ``pes`` sizes it. ``layers`` is a list
    such as ``"0,2,4-8"``, and ``jobs`` (by default one for each core) says how many engines run at
    once. ``waves`` names an FST trace. Each stream pauses for the share ``stall`` of all clocks. A
    simulator that makes no progress for ``timeout`` seconds is stopped.

    The last four are for the accelerator. With ``fuse`` it runs layers in groups, so some are checked only
    through a later one. ``units`` names its optional units, such as ``"table,clamp"``, or is ``"auto"`` for
    those that the network needs. Its memory moves ``memory_rate`` MB/s, if the core runs at ``clock`` MHz.
    """
    settings = Settings(
        top=top or default_top(preset, fuse, units, memory_rate),
        preset=preset,
        pes=pes,
        layers=layers,
        simulator=simulator,
        jobs=usable_cores() if jobs is None else jobs,
        waves=None if waves is None else Path(waves),
        stall=stall,
        timeout=timeout,
        fuse=fuse,
        units=units,
        memory_rate=memory_rate,
        clock=clock,
    )
    return simulate_with(network, inputs, settings)
