"""What the benchmarks share: their rows, their networks, and timing a whole command."""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

from macc9.golden import Network, load
from macc9.golden.readers.darknet import write_weights
from macc9.golden.seeding import seeded_inputs, seeded_weights

Row = tuple[str, str, str, str]
"""The work, what stands beside it, the measurement, and the target."""

ROOT = Path(__file__).resolve().parent.parent
TINY_YOLO = ROOT / "tests/data/darknet/tiny-yolo-416/net.cfg"

# A child inherits its parent's peak memory, so a small process stands between this one and the command.
LAUNCHER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True)
seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(json.dumps([done.returncode, seconds, peak / 1e6, used.ru_utime + used.ru_stime, done.stdout]))
"""


class Cost(NamedTuple):
    """Seconds by the clock, the peak megabytes of the largest process, and the CPU time of all of them."""

    seconds: float
    megabytes: float
    cpu_seconds: float
    stdout: str

    def __str__(self) -> str:
        decimals = (self.seconds < 30) + (self.seconds < 1)
        return f"{self.seconds:.{decimals}f} s, {self.megabytes:,.0f} MB"


def command_cost(*arguments: object, runs: int = 1, status: int = 0) -> Cost:
    """The fastest of some ``runs`` of ``macc9 ARGUMENTS``, each of which must exit with ``status``."""
    command = [sys.executable, "-c", LAUNCHER, sys.executable, "-m", "macc9.cli", *map(str, arguments)]
    results = [json.loads(subprocess.check_output(command)) for _ in range(runs)]
    if any(found != status for found, *_ in results):
        raise SystemExit(f"macc9 {arguments[0]} did not exit with status {status}")
    return min(Cost(*rest) for _, *rest in results)


def resized(cfg: Path, side: int, folder: Path) -> Path:
    copy = folder / f"{cfg.stem}-{side}.cfg"
    copy.write_text(re.sub(r"(?m)^(width|height) *=.*", rf"\1={side}", cfg.read_text()))
    return copy


def seeded_files(cfg: Path, folder: Path) -> tuple[Network, Path, Path]:
    """A network with random weights, its weights file and an input file."""
    network = seeded_weights(load(cfg), 0)
    weights, image = folder / f"{cfg.stem}.weights", folder / f"{cfg.stem}.npy"
    write_weights(weights, network)
    np.save(image, *seeded_inputs(network, 0).values())
    return network, weights, image
