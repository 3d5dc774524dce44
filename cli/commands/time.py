"""``macc9 time``"""

from pathlib import Path

import click

from ..help_groups import GroupedCommand
from ..model_choice import ModelChoice
from ..options import input_option, json_option, model_options
from ..output import print_json, print_table, progress, say


@click.command("time", cls=GroupedCommand)
@model_options()
@input_option(required=False)
@click.option("--runs", type=click.IntRange(1, 10_000), default=5, show_default=True, help="Timed passes.")
@click.option("--plain", is_flag=True, help="Time the plain NumPy definition, not the tuned kernels.")
@json_option
def command(model: ModelChoice, input_paths: tuple[Path, ...], runs: int, plain: bool, as_json: bool) -> None:
    """Time the golden model, layer by layer.

    Without WEIGHTS or an input, it uses random ones. The time does not depend on them.

    \b
    Example:
      macc9 time net.cfg --format int8
    """
    from ...golden.network.running import forward, reference, with_batch
    from ...golden.seeding import seeded_inputs, seeded_weights
    from ...golden.timing import time_network

    network = model.read(needs_weights=False)
    if not network.has_weights:
        say("No weights were given, so random ones are timed.")
        network = seeded_weights(network, 0)
    inputs = model.inputs(input_paths, network) if input_paths else seeded_inputs(network, 0)
    network = model.convert(with_batch(network, inputs), inputs)
    with progress("Timing") as update:
        compute = reference if plain else forward
        timing = time_network(network, inputs, runs=runs, compute=compute, on_progress=update)
    rows = [(each.label, each.kind, network.macs(each), timing.layers[each.name]) for each in network.layers]
    if as_json:
        layers = [dict(zip(("layer", "type", "macs", "seconds"), row, strict=True)) for row in rows]
        print_json({"forward_seconds": timing.forward, "first_seconds": timing.first, "layers": layers})
        return
    print_table(
        (">layer", "type", ">MACs", ">ms", ">GMAC/s"),
        (
            (label, kind, f"{macs:,}", f"{seconds * 1e3:.2f}", f"{macs / seconds / 1e9:.1f}" if macs else "")
            for label, kind, macs, seconds in rows
        ),
    )
    click.echo(
        f"\nForward pass: {timing.forward * 1e3:.1f} ms, the median of {runs}. "
        f"The first, which fuses weights and loads kernels, took {timing.first * 1e3:.1f} ms."
    )
