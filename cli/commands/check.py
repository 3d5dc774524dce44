"""``macc9 check``."""

from __future__ import annotations

import shlex
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from ..dump_options import dump_options
from ..help_groups import GroupedCommand
from ..model_choice import ModelChoice
from ..options import input_option, json_option, model_options
from ..output import progress
from ..paths import FILE_OR_FOLDER
from ..verdict import ComparisonChoice, ReportChoice, comparison_options, conclude, report_options

if TYPE_CHECKING:
    from ...golden.dumps import DumpOptions


@click.command("check", cls=GroupedCommand)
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

    MODEL is a description (.toml), an .m9, .onnx or .tflite file, or a cfg or prototxt with its WEIGHTS.
    Every bit must match, unless you give a tolerance. Exit status: 0 match, 1 mismatch, 2 error.

    \b
    Examples:
      macc9 check design.toml -i input.hex --dump dumps
      macc9 check net.cfg net.weights -i dog.png --dump check.txt --report report.html
      macc9 check net.m9 -i dog.png --dump sim.log --layers 0 --line 'out={value}'
    """
    from ...golden.checking.comparison import check_dump
    from ...golden.checking.one_layout import read_in_one_layout

    network, inputs = model.load(input_paths)
    inquiry = replace(comparison.inquiry(model, network, input_paths), infer_command=_infer_command(model))
    with progress("Reading") as update:
        dump = read_in_one_layout(dump_path, network, dump_options, inputs, update)
    with progress("Diagnosing") as update:
        result = check_dump(network, inputs, dump, replace(inquiry, on_progress=update))
    explain = reporting.explain or comparison.place is not None
    conclude(result, as_json=as_json, reporting=replace(reporting, explain=explain))


def _infer_command(model: ModelChoice) -> str:
    """What this command line becomes for ``infer``, which takes a model only as a description."""
    from .infer import command as infer

    own, of_model = [str(model.path)], {field.name for field in fields(model)}
    files = _typed(
        {"input_paths", "dump_path", *(str(one.name) for one in infer.params)} - {"as_json", *of_model}
    )
    export = []
    if Path(model.path).suffix.lower() != ".toml":
        flags = _typed(of_model - {"input_codes"})
        calibration = [] if "ap_" in (model.data_format or "ap_") else _typed({"input_paths"})
        export, own = [["macc9", "export", *flags, *calibration, "-o", "design.toml"]], ["design.toml"]
    commands = [*export, ["macc9", "infer", *own, "--redo", *files, "-o", "found.toml"]]
    return " && ".join(map(shlex.join, commands))


def _typed(names: set[str]) -> list[str]:
    """Those of these parameters that the user gave, as words of a command."""
    context, words = click.get_current_context(), []
    for parameter in sorted(context.command.params, key=lambda one: isinstance(one, click.Option)):
        name = str(parameter.name)
        if name not in names or context.get_parameter_source(name) is not ParameterSource.COMMANDLINE:
            continue
        value = context.params[name]
        if isinstance(value, bool):
            words.append((parameter.opts if value else parameter.secondary_opts)[0])
            continue
        for one in value if parameter.multiple else [value] * (value is not None):
            text = ",".join(map(str, one)) if isinstance(one, tuple) else str(one)
            words += [parameter.opts[0], text] if isinstance(parameter, click.Option) else [text]
    return words
