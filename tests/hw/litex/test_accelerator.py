import re

import pytest
from litedram.modules import MT48LC16M16
from litedram.phy.model import SDRAMPHYModel
from litex.build.sim import SimPlatform
from litex.soc.integration.soc_core import SoCCore
from migen import Instance

from macc9.golden import Macc9Error
from macc9.hw.litex import add_accelerator
from macc9.sim.accelerator import accelerator_verilog
from support.accelerators import TWO_BUSES


def soc_with(*, dram):
    soc = SoCCore(SimPlatform("SIM", []), 50_000_000, cpu_type="vexriscv", with_uart=False)
    if dram:
        chip = MT48LC16M16(50_000_000, "1:1")
        soc.sdrphy = SDRAMPHYModel(chip, data_width=16, clk_freq=50_000_000)
        soc.add_sdram("sdram", phy=soc.sdrphy, module=chip)
    return soc


def test_one_call_connects_every_port_of_a_core_with_two_buses(tmp_path):
    text = accelerator_verilog(TWO_BUSES)
    (tmp_path / "core.v").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    soc = soc_with(dram=True)
    ports_before = len(soc.sdram.crossbar.masters)
    core = add_accelerator(soc, name="cnn", origin=0x9000_0000, verilog=tmp_path / "core.v").core

    (instance,) = (each for each in core._fragment.specials if isinstance(each, Instance))
    top = text.partition("endmodule")[0]
    declared = {
        (way, name, int(high or 0) + 1)
        for way, high, name in re.findall(r"^  (input|output)(?: \[(\d+):0\])? (\w+);", top, re.MULTILINE)
    }
    connected = {(type(item).__name__.lower(), item.name, len(item.expr)) for item in instance.items}
    assert f"module {instance.of}(" in top and declared ^ connected == {("output", "layer", 16)}
    assert len(soc.sdram.crossbar.masters) == ports_before + 2
    assert (soc.bus.regions["cnn"].origin, soc.bus.regions["cnn"].cached) == (0x9000_0000, False)
    assert "cnn" in soc.irq.locs


def test_what_cannot_work_is_refused(tmp_path):
    with pytest.raises(Macc9Error, match="call add_sdram first"):
        add_accelerator(soc_with(dram=False), preset="ecp5-85f")
    soc, file = soc_with(dram=True), tmp_path / "pe.v"
    file.write_text("module pe(\n  clk\n);\nendmodule\n")
    with pytest.raises(Macc9Error, match=r"pe\.v: expected an accelerator"):
        add_accelerator(soc, verilog=file)
    with pytest.raises(Macc9Error, match="preset cannot be used"):
        add_accelerator(soc, verilog=file, preset="ecp5-85f")
