"""The cocotb test, which runs inside the simulator: it starts the bench, awaits its end and judges it."""

import os
from pathlib import Path
from typing import Any

import cocotb
from cocotb.triggers import ReadOnly, RisingEdge, Timer


@cocotb.test()
async def run_jobs(dut: Any) -> None:
    expected, patience = int(os.environ["MACC9_OUTPUT_BEATS"]), int(os.environ["MACC9_PATIENCE"])
    await Timer(1, "ns")
    dut.expected_beats.value = expected
    dut.patience.value = patience
    dut.report_every.value = int(os.environ["MACC9_REPORT_EVERY"])
    dut.start.value = 1
    await RisingEdge(dut.done)
    await ReadOnly()

    received = int(dut.received_beats.value)
    faults = {
        f"timeout: the engine hung after {received:,} of {expected:,} output beats": dut.hung.value,
        f"the engine gave more than the {expected:,} beats expected": received > expected,
        "the engine changed its output while that was stalled": dut.unstable.value,
        "the engine finished without reading all of its input": not dut.drained.value,
    }
    for message, found in faults.items():
        if found:
            raise AssertionError(message)
    Path("cycles.txt").write_text(str(int(dut.cycles.value)))
