"""``macc9 golden``"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..dump_options import dump_options
from ..help_groups import GroupedCommand
from ..model_choice import ModelChoice
from ..options import codes_option, input_option, json_option, model_options
from ..output import print_json, progress
from ..paths import DUMP_OUTPUT

if TYPE_CHECKING:
    from ...golden.dumps import DumpOptions


@click.command("golden", cls=GroupedCommand)
@model_options()
@input_option()
@click.option(
    "-o",
    "--output",
    type=DUMP_OUTPUT,
    required=True,
    metavar="DUMP",
    help="check.txt or .bin for the convolutions, .npz for every layer, NAME/ for a file a layer.",
)
@click.option("--stages", is_flag=True, help="Also dump each layer's raw sum, and its value after the bias.")
@codes_option
@dump_options(without=("column", "deep"))
@json_option
def command(
    model: ModelChoice,
    input_paths: tuple[Path, ...],
    output: str,
    stages: bool,
    codes: bool,
    dump_options: DumpOptions,
    as_json: bool,
) -> None:
    """Run the golden model and dump its layers.

    \b
    Examples:
      macc9 golden net.cfg net.weights -i dog.png -o check.txt
      macc9 golden net.m9 -i dog.png --codes --layout hwc -o expected.hex
    """
    from ...golden import dump_network

    network, inputs = model.load(input_paths)
    with progress("Golden model") as update:
        layers = dump_network(
            network, inputs, output, dump_options, codes=codes, stages=stages, on_progress=update
        )
    if as_json:
        print_json(
            {"output": output, "arithmetic": network.arithmetic, "layers": [one.label for one in layers]}
        )
    else:
        click.echo(f"Wrote {len(layers)} of {len(network.layers)} layers to {output}.")
