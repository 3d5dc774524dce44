"""The table of cycles in docs/accelerator.md: whole networks on the presets, with --fuse. Needs ../shared.

It stops unless every layer has the golden model's bits and the core does its part in one run. A TFLite
model must also give the tensors that tflite-micro gave.
"""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
from measuring import ROOT

from macc9.golden import Network, Settings, load, quantize, read_input
from macc9.golden.network import Array
from macc9.golden.seeding import seeded_weights
from macc9.hw.compiler import choose_accelerator, compile_network, predict
from macc9.hw.spec import PRESETS
from macc9.sim import simulate

DARKNET, IMPORTED = ROOT.parent / "shared/darknet", ROOT.parent / "shared/imported"

Case = tuple[Network, Array, dict[str, Array]]
"""A network, its input, and by layer name the codes that another program gave, in CHW order."""


def in_int8(network: Network, x: Array) -> Case:
    return quantize(network, Settings(format="int8"), [x]), x, {}


def darknet(cfg: str, weights: str | None = None) -> Case:
    network = load(DARKNET / cfg, DARKNET / weights) if weights else seeded_weights(load(DARKNET / cfg), 1)
    return in_int8(network, read_input(DARKNET / "images/dog.png", network))


def onnx(folder: str) -> Case:
    return in_int8(load(IMPORTED / folder / "model.onnx"), np.load(IMPORTED / folder / "input0.npy"))


def tflite(folder: str) -> Case:
    network, stored = load(IMPORTED / folder / "model.tflite"), np.load(IMPORTED / folder / "expected.npz")
    tensors = {
        layer.name: np.moveaxis(stored[f"0:micro:{layer.aliases[0]}"], -1, 1)
        for layer in network.layers
        if layer.kind != "softmax"
    }
    return network, read_input(IMPORTED / folder / "input0.npy", network), tensors


NETWORKS: dict[str, Callable[[], Case]] = {
    "yolov3-tiny": partial(darknet, "cfgs/yolov3-tiny.cfg"),
    "yolo-fastest": partial(
        darknet, "models/yolo-fastest-1.1/net.cfg", "models/yolo-fastest-1.1/net.weights"
    ),
    "yolox-nano": partial(onnx, "onnx-yolox-nano-float"),
    "resnet-8": partial(tflite, "tflite-resnet8-int8"),
    "keywords": partial(tflite, "tflite-kws-dscnn-int8"),
    "wake-words": partial(tflite, "tflite-vww-mobilenetv1-int8"),
}


def measure(case: Case, preset: str, memory_rate: float | None) -> str:
    network, x, recorded = case
    config = choose_accelerator(network, preset, fuse=True)
    if len(compile_network(network, config, fuse=True).runs) > 1:
        raise SystemExit("the host must step in between two runs")
    run = simulate(network, x, preset=preset, fuse=True, memory_rate=memory_rate)
    if not run.match:
        raise SystemExit("the core differs from the golden model")
    for name, codes in recorded.items():
        if not np.array_equal(run.outputs[name].ravel(), codes.ravel()):
            raise SystemExit(f"the core differs from tflite-micro in {name}")
    error = predict(network, config, fuse=True, memory_rate=memory_rate).cycles / run.cycles - 1
    return (
        f"{run.cycles:,} cycles, {run.utilization:.1%} busy, predicted {error:+.2%}, "
        f"{len(run.host_layers)} of {len(network.layers)} layers on the host, "
        f"units {','.join(config.engine.unit_names)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--network", nargs="+", choices=NETWORKS, default=NETWORKS)
    parser.add_argument("--preset", nargs="+", choices=PRESETS, default=PRESETS)
    parser.add_argument("--memory-rate", type=float, help="MB/s, at a clock of 100 MHz")
    chosen = parser.parse_args()
    for name in chosen.network:
        case = NETWORKS[name]()
        for preset in chosen.preset:
            print(f"{name} on {preset}: {measure(case, preset, chosen.memory_rate)}", flush=True)


if __name__ == "__main__":
    main()
