"""``macc9 verify``"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from ..design_settings import DesignChoice, design_options
from ..help_groups import GroupedCommand
from ..model_choice import ModelChoice
from ..options import input_option, json_option, model_options
from ..output import progress
from ..paths import FILE, OUTPUT
from ..verdict import ReportChoice, report_options, tolerance_options

_MODEL_SUFFIXES = (".toml", ".m9", ".cfg", ".weights", ".prototxt", ".caffemodel", ".onnx", ".tflite")
_ARGUMENTS = "macc9.verify.arguments"


class VerifyCommand(GroupedCommand):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """``--rtl`` takes all the files after it, so that ``--rtl rtl/*.v`` works."""
        ctx.meta[_ARGUMENTS] = list(args)
        spread: list[str] = []
        for argument in args:
            follows_rtl = spread[-2:-1] == ["--rtl"] or (spread and spread[-1].startswith("--rtl="))
            if (
                follows_rtl
                and not argument.startswith("-")
                and not argument.lower().endswith(_MODEL_SUFFIXES)
            ):
                spread.append("--rtl")
            spread.append(argument)
        return super().parse_args(ctx, spread)


@click.command("verify", cls=VerifyCommand)
@design_options
@click.option(
    "--layers",
    "--layer",
    metavar="LIST",
    help="The layers that the design computes, such as 0-1.  [default: all]",
)
@input_option(required=False, folder=True)
@click.option(
    "--simulator",
    type=click.Choice(("verilator", "icarus")),
    default="verilator",
    show_default=True,
    help="The simulator to use.",
)
@click.option(
    "-o",
    "--output",
    type=OUTPUT,
    default="macc9-verify",
    show_default=True,
    metavar="FOLDER",
    help="Where to save the waveform and the test case of a failure.",
)
@click.option("--replay", type=FILE, metavar="CASE.npz", help="Run only this saved test case.")
@click.option(
    "--seed",
    type=click.IntRange(1, 2**20),
    default=1,
    show_default=True,
    help="Another seed gives other random frames and stalls.",
)
@tolerance_options
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=300,
    show_default=True,
    metavar="SECONDS",
    help="Stop a simulator whose clock stands still for this long.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run the tests on this Dask cluster.")
@report_options
@model_options()
@json_option
def command(
    model: ModelChoice,
    design: DesignChoice,
    layers: str | None,
    input_paths: tuple[Path, ...],
    simulator: str,
    atol: float,
    rtol: float,
    ulp: int,
    reporting: ReportChoice,
    as_json: bool,
    **choices: Any,
) -> None:
    """Verify your own Verilog against a model, with no bench to write.

    It finds the clock, the reset and the streams from the ports. It then sends frames with gaps,
    back-pressure and resets, and compares every value. Exit status: 0 pass, 1 failure, 2 error.

    \b
    Example:
      macc9 verify conv.toml --rtl rtl/*.v --top conv3x3 --parameter WIDTH=28
    """
    from ...golden.checking.measuring.tolerance import Tolerance
    from ...sim.verification.api import readings_of
    from ...sim.verification.verifying import Job, run_job
    from .. import verification

    tolerance, table = Tolerance(atol, rtol, ulp), design.table()
    part, frames = verification.load_part(model, layers, input_paths)
    readings = readings_of(part, table, simulator)
    with progress("Verifying") as update:
        job = Job(
            part=part,
            readings=readings,
            frames=frames,
            tolerance=tolerance,
            on_progress=update,
            on_interface=(lambda lines: None) if as_json else verification.print_interface,
            **choices,
        )
        found = run_job(job)
    arguments = click.get_current_context().meta[_ARGUMENTS]
    verification.present(found, arguments, as_json=as_json, reporting=reporting)
