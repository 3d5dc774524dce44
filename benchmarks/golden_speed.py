"""The golden model's passes, each beside something measured in the same run.

Needs the ``bench`` extra. One thread is timed in CPU time, and several by the clock. Contenders take
turns, and each keeps its best time, so a busy machine slows them alike.
"""

import math
import os
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
from measuring import ROOT, TINY_YOLO, Row, resized, seeded_files
from threadpoolctl import threadpool_limits

from macc9.golden import Network, load
from macc9.golden.layers import Convolution, as_float_convolution
from macc9.golden.network import run_layers
from macc9.golden.quantization import Settings, quantize
from macc9.golden.seeding import seeded_inputs

Work = Callable[[], object]

SHARED = ROOT.parent / "shared/darknet"
YOLO_FASTEST = SHARED / "models/yolo-fastest-1.1/net.cfg"
SLOWER_FORMATS = ("int16", "ap_fixed<16,6>", "ap_fixed<16,6,AP_RND,AP_SAT>")
DESCRIPTION = """
version = 1
structure = '{cfg}'
input.type = "Q8.8"
[defaults]
weights = {{ file = "real.npz", array = "w{{number0}}", type = "Q8.8", real = true }}
bias = {{ file = "real.npz", array = "b{{number0}}", type = "Q8.8", real = true }}
{place} = ["Q24.8<AP_RND_CONV>"]
slope = "26/256"
type = "Q8.8<AP_RND_CONV,AP_SAT>"
"""
# Idle BLAS and OpenCV threads spin for a moment, and would take a core from the next contender.
SETTLE_SECONDS = 0.2


def best_seconds(contenders: dict[str, Work], *, threads: int = 1, rounds: int = 9) -> dict[str, float]:
    clock = time.thread_time if threads == 1 else time.perf_counter
    best = dict.fromkeys(contenders, math.inf)
    cv2.setNumThreads(threads)
    with (
        threadpool_limits(threads),
        patch.dict(os.environ, MACC9_THREADS=str(threads), MACC9_KERNELS="always"),
    ):
        for _ in range(rounds):
            for name, work in contenders.items():
                time.sleep(SETTLE_SECONDS if threads > 1 else 0)
                start = clock()
                work()
                best[name] = min(best[name], clock() - start)
    return best


def golden_pass(network: Network, format: str | None = None) -> Work:
    inputs = seeded_inputs(network, 0)
    if format:
        network = quantize(network, Settings(format=format), [inputs])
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
    return lambda: (net.setInput(image), net.forward(net.getUnconnectedOutLayersNames()))


def ratio_row(work: str, best: dict[str, float], ours: str, other: str, target: str = "") -> Row:
    mine, theirs = (f"{best[one] * 1e3:.{int(best[one] < 0.02)}f} ms" for one in (ours, other))
    return work, f"{other}, {theirs}", f"{mine}, {best[ours] / best[other]:.2f} x", target


def main_rows(network: Network, weights: Path, threads: int) -> Iterator[Row]:
    sgemm, opencv = "sgemm on the same shapes", "OpenCV 4 DNN, which is not exact"
    contenders = {
        "float32": golden_pass(network),
        sgemm: sgemm_pass(network),
        opencv: opencv_pass(TINY_YOLO, weights, network),
        "int8": golden_pass(network, "int8"),
    }
    best = best_seconds(contenders, threads=threads)
    on = f", {threads} threads" * (threads > 1)
    yield ratio_row(f"Float32{on}", best, "float32", sgemm, "at most 1.25 x")
    yield ratio_row(f"Float32{on}", best, "float32", opencv)
    yield ratio_row(f"Int8{on}", best, "int8", "float32", "at most 0.7 x")


def variant_rows(network: Network, weights: Path) -> Iterator[Row]:
    large = "1312x1312, 9.95 times the pixels"
    variants = {
        large: golden_pass(load(resized(TINY_YOLO, 1312, weights.parent), weights)),
        "`--dialect darknet --order gemm`": golden_pass(
            load(TINY_YOLO, weights, dialect="darknet", order="gemm")
        ),
        **{f"`{format}`": golden_pass(network, format) for format in SLOWER_FORMATS},
    }
    best = best_seconds({"float32": golden_pass(network), **variants}, rounds=7)
    for name in variants:
        target = {
            large: "at most 12 x",
            "`int16`": "at most 2 x",
            f"`{SLOWER_FORMATS[-1]}`": "at most 8 x",
        }.get(name, "")
        yield ratio_row(name, best, name, "float32", target)


def described_rows(network: Network, folder: Path) -> Iterator[Row]:
    convolutions = filter(None, (as_float_convolution(layer.operation) for layer in network.layers))
    tables = {
        f"{role}{n}": table
        for n, one in enumerate(convolutions)
        for role, table in zip("wb", one.fused, strict=True)
    }
    np.savez(folder / "real.npz", **tables)
    variants = {}
    for place in ("product", "window"):
        (folder / "design.toml").write_text(DESCRIPTION.format(cfg=TINY_YOLO, place=place))
        variants[place] = golden_pass(load(folder / "design.toml"))
    best = best_seconds({"float32": golden_pass(network), **variants}, rounds=7)
    for place in variants:
        work = f"A Q8.8 description that rounds each {place} to even"
        yield ratio_row(work, best, place, "float32", "at most 4 x")


def depthwise_rows() -> Iterator[Row]:
    weights = YOLO_FASTEST.with_suffix(".weights")
    network, opencv = load(YOLO_FASTEST, weights), "OpenCV 4 DNN"
    contenders = {
        "float32": golden_pass(network),
        opencv: opencv_pass(YOLO_FASTEST, weights, network),
        "int8": golden_pass(network, "int8"),
    }
    best, work = best_seconds(contenders, rounds=40), "yolo-fastest-1.1 (depthwise and 1x1)"
    yield ratio_row(f"{work}, float32", best, "float32", opencv, "at most 1.1 x")
    yield ratio_row(f"{work}, int8", best, "int8", "float32", "at most 0.9 x")


def rows() -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        network, weights, _ = seeded_files(TINY_YOLO, Path(name))
        table = [*main_rows(network, weights, 1), *variant_rows(network, weights)]
        table += described_rows(network, Path(name))
        return [*table, *depthwise_rows()] if SHARED.is_dir() else table
