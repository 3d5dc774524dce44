"""Presenting what a detector or a classifier found."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from ..golden.detection import Detection
from ..golden.evaluation.classes import class_count, with_class_names
from ..golden.network import Network


def class_names(network: Network, names: Path | None = None) -> Sequence[str]:
    """From ``names``, else from the model or a file beside it, else numbers."""
    known = with_class_names(network, names).class_names
    return known or [f"class {number}" for number in range(class_count(network))]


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
