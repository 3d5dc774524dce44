"""How the time and the memory of `macc9 sim` grow with ten times the work."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from measuring import Cost, Row, command_cost, resized

from macc9.golden.demo import write_files


def ten_times(folder: Path) -> Iterator[Row]:
    def row(work: str, usual: Cost, large: Cost, target: str) -> Row:
        return work, f"a tenth of that, {usual}", f"{large}, {large.seconds / usual.seconds:.1f} x", target

    cfg, weights = folder / "shapes.cfg", folder / "shapes.weights"
    write_files(folder)
    command_cost("sim", cfg, weights, "-i", folder / "scene.png")  # This builds the hardware.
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
        return list(ten_times(Path(folder)))
