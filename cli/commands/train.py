from __future__ import annotations

from dataclasses import asdict, fields
from typing import TYPE_CHECKING, Any

import click

from ..help_groups import GroupedCommand, group
from ..model_choice import ModelChoice
from ..options import json_option, model_options
from ..output import print_json, say
from ..paths import FILE, FILE_OR_FOLDER, OUTPUT
from ..quantization_options import quantization_options

if TYPE_CHECKING:
    from pathlib import Path

    from ...golden.quantization import Settings

PREPROCESSING = ("resize", "mean", "scale", "channel_order")
NOT_FOR_TRAINING = ("input_shape", "until", "head", "preprocess", "divisor", "std", "pad_value")


@click.command("train", cls=GroupedCommand)
@model_options()
@click.option(
    "--data",
    type=FILE_OR_FOLDER,
    required=True,
    help="A labelled folder, a list of pictures, a .data file, a folder of classes, or an .npz.",
)
@click.option(
    "-o",
    "--output",
    type=OUTPUT,
    metavar="FILE",
    help="The .weights, .caffemodel or .m9 to write.  [default: NAME_final with that suffix]",
)
@click.option(
    "--steps", type=click.IntRange(min=1), help="Updates to make.  [default: up to max_batches or max_iter]"
)
@click.option(
    "--rate",
    type=click.FloatRange(min=0),
    help="The learning rate.  [default: learning_rate or base_lr in MODEL]",
)
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    help="The seed for the first weights, the order of the data and the augmentation.",
)
@click.option("--test-data", type=FILE_OR_FOLDER, help="Data for a Caffe solver's test net.")
@click.option("--names", type=FILE, help="Class names.  [default: those beside MODEL]")
@click.option("--augment/--no-augment", default=True, help="Flip, crop and recolour pictures as MODEL says.")
@group(
    "Snapshots",
    click.option("--clear", is_flag=True, help="Count from step 0, even if WEIGHTS were trained before."),
    click.option(
        "--resume/--restart",
        default=None,
        help="Continue from the snapshot, or ignore it.  [default: resume, if this command wrote it]",
    ),
    click.option(
        "--snapshot-every",
        type=click.IntRange(min=1),
        metavar="STEPS",
        help="How often to save.  [default: every 100 steps at first, and at least every minute]",
    ),
)
@click.option("-q", "--quiet", is_flag=True, help="Leave out the lines for each step.")
@quantization_options
@json_option
def command(model: ModelChoice, quiet: bool, as_json: bool, **given: Any) -> None:
    """Train a small network on the CPU. MODEL is a cfg, a solver prototxt or a net's prototxt.

    Without WEIGHTS it starts from random weights. WEIGHTS may also be a Caffe .solverstate. With --format it
    fine-tunes in that arithmetic and writes an .m9. Ctrl-C writes a snapshot, and the same command resumes.

    \b
    Examples:
      macc9 train net.cfg --data labelled -o net.weights
      macc9 train net.cfg net.weights --data labelled --format int4 --steps 500 -o net.m9
    """
    from ...golden import Macc9Error
    from ...golden.training import TrainingOptions, train
    from ..training_monitor import watching

    own = {field.name: given.pop(field.name) for field in fields(TrainingOptions) if field.name in given}
    unused = [name for name in NOT_FOR_TRAINING if getattr(model, name) is not None]
    if unused or model.resize in ("corner", "crop"):
        option = unused[0].replace("_", "-") if unused else f"resize {model.resize}"
        raise Macc9Error(f"--{option} is for imported models, and cannot be used in training")
    if model.weights_seed is not None:
        if model.weights is not None or own["seed"] is not None:
            raise Macc9Error("--random-weights cannot be used with WEIGHTS or --seed. Leave one of them out")
        own["seed"] = model.weights_seed
    options = TrainingOptions(
        dialect=model.dialect,
        preprocessing={name: getattr(model, name) for name in PREPROCESSING},
        quantization=_quantization(model, given, own["layer_file"]),
        calibrate=model.calibrate,
        **own,
    )
    with watching(quiet) as monitor:
        result = train(model.path, model.weights, options, monitor)

    log = result.log
    if as_json:
        summary = {"output": result.output, "files": result.files, "complete": result.complete}
        print_json(summary | {"steps": len(log.loss)} | asdict(log))
    else:
        click.echo(
            f"Step {log.step_numbers[-1]}: smoothed loss {log.smoothed_loss[-1]:g}, from {log.loss[0]:g}."
        )
    say(f"Wrote {result.output}, and its loss curve {result.files[-1]}.")
    if not result.complete:
        raise Macc9Error(
            f"interrupted after step {log.step_numbers[-1]}; the same command resumes from there"
        )


def _quantization(model: ModelChoice, options: dict[str, Any], layer_file: Path | None) -> Settings | None:
    from ...golden import Macc9Error
    from ...golden.errors import warn

    if model.order is not None:
        warn("--order changes nothing in training, which sums in the order of BLAS")
    if model.is_light_int8:
        raise Macc9Error("yolo2_light-int8 cannot be trained. Give --format an intN or ap_fixed format")
    choices = {name: value for name, value in options.items() if value not in (None, ())}
    if not model.names_a_format:
        if choices or layer_file or model.calibrate or model.leaky_slope:
            raise Macc9Error("The quantisation options need a format. Add one, such as --format int8")
        return None
    return model.settings(**choices)
