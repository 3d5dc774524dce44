"""The engine under our cocotb bench, beside a bare Verilator loop and a bench that Python drives.

All three run the same Verilog, and must give the same output. The bare loop is compiled with our options,
and the Python bench with those of cocotb's runner. Rates are clocks a CPU second. Ours includes writing the
stimulus and starting cocotb. The Python bench runs only the layer's first job, so its start is left out.
"""

import os
import subprocess
import tempfile
from pathlib import Path

import cocotb_tools.config
from measuring import TINY_YOLO, Row

from macc9.golden import load
from macc9.golden.network import run_layers
from macc9.golden.quantization import Settings, quantize
from macc9.golden.seeding import seeded_inputs, seeded_weights
from macc9.hw.compiler import choose_config, lower
from macc9.hw.spec import EngineConfig, command_bits
from macc9.sim.engine import build_engine, engine_verilog
from macc9.sim.engine.stimulus import Stimulus
from macc9.sim.toolchain import Build, Simulator, verilator
from macc9.sim.toolchain.cache import cached, digest
from macc9.sim.toolchain.tools import require_verilator

BARE_LOOP = Path(__file__).parent / "rtl/bare_loop.cpp"
TUNED = verilator.flags(waves=False, random_init=False, optimize=True)
USUAL = verilator.Flags(
    ("--cc", "--exe", "--vpi", "--public-flat-rw", "--timescale", "1ns/1ps", "-Wno-fatal"), "-Os"
)
# Layers that keep each engine busy for some seconds.
LAYERS = {"float32": 8, "int8": 12}


def cpu_seconds() -> float:
    return sum(os.times()[:4])


def write_streams(stimulus: Stimulus, folder: Path) -> None:
    """Each input stream as the beats that it carries, in order."""
    for name, beats in stimulus.beats().items():
        beats.tofile(folder / f"{name}.stream")


def our_rate(stimulus: Stimulus) -> tuple[float, bytes]:
    bench = build_engine(stimulus.config)
    start = cpu_seconds()
    output, clocks = bench.run(stimulus)
    return clocks / (cpu_seconds() - start), output


def compiled(config: EngineConfig, options: verilator.Flags, main: Path) -> Path:
    """The engine alone, with no bench in HDL around it."""
    tool, sources = require_verilator(), {"engine.v": engine_verilog(config)}

    def compile_into(cache: Path) -> None:
        verilator.compile_design(
            tool, sources, top="engine", public=[], options=options, program=cache / "engine", main=main
        )

    return (
        cached(f"builds/engine-{digest(tool, sources, options, main.read_text())}", compile_into) / "engine"
    )


def bare_rate(stimulus: Stimulus, folder: Path) -> tuple[float, bytes]:
    program = compiled(stimulus.config, TUNED, BARE_LOOP)
    write_streams(stimulus, folder)
    command = [program, str(-(-command_bits(stimulus.config) // 8)), str(stimulus.output_beats)]
    libraries = dict.fromkeys(("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"), str(cocotb_tools.config.libs_dir))
    start = cpu_seconds()
    clocks = int(subprocess.check_output(command, cwd=folder, env=os.environ | libraries))
    return clocks / (cpu_seconds() - start), stimulus.store((folder / "o.stream").read_bytes())


def python_rate(stimulus: Stimulus, folder: Path) -> tuple[float, bytes]:
    program = compiled(stimulus.config, USUAL, verilator.COCOTB_MAIN)
    built = Build(program, "engine", Simulator(), require_verilator())
    write_streams(stimulus, folder)
    built.run("rtl.python_bench", folder=folder, env={"OUTPUT_BEATS": str(stimulus.output_beats)})
    return float((folder / "rate.txt").read_text()), stimulus.store((folder / "o.stream").read_bytes())


def compare(name: str, network, inputs, folder: Path) -> list[Row]:
    layer, config = network.layers[LAYERS[name]], choose_config(network)
    x = next(output for each, output in run_layers(network, inputs) if each.name == layer.inputs[0])
    task = lower(layer, x.shape, config)
    whole = Stimulus.of(task, config, x)
    ours, output = our_rate(whole)
    bare, bare_output = bare_rate(whole, folder)
    # The whole layer would take Python minutes.
    python, first_channels = python_rate(Stimulus.of(task, config, x, range(config.filters)), folder)
    if bare_output != output or not output.startswith(first_channels):
        raise SystemExit(f"the three {name} benches disagree")
    work = f"RTL under cocotb, {name}, layer {layer.index}: {ours / 1e3:,.0f} k clocks/s"
    return [
        (
            work,
            f"a bare Verilator loop: {bare / 1e3:,.0f} k",
            f"{ours / bare:.0%} of its rate",
            "at least 75%",
        ),
        (
            work,
            f"Python drives each clock of its first job, usual flags: {python / 1e3:,.1f} k",
            f"{ours / python:.0f} x",
            "at least 15 x",
        ),
    ]


def rows() -> list[Row]:
    network = seeded_weights(load(TINY_YOLO), 0)
    inputs = seeded_inputs(network, 0)
    networks = {"float32": network, "int8": quantize(network, Settings(format="int8"), [inputs])}
    with tempfile.TemporaryDirectory() as folder:
        return [row for name, each in networks.items() for row in compare(name, each, inputs, Path(folder))]
