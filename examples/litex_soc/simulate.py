"""Simulate VexRiscv, LiteDRAM's DDR3 model and the core, and write what the UART sends to uart.log."""

import argparse
import logging
import os
import re
import subprocess
import sys
from pathlib import Path

import cocotb_tools.config
import software
from design import CLOCK, L2_BYTES, PRESET, SOC_OPTIONS
from litedram.common import PhySettings, get_default_cl_cwl, get_sys_latency, get_sys_phase
from litedram.modules import MT41K256M16
from litedram.phy.model import SDRAMPHYModel
from litex.build.generic_platform import Pins, Subsignal
from litex.build.io import CRG
from litex.build.sim import SimPlatform
from litex.soc.integration.soc_core import SoCCore, get_mem_data
from migen import ClockDomain, ClockDomainsRenamer, If, ResetSignal, Signal

from macc9.hw.litex import add_accelerator
from macc9.hw.spec.registers import Register, Status
from macc9.sim.toolchain import verilator
from macc9.sim.toolchain.cache import cached, digest
from macc9.sim.toolchain.tools import require_verilator

STREAM = {"valid": 1, "ready": 1, "data": 8}
SERIAL = [
    Subsignal(f"{end}_{name}", Pins(bits)) for end in ("source", "sink") for name, bits in STREAM.items()
]
ROM_BYTES = 1 << 25
BENCH = Path(__file__).absolute().with_name("bench.cpp")


def ecp5_phy_settings():
    """The widths and latencies of LiteDRAM's ECP5DDRPHY with one chip of 16 bits."""
    phases = 2
    cl, cwl = get_default_cl_cwl("DDR3", tck=1 / (phases * CLOCK))
    read_clocks, write_clocks = get_sys_latency(phases, cl), get_sys_latency(phases, cwl)
    return PhySettings(
        phytype="SDRAMPHYModel",
        memtype="DDR3",
        databits=16,
        dfi_databits=64,
        nphases=phases,
        rdphase=get_sys_phase(phases, read_clocks, cl),
        wrphase=get_sys_phase(phases, write_clocks, cwl),
        cl=cl,
        cwl=cwl,
        read_latency=read_clocks + 10,
        write_latency=write_clocks,
    )


def simulated_soc():
    pins = [(name, 0, Pins(1)) for name in ("sys_clk", "core_clk", "core_is_needed")]
    platform = SimPlatform("SIM", [*pins, ("serial", 0, *SERIAL)])
    options = SOC_OPTIONS | {"integrated_rom_size": ROM_BYTES, "uart_name": "sim"}
    soc = SoCCore(platform, CLOCK, **options)
    soc.crg = CRG(platform.request("sys_clk"))
    chip = MT41K256M16(CLOCK, "1:2")
    soc.ddrphy = SDRAMPHYModel(chip, ecp5_phy_settings(), clk_freq=CLOCK)
    soc.add_sdram("sdram", phy=soc.ddrphy, module=chip, l2_cache_size=L2_BYTES)
    add_accelerator(soc, preset=PRESET)
    return soc


def clock_only_when_needed(soc, core):
    """The log takes most of the time. Verilator is quicker if the idle core has no clock meanwhile."""
    soc.cd_core = ClockDomain("core")
    soc.comb += [soc.cd_core.clk.eq(soc.platform.request("core_clk")), soc.cd_core.rst.eq(ResetSignal())]
    ClockDomainsRenamer("core")(core)
    bus = core.registers
    may_run = Signal(name="may_run")
    clocks_left = Signal(5, name="clocks_left", reset=31)
    in_use = bus.aw.valid | bus.ar.valid | may_run
    soc.sync += [
        If(bus.aw.valid & (bus.aw.addr[:8] == Register.CONTROL.value), may_run.eq(1)),
        If(
            bus.r.valid & (bus.ar.addr[:8] == Register.STATUS.value),
            may_run.eq(bus.r.data & Status.BUSY.value),
        ),
        If(in_use, clocks_left.eq(31)).Elif(clocks_left, clocks_left.eq(clocks_left - 1)),
    ]
    soc.comb += soc.platform.request("core_is_needed").eq(in_use | (clocks_left != 0))


def load_rom(soc, folder):
    software.compile_firmware(soc, folder)
    main_ram = soc.mem_regions["main_ram"].origin
    rom = software.link(
        soc, folder, "boot", f"-DMAIN_RAM={main_ram}", "-Ttext=0", software.SOURCES / "boot.S"
    )
    soc.init_rom("rom", get_mem_data(str(rom), endianness="little"), auto_size=False)


def compile_simulator(soc, folder):
    """LiteX's own simulator needs json-c and libevent, so bench.cpp takes its place."""
    top = soc.platform.get_verilog(soc, name="soc", regular_comb=False)
    for name, contents in top.data_files.items():
        (folder / name).write_text(contents)
    (folder / "soc.v").write_text(top.main_source)
    files = [folder / "soc.v", *(Path(source[0]) for source in soc.platform.sources)]
    # LiteX's comments hold the date, which would defeat the cache.
    sources = {file.name: re.sub(r"(?m)^//.*", "", file.read_text()) for file in files}
    usual = verilator.flags(waves=False, random_init=False, optimize=True).verilator
    tool, options = require_verilator(), verilator.Flags(tuple(f for f in usual if f != "-fno-dfg"), "-O1")

    def compile_into(cache):
        program = cache / "soc"
        verilator.compile_design(
            tool, sources, top="soc", public=[], options=options, program=program, main=BENCH
        )

    return cached(f"builds/soc-{digest(tool, sources, options, BENCH.read_text())}", compile_into) / "soc"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    software.add_arguments(parser, output="build/soc")
    arguments = parser.parse_args()
    logging.disable(logging.INFO)
    folder = arguments.output.absolute()
    (folder / "uart.log").unlink(missing_ok=True)
    software.write_network(arguments.model, arguments.frames, folder / "firmware")

    print("Building the SoC and its firmware", flush=True)
    soc = simulated_soc()
    clock_only_when_needed(soc, soc.macc9.core)
    soc.platform.output_dir = folder
    soc.finalize()
    load_rom(soc, folder / "firmware")
    print("Compiling it with Verilator", flush=True)
    program = compile_simulator(soc, folder / "gateware")
    # macc9 links every simulator against cocotb, whether it is used or not.
    libraries = dict.fromkeys(("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"), str(cocotb_tools.config.libs_dir))
    done = subprocess.run([program, folder / "uart.log"], cwd=folder / "gateware", env=os.environ | libraries)
    sys.exit(done.returncode)


if __name__ == "__main__":
    software.run_command(main)
