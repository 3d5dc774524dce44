"""An ordinary cocotb test. It moves pixels, and leaves the verdict to macc9."""

import os

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, FallingEdge

from macc9.golden import assert_matches, load, read_input

LATENCY = 3


@cocotb.test()
async def one_layer(dut):
    network = load(os.environ["MODEL"])
    image = read_input(os.environ["IMAGE"], network)
    layer = network.layers[int(os.environ["LAYER"])]
    _, filters, height, width = layer.shape
    pixels = np.load(f"{cocotb.plusargs['vectors']}_input.npy").reshape(height * width, -1)

    Clock(dut.clk, 10, unit="ns").start()
    dut.rst.value, dut.in_valid.value = 1, 0
    await ClockCycles(dut.clk, 2, FallingEdge)
    dut.rst.value = 0

    beats = [int.from_bytes(pixel.tobytes(), "little") for pixel in pixels] + [0] * (width + 1)
    received = bytearray()
    for beat in [*beats, *[None] * LATENCY]:
        dut.in_valid.value, dut.in_pixel.value = beat is not None, beat or 0
        await FallingEdge(dut.clk)
        if dut.out_valid.value:
            received += int(dut.out_pixel.value).to_bytes(filters, "little")

    codes = np.frombuffer(received, np.int8).reshape(height, width, filters)
    assert_matches(network, image, {layer.index: codes.transpose(2, 0, 1)})
