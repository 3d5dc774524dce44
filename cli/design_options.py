"""The options that pick a piece of hardware, shared by ``verilog`` and ``synth``."""

import functools
from pathlib import Path
from typing import Any

import click

from .help_groups import MODEL, Command, group
from .model_choice import ModelChoice
from .options import fuse_option, input_shape_option, pes_option, units_option
from .paths import FILE

_MODEL_FIELDS = ("dialect", "input_shape", "until", "weight_format", "acc_format")
_OPTIONS = [
    click.argument("path", metavar="[MODEL]", type=FILE, required=False),
    click.argument("weights", type=FILE, required=False),
    click.option(
        "--top",
        type=click.Choice(("pe", "engine", "accelerator"), case_sensitive=False),
        help="The piece of hardware.  [default: engine; with a preset, accelerator]",
    ),
    click.option("--preset", metavar="NAME", help="The int8 build for a part: ecp5-85f or zynq-7020."),
    click.option(
        "--format",
        metavar="FORMAT",
        help="float32, int4 to int16 or 'ap_fixed<W,I,Q,O>'.  "
        "[default: MODEL's own; else float32, or int8 for the accelerator]",
    ),
    click.option("--weight-format", metavar="FORMAT", help="The weights' format.  [default: as --format]"),
    click.option("--acc-format", metavar="FORMAT", help="The accumulator's format."),
    pes_option,
    click.option("--line", type=int, metavar="VALUES", help="Length of the line buffers, a power of two."),
    units_option,
    fuse_option,
    group(
        MODEL,
        click.option(
            "--dialect", type=str.lower, metavar="NAME", help="The program or runtime that MODEL must match."
        ),
        input_shape_option,
        click.option(
            "--until", metavar="TENSOR", help="End an ONNX or TFLite model at this tensor, or at several."
        ),
    ),
]


def design_options(command: Command) -> Command:
    """They arrive as the keywords of ``choose_design``. With a MODEL, the formats are applied to it."""

    @functools.wraps(command)
    def collect(path: Path | None, weights: Path | None, **given: Any) -> Any:
        if path is None:
            for name in _MODEL_FIELDS[:3]:
                if given.pop(name) is not None:
                    raise click.UsageError(f"--{name.replace('_', '-')} needs a MODEL.")
            return command(**given)
        options = {name: given.pop(name) for name in _MODEL_FIELDS}
        model = ModelChoice(path, weights, data_format=given.pop("format"), **options)
        return command(network=model.for_preset(given["preset"]).outline(), **given)

    for option in reversed(_OPTIONS):
        option(collect)
    return collect
