"""Running one simulation, and presenting it."""

from collections import defaultdict
from collections.abc import Mapping, Sized
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from ..golden.dumps import DumpOptions, write_dump
from ..golden.forward import dump_layers
from ..golden.network import Inputs, Network
from ..sim.network import Simulation, simulate_with, unwritten_layers
from ..sim.settings import Settings
from .output import progress, say
from .units import mention_units
from .verdict import ReportChoice, conclude


def simulate_into(
    output: str | Path | None,
    network: Network,
    inputs: Inputs,
    settings: Settings,
    options: DumpOptions,
    *,
    codes: bool = False,
) -> Simulation:
    """Simulate, and write the RTL's results into the dump ``output``, if there is one."""
    if settings.top == "accelerator":
        mention_units(network, settings.preset, settings.pes, settings.fuse, settings.units)
    fused = unwritten_layers(network, settings) if output else []
    # Opened first, so that a bad name is refused before the long wait.
    with write_dump(output, network, options, codes=codes, fused=fused) if output else nullcontext() as dump:
        with progress("Simulating") as update:
            simulation = simulate_with(network, inputs, settings, update)
        if dump:
            dump_layers(dump, network, inputs, compute=simulation.compute)
    if output and len(simulation.rtl_layers) < len(network.layers):
        say(f"In {output}, any layer that did not run in RTL has the golden model's values.")
    for path in simulation.traces:
        say(f"Wrote the trace {path}.")
    return simulation


def draw(simulation: Simulation, path: Path) -> None:
    from ..hw.compiler.chart import draw_utilization

    draw_utilization(
        simulation.network, simulation.layer_cycles, simulation.utilization, simulation.hardware, path
    )
    say(f"Drew {path}.")


def present(
    simulation: Simulation, *, as_json: bool, reporting: ReportChoice, extra: Mapping[str, Any] | None = None
) -> None:
    """The layer table and the verdict. Exits with 1 unless everything matched."""
    cycles = dict(simulation.layer_cycles)
    for layer, last in simulation.fused_layers.items():
        cycles[last.name] += cycles.pop(layer.name)
    conclude(
        simulation.result,
        as_json=as_json,
        reporting=reporting,
        columns={"cycles": {name: f"{count:,}" for name, count in cycles.items()}},
        footer=_footer(simulation),
        extra={**simulation.to_json(), **(extra or {})},
    )


def _footer(simulation: Simulation) -> str:
    """The totals, and all that the host did, which the verdict does not cover."""
    groups: dict[str, list[str]] = defaultdict(list)
    for layer in simulation.chosen:
        placement = simulation.placements[layer.name]
        if not placement.in_rtl:
            groups[f"On the host, so not verified ({placement.reason})"].append(f"{layer.label} {layer.kind}")
        elif placement.host_part:
            groups[f"In RTL, except for the {placement.host_part} on the host"].append(str(layer.label))
    totals = (
        f"{len(simulation.rtl_layers)} of {len(simulation.network.layers)} layers ran in RTL, on the "
        f"{simulation.hardware}: {simulation.cycles:,} cycles, {simulation.utilization:.1%} utilisation."
    )
    lines = [totals, *(f"{title}: {', '.join(layers)}." for title, layers in groups.items())]
    return "\n".join([*lines, *unchosen_note(simulation.unchosen_layers)])


def unchosen_note(labels: Sized) -> list[str]:
    return [f"--layers left out {len(labels)} of the layers, which are not verified."] if labels else []
