"""Whole networks on the RTL, as `macc9 sim` runs them once the hardware is built."""

import hashlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measuring import ROOT, TINY_YOLO, Cost, Row, command_cost, resized, seeded_files

from macc9.golden.demo import write_files

REFERENCE_SEEDER = ROOT.parent / "shared/tools/seeded_darknet.py"


def once_built(*arguments: object, short: str) -> Cost:
    """A run of the ``short`` layer alone comes first, and builds the hardware."""
    command_cost("sim", *arguments, "--layers", short)
    return command_cost("sim", *arguments)


def tiny_yolo(folder: Path) -> Iterator[Row]:
    _, weights, image = seeded_files(TINY_YOLO, folder)
    if REFERENCE_SEEDER.exists():
        seeder = [sys.executable, REFERENCE_SEEDER, TINY_YOLO, "--seed", "1"]
        subprocess.run([*seeder, "--weights", weights, "--input", image], check=True)
    files = TINY_YOLO, weights, "-i", image
    cost, beside = once_built(*files, "-o", folder / "check.txt", short="11"), ""
    if REFERENCE_SEEDER.exists():
        recorded = json.loads(TINY_YOLO.with_name("case.json").read_text())["check_txt"]["sha256"]
        if hashlib.sha256((folder / "check.txt").read_bytes()).hexdigest() != recorded:
            raise SystemExit("The RTL's check.txt is not that of yolo2_light")
        beside = "yolo2_light's check.txt: the same SHA-256"
    yield "`macc9 sim`, float32", beside, str(cost), "about 5 minutes, under 2 GB"
    yield "`macc9 sim`, int8", "", str(once_built(*files, "--format", "int8", short="11")), "about 60 s"
    cost = once_built(*files, "--preset", "ecp5-85f", short="11")
    yield "`macc9 sim --preset ecp5-85f`", "", str(cost), "about 2 minutes"


def ten_times(folder: Path) -> Iterator[Row]:
    def row(work: str, usual: Cost, large: Cost, target: str) -> Row:
        return work, f"a tenth of that, {usual}", f"{large}, {large.seconds / usual.seconds:.1f} x", target

    cfg, weights = folder / "shapes.cfg", folder / "shapes.weights"
    costs = []
    for count in (2, 20):
        write_files(folder, scenes=count)
        options = "-i", folder / "scenes", "--record", folder / f"{count}.jsonl"
        costs.append(command_cost("sim", cfg, weights, *options))
    yield row("`macc9 sim`, the built-in detector on 20 images", *costs, "at most 12 x, flat memory")
    costs = [
        command_cost("sim", resized(cfg, side, folder), weights, "-i", folder / "scene.png")
        for side in (128, 400)
    ]
    yield row("`macc9 sim`, the built-in detector on 9.8 times its pixels", *costs, "at most 12 x")


def rows() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        return [*tiny_yolo(Path(folder)), *ten_times(Path(folder))]
