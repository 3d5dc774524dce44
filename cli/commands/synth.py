"""``macc9 synth``"""

from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..design_options import design_options
from ..help_groups import GroupedCommand, group
from ..options import json_option
from ..output import QUIET_SECONDS, print_json, print_table, say

if TYPE_CHECKING:
    from ...hw.synthesis import Report


@click.command("synth", cls=GroupedCommand)
@design_options
@click.option("--part", metavar="NAME", help="ecp5-85f or zynq-7020.  [default: the preset's, or ecp5-85f]")
@group(
    "Place and route",
    click.option("--route/--no-route", default=True, help="Place and route on ECP5, to find the clock."),
    click.option(
        "--clock",
        type=click.FloatRange(1, 1000),
        default=100,
        show_default=True,
        metavar="MHZ",
        help="The clock to aim for.",
    ),
    click.option(
        "--speed-grade",
        type=click.IntRange(6, 8),
        default=6,
        show_default=True,
        help="The ECP5's speed grade.",
    ),
    click.option(
        "--seed", type=click.IntRange(1, 2**31 - 1), default=1, show_default=True, help="The placer's seed."
    ),
)
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Keep the netlist, logs and timing report here.",
)
@json_option
def command(
    part: str | None,
    route: bool,
    clock: float,
    speed_grade: int,
    seed: int,
    output: Path | None,
    as_json: bool,
    **choices: Any,
) -> None:
    """Measure the size and clock of the hardware, with Yosys and nextpnr.

    This needs the synth extra. A PE takes about a minute. A whole preset takes minutes to size, and much
    longer to route.

    \b
    Examples:
      macc9 synth --top pe --format int8
      macc9 synth net.tflite --preset ecp5-85f --no-route
    """
    from ...hw.designs import choose_design
    from ...hw.synthesis import synthesize

    design = choose_design(**choices)
    say(f"Synthesising the {design.describe()}.")
    began = latest = time.monotonic()

    def report_step(step: str) -> None:
        nonlocal latest
        if time.monotonic() - latest >= QUIET_SECONDS:
            latest = time.monotonic()
            say(f"{latest - began:5.0f} s  {step}")

    report = synthesize(
        part=part,
        route=route,
        megahertz=clock,
        speed_grade=speed_grade,
        seed=seed,
        folder=output,
        on_progress=report_step,
        **choices,
    )
    if as_json:
        print_json({"top": design.top, "hardware": design.describe(), **report.to_json()})
    else:
        _print_report(report)


def _print_report(report: Report) -> None:
    part, routing = report.part, report.routing
    print_table(
        ("resource", ">used", ">available", ">share"),
        (
            (name, f"{used:,g}", f"{there:,g}", f"{used / there:.0%}")
            for name, used, there in zip(part.names, report.used, part.capacity, strict=True)
        ),
    )
    click.echo(f"It {'fits' if report.fits else 'does not fit'} the {part.device}.")
    if routing is not None:
        verdict = "meets" if routing.megahertz >= routing.target else "misses"
        click.echo(
            f"Routed at {routing.megahertz:.1f} MHz on speed grade {routing.speed_grade}, which {verdict} "
            f"{routing.target:g} MHz.\nSlowest path: {routing.path_from} to {routing.path_to}"
        )
    elif not part.nextpnr:
        click.echo("No clock: these tools cannot route this part. The counts are Yosys's, before placement.")
    else:
        click.echo("No clock: it was not routed.")
