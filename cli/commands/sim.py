"""``macc9 sim``"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..dump_options import dump_options
from ..model_choice import ModelChoice
from ..options import (
    codes_option,
    input_option,
    json_option,
    model_options,
    pes_option,
    plot_option,
    preset_option,
)
from ..output import progress
from ..paths import DUMP_OUTPUT, OUTPUT, RECORD
from ..verdict import ReportChoice, report_options

if TYPE_CHECKING:
    from ...golden.dumps import DumpOptions


@click.command("sim")
@model_options()
@input_option(folder=True)
@click.option(
    "-o",
    "--output",
    type=DUMP_OUTPUT,
    metavar="DUMP",
    help="Write the RTL's results: check.txt, .npz, NAME/...",
)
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
    "--record", type=RECORD, help="Where a folder's finished images are noted.  [default: the cache]"
)
@click.option("--fresh", is_flag=True, help="Run a folder's images again, even those that are recorded.")
@plot_option
@report_options
@codes_option
@dump_options(without=("layers", "column", "deep"))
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
    plot: Path | None,
    reporting: ReportChoice,
    codes: bool,
    dump_options: DumpOptions,
    as_json: bool,
    **choices: Any,
) -> None:
    """Run a network on the RTL and check it layer by layer.

    With a folder after -i, every image in it is run, and an interrupted run continues where it stopped.
    """
    from ...golden.images import image_paths
    from ...sim.regression import run_regression
    from ...sim.settings import Settings, default_top, usable_cores
    from .. import regression, simulation

    choices["top"] = top or default_top(choices["preset"])
    model = model.for_preset(choices["preset"])
    settings = Settings(jobs=jobs or usable_cores(), **choices)
    if input_paths[0].is_dir():
        if output or settings.waves or plot or reporting.report or reporting.explain or len(input_paths) > 1:
            raise click.UsageError(
                "expected one image for -o, --waves, --plot, --report, --explain or a second -i, "
                "found a folder"
            )
        paths = image_paths(input_paths[0])
        network = regression.network_for(model, paths)
        with progress("Simulating images") as update:
            outcomes = run_regression(
                network, paths, settings, scheduler=scheduler, record=record, fresh=fresh, on_progress=update
            )
        regression.present(outcomes, as_json=as_json, reporting=reporting)
    elif scheduler or record or fresh:
        raise click.UsageError(
            "expected a folder after -i for --scheduler, --record or --fresh, found a file"
        )
    else:
        options = replace(dump_options, layers=settings.layers)
        finished = simulation.simulate_into(output, *model.load(input_paths), settings, options, codes=codes)
        if plot:
            simulation.draw(finished, plot)
        simulation.present(finished, as_json=as_json, reporting=reporting)
