"""cocotb tests of the accelerator's buses. tests/sim/accelerator runs them."""

from dataclasses import replace

import cocotb
from cocotb.triggers import ClockCycles, gather

from macc9.hw.spec.registers import IDENTITY, VERSION, Control, ErrorCode, Register, Status

from .axi_system import System


@cocotb.test()
async def registers(dut):
    system = await System(dut).reset()
    system.stall(0.5)
    constants = {
        Register.IDENTITY: IDENTITY,
        Register.VERSION: VERSION,
        Register.BUILD: system.program.config.signature,
        0xFC: 0,
    }
    settings = {Register.BASE: 0x12345678, Register.SIZE: 0x9ABCDEF0, Register.COUNT: 7, Register.TIMEOUT: 99}
    writes = settings | dict.fromkeys(constants, 0xFFFFFFFF)
    await gather(*(system.host.write_dword(register, value) for register, value in writes.items()))
    await system.host.write_byte(Register.BASE + 2, 0xEE)
    expected = constants | settings | {Register.BASE: 0x12EE5678, Register.STATUS: 0}
    assert list(await gather(*map(system.get, expected))) == list(expected.values())


@cocotb.test()
async def two_frames_and_their_counters(dut):
    system = await System(dut).reset()
    for frame in (0, 1):
        system.load(frame)
        await system.start()
        began = cocotb.simtime.get_sim_time("ns")
        # Neither a new address nor another start may disturb a run.
        await system.host.write_dword(Register.BASE, 0)
        await system.host.write_dword(Register.CONTROL, Control.START)
        assert await system.get(Register.STATUS) == Status.BUSY
        await system.interrupt()
        clocks = (cocotb.simtime.get_sim_time("ns") - began) / 10
        await system.finish()
        system.check_outputs(frame)
        assert abs(await system.get(Register.CYCLES) - clocks) <= 2
        assert await system.get(Register.POSITION) == len(system.run.descriptors)
        assert await system.get(Register.WRITE_CYCLES) == sum(
            each.output.total for each in system.run.descriptors
        )


@cocotb.test()
async def stalls_on_every_channel(dut):
    system = await System(dut).reset()
    system.stall(0.5)
    await system.good_frame()


@cocotb.test()
async def slow_writes(dut):
    system = await System(dut).reset()
    system.stall(0.8, ["aw", "w", "b"])
    await system.good_frame()


@cocotb.test()
async def interleaved_reads(dut):
    system = await System(dut, interleave=True).reset()
    await system.good_frame()


@cocotb.test()
@cocotb.parametrize(name=["input", "layer_00", "top"])
async def across_4_kb(dut, name):
    """A buffer starts three beats before a boundary; or the image ends at the last address."""
    system = await System(dut).reset()
    program = system.program
    await system.good_frame(
        base=2**32 - program.size if name == "top" else 0x10_0000 - 24 - program.buffers[name].offset
    )


@cocotb.test()
@cocotb.parametrize(place=["program", "weights", "input", "output"])
async def error_response(dut, place):
    system = await System(dut).reset()
    system.stall(0.3)
    program = system.program
    offset = {
        "program": system.run.offset + 400,
        "weights": program.weights["layer_00"] + 8,
        "input": program.buffers["input"].offset + 64,
        "output": program.buffers["layer_00"].offset + 8,
    }[place]
    system.load()
    system.memory.faulty["write" if place == "output" else "read"] = range(offset, offset + 8)
    await system.start()
    await system.finish(ErrorCode.WRITE_RESPONSE if place == "output" else ErrorCode.READ_RESPONSE)


async def refuses(system, code, number, *, timeout=2000, **changes):
    system.load()
    system.edit(number, **changes)
    await system.start(TIMEOUT=timeout)
    await system.finish(code)


