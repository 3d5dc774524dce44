"""``macc9 export``"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..dump_options import dump_options
from ..model_choice import ModelChoice
from ..options import OUTPUT, input_option, json_option, model_options
from ..output import print_json, print_table, progress

if TYPE_CHECKING:
    from ...golden.dumps import DumpOptions


@click.command("export")
@model_options()
@input_option()
@click.option("-o", "--output", type=OUTPUT, required=True, metavar="FOLDER", help="The folder to write.")
@click.option(
    "--form",
    "forms",
    multiple=True,
    default=["hex"],
    metavar="LIST",
    help="Any of hex ($readmemh), coe, mif, bin, npy, c and text, or all.  [default: hex]",
)
@dump_options(without=("form", "type", "signed", "fraction_bits", "column"))
@click.option("--weight-layout", metavar="ORDER", help="oihw, ohwi, hwio, oihw8...  [default: as --layout]")
@click.option(
    "--weight-pack", type=int, metavar="N", help="Weights in each word, such as 9.  [default: as --pack]"
)
@json_option
def command(
    model: ModelChoice,
    input_paths: tuple[Path, ...],
    output: Path,
    forms: tuple[str, ...],
    dump_options: DumpOptions,
    weight_layout: str | None,
    weight_pack: int | None,
    as_json: bool,
) -> None:
    """Write weights and test vectors for your own design.

    Each layer gets its fused or quantised weights, biases and scales, its input and its expected output.
    manifest.json describes the files, and `macc9 check --dump FOLDER` reads them back.
    """
    from ...golden.dumps import Layout
    from ...golden.export.vectors import EXPORT_FORMS, export

    names = [name.strip().lower() for item in forms for name in item.split(",")]
    layout = Layout.parse(weight_layout) if weight_layout else None
    network, inputs = model.load(input_paths)
    with progress("Exporting") as update:
        done = export(
            network,
            inputs,
            output,
            EXPORT_FORMS if "all" in names else names,
            dump_options,
            weight_layout=layout,
            weight_pack=weight_pack,
            on_progress=update,
        )
    manifest = output / "manifest.json"
    if as_json:
        layers = [layer.label for layer in done.layers]
        print_json({"output": output, "manifest": manifest, "layers": layers, "files": done.files})
        return
    roles: dict[str, dict[str, None]] = {layer.name: {} for layer in done.layers}
    for file in done.files:
        roles[file["layer"]][file["role"]] = None
    print_table(
        (">layer", "type", "arrays"),
        ((one.label, one.kind, " ".join(roles[one.name])) for one in done.layers),
    )
    click.echo(f"\nWrote {len(done.files)} files to {output}. {manifest} describes them.")
