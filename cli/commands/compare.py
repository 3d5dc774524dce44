"""``macc9 compare``."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..dump_options import dump_options
from ..help_groups import Command, GroupedCommand
from ..model_choice import ModelChoice
from ..options import FORMATS, MODEL, input_option, json_option
from ..output import progress
from ..paths import FILE, FILE_OR_FOLDER
from ..verdict import ComparisonChoice, ReportChoice, comparison_options, conclude, report_options

if TYPE_CHECKING:
    from ...golden.dumps import DumpOptions
    from ...golden.network import Inputs, Network


def _optional_model(command: Command) -> Command:
    """The usual model options, with flags in place of the MODEL and WEIGHTS arguments."""
    options = [
        click.option(
            "--model",
            "path",
            type=FILE,
            help="The model. It gives the shapes, and splits a file of several layers.",
        ),
        click.option(
            "--weights", type=FILE, help="The model's weights. With them, more faults can be named."
        ),
        *MODEL[2:],
        FORMATS,
    ]
    for option in reversed(options):
        option(command)
    return command


def _choose_model(given: dict[str, Any], input_paths: tuple[Path, ...]) -> ModelChoice | None:
    if given["path"] is not None:
        return ModelChoice(**given)
    if input_paths or any(value is not None for value in given.values()):
        raise click.UsageError(
            "-i, --weights and the options that describe a model need a model. Add --model FILE"
        )
    return None


def _load(model: ModelChoice | None, input_paths: tuple[Path, ...]) -> tuple[Network | None, Inputs | None]:
    if model is None:
        return None, None
    if input_paths:
        return model.load(input_paths)
    return model.convert(model.read(needs_weights=False)), None


@click.command("compare", cls=GroupedCommand)
@click.argument("first", metavar="EXPECTED", type=FILE_OR_FOLDER)
@click.argument("second", metavar="ACTUAL", type=FILE_OR_FOLDER)
@input_option(required=False)
@comparison_options
@report_options
@_optional_model
@dump_options()
@json_option
def command(
    first: Path,
    second: Path,
    input_paths: tuple[Path, ...],
    dump_options: DumpOptions,
    comparison: ComparisonChoice,
    reporting: ReportChoice,
    as_json: bool,
    **model_options: Any,
) -> None:
    """Compare two dumps, and name the fault if the dumps show it.

    With --model and --weights, each layer is computed again from the layer before it, so more faults can be
    named. Add -i to include the first layer. Every bit must match, unless you give a tolerance.
    Exit status: 0 match, 1 mismatch, 2 error.

    \b
    Examples:
      macc9 compare golden.npz board.npz
      macc9 compare golden/check.txt board/check.txt --model net.cfg --weights net.weights
    """
    from ...golden.checking.two_dumps import compare_files

    model = _choose_model(model_options, input_paths)
    network, inputs = _load(model, input_paths)
    inquiry = comparison.inquiry(model, network, input_paths)
    with progress("Comparing") as update:
        result = compare_files(
            first, second, network, inputs, dump_options, replace(inquiry, on_progress=update)
        )
    explain = reporting.explain or comparison.place is not None
    conclude(result, as_json=as_json, reporting=replace(reporting, explain=explain))
