from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..help_groups import GroupedCommand
from ..model_choice import ModelChoice
from ..options import json_option, model_options
from ..output import print_json, print_table, progress, say
from ..paths import FILE, FILE_OR_FOLDER

if TYPE_CHECKING:
    from ...golden import Network

SMALL_SAMPLE = 500
SHARES = {"map50": "mAP50", "map50_present": "mAP50, classes present", "top1": "top-1", "top5": "top-5"}
COUNTS = ("true_positives", "false_positives", "false_negatives")


@click.command("eval", cls=GroupedCommand)
@model_options()
@click.option(
    "--data",
    type=FILE_OR_FOLDER,
    required=True,
    metavar="FOLDER",
    help="Images with Darknet labels, a list or a .data file. Classifiers: class folders or an .npz.",
)
@click.option(
    "--float",
    "float_files",
    type=FILE,
    nargs=2,
    metavar="MODEL WEIGHTS",
    help="Also score this float model, to compare it with an .m9. --format does that by itself.",
)
@click.option("--names", type=FILE, help="Class names.  [default: the model's own, or those beside it]")
@click.option("--by-class", is_flag=True, help="Also list each class's average precision.")
@json_option
def command(
    model: ModelChoice,
    data: Path,
    float_files: tuple[Path, Path] | None,
    names: Path | None,
    by_class: bool,
    as_json: bool,
) -> None:
    """Score a model on labelled images: mAP50 for a detector, top-1 and top-5 for a classifier.

    \b
    Example:
      macc9 eval net.cfg net.weights --data labelled --format int8 --calibrate pictures
    """
    from ...golden.errors import warn
    from ...golden.evaluation import evaluate, with_class_names
    from ...golden.evaluation.scoring import input_files

    network, beside = _networks(model, float_files)
    if model.calibrate is not None and input_files(model.calibrate) & input_files(data):
        warn("calibrating on the scored images makes the score look too good. Give --calibrate other images")
    network = with_class_names(network, names)
    with progress("Scoring") as update:
        found = evaluate(network, data, beside=beside, on_progress=update)

    sizes = {"images": found.images} | ({"objects": found.objects} if found.objects else {})
    results = [asdict(score) for score in (found.beside, found.score) if score]
    if as_json:
        in_float = {"float": results[0]} if beside else {}
        print_json({**results[-1], **sizes, "arithmetic": network.arithmetic, **in_float})
    else:
        _print([beside, network] if beside else [network], results, by_class)
    caution = ": a small sample, good for comparing arithmetic" if found.images < SMALL_SAMPLE else ""
    counted = (f"{count:,} {what if count > 1 else what[:-1]}" for what, count in sizes.items())
    say(f"Scored on {' with '.join(counted)}{caution}.")


def _networks(model: ModelChoice, float_files: tuple[Path, Path] | None) -> tuple[Network, Network | None]:
    """The network that was asked for, and the float one to compare it with, if there is one."""
    if float_files and model.weights is not None:
        raise click.UsageError(
            "--float works only with an .m9 model. Leave it out: --format scores the float model too"
        )
    return model.with_float(float_files)


def _print(networks: list[Network], results: list[dict[str, Any]], by_class: bool) -> None:
    def shares(title: str, values: list[float]) -> list[str]:
        change = [f"{100 * (values[1] - values[0]):+.2f}"] if len(values) > 1 else []
        return [title, *(f"{value:.2%}" for value in values), *change]

    paired = len(results) > 1
    rows = [
        shares(title, [result[key] for result in results])
        for key, title in SHARES.items()
        if key in results[0]
    ]
    for key in (key for key in COUNTS if key in results[0]):
        counts = [result[key] for result in results]
        change = [f"{counts[1] - counts[0]:+d}"] if paired else []
        rows.append([f"{key.replace('_', ' ')} above 0.25", *map(str, counts), *change])
    names = networks[-1].class_names
    for label in results[0].get("ap50", ()) if by_class else ():
        rows.append(
            shares(f"AP50 {names[label] if names else label}", [result["ap50"][label] for result in results])
        )
    formats = [network.numerics.format for network in networks]
    print_table(["", *(f">{name}" for name in formats), *([">change"] if paired else [])], rows)
