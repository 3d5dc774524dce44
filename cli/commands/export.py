"""``macc9 export``"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..dump_options import dump_options
from ..help_groups import GroupedCommand, group
from ..model_choice import ModelChoice
from ..options import (
    fuse_option,
    input_option,
    json_option,
    model_options,
    pes_option,
    preset_option,
    units_option,
)
from ..output import print_json, print_table, progress, say
from ..paths import OUTPUT

if TYPE_CHECKING:
    from ...golden.dumps import DumpOptions
    from ...golden.export import Export
    from ...golden.network import Network
    from ...hw.compiler import Program


@click.command("export", cls=GroupedCommand)
@model_options()
@input_option(required=False)
@click.option(
    "-o",
    "--output",
    type=OUTPUT,
    required=True,
    metavar="FOLDER",
    help="The folder to write, or a .toml file for a description.",
)
@click.option(
    "--form",
    "forms",
    multiple=True,
    default=["hex"],
    metavar="LIST",
    help="Any of hex ($readmemh), coe, mif, bin, npy, c and text, or all.  [default: hex]",
)
@dump_options(without=("form", "type", "signed", "fraction_bits", "column", "deep"))
@group(
    "Weights",
    click.option(
        "--weight-layout", metavar="ORDER", help="oihw, ohwi, hwio, oihw8...  [default: as --layout]"
    ),
    click.option(
        "--weight-pack", type=int, metavar="N", help="Weights in each word, such as 9.  [default: as --pack]"
    ),
)
@group(
    "The accelerator's image",
    preset_option,
    pes_option,
    fuse_option,
    units_option,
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
    preset: str | None,
    pes: int | None,
    fuse: bool,
    units: str | None,
    as_json: bool,
) -> None:
    """Write weights and test vectors for your own design.

    Each layer gets its fused or quantised weights, biases and scales, its input and its expected output.
    manifest.json describes the files, and `macc9 check --dump FOLDER` reads them back. FOLDER/accelerator
    gets the memory image, C header and driver for macc9's own accelerator.

    If -o ends in .toml, it writes the model as a description, which you can edit to match your design.

    \b
    Examples:
      macc9 export net.m9 -i dog.png -o vectors --form hex,c --layout hwc --pack 8
      macc9 export net.m9 -o design.toml
    """
    from ...golden.dumps import Layout
    from ...golden.export import EXPORT_FORMS, export_vectors
    from ...hw.driver import verilog_options, write_program

    if output.suffix.lower() == ".toml":
        _describe(model.for_preset(preset), input_paths, output, as_json)
        return
    if not input_paths:
        raise click.UsageError(
            "Test vectors need an input: add -i PICTURE. For a description, end -o in .toml."
        )
    names = [name.strip().lower() for item in forms for name in item.split(",")]
    layout = Layout.parse(weight_layout) if weight_layout else None
    network, inputs = model.for_preset(preset).load(input_paths)
    program = _compile(network, preset, pes, fuse, units)
    with progress("Exporting") as update:
        done = export_vectors(
            network,
            inputs,
            output,
            EXPORT_FORMS if "all" in names else names,
            dump_options,
            weight_layout=layout,
            weight_pack=weight_pack,
            on_progress=update,
        )
    driver = write_program(program, output / "accelerator", inputs) if program else []
    if not program and (output / "accelerator").exists():
        say(f"warning: {output / 'accelerator'} is that of an earlier export")
    if as_json:
        layers = [layer.label for layer in done.layers]
        print_json({"output": output, "layers": layers, "files": done.files, "accelerator": driver})
        return
    _print_arrays(done)
    click.echo(f"\nWrote {len(done.files)} files to {output}. manifest.json describes them.")
    if program:
        click.echo(f"{output / 'accelerator'} has the image and driver for {program.config.describe()}.")
        click.echo(f"It runs only on the core of: macc9 verilog {verilog_options(program)}")
        if len(program.runs) > 1:
            click.echo(
                f"The image has {len(program.runs)} runs. Between them, your program must compute the host's "
                "layers. macc9_network.h says what to get and put."
            )


def _describe(model: ModelChoice, input_paths: tuple[Path, ...], output: Path, as_json: bool) -> None:
    from ...golden.readers.description import write_description

    files = write_description(
        model.load(input_paths)[0] if input_paths else model.convert(model.read()), output
    )
    if as_json:
        print_json({"output": output, "files": files})
    else:
        click.echo(f"Wrote {', '.join(map(str, files))}. Give {output} as the MODEL of any command.")


def _compile(
    network: Network, preset: str | None, pes: int | None, fuse: bool, units: str | None
) -> Program | None:
    """A network that the accelerator cannot run is an error only if a build was asked for."""
    from ...golden import Macc9Error
    from ...hw.compiler import choose_accelerator, compile_network
    from ..units import mention_units

    try:
        mention_units(network, preset, pes, fuse, units)
        return compile_network(
            network, choose_accelerator(network, preset, pes, fuse=fuse, units=units), fuse=fuse
        )
    except Macc9Error as error:
        if preset or pes or fuse or units is not None:
            raise
        say(f"No accelerator image: {error}")
        return None


def _print_arrays(done: Export) -> None:
    roles: dict[str, dict[str, None]] = {layer.name: {} for layer in done.layers}
    for file in done.files:
        roles[file["layer"]][file["role"]] = None
    rows = ((layer.label, layer.kind, " ".join(roles[layer.name])) for layer in done.layers)
    print_table((">layer", "type", "arrays"), rows)
