"""``macc9 check``."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..dump_options import dump_options
from ..model_choice import ModelChoice
from ..options import input_option, json_option, model_options
from ..output import progress
from ..paths import FILE_OR_FOLDER
from ..verdict import ComparisonChoice, ReportChoice, comparison_options, conclude, report_options

if TYPE_CHECKING:
    from ...golden.dumps import DumpOptions


@click.command("check")
@input_option()
@click.option(
    "--dump",
    "dump_path",
    type=FILE_OR_FOLDER,
    required=True,
    help="Your design's outputs: a file, or a folder with a file for each layer.",
)
@comparison_options
@report_options
@model_options()
@dump_options()
@json_option
def command(
    model: ModelChoice,
    input_paths: tuple[Path, ...],
    dump_path: Path,
    dump_options: DumpOptions,
    comparison: ComparisonChoice,
    reporting: ReportChoice,
    as_json: bool,
) -> None:
    """Check a dump against the golden model, and name the fault.

    The comparison is of bits, unless a tolerance is given. Exit status: 0 match, 1 mismatch, 2 error.

    \b
    Example:
      macc9 check net.cfg net.weights -i dog.png --dump check.txt --report report.html
    """
    from ...golden.checking.comparison import check_dump
    from ...golden.checking.one_layout import read_in_one_layout

    network, inputs = model.load(input_paths)
    inquiry = comparison.inquiry(model, network, input_paths)
    with progress("Reading") as update:
        dump = read_in_one_layout(dump_path, network, dump_options, inputs, update)
    with progress("Diagnosing") as update:
        result = check_dump(network, inputs, dump, replace(inquiry, on_progress=update))
    explain = reporting.explain or comparison.place is not None
    conclude(result, as_json=as_json, reporting=replace(reporting, explain=explain))
