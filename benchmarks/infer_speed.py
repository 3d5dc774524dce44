"""How long ``macc9 infer`` takes, and how often its result holds on an input that it has not seen.

    python benchmarks/infer_speed.py [speed | accuracy]

The random datapaths are those of tests/support/random_datapaths.py. The search was developed on seeds below
2000, and is scored on others.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from measuring import ROOT, Row, command_cost

from macc9.golden import check, infer

sys.path.insert(0, str(ROOT / "tests"))
from support.random_datapaths import Design, limited, shifted

SCORED_SEEDS = range(5000, 5200)
# Channels, side and filters, whether a pool follows, and the target.
LAYERS = {
    "20,000 values": (32, 25, 32, False, "10 s"),
    "tiny-YOLO's layer with the most weights": (512, 13, 1024, False, "60 s"),
    "tiny-YOLO's largest map, dumped after its pool": (3, 416, 16, True, "60 s"),
}


def layer_files(folder: Path, channels: int, side: int, filters: int, pool: bool) -> list[object]:
    """Q8.8, rounded after each window, with a leaky slope. The faulty dump has a wrong first column."""
    random = np.random.default_rng(0)
    x = random.normal(0, 400, (channels, side, side)).astype(np.int16)
    w = random.normal(0, 300 / channels**0.5, (filters, channels, 3, 3)).astype(np.int16)
    b = random.integers(-500, 500, filters)
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(x, [(0, 0), (1, 1), (1, 1)]), (3, 3), axis=(1, 2)
    )
    total = b[:, None, None]
    for kernels, pixels in zip(w.swapaxes(0, 1), windows, strict=True):
        total = total + shifted(
            np.tensordot(kernels * 1.0, pixels, [(1, 2), (2, 3)]).astype(np.int64), 8, "even"
        )
    y = limited(np.where(total < 0, shifted(total * 26, 8, "even"), total), 16, "saturate").astype(np.int16)
    y = y.reshape(filters, side // 2, 2, -1, 2).max(axis=(2, 4)) if pool else y
    faulty = np.concatenate([y[:, :, 1:2], y[:, :, 1:]], axis=2)
    for name, values in {"x": x, "w": w, "b": b, "y": y, "faulty": faulty}.items():
        np.save(folder / name, values)
    return ["infer", "-i", folder / "x.npy", "--weights", folder / "w.npy", "--bias", folder / "b.npy"]


def speed(folder: Path) -> list[Row]:
    found = []
    for name, (*shape, target) in LAYERS.items():
        command = [*layer_files(folder, *shape), "-o", folder / "design.toml", "--dump"]
        right, faulty = (
            command_cost(*command, folder / "y.npy"),
            command_cost(*command, folder / "faulty.npy", status=1),
        )
        found.append((f"`infer`: {name}", f"with a fault, {faulty}", str(right), target))
    return found


def accuracy(folder: Path) -> list[Row]:
    fitted = held = 0
    for seed in SCORED_SEEDS:
        design = Design(seed)
        found, x = infer(**design.arrays(), output=folder / "design.toml"), design.input(1)
        holds = (
            found.match and check(found.network, x, {found.network.layers[-1].name: design.output(x)}).match
        )
        fitted, held = fitted + found.match, held + holds
        if not holds:
            print(
                f"seed {seed}: {'wrong on the second input' if found.match else 'nothing fits'}",
                file=sys.stderr,
            )
    work = f"`infer`: {len(SCORED_SEEDS)} random datapaths, exact on a second input"
    return [(work, f"{fitted} fit the first input", f"{held} ({held / len(SCORED_SEEDS):.1%})", "95%")]


def rows(parts=(speed,)) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        return [row for part in parts for row in part(Path(folder))]


if __name__ == "__main__":
    chosen = [part for part in (speed, accuracy) if part.__name__ in sys.argv[1:]]
    print(*map(" | ".join, rows(chosen or (speed, accuracy))), sep="\n")
