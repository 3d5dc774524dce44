"""Small accelerators, a network that uses every unit, and the comparison that their tests make."""

import pickle
import random
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from macc9.golden.formats import parse_arithmetic
from macc9.golden.network import run_layers
from macc9.golden.network.running import encode_inputs
from macc9.golden.quantization import Settings, quantize
from macc9.hw.compiler import compile_network
from macc9.hw.spec import AcceleratorConfig, EngineConfig
from macc9.sim.accelerator import accelerator_verilog, build_accelerator, run_program
from macc9.sim.accelerator.bench import MODULE
from macc9.sim.toolchain import Simulator, build
from macc9.sim.toolchain.generated import without_initial_values

from .cases import assert_same_bits, seeded_network

RANDOM_START = Simulator(random_init=True, optimize=False)
INT8 = parse_arithmetic("int8")
# The presets in small, with buffers that make even a 12x12 layer take several tiles.
ONE_BUS = AcceleratorConfig(EngineConfig(INT8, pes=3, tile=64, line=256, finishers=2))
TWO_BUSES = AcceleratorConfig(
    EngineConfig(INT8, pes=4, lanes=2, tile=64, line=256, finishers=2, finisher_dsps=1, paired=True), buses=2
)
FLOAT = AcceleratorConfig(EngineConfig(pes=1, tile=64, line=256))
FUSING = AcceleratorConfig(replace(ONE_BUS.engine, pes=4, output_pool=True, ways=2, keeps_input=True))

EVERY_UNIT = """
[conv] filters=4 size=3 pad=1 activation=leaky batch_normalize=1
[maxpool] size=2 stride=2
[conv] filters=4 size=1 activation=linear
[shortcut] from=-2 activation=linear
[shortcut] from=-2 activation=leaky
[upsample] stride=2
[route] layers=-1,0
[route] layers=-1 groups=2 group_id=1
[conv] filters=2 size=3 stride=2 pad=1 activation=relu
"""
# Layers 0 and 8 go into their pools. Layer 10 does not, since a route reads it too.
GROUPS = """
[conv] filters=5 size=3 pad=1 activation=leaky batch_normalize=1
[maxpool] size=2 stride=2
[conv] filters=4 size=3 pad=1 activation=leaky
[route] layers=-1 groups=2 group_id=1
[conv] filters=3 size=3 pad=1 activation=leaky
[conv] filters=2 size=1 activation=leaky
[route] layers=-1,-2
[route] layers=2,6,4
[conv] filters=6 size=1 activation=linear
[maxpool] size=2 stride=2 padding=0
[conv] filters=4 size=3 pad=1 activation=relu
[maxpool] size=2 stride=2 padding=0
[route] layers=-2
"""


@cache
def small_bench(config):
    """Registers and memories start at random, so a missing reset or a stale read shows."""
    return build_accelerator(
        config, RANDOM_START, verilog=without_initial_values(accelerator_verilog(config))
    )


@cache
def small_network(layers=EVERY_UNIT, shape=(2, 10, 14), format="int8"):
    with tempfile.TemporaryDirectory() as folder:
        network, x = seeded_network(Path(folder), layers, shape)
    return (network if format == "float32" else quantize(network, Settings(format=format), [x])), x


def check(bench, network, x, *, chosen=None, fuse=False, **options):
    """Run ``network`` from memory, and hold every layer of the core to the golden model's bits."""
    program = compile_network(network, bench.config, chosen, fuse=fuse)
    run = run_program(bench, program, x, timeout=300, **options)
    for layer, expected in run_layers(network, x):
        if run.placements[layer.name].in_rtl and layer not in program.fused_layers:
            assert_same_bits(run.outputs[layer.name], expected)
    return run


@cache
def bare_core(verilog):
    """The core with nothing around it, for cocotbext-axi to drive."""
    return build({"core.v": without_initial_values(verilog)}, top=MODULE, simulator=RANDOM_START)


def run_scenarios(core, config, folder, module="support.axi_scenarios", *, only="", fuse=False, **env):
    """Run cocotb tests that use `support.axi_system`, on two frames of the small network."""
    network, x = small_network()
    program = compile_network(network, config, fuse=fuse)
    frames = []
    for image in (x, np.flip(x)):
        memory = program.image() + b"\xa5" * (program.size - program.writable)
        program.store(memory, "input", encode_inputs(network, image)["input"])
        frames.append((memory, {layer.name: codes for layer, codes in run_layers(network, image)}))
    (folder / "case.pickle").write_bytes(pickle.dumps((program, frames)))
    env |= {"COCOTB_TEST_FILTER": only} if only else {}
    return core.run(module, folder=folder, env=env, timeout=900)


def random_layers(seed, filters=(2, 3, 4, 6, 9)):
    """The text of a small network with every kind of layer that fuses or overlaps, and its input's shape."""
    choose = random.Random(seed).choice
    channels, side = choose([1, 3, 8]), choose([8, 12, 15, 20, 32])
    shape, layers = (channels, side, side), []
    for index in range(choose(range(3, 7))):
        kind = choose(
            ["3x3", "3x3", "1x1", *["depthwise", "pool", "pool", "sum", "up", "join"] * bool(index)]
        )
        if kind in ("3x3", "1x1"):
            channels, stride = choose(filters), choose([1, 1, 1, 2])
            layers.append(f"[conv] filters={channels} size={kind[0]} pad=1 stride={stride} activation=leaky")
            side = -(-side // stride)
        elif kind == "depthwise":
            layers.append(
                f"[conv] filters={channels} groups={channels} size={choose([3, 5])} pad=1 activation=relu"
            )
        elif kind == "pool":
            layers.append("[maxpool] size=2 stride=2")
            side = -(-side // 2)
        elif kind == "sum":
            layers.append(
                f"[conv] filters={channels} size=1 activation=linear [shortcut] from=-2 activation=linear"
            )
        elif kind == "up" and side <= 16:
            layers.append("[upsample] stride=2")
            side *= 2
        else:
            layers.append("[conv] filters=4 size=1 activation=leaky [route] layers=-1,-2")
            channels += 4
    return " ".join(layers), shape


def beats(transfer):
    starts = (transfer.start + run * transfer.pitch for run in range(transfer.count))
    return [beat for start in starts for beat in range(start, start + transfer.beats)]
