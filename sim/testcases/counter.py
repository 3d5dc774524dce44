"""The cocotb side of the trial that ``macc9 doctor`` runs."""

from typing import Any

import cocotb
from cocotb.triggers import Timer


@cocotb.test()
async def counts(dut: Any) -> None:
    await Timer(100, "ns")
    assert dut.count.value == 10, f"expected a count of 10, found {dut.count.value}"
