import shutil
import subprocess

import pytest
from amaranth import Module, signed
from amaranth.lib import wiring

from macc9.hw.verilog import to_verilog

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
