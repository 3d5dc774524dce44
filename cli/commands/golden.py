"""``macc9 golden``"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..dump_options import dump_options
from ..model_choice import ModelChoice
from ..options import codes_option, input_option, json_option, model_options, refuse_overwriting
from ..output import print_json, progress, say

if TYPE_CHECKING:
    from ...golden.dumps import DumpOptions


@click.command("golden")
@model_options()
@input_option()
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="DUMP",
    help="check.txt or .bin for the convolutions, .npz for every layer, NAME/ for a file a layer.",
)
@click.option("--stages", is_flag=True, help="Also dump each layer's raw sum, and its value after the bias.")
@codes_option
@dump_options(without=("column",))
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
    """Run the golden model and dump its layers."""
    from ...golden import Macc9Error
    from ...golden.dumps import write_dump
    from ...golden.forward import dump_layers

    refuse_overwriting(output, model.path, model.weights, *input_paths)
    network, inputs = model.load(input_paths)
    with write_dump(output, network, dump_options, codes=codes) as dump, progress("Golden model") as update:
        if stages and not dump.holds_stages:
            raise Macc9Error(f"{output}: expected an .npz file or a folder for --stages, which need names")
        notes = dump_layers(dump, network, inputs, stages=stages, on_progress=update)
    for note in notes:
        say(note)
    if as_json:
        layers = [layer.label for layer in dump.layers]
        print_json({"output": output, "arithmetic": network.arithmetic, "layers": layers, "notes": notes})
    else:
        click.echo(f"Wrote {len(dump.layers)} of {len(network.layers)} layers to {output}.")
