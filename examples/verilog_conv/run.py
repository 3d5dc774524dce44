"""Quantise a network, export one layer's vectors, and run conv3x3.v on them under cocotb."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from cocotb_tools.check_results import get_results
from cocotb_tools.runner import get_runner

from macc9.sim.toolchain.tools import find_icarus, require_verilator

HERE = Path(__file__).resolve().parent
CASE = HERE.parents[1] / "tests/data/darknet/tiny-yolo-mini"


def macc9(*arguments: object) -> None:
    command = [sys.executable, "-m", "macc9.cli", *map(str, arguments)]
    if status := subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode:
        sys.exit(status)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stale-border", action="store_true", help="bring in the bug")
    parser.add_argument("--layer", type=int, default=0, help="a 3x3 convolution with stride 1 and pad=1")
    parser.add_argument("--cfg", type=Path, default=CASE / "net.cfg")
    parser.add_argument("--weights", type=Path, default=CASE / "net.weights")
    parser.add_argument("--image", type=Path, default=CASE / "input.png")
    parser.add_argument("--build", type=Path, default=Path("build/verilog_conv"))
    parser.add_argument("--simulator", choices=("icarus", "verilator"), help="default: Icarus if it is there")
    return parser.parse_args()


def export_layer(options: argparse.Namespace, model: Path, vectors: Path) -> dict:
    """Write the quantised model and one layer's vectors. Gives that layer's entry in the manifest."""
    image = options.image
    macc9("quantize", options.cfg, options.weights, "--format", "int8", "--calibrate", image, "-o", model)
    layout = ("--layout", "hwc", "--weight-layout", "oihw", "--weight-pack", 9)
    macc9(
        "export", model, "-i", image, "-o", vectors, "--layers", options.layer, "--form", "hex,npy", *layout
    )
    (layer,) = json.loads((vectors / "manifest.json").read_text())["layers"]
    if [layer.get(key) for key in ("kernel_width", "stride_x", "pad_left", "groups")] != [3, 1, 1, 1]:
        sys.exit(f"layer {options.layer} is not a 3x3 convolution with stride 1 and pad=1")
    return layer


def main() -> int:
    options = parse_options()
    build = options.build.resolve()
    model, image = build / "model.m9", options.image.resolve()
    layer = export_layer(options, model, build / "vectors")
    simulator = options.simulator or ("icarus" if find_icarus() else "verilator")
    if simulator == "verilator":
        os.environ["PATH"] += f"{os.pathsep}{require_verilator().path.parent}"
    runner = get_runner(simulator)
    runner.build(
        sources=[HERE / "conv3x3.v"],
        hdl_toplevel="conv3x3",
        parameters={
            "WIDTH": layer["in_width"],
            "HEIGHT": layer["in_height"],
            "CHANNELS": layer["in_channels"],
            "FILTERS": layer["out_channels"],
            "SHIFT": layer["shift"],
            "IN_ZERO_POINT": layer["in_zero_point"],
            "OUT_ZERO_POINT": layer["out_zero_point"],
            "STALE_BORDER": int(options.stale_border),
        },
        build_args=["-Wno-WIDTH"] if simulator == "verilator" else [],
        build_dir=build,
        timescale=("1ns", "1ps"),
        always=True,
    )
    results = runner.test(
        test_module="bench",
        hdl_toplevel="conv3x3",
        plusargs=[f"+vectors=vectors/{layer['name']}"],
        extra_env={"MODEL": str(model), "IMAGE": str(image), "LAYER": str(options.layer)},
    )
    tests, failures = get_results(results)
    return 1 if failures or not tests else 0


if __name__ == "__main__":
    sys.exit(main())
