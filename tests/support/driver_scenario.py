"""A cocotb test in which the compiled C driver, ``host.so``, is the processor."""

import ctypes
from pathlib import Path

import cocotb
import numpy as np
from cocotb.task import bridge, resume
from cocotb.triggers import ClockCycles

from .axi_system import System

BASE = 0x2000_0008
READER = ctypes.CFUNCTYPE(ctypes.c_uint32, ctypes.c_void_p, ctypes.c_uint32)
WRITER = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_uint32, ctypes.c_uint32)


@cocotb.test(timeout_time=500, timeout_unit="us")
async def the_c_driver(dut):
    system = await System(dut).reset()
    program, host = system.program, ctypes.CDLL(str(Path("host.so").absolute()))
    system.load(base=BASE)
    system.memory.data[: program.writable] = Path("macc9_image.bin").read_bytes()

    @READER
    @resume
    async def read(context, offset):
        await ClockCycles(dut.aclk, 30)
        return await system.get(offset)

    @WRITER
    @resume
    async def write(context, offset, value):
        await system.host.write_dword(offset, value)

    async def call(name, *arguments):
        line = await bridge(lambda: getattr(host, name)(*arguments))()
        assert line == 0, f"line {line} of host_program.c failed"

    async def run_frame(frame, codes):
        expected = system.frames[frame][1][program.network.layers[-1].name]
        output = np.zeros_like(expected)
        await call("run_frame", codes, output.ctypes)
        assert (output == expected).all()
        assert dut.irq.value == 0

    memory = (ctypes.c_uint8 * program.size).from_buffer(system.memory.data)
    await call("open_core", read, write, memory, BASE)
    await run_frame(0, None)
    await call("start_and_abort")
    await system.interrupt()
    await call("handle_interrupt")
    await run_frame(1, np.ascontiguousarray(program.load(system.frames[1][0], "input")).ctypes)
    assert not system.memory.strays
