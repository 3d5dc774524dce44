"""The usual cocotb bench: a coroutine for each stream, which wakes at every clock."""

import os
import time
from pathlib import Path

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge


async def send(dut, name):
    valid, ready, payload = (getattr(dut, f"{name}_{part}") for part in ("valid", "ready", "payload"))
    data, width = Path(f"{name}.stream").read_bytes(), -(-len(payload) // 8)
    for start in range(0, len(data), width):
        valid.value, payload.value = 1, int.from_bytes(data[start : start + width], "little")
        await RisingEdge(dut.clk)
        while not ready.value:
            await RisingEdge(dut.clk)
    valid.value = 0


@cocotb.test()
async def run_streams(dut):
    Clock(dut.clk, 10, "ns").start()
    dut.rst.value = dut.o_ready.value = 1
    await ClockCycles(dut.clk, 2)
    dut.rst.value = 0
    for name in ("jobs", "i", "weights"):
        cocotb.start_soon(send(dut, name))
    beats, expected, clocks = [], int(os.environ["OUTPUT_BEATS"]), 0
    start = time.process_time()
    while len(beats) < expected:
        await RisingEdge(dut.clk)
        clocks += 1
        if dut.o_valid.value:
            beats.append(dut.o_payload.value.to_bytes(byteorder="little"))
    Path("rate.txt").write_text(str(clocks / (time.process_time() - start)))
    Path("o.stream").write_bytes(b"".join(beats))
