"""The golden model by the clock: on all cores, and as a whole process."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

from golden_speed import SHARED, main_rows
from measuring import TINY_YOLO, Row, command_cost, resized, seeded_files

from macc9.golden.kernels.threads import thread_count

YOLOV3 = SHARED / "cfgs/yolov3.cfg"


def process_rows(weights: Path, image: Path) -> Iterator[Row]:
    yield "`macc9 --help`", "", f"{command_cost('--help', runs=5).seconds:.2f} s", "under 0.3 s"
    command = ("golden", TINY_YOLO, weights, "-i", image, "-o", image.with_name("check.txt"))
    with patch.dict(os.environ, NUMBA_CACHE_DIR=str(image.with_name("kernels"))):
        cold, warm = command_cost(*command), command_cost(*command, runs=3)
    first = f"the first run, which compiles: {cold}"
    yield "`macc9 golden`, whole process", first, str(warm), "under 3 s and 600 MB"


def yolov3_rows(folder: Path) -> Iterator[Row]:
    cfg = resized(YOLOV3, 608, folder)
    weights, image = seeded_files(cfg, folder)[1:]
    cost = command_cost("golden", cfg, weights, "-i", image, "-o", folder / "layers.npz")
    yield "`macc9 golden` of yolov3 at 608x608, every layer to .npz", "", str(cost), "under 1,500 MB"


def rows() -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        network, weights, image = seeded_files(TINY_YOLO, Path(name))
        table = [*main_rows(network, weights, thread_count()), *process_rows(weights, image)]
        return [*table, *yolov3_rows(Path(name))] if SHARED.is_dir() else table
