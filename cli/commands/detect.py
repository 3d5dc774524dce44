"""``macc9 detect``"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..dump_options import dump_options
from ..help_groups import GroupedCommand, group
from ..model_choice import ModelChoice
from ..options import input_option, json_option, model_options
from ..output import print_json, say
from ..paths import FILE, FILE_OR_FOLDER, OUTPUT

if TYPE_CHECKING:
    from ...golden.dumps import DumpOptions
    from ...golden.network import Array, Network

COARSE_SCORE_STEP = 0.1
SHARE = click.FloatRange(0, 1)


def _outputs(
    model: ModelChoice, input_paths: Sequence[Path], dump_path: Path | None, options: DumpOptions
) -> tuple[Network, dict[str, Array]]:
    from ...golden.detection.outputs import final_outputs, outputs_from_dump
    from ...golden.dumps import read_dump
    from ...golden.network.running import blank_inputs, with_batch

    if dump_path is None:
        if not input_paths:
            raise click.UsageError("There is nothing to look at. Add -i PICTURE or --from-dump DUMP")
        if any(vars(options).values()):
            raise click.UsageError("The options that describe a dump need a dump. Add --from-dump DUMP")
        network, inputs = model.load(input_paths)
        return network, final_outputs(network, inputs)
    network = model.read(needs_weights=False)
    inputs = model.inputs(input_paths, network) if input_paths else {}
    blanks = blank_inputs(network, 1)
    network = model.convert(with_batch(network, inputs or blanks), inputs or None)
    dump = read_dump(dump_path, network, options)
    for note in dump.assumed:
        say(note)
    return network, outputs_from_dump(network, dump)


def _say_what_is_assumed(network: Network, prepares_picture: bool) -> None:
    """An imported model's file says neither how its output is read nor how it takes pictures."""
    from ...golden.detection.layouts import find_layout

    steps, found = network.inputs[0].preprocessing, find_layout(network)
    if found:
        say(f"Reading {found[0].name} in the layout {found[1].name}. --head chooses another.")
        table = found[0]
        step = network.tensors[table.inputs[0] if table.kind == "decode" else table.name].encoding
        if step and min(step.scales) > COARSE_SCORE_STEP:
            say(
                f"warning: boxes and scores share a quantiser whose step is {min(step.scales):.3g}, "
                "so scores are lost. Quantise the model again, and leave its last nodes in float"
            )
    if prepares_picture:
        say(f"Preparing the picture: {steps}.")


def _print_classes(network: Network, scores: Array, top: int, as_json: bool) -> None:
    from ...golden import Macc9Error
    from ...golden.detection import classify
    from ...golden.layers.softmax import softmax
    from ...golden.network import format_shape
    from ..objects import class_names

    if scores[0].size != max(scores.shape[1:], default=1):
        found = format_shape(scores.shape[1:])
        raise Macc9Error(
            f"the network ends in a map of {found}, which holds no boxes or classes. "
            + (
                "Name the layout of its output with --head"
                if network.output_names
                else "Use 'macc9 golden' to see it"
            )
        )
    names = class_names(network)
    ranked: list[list[dict[str, Any]]] = [
        [{"class": number, "name": names[number], "score": score} for number, score in classify(image, top)]
        for image in scores
    ]
    # Classifiers often end before their softmax.
    shown = "probability" if not 0 <= scores.min() <= scores.max() <= 1 else "score"
    if shown == "probability":
        say("The outputs are logits, so a softmax gives these shares.")
        for best, shares in zip(ranked, softmax(scores.reshape(len(scores), -1)), strict=True):
            for one in best:
                one[shown] = float(shares[one["class"]])
    if as_json:
        print_json({"top": ranked[0]} if len(ranked) == 1 else {"batch": ranked})
        return
    click.echo("\n\n".join("\n".join(f"{one[shown]:7.2%}: {one['name']}" for one in best) for best in ranked))


@click.command("detect", cls=GroupedCommand)
@model_options()
@input_option(required=False)
@click.option("-o", "--output", type=OUTPUT, metavar="PICTURE", help="Draw the boxes into this .png or .jpg.")
@group(
    "Boxes and classes",
    click.option(
        "--names",
        "--data",
        "names_path",
        type=FILE,
        help="Class names: a .names or .data file, or a label map.",
    ),
    click.option(
        "--thresh",
        "--threshold",
        "threshold",
        type=SHARE,
        default=0.25,
        show_default=True,
        help="Keep scores above this.",
    ),
    click.option(
        "--nms",
        type=SHARE,
        help="Remove a box that overlaps a better one by more than this.  [default: the dialect's]",
    ),
    click.option(
        "--top",
        type=click.IntRange(min=1),
        default=5,
        show_default=True,
        help="How many classes to list for a classifier.",
    ),
)
@click.option(
    "--from-dump",
    "dump_path",
    type=FILE_OR_FOLDER,
    metavar="DUMP",
    help="Decode your hardware's output. WEIGHTS are not needed.",
)
@dump_options()
@json_option
def command(
    model: ModelChoice,
    input_paths: tuple[Path, ...],
    output: Path | None,
    names_path: Path | None,
    threshold: float,
    nms: float | None,
    top: int,
    dump_path: Path | None,
    dump_options: DumpOptions,
    as_json: bool,
) -> None:
    """Find objects in a picture, or classify it.

    \b
    Examples:
      macc9 detect net.cfg net.weights -i dog.png -o boxes.png
      macc9 detect net.cfg -i dog.png --from-dump check.txt -o boxes.png
    """
    from ...golden import Macc9Error
    from ...golden.detection import find_objects, heads
    from ...golden.detection.drawing import draw_objects, save_picture
    from ...golden.evaluation.classes import with_class_names
    from ...golden.images import is_picture, read_picture
    from ...golden.network import format_shape
    from ..objects import class_names, object_json, print_objects

    has_picture = bool(input_paths) and is_picture(input_paths[0])
    if output and not has_picture:
        raise click.UsageError("-o needs a picture to draw on. Add -i PICTURE")
    network, outputs = _outputs(model, input_paths, dump_path, dump_options)
    network = with_class_names(network, names_path)
    if not heads(network) and len(network.output_names) > 1:
        shapes = ", ".join(
            f"{layer.name} ({format_shape(layer.file_shape)})" for layer in network.outputs[:4]
        )
        raise Macc9Error(
            f"{network.source}: boxes or classes cannot be read from its outputs {shapes}. If these are raw "
            "YOLO maps, they need anchors, which detect does not take. Export the model with its decoding, "
            "or use 'macc9 golden' and decode them yourself"
        )
    if network.output_names:
        _say_what_is_assumed(network, has_picture and dump_path is None)
    if not heads(network):
        _print_classes(network, outputs[network.layers[-1].name], top, as_json)
        if output:
            say(f"warning: a classifier has no boxes to draw, so {output} was not written")
        return
    names = class_names(network)
    pixels = read_picture(input_paths[0]) if has_picture else None
    size = network.inputs[0].shape[2:] if pixels is None else pixels.shape[1:]
    found = find_objects(network, outputs, threshold=threshold, nms=nms, picture_size=size)
    if output and pixels is not None:
        save_picture(draw_objects(pixels, found, names), output)
        say(f"Drew {output}.")
    objects = [object_json(one, names, size) for one in found]
    if as_json:
        print_json({"detections": objects, "width": size[1], "height": size[0]})
    else:
        print_objects(objects)
        if not objects:
            say(f"Nothing scores above {threshold:g}.")
