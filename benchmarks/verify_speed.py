"""A user's design under `verify`, beside a bare Verilator loop on the same Verilog.

The design is the example's convolution, on 416x416 frames with no stalls. Both benches must give the model's
output. Rates are clocks a CPU second. Ours includes starting cocotb, packing the frames, and comparing every
value. The bare loop is compiled with the options of our own engine, so its registers do not start at random.
"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import cocotb_tools.config
import numpy as np
from measuring import ROOT, Row
from rtl_speed import TUNED, cpu_seconds

from macc9.golden import load
from macc9.sim.toolchain import verilator
from macc9.sim.toolchain.tools import require_verilator
from macc9.sim.verification.api import readings_of
from macc9.sim.verification.corners.stimulus import Stimulus
from macc9.sim.verification.design import Design, Run
from macc9.sim.verification.part import Part
from macc9.sim.verification.runner import Runner

EXAMPLE = ROOT / "examples/verilog_conv"
BARE_LOOP = Path(__file__).parent / "rtl/bare_stream.cpp"
SIDE, FRAMES, REPEATS = 416, 24, 3


def our_rate(design: Design, run: Run) -> float:
    design.bench.compile()
    start = cpu_seconds()
    (outcome,) = Runner(design).run([run], "")
    seconds = cpu_seconds() - start
    if outcome.problem:
        raise SystemExit(outcome.problem.sentence)
    return outcome.record.end / seconds


def bare_rate(design: Design, run: Run, program: Path) -> float:
    sent, expected = (
        np.concatenate([link.packing.beats(frame.values[link.tensor.name]) for frame in run.frames])[
            :, link.packing.stream.places["data"]
        ]
        for link in design.links
    )
    (program.parent / "i.stream").write_bytes(sent.tobytes())
    command = [program, *map(str, (sent.shape[1], expected.shape[1], len(expected)))]
    libraries = dict.fromkeys(("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"), str(cocotb_tools.config.libs_dir))
    start = cpu_seconds()
    clocks = int(subprocess.check_output(command, cwd=program.parent, env=os.environ | libraries))
    seconds = cpu_seconds() - start
    if (program.parent / "o.stream").read_bytes() != expected.tobytes():
        raise SystemExit("the bare loop and the model disagree")
    return clocks / seconds


def rows() -> list[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(EXAMPLE, Path(scratch) / "design"))
        model, rtl, program = folder / "conv.toml", folder / "conv3x3.v", folder / "bare"
        model.write_text(model.read_text().replace("[3, 12, 16]", f"[3, {SIDE}, {SIDE}]"))
        part, sizes = Part.of(load(model), None), {"WIDTH": SIDE, "HEIGHT": SIDE}
        design = readings_of(
            part, {"rtl": EXAMPLE / rtl.name, "top": rtl.stem, "parameters": sizes}, "verilator"
        )[0].design
        options = TUNED._replace(verilator=(*TUNED.verilator, *(f"-G{name}={SIDE}" for name in sizes)))
        verilator.compile_design(
            require_verilator(),
            {rtl.name: rtl.read_text()},
            top=rtl.stem,
            public=[],
            options=options,
            program=program,
            main=BARE_LOOP,
        )
        run = Run(tuple(Stimulus(part, np.random.default_rng(0)).random_frames(FRAMES)), back_to_back=True)
        ours, bare = np.max(
            [(our_rate(design, run), bare_rate(design, run, program)) for _ in range(REPEATS)], axis=0
        )
    work = (
        f"`verify` on the example's convolution, {FRAMES} frames of {SIDE}x{SIDE}: "
        f"{ours / 1e3:,.0f} k clocks/s"
    )
    return [
        (
            work,
            f"a bare Verilator loop: {bare / 1e3:,.0f} k",
            f"{ours / bare:.0%} of its rate",
            "at least 50%",
        )
    ]
