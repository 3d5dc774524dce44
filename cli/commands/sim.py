"""``macc9 sim``"""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..dump_options import dump_options
from ..model_choice import ModelChoice
from ..options import (
    OUTPUT,
    codes_option,
    input_option,
    json_option,
    model_options,
    pes_option,
    preset_option,
    refuse_overwriting,
)
from ..output import print_json, progress, say

if TYPE_CHECKING:
    from ...golden.dumps import DumpOptions
    from ...sim.settings import Settings


@click.command("sim")
@model_options()
@input_option(folder=True)
@click.option("-o", "--output", metavar="DUMP", help="Write the RTL's results: check.txt, .npz, NAME/...")
@click.option(
    "--top",
    type=click.Choice(("engine", "accelerator")),
    help="The hardware to run.  [default: engine; with a preset, accelerator]",
)
@preset_option
@pes_option
@click.option("--layers", metavar="LIST", help="Simulate only these, such as 0,2,4-8.")
@click.option("-j", "--jobs", type=click.IntRange(1, 1024), help="Simulators at once.  [default: one a core]")
@click.option(
    "--simulator", type=click.Choice(("verilator", "icarus")), default="verilator", show_default=True
)
@click.option(
    "--waves",
    type=OUTPUT,
    is_flag=False,
    flag_value="waves.fst",
    metavar="[FILE.fst]",
    help="Write a trace for GTKWave or Surfer; for several layers, FILE_NN.fst.",
)
@click.option(
    "--stall", type=float, default=0.0, metavar="SHARE", help="Pause each stream this often, 0 to 0.9."
)
@click.option(
    "--timeout",
    type=float,
    default=300,
    show_default=True,
    metavar="SECONDS",
    help="Stop a simulator that makes no progress for this long.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run a folder's images on this Dask cluster.")
@click.option(
    "--record", type=OUTPUT, help="Where a folder's finished images are noted.  [default: the cache]"
)
@click.option("--fresh", is_flag=True, help="Run a folder's images again, even those that are recorded.")
@codes_option
@dump_options(without=("layers", "column"))
@json_option
def command(
    model: ModelChoice,
    input_paths: tuple[Path, ...],
    output: str | None,
    top: str | None,
    jobs: int | None,
    scheduler: str | None,
    record: Path | None,
    fresh: bool,
    codes: bool,
    dump_options: DumpOptions,
    as_json: bool,
    **choices: Any,
) -> None:
    """Run a network on the RTL and check it layer by layer.

    With a folder after -i, every image in it is run, and an interrupted run continues where it stopped.
    """
    from ...sim.settings import Settings, default_top, usable_cores

    choices["top"] = top or default_top(choices["preset"])
    if choices["preset"] and model.data_format is None and model.path.suffix.lower() != ".m9":
        model = replace(model, data_format="int8")
    settings = Settings(jobs=jobs or usable_cores(), **choices)
    if input_paths[0].is_dir():
        if output or settings.waves or len(input_paths) > 1:
            raise click.UsageError("expected one image for -o, --waves or a second -i, found a folder")
        _run_folder(model, input_paths[0], settings, scheduler, record, fresh, as_json)
    elif scheduler or record or fresh:
        raise click.UsageError(
            "expected a folder after -i for --scheduler, --record or --fresh, found a file"
        )
    else:
        refuse_overwriting(output, model.path, model.weights, *input_paths)
        _run_one(
            model,
            input_paths,
            settings,
            output,
            replace(dump_options, layers=settings.layers),
            codes,
            as_json,
        )


def _run_one(
    model: ModelChoice,
    input_paths: tuple[Path, ...],
    settings: Settings,
    output: str | None,
    options: DumpOptions,
    codes: bool,
    as_json: bool,
) -> None:
    from ...golden.dumps import write_dump
    from ...golden.forward import dump_layers
    from ...sim.network import simulate_with
    from ..simulation import columns, footer
    from ..verdict import conclude

    network, inputs = model.load(input_paths)
    # Opened first, so that a bad name is refused before the long wait.
    with write_dump(output, network, options, codes=codes) if output else nullcontext() as dump:
        with progress("Simulating") as update:
            simulation = simulate_with(network, inputs, settings, update)
        for note in dump_layers(dump, network, inputs, compute=simulation.compute) if dump else ():
            say(note)
    for path in simulation.traces:
        say(f"Wrote the trace {path}.")
    conclude(
        simulation.result,
        as_json=as_json,
        columns=columns(simulation),
        footer=footer(simulation),
        extra=simulation.to_json(),
    )


def _run_folder(
    model: ModelChoice,
    folder: Path,
    settings: Settings,
    scheduler: str | None,
    record: Path | None,
    fresh: bool,
    as_json: bool,
) -> None:
    from ...golden.images import image_paths
    from ...golden.network import placeholder
    from ...golden.network.running import with_batch
    from ...sim.regression import Journal, default_journal_path, open_executor, run_key, run_regression
    from ..simulation import print_regression, regression_json

    paths, network = image_paths(folder), model.read()
    network = with_batch(network, placeholder(network.inputs[0].shape[1:]))
    network = model.convert(network)
    key = run_key(network, settings)
    with (
        Journal.open(record or default_journal_path(key)) as journal,
        open_executor(min(settings.jobs, len(paths)), scheduler) as (executor, slots),
        progress("Simulating images") as update,
    ):
        outcomes = run_regression(
            network,
            paths,
            settings,
            executor=executor,
            in_flight=2 * max(slots, settings.jobs),
            journal=journal,
            key=key,
            fresh=fresh,
            on_progress=update,
        )
    if recorded := sum(outcome.recorded for outcome in outcomes):
        say(f"{recorded} images were finished earlier ({journal.path}). --fresh runs them again.")
    if as_json:
        print_json(regression_json(outcomes))
    else:
        print_regression(outcomes)
    if not all(outcome.match for outcome in outcomes):
        raise click.exceptions.Exit(2 if any(outcome.error for outcome in outcomes) else 1)