@cocotb.test()
async def damaged_descriptors(dut):
    system = await System(dut).reset()
    size = len(system.run.descriptors[0].encode(system.program.config))
    for word in range(size // 8):
        system.load()
        system.memory.data[system.run.offset + 8 * word + word % 8] ^= 1 << system.rng.randrange(8)
        await system.start()
        await system.finish(ErrorCode.CHECKSUM)
        assert await system.get(Register.POSITION) == 0
    system.memory.data[:] = bytes(len(system.memory.data))
    await system.start()
    await system.finish(ErrorCode.CHECKSUM)


@cocotb.test()
async def foreign_descriptors(dut):
    system = await System(dut).reset()
    config = system.program.config
    await refuses(system, ErrorCode.KIND, 1, kind=9)
    await refuses(
        system, ErrorCode.WRONG_BUILD, 1, config=replace(config, engine=replace(config.engine, line=512))
    )


@cocotb.test()
async def transfers_outside_the_image(dut):
    system = await System(dut).reset()
    first, end = system.run.descriptors[0], system.program.size // 8
    for changes in (
        {"start": system.program.writable // 8 - 1},
        {"start": end - first.output.beats + 1},
        {"pitch": 2**28 - 1},
    ):
        await refuses(system, ErrorCode.WRITE_RANGE, 0, output=first.output._replace(**changes))
    await refuses(system, ErrorCode.READ_RANGE, 0, input=first.input._replace(start=end - 1))
    await refuses(system, ErrorCode.READ_RANGE, 0, weights=first.weights._replace(beats=2**28 - 1))
    system.load()
    await system.start(PROGRAM=system.program.size - 8)
    await system.finish(ErrorCode.READ_RANGE)


@cocotb.test()
async def transfers_that_disagree_with_their_command(dut):
    system = await System(dut).reset()
    first = system.run.descriptors[0]
    for name in ("input", "weights", "output"):
        for change in (-1, 1):
            system.load()
            transfer = getattr(first, name)
            system.edit(0, **{name: transfer._replace(beats=transfer.beats + change)})
            await system.start(COUNT=1, TIMEOUT=200)
            await system.finish(ErrorCode.STALLED)
    await system.host.write_dword(Register.TIMEOUT, 2000)
    await system.good_frame(1)


@cocotb.test()
async def bad_settings(dut):
    system = await System(dut).reset()
    system.load()
    for changes in ({"BASE": 0x1004}, {"BASE": 2**32 - 8}, {"SIZE": 2**31}, {"PROGRAM": 1}, {"COUNT": 2**28}):
        await system.start(**changes)
        await system.finish(ErrorCode.SETUP)
        assert await system.get(Register.READ_CYCLES) == 0
    await system.start(COUNT=0)
    await system.finish()


@cocotb.test()
async def a_dead_bus(dut):
    system = await System(dut).reset()
    for channel in system.channels["b"][1:]:
        channel.pause = True
    system.load()
    await system.start(TIMEOUT=300)
    await system.interrupt()
    assert await system.get(Register.ERROR) == ErrorCode.NO_RESPONSE
    assert await system.get(Register.STATUS) == Status.BUSY | Status.DONE | Status.ERROR
    for channel in system.channels["b"]:
        channel.pause = False
    await ClockCycles(dut.aclk, 300)
    await system.finish(ErrorCode.NO_RESPONSE)


@cocotb.test()
async def aborts(dut):
    system = await System(dut).reset()
    system.stall(0.3)
    for clocks in (0, 31, 190, 333, 471):
        system.load()
        await system.start()
        await ClockCycles(dut.aclk, clocks)
        await system.host.write_dword(Register.CONTROL, Control.ABORT)
        await system.finish(ErrorCode.ABORTED)
    await system.good_frame(1)


@cocotb.test()
async def resets_in_mid_run(dut):
    system = await System(dut).reset()
    for clocks in (20, 260, 777):
        system.load()
        await system.start()
        await ClockCycles(dut.aclk, clocks)
        await system.reset(1)
        await ClockCycles(dut.aclk, 20)
        assert (await system.get(Register.STATUS), system.outstanding) == (0, 0)
    await system.good_frame(1)
