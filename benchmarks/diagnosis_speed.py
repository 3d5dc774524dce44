"""Checking and diagnosing tiny-yolo-416's 23 MB check.txt, as whole processes."""

import json
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from measuring import TINY_YOLO, Row, command_cost, seeded_files

from macc9.golden.layers import Convolution, Window
from macc9.golden.network import Array, Layer, run_layers

Convolve = Callable[[Convolution, Array], Array]


def with_repeated_edges(layer: Convolution, x: Array) -> Array:
    margin = (layer.window.pad_before[0],) * 2
    return replace(layer, window=Window(layer.window.size)).forward(
        np.pad(x, [(0, 0), (0, 0), margin, margin], "edge")
    )


def with_noise(layer: Convolution, x: Array) -> Array:
    output = layer.forward(x)
    return output + np.random.default_rng(0).normal(0, 0.1, output.shape).astype(np.float32)


DUMPS: list[tuple[str, Convolve, str | None, str]] = [
    ("a correct 23 MB check.txt", Convolution.forward, None, "under 5 s"),
    ("a padding fault in every layer", with_repeated_edges, "padding", "under 20 s"),
    ("noise in every layer, so that each fault is tried in vain", with_noise, "unknown", "under 20 s"),
]


def design(convolve: Convolve) -> Callable[[Layer, Sequence[Array]], Array]:
    def compute(layer: Layer, inputs: Sequence[Array]) -> Array:
        operation = layer.operation
        return (
            convolve(operation, *inputs) if isinstance(operation, Convolution) else operation.forward(*inputs)
        )

    return compute


def rows() -> list[Row]:
    table = []
    with tempfile.TemporaryDirectory() as folder:
        network, weights, image = seeded_files(TINY_YOLO, Path(folder))
        dump = Path(folder, "check.txt")
        for words, convolve, cause, target in DUMPS:
            outputs = run_layers(network, np.load(image), design(convolve))
            dump.write_bytes(b"".join(x.tobytes() for layer, x in outputs if layer.kind == "convolutional"))
            arguments = (TINY_YOLO, weights, "-i", image, "--dump", dump, "--json")
            cost = command_cost("check", *arguments, runs=2, status=int(cause is not None))
            first = json.loads(cost.stdout)["first_mismatch"]
            if (first and first["cause"]) != cause:
                raise SystemExit(f"{words}: expected the cause {cause}, found {first['cause']}")
            table.append((f"`macc9 check`, {words}", "", str(cost), target))
    return table
