"""Presenting what a detector or a classifier found."""

from collections.abc import Sequence
from typing import Any

import click

from ..golden.detection import Detection
from ..golden.errors import Macc9Error
from ..golden.evaluation.classes import class_count
from ..golden.network import Network


def class_names(network: Network) -> Sequence[str]:
    """The network's own, else numbers."""
    if network.class_names and len(network.class_names) != class_count(network):
        raise Macc9Error(
            f"{network.source} names {len(network.class_names)} classes, but its output has "
            f"{class_count(network)}. Correct its list, or give another with --names"
        )
    return network.class_names or [f"class {number}" for number in range(class_count(network))]


def object_json(found: Detection, names: Sequence[str], size: Sequence[int]) -> dict[str, Any]:
    """``size`` is the picture's rows and columns."""
    x, y, width, height = (part * side for part, side in zip(found.box, [*size[::-1]] * 2, strict=True))
    return {
        "class": found.class_id,
        "name": names[found.class_id],
        "score": found.score,
        "box": found.box,
        "pixels": {"left_x": x - width / 2, "top_y": y - height / 2, "width": width, "height": height},
    }


def print_objects(objects: Sequence[dict[str, Any]]) -> None:
    """In the form of Darknet's ``-ext_output``."""
    for one in objects:
        place = "   ".join(f"{name}: {value:4.0f}" for name, value in one["pixels"].items())
        click.echo(f"{one['name']}: {one['score']:.0%}\t({place})")
