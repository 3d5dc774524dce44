from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..model_choice import ModelChoice, with_progress
from ..options import FILE, FILE_OR_FOLDER, json_option, model_options
from ..output import print_json, print_table, say

if TYPE_CHECKING:
    from ...golden import Network

SMALL_SAMPLE = 500
SHARES = {"map50": "mAP50", "map50_present": "mAP50, classes present", "top1": "top-1", "top5": "top-5"}
COUNTS = ("true_positives", "false_positives", "false_negatives")


@click.command("eval")
@model_options()
@click.option(
    "--data",
    type=FILE_OR_FOLDER,
    required=True,
    metavar="FOLDER",
    help="Images with Darknet labels, or a list of them. For a classifier, class folders or an .npz.",
)
@click.option(
    "--float",
    "float_files",
    type=FILE,
    nargs=2,
    metavar="MODEL WEIGHTS",
    help="Score this float model beside a .m9. With --format, that happens unasked.",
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
    """Score a model on labelled images: mAP50 for a detector, top-1 and top-5 for a classifier."""
    from ...golden.detection import heads
    from ...golden.evaluation import (
        class_count,
        classified_samples,
        read_labelled_images,
        score_classifiers,
        score_detectors,
        with_class_names,
    )

    original = with_class_names(model.read(), names)
    scores: Sequence[Any]
    if heads(original):
        images = read_labelled_images(data, class_count(original))
        sizes = {"images": len(images), "objects": sum(len(image.boxes) for image in images)}
        scores = score_detectors(
            networks := _networks(model, original, float_files, data), with_progress(images, "Scoring")
        )
    else:
        samples = classified_samples(data, original)
        sizes = {"images": len(samples)}
        networks = _networks(model, original, float_files, data)
        scores = score_classifiers(networks, with_progress(samples, "Scoring"))

    results = [asdict(score) for score in scores]
    if as_json:
        beside = {"float": results[0]} if len(results) > 1 else {}
        print_json({**results[-1], **sizes, "arithmetic": networks[-1].arithmetic, **beside})
    else:
        _print(networks, results, by_class)
    caution = ": a small sample, good for comparing arithmetic" if sizes["images"] < SMALL_SAMPLE else ""
    say("Scored on " + " with ".join(f"{count:,} {what}" for what, count in sizes.items()) + f"{caution}.")


def _networks(
    model: ModelChoice, original: Network, float_files: tuple[Path, Path] | None, data: Path
) -> list[Network]:
    """The float network if there is one to compare with, then the one that was asked for."""
    from ...golden import Macc9Error
    from ...golden.errors import warn
    from ...golden.evaluation import class_count

    if model.calibrate is not None and model.calibrate.samefile(data):
        warn("calibrating on the scored images flatters the result; give --calibrate others")
    chosen = model.convert(original)
    if not float_files:
        return [chosen] if chosen is original else [original, chosen]
    other = ModelChoice(*float_files).read()
    if (other.inputs[0].shape, class_count(other)) != (chosen.inputs[0].shape, class_count(chosen)):
        raise Macc9Error(
            f"{float_files[0]}: expected the input size and classes of {model.path}, found others"
        )
    say(f"{float_files[0]}: {other.arithmetic}")
    same_pictures = replace(other.inputs[0], preprocessing=chosen.inputs[0].preprocessing)
    return [replace(other, inputs=(same_pictures, *other.inputs[1:])), chosen]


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
    formats = [network.arithmetic.split()[0].rstrip(",") for network in networks]
    print_table(["", *(f">{name}" for name in formats), *([">change"] if paired else [])], rows)
