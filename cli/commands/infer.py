"""``macc9 infer``."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..dump_options import dump_options
from ..help_groups import GroupedCommand, group
from ..options import json_option
from ..output import print_json, progress, say
from ..paths import FILE, OUTPUT, TEXT_OR_FILE
from ..verdict import print_result

if TYPE_CHECKING:
    from ...golden.inference import Inference


def _parse_numbers(
    context: click.Context, option: click.Parameter, text: str | None
) -> tuple[int, ...] | None:
    if text is None:
        return None
    words = re.split(r"\s*[,xX\s]\s*", text.strip("()[] "))
    if not all(re.fullmatch("[0-9]{1,9}", word) for word in words):
        raise click.BadParameter(f"{text!r} cannot be read. Write whole numbers with commas between them")
    return tuple(map(int, words))


def _numbers(flag: str, metavar: str, help: str) -> Any:
    return click.option(flag, callback=_parse_numbers, metavar=metavar, help=help)


@click.command("infer", cls=GroupedCommand)
@click.argument("description", metavar="[DESIGN.toml]", type=FILE, required=False)
@click.option(
    "-i",
    "--input",
    "inputs",
    type=TEXT_OR_FILE,
    metavar="FILE",
    multiple=True,
    required=True,
    help="The input, as integers.",
)
@group(
    "One layer, without a description",
    click.option("--weights", type=TEXT_OR_FILE, metavar="FILE", help="The layer's weights."),
    click.option("--bias", type=TEXT_OR_FILE, metavar="FILE", help="The layer's bias."),
    click.option(
        "--multipliers",
        type=TEXT_OR_FILE,
        metavar="FILE",
        help="A multiplier for each filter, or one for all.",
    ),
    click.option(
        "--shifts", type=TEXT_OR_FILE, metavar="FILE", help="A shift for each filter.  [default: measured]"
    ),
)
@click.option("--dump", type=TEXT_OR_FILE, metavar="PATH", required=True, help="Your design's outputs.")
@click.option(
    "-o", "--output", type=OUTPUT, metavar="FILE.toml", required=True, help="The description to write."
)
@click.option(
    "--redo", is_flag=True, help="Also replace the description's own steps, where they do not give the dump."
)
@group(
    "Types and shapes, if the files do not record them",
    click.option("--input-type", metavar="TYPE", help="The input's type, such as uint8."),
    click.option("--weight-type", metavar="TYPE", help="The weights' type."),
    click.option("--bias-type", metavar="TYPE", help="The bias's type."),
    click.option("--multiplier-type", metavar="TYPE", help="The multipliers' type."),
    _numbers("--input-shape", "C,H,W", "The input's shape.  [default: square]"),
    _numbers("--weight-shape", "O,I,H,W", "The weights' shape."),
    click.option(
        "--weight-layout", metavar="ORDER", help="oihw, ohwi, hwio...  [default: oihw, if that fits]"
    ),
    _numbers("--stride", "N", "The stride, if you know it."),
    _numbers("--padding", "N|T,L,B,R", "The padding, if you know it."),
)
@dump_options()
@json_option
def command(inputs: tuple[str, ...], description: Path | None, as_json: bool, **given: Any) -> None:
    """Find your design's arithmetic from its input, weights and dump, and write it as a description.

    Files hold integer codes, in any dump form. FILE:NAME picks one array of an .npz file or a C header.
    Exit status: 0 every value is reproduced, 1 nothing fits, 2 error.

    \b
    Examples:
      macc9 infer -i x.npy --weights w.npy --bias b.npy --dump y.npy -o design.toml
      macc9 infer design.toml -i input.hex --dump dump -o complete.toml
    """
    from ...golden.inference import infer

    if description is None and len(inputs) > 1:
        raise click.UsageError("one layer has one input, so give -i once")
    with progress("Inferring") as update:
        inference = infer(
            description, input=inputs if description else inputs[0], on_progress=update, **given
        )
    for note in inference.check.notes:
        say(note)
    if as_json:
        print_json(inference.to_json())
    else:
        _print(inference)
    if not inference.match:
        raise click.exceptions.Exit(1)


def _print(inference: Inference) -> None:
    from ...golden.inference.editing import lines_of

    for layer in inference.layers:
        click.secho(f"{layer.name}: {layer.headline}", bold=True)
        click.echo("".join(f"  {line}\n" for line in (*lines_of(layer.keys), *layer.sentences())))
    if not inference.layers:
        say(
            "No layer needed other arithmetic."
            if inference.match
            else "The description already gives every layer's steps. To search for other steps, add --redo."
        )
    if not inference.check.match:
        print_result(inference.check)
    click.secho(inference.verdict(), fg="green" if inference.match else "red", bold=True)
