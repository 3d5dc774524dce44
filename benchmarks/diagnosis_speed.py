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

_TARGET = "under 30 s and 1.5 GB"


def with_repeated_edges(layer: Convolution, x: Array) -> Array:
    margin = (layer.window.pad_before[0],) * 2
    return replace(layer, window=Window(layer.window.size)).forward(
        np.pad(x, [(0, 0), (0, 0), margin, margin], "edge")
    )


def with_noise(layer: Convolution, x: Array) -> Array:
    output = layer.forward(x)
    return output + np.random.default_rng(0).normal(0, 0.1, output.shape).astype(np.float32)


def with_a_wrapping_address(layer: Convolution, x: Array) -> Array:
    """Only the largest layer, of 4.7 million weights, has more than the address can reach."""
    weights = np.resize(layer.weights.ravel()[: 1 << 22], layer.weights.shape)
    return replace(layer, weights=weights).forward(x)


def with_lost_beats(layer: Convolution, x: Array) -> Array:
    beats = (output := layer.forward(x)).reshape(-1, 13)
    return np.pad(np.delete(beats, [100, 300], axis=0), [(0, 2), (0, 0)]).reshape(output.shape)


def with_unknown_weights(layer: Convolution, x: Array) -> Array:
    return replace(layer, weights=np.random.default_rng(0).permuted(layer.weights, axis=0)).forward(x)


DUMPS: list[tuple[str, Convolve, str | None, str]] = [
    ("a correct 23 MB check.txt", Convolution.forward, None, "under 5 s"),
    ("a padding fault in every layer", with_repeated_edges, "padding", _TARGET),
    ("beats lost in every layer", with_lost_beats, "stream", _TARGET),
    ("a weight address that wraps in the largest layer", with_a_wrapping_address, "weights", _TARGET),
    ("shuffled weights in every layer", with_unknown_weights, "weights", _TARGET),
    ("noise in every layer, so that each method is tried in vain", with_noise, "unknown", _TARGET),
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
