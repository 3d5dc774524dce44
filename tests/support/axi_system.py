"""The accelerator among cocotbext-axi's models, with a watch on the rules of the bus."""

import logging
import os
import pickle
import random
from collections import deque
from dataclasses import replace
from pathlib import Path

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge, with_timeout
from cocotbext.axi import AxiBus, AxiLiteBus, AxiLiteMaster, AxiSlaveRead, AxiSlaveWrite

from macc9.hw.spec.registers import Control, ErrorCode, Register, Status

PERIOD_NS = 10
LIMIT_CLOCKS = 15_000
HELD = {"ar": ("id", "addr", "len"), "aw": ("addr", "len"), "w": ("data", "last")}


class Memory:
    """``data`` at ``base``. It answers SLVERR in the ``faulty`` ranges, and notes any stray access."""

    def __init__(self):
        self.data, self.base, self.writable = bytearray(), 0, 0
        self.faulty = {"read": range(0), "write": range(0)}
        self.strays = []

    def _offset(self, kind, address, length, lowest):
        offset = address - self.base
        if not lowest <= offset <= len(self.data) - length:
            self.strays.append(f"stray {kind} at {address:#x}")
            raise IndexError(address)
        if offset in self.faulty[kind]:
            raise OSError(address)
        return offset

    async def read(self, address, length):
        offset = self._offset("read", address, length, 0)
        return self.data[offset : offset + length]

    async def write(self, address, data):
        offset = self._offset("write", address, len(data), self.writable)
        self.data[offset : offset + len(data)] = data


def pauses(rng, share):
    """Single pauses, and now and then a long one."""
    while True:
        yield from [True] * 40 if rng.random() < share / 50 else [rng.random() < share]


class System:
    """Owns the clock, the reset and the models. ``case.pickle`` holds a program and its right answers."""

    def __init__(self, dut, *, interleave=False):
        self.dut, self.rng, self.memory = dut, random.Random(1), Memory()
        self.program, self.frames = pickle.loads(Path("case.pickle").read_bytes())
        self.run = self.program.runs[0]
        self.outstanding = 0
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.ERROR)
        if "FAULT" in os.environ:
            dut.fault.value = int(os.environ["FAULT"])
        dut.aresetn.value = 0
        Clock(dut.aclk, PERIOD_NS, "ns").start()

        timing = {"clock": dut.aclk, "reset": dut.aresetn, "reset_active_level": False}
        self.host = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axi"), **timing)
        readers, writers = [self.host.read_if], [self.host.write_if]
        for name in self.program.config.bus_names:
            bus = AxiBus.from_prefix(dut, name)
            writers.append(AxiSlaveWrite(bus.write, target=self.memory, **timing))
            if interleave:
                cocotb.start_soon(self._answer_out_of_order(bus.read))
            else:
                readers.append(AxiSlaveRead(bus.read, target=self.memory, **timing))
            cocotb.start_soon(self._watch(name))
        self.channels = {
            name: [getattr(side, f"{name}_channel") for side in (readers if name in ("ar", "r") else writers)]
            for name in ("ar", "r", "aw", "w", "b")
        }

    async def reset(self, clocks=2):
        self.dut.aresetn.value = 0
        await ClockCycles(self.dut.aclk, clocks)
        self.dut.aresetn.value = 1
        await ClockCycles(self.dut.aclk, 1)
        return self

    def stall(self, share, names=("ar", "r", "aw", "w", "b")):
        for name in names:
            for channel in self.channels[name]:
                channel.set_pause_generator(pauses(self.rng, share))

    async def _watch(self, prefix):
        """What the models do not check: VALID and its payload hold until READY, and every burst ends."""
        port = {handle._name.removeprefix(f"{prefix}_"): handle for handle in self.dut}
        waiting = {}
        while True:
            await RisingEdge(self.dut.aclk)
            if self.dut.aresetn.value != 1:
                waiting, self.outstanding = {}, 0
                continue
            for name, fields in HELD.items():
                valid = port[f"{name}valid"].value == 1
                payload = [port[name + field].value for field in fields] if valid else None
                assert waiting.pop(name, payload) == payload, f"{name} changed before it was taken"
                if valid and port[f"{name}ready"].value != 1:
                    waiting[name] = payload
                elif valid and name != "w":
                    self.outstanding += 1
            self.outstanding -= port["bvalid"].value == 1
            self.outstanding -= port["rvalid"].value == 1 and port["rlast"].value == 1

    async def _answer_out_of_order(self, bus):
        """A slave that picks the ID of every beat at random, as AXI4 allows."""
        beats = {}
        bus.ar.arready.value, bus.r.rvalid.value, bus.r.rresp.value = 1, 0, 0
        while True:
            await RisingEdge(self.dut.aclk)
            if self.dut.aresetn.value == 1 and bus.ar.arvalid.value == 1:
                address, last = int(bus.ar.araddr.value), int(bus.ar.arlen.value)
                queue = beats.setdefault(int(bus.ar.arid.value), deque())
                queue.extend((address + 8 * n, n == last) for n in range(last + 1))
            pending = [number for number, queue in beats.items() if queue]
            bus.r.rvalid.value = bool(pending)
            if pending:
                bus.r.rid.value = number = self.rng.choice(pending)
                address, bus.r.rlast.value = beats[number].popleft()
                bus.r.rdata.value = int.from_bytes(await self.memory.read(address, 8), "little")

    def load(self, frame=0, base=0x8000_0000):
        """A fresh memory, with the input of that frame."""
        self.memory.data = bytearray(self.frames[frame][0])
        self.memory.base, self.memory.writable = base, self.program.writable

    def edit(self, number, **changes):
        """Replace fields of one descriptor, with a right checksum."""
        config = changes.pop("config", self.program.config)
        words = replace(self.run.descriptors[number], **changes).encode(config)
        start = self.run.offset + number * len(words)
        self.memory.data[start : start + len(words)] = words

    async def get(self, register):
        return await self.host.read_dword(register)

    async def start(self, **changes):
        settings = self.program.registers(self.run, self.memory.base) | {Register.IRQ_ENABLE: 1}
        for register, value in (
            settings | {Register[name]: value for name, value in changes.items()}
        ).items():
            await self.host.write_dword(register, value)
        await self.host.write_dword(Register.CONTROL, Control.START)

    async def interrupt(self):
        if self.dut.irq.value != 1:
            await with_timeout(RisingEdge(self.dut.irq), LIMIT_CLOCKS * PERIOD_NS, "ns")

    async def finish(self, expected=ErrorCode.NONE):
        """Await the interrupt, check how the run ended and that the bus stays silent, and clear it."""
        await self.interrupt()
        assert self.outstanding == 0, "the interrupt came with a burst outstanding"
        error = ErrorCode(await self.get(Register.ERROR))
        assert error == expected, f"expected {expected.name}, found {error.name}"
        assert await self.get(Register.STATUS) == Status.DONE | (Status.ERROR if error else 0)
        await self.host.write_dword(Register.STATUS, Status.DONE)
        await ClockCycles(self.dut.aclk, 20)
        assert (self.dut.irq.value, self.outstanding) == (0, 0), "something happened after the end"
        assert not self.memory.strays, self.memory.strays[0]

    def check_outputs(self, frame=0):
        for name, expected in self.frames[frame][1].items():
            assert (self.program.load(self.memory.data, name) == expected[0]).all(), f"{name} is wrong"

    async def good_frame(self, frame=0, **where):
        self.load(frame, **where)
        await self.start()
        await self.finish()
        self.check_outputs(frame)
