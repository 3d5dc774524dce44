"""cocotb tests in which the Zynq examples are the processor, with stand-ins for Linux and for PYNQ."""

import ctypes
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import cocotb
import numpy as np
import pytest
from cocotb.task import bridge, resume
from cocotb.triggers import ClockCycles

from .axi_system import System
from .driver_scenario import READER, WRITER
from .paths import ROOT

BASE = 0x1000_0000


async def prepare(dut):
    """A system whose memory holds rubbish, and a file for each of two frames."""
    system = await System(dut).reset()
    system.load(base=BASE)
    system.memory.data[:] = b"\x5a" * system.program.size
    for number, (memory, _) in enumerate(system.frames):
        system.program.load(memory, "input").tofile(f"{number}.bin")
    return system


def assert_exact(system):
    for number, (_, layers) in enumerate(system.frames):
        dump = Path(f"{number}.layers.bin")
        assert dump.read_bytes() == b"".join(codes.tobytes() for codes in layers.values())
        dump.unlink()
    assert not system.memory.strays


@cocotb.test(timeout_time=500, timeout_unit="us")
async def linux_over_uio(dut):
    system, host = await prepare(dut), ctypes.CDLL(str(Path("uio.so").absolute()))
    size, irq_is_wired = system.program.size, True
    sysfs = Path("sys/class/uio/uio0/maps/map1")
    sysfs.mkdir(parents=True)
    (sysfs / "addr").write_text(f"{BASE:#010x}\n")

    @READER
    @resume
    async def read(context, offset):
        return await system.get(offset)

    @WRITER
    @resume
    async def write(context, offset, value):
        await system.host.write_dword(offset, value)

    @ctypes.CFUNCTYPE(ctypes.c_int)
    @resume
    async def await_irq():
        if irq_is_wired:
            await system.interrupt()
        return irq_is_wired

    async def main(command):
        words = [b"uio", *command.encode().split()]
        return await bridge(lambda: host.main(len(words), (ctypes.c_char_p * len(words))(*words)))()

    memory = (ctypes.c_uint8 * size).from_buffer(system.memory.data)
    host.plug_in(read, write, await_irq, memory, ctypes.c_size_t(size))
    two_frames = "uio0 macc9_image.bin 0.bin 0.layers.bin 1.bin 1.layers.bin"
    (sysfs / "size").write_text(f"{size - 1:#010x}\n")
    assert await main(two_frames) == 2
    (sysfs / "size").write_text(f"{size:#010x}\n")
    assert await main("uio0 macc9_image.bin macc9_image.bin out.bin") == 2
    assert await main(two_frames) == 0
    assert_exact(system)
    irq_is_wired = False
    assert await main(two_frames) == 2
    assert not Path("0.layers.bin").exists()


@cocotb.test(timeout_time=500, timeout_unit="us")
async def pynq(dut):
    system = await prepare(dut)

    class CachedBuffer(np.ndarray):
        """The worst cache: nothing passes between it and the memory until it is asked."""

        device_address = BASE

        def flush(self):
            system.memory.data[:] = self.tobytes()

        def invalidate(self):
            self[:] = np.frombuffer(system.memory.data, self.dtype)

    @resume
    async def read(offset):
        await ClockCycles(dut.aclk, 30)
        return await system.get(offset)

    @resume
    async def write(offset, value):
        assert type(value) is int, "PYNQ's MMIO takes no NumPy integers"
        await system.host.write_dword(offset, value)

    core = SimpleNamespace(read=read, write=write)
    sys.modules["pynq"] = SimpleNamespace(
        Overlay=lambda bitstream: SimpleNamespace(macc9_accelerator_0=core),
        allocate=lambda shape, dtype: np.zeros(shape, dtype).view(CachedBuffer),
    )
    example = SimpleNamespace(**runpy.run_path(str(ROOT / "examples/zynq/macc9_pynq.py")))

    def use():
        example.main(["macc9.bit", ".", "0.bin", "1.bin"])
        accelerator, codes = example.Accelerator(core, "."), np.fromfile("0.bin", np.int8)
        with pytest.raises(ValueError, match="of int8, found 280 of float32"):
            accelerator.run(codes.astype(np.float32))
        accelerator.memory[system.run.offset + 8] ^= 1
        with pytest.raises(RuntimeError, match="error 4"):
            accelerator.run(codes)

    await bridge(use)()
    assert_exact(system)
