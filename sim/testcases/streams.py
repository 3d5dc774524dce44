"""Waits for the stream bench to finish its plan, and reports its progress."""

import os
from typing import Any

import cocotb
from cocotb.triggers import Timer


@cocotb.test()
async def run_plan(dut: Any) -> None:
    try:
        while True:
            await Timer(int(os.environ["MACC9_REPORT_NS"]), "ns")
            print(f"\nPROGRESS {int(dut.clock.value)}")
            if dut.finished.value:
                return
    finally:
        # The design itself may have ended the simulation.
        print(f"\nLAST CLOCK {int(dut.clock.value)}")
