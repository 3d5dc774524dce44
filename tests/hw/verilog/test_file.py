import os
import re
import shutil
import subprocess

import pyslang
import pytest
from amaranth import Module, Signal, signed
from amaranth.lib import wiring

from macc9.hw import generate_verilog
from macc9.hw.designs import Design
from macc9.hw.verilog import to_verilog
from macc9.hw.verilog.names import NameWarning
from macc9.sim.toolchain.tools import require_verilator
from support.accelerators import TWO_BUSES

BENCH = """
module bench;
  wire [1:0] greater;
  compare compare(.a(8'hff), .b(8'h01), .greater(greater));
  initial #1 $display("%b", greater);
endmodule
"""


class Compare(wiring.Component):
    a: wiring.In(signed(8))
    b: wiring.In(signed(8))
    greater: wiring.Out(2)
    unused: wiring.Out(1)

    def elaborate(self, platform):
        m = Module()
        m.d.comb += self.greater[0].eq(self.a > self.b)
        m.d.comb += self.greater[1].eq(self.a.as_unsigned() > self.b.as_unsigned())
        return m


@pytest.mark.skipif(not shutil.which("iverilog"), reason="needs Icarus Verilog")
def test_an_unsigned_operation_on_signed_signals_stays_unsigned(tmp_path):
    (tmp_path / "bench.v").write_text(to_verilog(Compare(), name="compare") + BENCH)
    subprocess.run(["iverilog", "bench.v"], cwd=tmp_path, check=True)
    assert subprocess.check_output(["vvp", "a.out"], cwd=tmp_path, text=True) == "10\n"


def test_an_output_that_nothing_drives_is_a_constant_output():
    text = to_verilog(Compare(), name="compare")
    assert "  output unused;" in text
    assert "  assign unused = 1'h0;" in text


class Careless(wiring.Component):
    o: wiring.Out(1)

    def elaborate(self, platform):
        m = Module()
        first, second = (Signal(name="twin") for _ in range(2))
        m.d.comb += self.o.eq(first ^ second)
        return m


def test_two_signals_of_one_name_are_kept_apart_with_a_warning():
    with pytest.warns(NameWarning, match="in careless, 'twin' needs a name of its own"):
        assert "assign o = twin ^ twin_2;" in to_verilog(Careless(), name="careless")


AP_FIXED = {"format": "ap_fixed<12,4,AP_RND_CONV,AP_SAT_SYM>", "acc_format": "ap_fixed<24,10,AP_RND>"}
DESIGNS = {
    "float pe": {"top": "pe"},
    "int8 pe": {"top": "pe", "format": "int8"},
    "pair of pes": {"top": "pe", "preset": "zynq-7020"},
    "float engine": {"top": "engine", "pes": 1},
    "int16 engine": {"top": "engine", "format": "int16", "pes": 2},
    "float accelerator": {"top": "accelerator", "format": "float32", "pes": 1},
    "ap_fixed accelerator": {"top": "accelerator", "pes": 2, **AP_FIXED},
    "zynq-7020": {"preset": "zynq-7020"},
}


@pytest.mark.slow
@pytest.mark.filterwarnings("error::macc9.hw.verilog.names.NameWarning")
@pytest.mark.parametrize("name", DESIGNS)
def test_every_name_is_the_designers_and_the_header_has_every_port(name):
    text = generate_verilog(**DESIGNS[name])
    code = re.sub(r"^//.*", "", text, flags=re.MULTILINE)
    assert "\\" not in code
    assert set(re.findall(r"\w*\$\w*", code)) <= {"$signed", "$unsigned"}
    assert not re.search(r"fsm_state [<=!]= \d", code)

    header, ports = re.search(r"((?://.*\n)+)module macc9_\w+\(\n([^)]*)\)", text).groups()
    assert all(f"// {title}" in header for title in ("Configuration", "Ports", "Latency"))
    for port in re.findall(r"\w+", ports):
        assert re.search(rf"^//   {re.sub(r'(?<=axi_).*|_[0-9_]+$', '', port)}", header, re.MULTILINE), port


def test_a_state_machine_reads_as_its_source_does():
    text = generate_verilog("engine", format="int8", pes=1)
    drain = text[text.index("module macc9_engine_drain(") :].partition("endmodule")[0]
    assert re.findall(r"localparam \[1:0\] (\w+)", drain) == ["JOB", "FILTER", "READ", "DONE"]
    assert "      DONE: begin\n        fsm_state <= JOB;\n      end\n" in drain
    assert 'assign fsm_state_name = fsm_state == JOB ? "JOB" :' in drain


def test_the_header_of_a_pe_states_its_format_and_latency():
    header = generate_verilog("pe", format="int8").partition("\nmodule")[0]
    assert "int8 data, int8 weights, int32 accumulator" in header
    assert re.search(r"o +out +20 ", header)
    assert "4 clocks" in header


def test_a_users_bench_may_have_a_timescale_and_keeps_its_own_warnings(tmp_path):
    (tmp_path / "pe.v").write_text(generate_verilog("pe", format="int8"))
    (tmp_path / "bench.v").write_text(
        '`include "pe.v"\n`timescale 1ns/1ps\n'
        "module bench(input [7:0] wide, output [3:0] narrow); assign narrow = wide; endmodule\n"
    )
    verilator = require_verilator()
    env = os.environ | ({"VERILATOR_ROOT": f"{verilator.prefix}/share/verilator"} if verilator.prefix else {})
    command = [verilator.path, "--lint-only", "-Wno-MULTITOP", "bench.v"]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert re.findall(r"%Warning-(\w+): (\w+\.v)", done.stderr) == [("WIDTHTRUNC", "bench.v")]


def test_the_ports_of_an_integer_pe_are_signed():
    top = generate_verilog("pe", format="int8").partition("endmodule")[0]
    assert "  input signed [7:0] x_0;\n" in top and "  output signed [19:0] o;\n" in top


def test_vivado_is_told_the_role_of_every_port_of_the_accelerator():
    text = Design("accelerator", TWO_BUSES.engine, buses=2).verilog()
    assert not pyslang.syntax.SyntaxTree.fromText(text).diagnostics
    assert all(
        re.search(rf"//.*\nmodule {name}\(", text) for name in re.findall(r"module (\w+_jobs)\(", text)
    )
    top, _, others = text.partition("endmodule")
    assert "X_INTERFACE" not in others
    ports = {
        name: dict(re.findall(r'X_INTERFACE_(\w+) = "(.*)"', marks))
        for marks, name in re.findall(r"((?:  \(\* .* \*\)\n)*)  (?:input|output)\b.* (\w+);", top)
    }
    assert ports.pop("layer") == {}
    assert ports.pop("aclk") == {
        "INFO": "xilinx.com:signal:clock:1.0 aclk CLK",
        "PARAMETER": "ASSOCIATED_BUSIF s_axi:m0_axi:m1_axi, ASSOCIATED_RESET aresetn",
    }
    assert ports.pop("aresetn")["PARAMETER"] == "POLARITY ACTIVE_LOW"
    assert ports.pop("irq")["PARAMETER"] == "SENSITIVITY LEVEL_HIGH"
    assert "PROTOCOL AXI4LITE" in ports["s_axi_awaddr"]["PARAMETER"]
    assert "MAX_BURST_LENGTH 16" in ports["m1_axi_awaddr"]["PARAMETER"]
    for name, marks in ports.items():
        bus, _, signal = name.rpartition("_")
        assert marks["INFO"] == f"xilinx.com:interface:aximm:1.0 {bus} {signal.upper()}"
