"""The golden model's speed and memory on tiny-yolo-416, each beside something measured in the same run.

    python benchmarks/golden_speed.py [--threads N]

Needs the ``bench`` extra. One thread is timed in CPU time, and several by the clock. Contenders take
turns, and each keeps its best time, so a busy machine slows them alike.
"""

import argparse
import json
import math
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from macc9.golden import Network, load
from macc9.golden.darknet import write_weights
from macc9.golden.kernels.policy import thread_count
from macc9.golden.layers import Convolution
from macc9.golden.network import run_layers
from macc9.golden.quantization import Settings, quantize
from macc9.golden.seeding import seeded_inputs, seeded_weights

Row = tuple[str, str, str, str]
Work = Callable[[], object]

ROOT = Path(__file__).resolve().parent.parent
TINY_YOLO = ROOT / "tests/data/darknet/tiny-yolo-416/net.cfg"
YOLOV3 = ROOT.parent / "shared/darknet/cfgs/yolov3.cfg"
ROUNDS = 9
# Idle BLAS and OpenCV threads spin for a moment, and would take a core from the next contender.
SETTLE_SECONDS = 0.2

# A child inherits its parent's peak memory, so a small process stands between this one and the command.
LAUNCHER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(json.dumps([time.perf_counter() - start, peak]))
"""


@contextmanager
def limited_to(threads: int) -> Iterator[None]:
    cv2.setNumThreads(threads)
    with threadpool_limits(threads), patch.dict(os.environ, MACC9_THREADS=str(threads)):
        yield


def best_seconds(contenders: dict[str, Work], threads: int, rounds: int = ROUNDS) -> dict[str, float]:
    clock = time.thread_time if threads == 1 else time.perf_counter
    best = dict.fromkeys(contenders, math.inf)
    with limited_to(threads):
        for _ in range(rounds):
            for name, work in contenders.items():
                time.sleep(SETTLE_SECONDS if threads > 1 else 0)
                start = clock()
                work()
                best[name] = min(best[name], clock() - start)
    return best


def golden_pass(network: Network) -> Work:
    inputs = seeded_inputs(network, 0)
    return lambda: deque(run_layers(network, inputs), maxlen=0)


def sgemm_pass(network: Network) -> Work:
    """The matrix products alone: no im2col, bias, activation or pooling, and no allocation."""
    products = []
    for layer in network.layers:
        if isinstance(layer.operation, Convolution):
            weights = layer.operation.weights.reshape(layer.operation.filters, -1)
            columns = np.ones((weights.shape[1], math.prod(layer.shape[2:])), np.float32)
            products.append((weights, columns, weights @ columns))
    return lambda: [np.matmul(a, b, out=out) for a, b, out in products]


def opencv_pass(cfg: Path, weights: Path, network: Network) -> Work:
    net = cv2.dnn.readNetFromDarknet(str(cfg), str(weights))
    (image,) = seeded_inputs(network, 0).values()
    return lambda: (net.setInput(image), net.forward())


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


def whole_process(cfg: Path, weights: Path, image: Path, runs: int) -> tuple[float, float]:
    """The least seconds and peak megabytes of ``macc9 golden``."""
    program = [sys.executable, "-c", "from macc9.cli import main; main()"]
    command = [*program, "golden", cfg, weights, "-i", image, "-o", image.with_name("check.txt")]
    results = [json.loads(subprocess.check_output([sys.executable, "-c", LAUNCHER, *command])) for _ in range(runs)]
    seconds, peak = map(min, zip(*results, strict=True))
    return seconds, peak / 1e6


def ratio_row(work: str, seconds: float, other: str, other_seconds: float, target: str) -> Row:
    beside = f"{other}, {other_seconds * 1e3:.0f} ms"
    return work, beside, f"{seconds * 1e3:.0f} ms, {seconds / other_seconds:.2f} x", target


def rows(thread_counts: tuple[int, ...] = ()) -> list[Row]:
    """(work, beside, measured, target), by default on one thread and on all."""
    thread_counts = thread_counts or tuple(sorted({1, thread_count()}))
    table: list[Row] = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        network, weights, image = seeded_files(TINY_YOLO, folder)
        contenders = {
            "float": golden_pass(network),
            "sgemm": sgemm_pass(network),
            "opencv": opencv_pass(TINY_YOLO, weights, network),
            "int8": golden_pass(quantize(network, Settings(format="int8"), [seeded_inputs(network, 0)])),
        }
        for threads in thread_counts:
            best = best_seconds(contenders, threads)
            on = "one thread" if threads == 1 else f"{threads} threads"
            float_pass = (f"Float32 golden pass, {on}", best["float"])
            table += [
                ratio_row(*float_pass, "sgemm on the same shapes", best["sgemm"], "at most 1.25 x"),
                ratio_row(*float_pass, "OpenCV 4 DNN, which is not exact", best["opencv"], "none"),
                ratio_row(f"Int8 golden pass, {on}", best["int8"], "float32", best["float"], "at most 0.7 x"),
            ]

        large = load(resized(TINY_YOLO, 1312, folder), weights)
        best = best_seconds({"usual": contenders["float"], "large": golden_pass(large)}, 1, rounds=3)
        work = "Float32 golden pass at 1312x1312, 9.95 times the pixels"
        table.append(ratio_row(work, best["large"], "416x416", best["usual"], "at most 12 x"))

        seconds, peak = whole_process(TINY_YOLO, weights, image, runs=3)
        table.append(("`macc9 golden`, whole process", "", f"{seconds:.1f} s, {peak:.0f} MB", "under 3 s and 600 MB"))
        if YOLOV3.exists():
            cfg = resized(YOLOV3, 608, folder)
            seconds, peak = whole_process(cfg, *seeded_files(cfg, folder)[1:], runs=1)
            table.append(("`macc9 golden`, yolov3 at 608x608", "", f"{seconds:.1f} s, {peak:.0f} MB", "under 1500 MB"))
    return table


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--threads", type=int, action="append", default=[], help="default: one, then all")
    for row in rows(tuple(parser.parse_args().threads)):
        print(" | ".join(row))
