"""The host's side of a run, inside the simulator: set the registers, start, await the interrupt."""

import json
from pathlib import Path
from typing import Any

import cocotb
from cocotb.triggers import ClockCycles, FallingEdge, Timer

STEP_NS = 5
STEPS_PER_REPORT = 128


async def _until(dut: Any, flag: Any) -> None:
    # Signals change on the rising edge, so the falling one is safe in every simulator.
    while True:
        await FallingEdge(dut.aclk)
        if flag.value == 1:
            return


async def _write(dut: Any, address: int, value: int) -> None:
    dut.s_axi_awaddr.value, dut.s_axi_wdata.value = address, value
    dut.s_axi_awvalid.value = dut.s_axi_wvalid.value = 1
    await _until(dut, dut.s_axi_bvalid)
    dut.s_axi_awvalid.value = dut.s_axi_wvalid.value = 0


async def _read(dut: Any, address: int) -> int:
    dut.s_axi_araddr.value, dut.s_axi_arvalid.value = address, 1
    await _until(dut, dut.s_axi_rvalid)
    dut.s_axi_arvalid.value = 0
    return int(dut.s_axi_rdata.value)


@cocotb.test()
async def run(dut: Any) -> None:
    """``request.json`` lists the registers to write, the last of which starts the core, and to read."""
    request = json.loads(Path("request.json").read_text())
    await ClockCycles(dut.aclk, 2, rising=False)
    dut.aresetn.value = dut.s_axi_bready.value = dut.s_axi_rready.value = 1
    dut.s_axi_wstrb.value = 0xF
    for address, value in request["write"]:
        await _write(dut, address, value)
    dut.edges_per_step.value = request["edges_per_step"]
    # Awaiting an edge of the interrupt would have the simulator test for it at every step.
    while dut.irq.value != 1 and int(dut.now.value) < request["limit"]:
        await Timer(STEP_NS * STEPS_PER_REPORT, "ns")
        print(f"PROGRESS {int(dut.now.value)}")
    dut.edges_per_step.value = 1
    await ClockCycles(dut.aclk, 2, rising=False)
    values = [await _read(dut, address) for address in request["read"]]
    Path("reply.json").write_text(json.dumps({"interrupt": dut.irq.value == 1, "read": values}))
    dut.save.value = 1
    await FallingEdge(dut.aclk)
