"""``macc9 sim``"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..dump_options import dump_options
from ..help_groups import REPORTS, GroupedCommand, group
from ..model_choice import ModelChoice
from ..options import (
    clock_option,
    codes_option,
    fuse_option,
    input_option,
    json_option,
    memory_rate_option,
    model_options,
    pes_option,
    plot_option,
    preset_option,
    units_option,
)
from ..output import progress
from ..paths import DUMP_OUTPUT, OUTPUT, RECORD
from ..verdict import ReportChoice, report_options

if TYPE_CHECKING:
    from ...golden.dumps import DumpOptions


@click.command("sim", cls=GroupedCommand)
@model_options()
@input_option(folder=True)
@click.option(
    "-o",
    "--output",
    type=DUMP_OUTPUT,
    metavar="DUMP",
    help="Write the results of the RTL and the host: check.txt, an .npz file, or FOLDER/.",
)
@group(
    "Hardware",
    click.option(
        "--top",
        type=click.Choice(("engine", "accelerator")),
        help="The hardware to run.  [default: engine; with a preset or --fuse, accelerator]",
    ),
    preset_option,
    pes_option,
    fuse_option,
    units_option,
    memory_rate_option,
    clock_option,
)
@click.option("--layers", metavar="LIST", help="Simulate only these layers, such as 0,2,4-8.")
@group(
    "Simulation",
    click.option(
        "-j",
        "--jobs",
        type=click.IntRange(1, 1024),
        help="How many simulators run at once.  [default: one for each core]",
    ),
    click.option(
        "--simulator",
        type=click.Choice(("verilator", "icarus")),
        default="verilator",
        show_default=True,
        help="The simulator to use.",
    ),
    click.option(
        "--waves",
        type=OUTPUT,
        is_flag=False,
        flag_value="waves.fst",
        metavar="[FILE.fst]",
        help="Write a waveform for GTKWave or Surfer. Several layers give FILE_NN.fst.",
    ),
    click.option(
        "--stall",
        type=float,
        default=0.0,
        metavar="SHARE",
        help="Pause each stream in this share of cycles, 0 to 0.9.",
    ),
    click.option(
        "--timeout",
        type=float,
        default=300,
        show_default=True,
        metavar="SECONDS",
        help="Stop a simulator that makes no progress for this long.",
    ),
)
@group(
    "A folder of pictures",
    click.option("--scheduler", metavar="ADDRESS", help="Run the pictures on this Dask cluster."),
    click.option(
        "--record", type=RECORD, help="The file that lists finished pictures.  [default: the cache]"
    ),
    click.option("--fresh", is_flag=True, help="Run all pictures again, even finished ones."),
)
@group(REPORTS, plot_option)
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

    With a folder after -i, it runs every picture in the folder. If you interrupt that, the same command
    continues where it stopped. Exit status: 0 match, 1 mismatch, 2 error.

    \b
    Examples:
      macc9 sim net.cfg net.weights -i dog.png -o check.txt
      macc9 sim net.m9 -i dog.png --preset ecp5-85f
      macc9 sim net.m9 -i pictures --junit results.xml
    """
    from ...golden.images import image_paths
    from ...sim.regression import run_regression
    from ...sim.settings import Settings, default_top, usable_cores
    from .. import regression, simulation

    choices["top"] = top or default_top(
        *(choices[name] for name in ("preset", "fuse", "units", "memory_rate"))
    )
    model = model.for_preset(choices["preset"])
    settings = Settings(jobs=jobs or usable_cores(), **choices)
    if input_paths[0].is_dir():
        if output or settings.waves or plot or reporting.report or reporting.explain or len(input_paths) > 1:
            raise click.UsageError(
                "-o, --waves, --plot, --report, --explain and a second -i do not work with a folder. "
                "Give one picture after -i"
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
            "--scheduler, --record and --fresh work only on a folder of pictures. Give a folder after -i"
        )
    else:
        options = replace(dump_options, layers=settings.layers)
        finished = simulation.simulate_into(output, *model.load(input_paths), settings, options, codes=codes)
        if plot:
            simulation.draw(finished, plot)
        simulation.present(finished, as_json=as_json, reporting=reporting)
