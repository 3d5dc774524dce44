"""Starts the engine's bench, reports its progress and judges its end."""

import os
from pathlib import Path
from typing import Any

import cocotb
from cocotb.triggers import Timer

STEP_NS = 5


@cocotb.test()
async def run_jobs(dut: Any) -> None:
    expected = int(os.environ["MACC9_OUTPUT_BEATS"])
    await Timer(1, "ns")
    dut.expected_beats.value = expected
    dut.patience.value = int(os.environ["MACC9_PATIENCE"])
    dut.edges_per_step.value = int(os.environ["MACC9_EDGES_PER_STEP"])
    dut.start.value = 1
    # Awaiting an edge of `done` would have the simulator test for it at every step.
    while not dut.done.value:
        await Timer(STEP_NS * int(os.environ["MACC9_STEPS_PER_REPORT"]), "ns")
        print(f"PROGRESS {int(dut.clocks.value)}")

    received = int(dut.received_beats.value)
    faults = {
        f"timeout: the engine hung after {received:,} of {expected:,} output beats": received < expected,
        f"the engine gave more than the {expected:,} beats expected": received > expected,
        "the engine changed its output while that was stalled": dut.unstable.value,
        "the engine gave unknown (X) bits": dut.unknown.value,
        "the engine finished without reading all of its input": not dut.drained.value,
    }
    for message, found in faults.items():
        if found:
            raise AssertionError(message)
    Path("cycles.txt").write_text(str(int(dut.cycles.value)))
