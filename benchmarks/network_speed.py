"""Whole networks on the RTL, as `macc9 sim` runs them once the hardware is built."""

import hashlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measuring import ROOT, TINY_YOLO, Cost, Row, command_cost, seeded_files

REFERENCE_SEEDER = ROOT.parent / "shared/tools/seeded_darknet.py"


def once_built(*arguments: object) -> Cost:
    """A run of one short layer of tiny-YOLO comes first, and builds the hardware."""
    command_cost("sim", *arguments, "--layers", 11)
    return command_cost("sim", *arguments)


def tiny_yolo(folder: Path) -> Iterator[Row]:
    _, weights, image = seeded_files(TINY_YOLO, folder)
    if REFERENCE_SEEDER.exists():
        seeder = [sys.executable, REFERENCE_SEEDER, TINY_YOLO, "--seed", "1"]
        subprocess.run([*seeder, "--weights", weights, "--input", image], check=True)
    files = TINY_YOLO, weights, "-i", image
    cost, beside = once_built(*files, "-o", folder / "check.txt"), ""
    if REFERENCE_SEEDER.exists():
        recorded = json.loads(TINY_YOLO.with_name("case.json").read_text())["check_txt"]["sha256"]
        if hashlib.sha256((folder / "check.txt").read_bytes()).hexdigest() != recorded:
            raise SystemExit("The RTL's check.txt is not that of yolo2_light")
        beside = "yolo2_light's check.txt: the same SHA-256"
    yield "`macc9 sim`, float32", beside, str(cost), "about 5 minutes, under 2 GB"
    cost = once_built(*files, "--preset", "ecp5-85f")
    yield "`macc9 sim --preset ecp5-85f`", "", str(cost), "about 2 minutes"


def rows() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        return list(tiny_yolo(Path(folder)))
