"""``macc9 demo``"""

import shlex
from pathlib import Path

import click

from ..help_groups import GroupedCommand
from ..model_choice import ModelChoice
from ..options import json_option
from ..output import print_json, say
from ..paths import OUTPUT
from ..verdict import ReportChoice


@click.command("demo", cls=GroupedCommand)
@click.option(
    "-o",
    "--output",
    "folder",
    type=OUTPUT,
    default="macc9-demo",
    show_default=True,
    metavar="FOLDER",
    help="Where its files go.",
)
@click.option("--files-only", is_flag=True, help="Write the detector and some scenes, and run nothing.")
@click.option(
    "--scenes",
    type=click.IntRange(0, 1_000_000),
    default=32,
    show_default=True,
    help="Labelled scenes to draw.",
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**32),
    default=0,
    help="Draw other scenes. Those of 1 trained the detector.",
)
@json_option
def command(folder: Path, files_only: bool, scenes: int, seed: int, as_json: bool) -> None:
    """Run a small built-in detector through the golden model and the RTL.

    FOLDER gets the detector, labelled scenes, the RTL's check.txt, and boxes.png with what it found.

    \b
    Examples:
      macc9 demo
      macc9 demo --files-only -o demo
    """
    from ...golden.demo import write_files

    write_files(folder, scenes, seed)
    say(f"Wrote a detector of shapes, and scenes for it, into {folder}.")
    if not files_only:
        _run(folder, as_json)
    elif as_json:
        print_json({"folder": folder})


def _run(folder: Path, as_json: bool) -> None:
    from ...golden.detection import find_objects
    from ...golden.detection.drawing import draw_objects, save_picture
    from ...golden.detection.outputs import final_outputs
    from ...golden.dumps import DumpOptions
    from ...golden.evaluation.classes import with_class_names
    from ...golden.images import read_picture
    from ...sim.settings import Settings, usable_cores
    from ..objects import class_names, object_json, print_objects
    from ..simulation import present, simulate_into

    cfg, weights, scene, dump, boxes = (
        folder / name for name in ("shapes.cfg", "shapes.weights", "scene.png", "check.txt", "boxes.png")
    )
    say("Running: " + shlex.join(map(str, ("macc9", "sim", cfg, weights, "-i", scene, "-o", dump))))
    network, inputs = ModelChoice(cfg, weights).load([scene])
    simulation = simulate_into(dump, network, inputs, Settings(jobs=usable_cores()), DumpOptions())

    pixels, names = read_picture(scene), class_names(with_class_names(network))
    found = find_objects(network, final_outputs(network, inputs, simulation.compute))
    save_picture(draw_objects(pixels, found, names), boxes)
    objects = [object_json(one, names, pixels.shape[1:]) for one in found]
    present(
        simulation, as_json=as_json, reporting=ReportChoice(), extra={"detections": objects, "picture": boxes}
    )
    if not as_json:
        click.echo(f"\nThe RTL's output holds these objects, drawn in {boxes}:")
        print_objects(objects)
