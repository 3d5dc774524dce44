"""The cocotb side of a bench that does everything itself and then raises `done`."""

import cocotb
from cocotb.triggers import RisingEdge


@cocotb.test()
async def until_done(dut):
    await RisingEdge(dut.done)
