"""Real simulators load an export, and write it out again in each of their ways."""

import os
import subprocess

import pytest

from macc9.golden.dumps import DumpOptions
from macc9.golden.export import export_vectors
from macc9.sim.toolchain.tools import find_icarus, require_verilator
from support.dump_cases import small_case

BENCH = """
module bench;
    `include "codes/network.vh"
    localparam SIZE = LAYER_00_OUT_SIZE;
    reg [7:0] codes [0:SIZE-1], deep [0:511];
    reg [31:0] floats [0:SIZE-1];
    reg [79:0] words [0:SIZE/10-1];
    integer i, decimal, unsigned_decimal, hex, labelled, bits;
    initial begin
        $readmemh("codes/layer_00_output.hex", codes);
        $readmemh("codes/layer_00_output.hex", deep, 0, SIZE - 1);
        $readmemh("packed/layer_00_output.hex", words);
        $readmemh("floats/layer_00_output.hex", floats);
        $writememh("int8_plain.hex", codes);
        $writememb("int8_binary.mem", codes);
        $writememh("int8_deep.txt", deep);
        $writememh("int8_packed.hex", words);
        $writememh("float32_plain.txt", floats);
        decimal = $fopen("int8_decimal.txt");
        unsigned_decimal = $fopen("int8_unsigned.txt");
        hex = $fopen("int8_hex.log");
        labelled = $fopen("int8_labelled.log");
        bits = $fopen("float32_bits.txt");
        for (i = 0; i < SIZE; i = i + 1) begin
            $fdisplay(decimal, "%d", $signed(codes[i]));
            $fdisplay(unsigned_decimal, "%d", codes[i]);
            $fdisplay(hex, "%h", codes[i]);
            $fdisplay(labelled, "out[%0d] = %0d", i, $signed(codes[i]));
            $fdisplay(bits, floats[i]);
        end
        $fflush;
        $finish;
    end
endmodule
"""


def icarus():
    if not find_icarus():
        pytest.skip("needs Icarus Verilog")
    return "iverilog -o bench bench.v && vvp bench"


def verilator():
    tool = require_verilator()
    path = f'PATH="$PATH{os.pathsep}{tool.path.parent}"'
    if tool.prefix:
        # Make cannot take a space in the cache's path.
        path = f'ln -s "{tool.prefix}" conda && VERILATOR_ROOT="$PWD/conda/share/verilator" {path}'
    options = "--binary --no-MMD -Wno-fatal -MAKEFLAGS OPT_GLOBAL=-O0"
    return f'{path} "{tool.path}" {options} bench.v && obj_dir/Vbench'


@pytest.mark.parametrize("simulator", [icarus, pytest.param(verilator, marks=pytest.mark.slow)])
def test_what_a_simulator_writes_is_read(tmp_path, simulator):
    for folder, format, pack in (("codes", "int8", 1), ("packed", "int8", 10), ("floats", "float32", 1)):
        network, image, _ = small_case(format)
        export_vectors(network, image, tmp_path / folder, options=DumpOptions(pack=pack))
    (tmp_path / "bench.v").write_text(BENCH)
    subprocess.run(simulator(), shell=True, cwd=tmp_path, check=True)
    written = [*tmp_path.glob("int8_*"), *tmp_path.glob("float32_*")]
    assert len(written) == 10
    for path in written:
        case = small_case(path.name.partition("_")[0])
        case.assert_holds(case.read(path, layers="0", deep="deep" in path.name), ["layer_00"])
