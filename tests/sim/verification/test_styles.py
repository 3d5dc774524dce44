"""Each style of interface, and each rule of the bench, on a design of a few lines."""

import numpy as np
import pytest

from macc9.golden import Macc9Error, load
from macc9.sim import verify
from support.rtl_designs import REGISTER_SLICE, add_three, verify_text

# Each model frame is 2 channels of 3x4 pixels.
STYLES = {
    "hls_fifo": """
        module top(input ap_clk, ap_rst, ap_start, output ap_done, ap_idle, ap_ready,
                   input [7:0] a_dout, input a_empty_n, output a_read,
                   output [7:0] b_din, input b_full_n, output b_write);
          reg [4:0] n;
          wire go = (ap_start || n != 0) && a_empty_n && b_full_n;
          assign {a_read, b_write, b_din} = {go, go, a_dout + 8'd3};
          assign {ap_done, ap_ready, ap_idle} = {{2{go && n == 23}}, n == 0};
          always @(posedge ap_clk) n <= ap_rst || ap_done ? 0 : n + go;
        endmodule""",
    "hls_memory": """
        module top(input ap_clk, ap_rst, ap_start, output reg ap_done, output ap_ready,
                   output [4:0] a_address0, output a_ce0, input [7:0] a_q0,
                   output [4:0] a_address1, output a_ce1, input [7:0] a_q1,
                   output reg [4:0] b_address0, output b_ce0, output reg b_we0, output [7:0] b_d0);
          reg [4:0] n;
          assign {a_address0, a_address1, a_ce0, a_ce1} = {n, n, ap_start && !n[0], ap_start && n[0]};
          assign {b_ce0, b_d0, ap_ready} = {1'b1, (b_address0[0] ? a_q1 : a_q0) + 8'd3, ap_done};
          always @(posedge ap_clk) begin
            n <= ap_rst || ap_done ? 0 : n + ap_start;
            {b_address0, b_we0, ap_done} <= {n, !ap_rst && ap_start && n < 24, !ap_rst && n == 24};
          end
        endmodule""",
    "whole_frame_with_done_as_a_level": """
        module top(input clk, rst_n, start, input [191:0] x, output reg [191:0] y, output reg done);
          reg [4:0] n;
          always @(posedge clk) if (!rst_n) {n, done} <= {5'd24, 1'b0};
            else if (start) {n, done} <= 0;
            else if (n < 24) begin y[8*n +: 8] <= x[8*n +: 8] + 3; n <= n + 1; done <= n == 23; end
        endmodule""",
    "write_start_then_read": """
        module top(input clk, rst, start, output reg busy, input wr_en, input [4:0] wr_addr,
                   input [7:0] wr_data,
                   input [4:0] rd_addr, output [7:0] rd_data);
          reg [7:0] memory [0:23];
          reg [4:0] n;
          assign rd_data = memory[rd_addr];
          always @(posedge clk) begin
            if (wr_en) memory[wr_addr] <= wr_data;
            if (busy) memory[n] <= memory[n] + 3;
            n <= busy ? n + 1 : 0;
            busy <= !rst && (start || busy && n != 23);
          end
        endmodule""",
    "video": """
        module top(input aclk, aresetn, input [15:0] s_tdata,
                   input s_tvalid, s_tuser, s_tlast, output s_tready,
                   output [15:0] m_tdata, output m_tvalid, m_tuser, m_tlast, input m_tready);
          reg [1:0] x;
          always @(posedge aclk) if (!aresetn) x <= 0;
            else if (s_tvalid && m_tready) x <= s_tlast ? 0 : x + 1;
          assign {s_tready, m_tvalid, m_tuser, m_tlast} = {m_tready, s_tvalid, s_tuser, x == 2'd3};
          assign m_tdata = {s_tdata[15:8] + 8'd3, s_tdata[7:0] + 8'd3};
        endmodule""",
    "a_stream_for_each_channel": """
        module top(input clk, input [7:0] a_0_data, a_1_data,
                   input a_0_valid, a_1_valid, b_0_ready, b_1_ready,
                   output [7:0] b_0_data, b_1_data, output b_0_valid, b_1_valid, a_0_ready, a_1_ready);
          assign {b_0_data, b_0_valid, a_0_ready} = {a_0_data + 8'd3, a_0_valid, b_0_ready};
          assign {b_1_data, b_1_valid, a_1_ready} = {a_1_data + 8'd3, a_1_valid, b_1_ready};
        endmodule""",
    "no_valid_and_verilog_2001_names": """
        module top(clk, rst, data_in, data_out, valid_out);
          input clk, rst; input [15:0] data_in; output [15:0] data_out; output reg valid_out;
          reg [7:0] byte, final;
          assign data_out = {byte, final};
          always @(posedge clk)
            {valid_out, byte, final} <= #1 {!rst, data_in[15:8] + 8'd3, data_in[7:0] + 8'd3};
        endmodule""",
    "fixed_latency": """
        module top(input clk, input [15:0] pixel_in, output [15:0] pixel_out);
          reg [79:0] stages;
          assign pixel_out = stages[79:64];
          always @(posedge clk) stages <= {stages, pixel_in[15:8] + 8'd3, pixel_in[7:0] + 8'd3};
        endmodule""",
    "combinational": "module top(input [7:0] a, output [7:0] y); assign y = a + 8'd3; endmodule",
    "start_with_the_first_pixel": """
        module top(input clk, rst, start, input [7:0] pixel, output reg [7:0] result, output reg valid, done);
          reg [4:0] n;
          always @(posedge clk) begin
            {valid, done, result} <= {!rst && (start || n != 0), !rst && n == 23, pixel + 8'd3};
            n <= rst || n == 23 ? 0 : n + (start || n != 0);
          end
        endmodule""",
    "start_as_a_level": """
        module top(input clk, start, input [191:0] x, output reg [191:0] y, output done);
          reg [4:0] n;
          assign done = n == 24;
          always @(posedge clk) begin
            n <= start ? n + !done : 0;
            if (!done) y[8*n +: 8] <= x[8*n +: 8] + 3;
          end
        endmodule""",
    "busy_between_frames": """
        module top(input clk, rst, in_valid, input [7:0] in_data,
                   output busy, out_valid, output [7:0] out_data);
          reg [4:0] n;
          assign {busy, out_valid, out_data} = {n != 0, in_valid && n < 24, in_data + 8'd3};
          always @(posedge clk) n <= rst ? 0 : n + (in_valid || n >= 24);
        endmodule""",
    "one_value_in_a_wide_word": """
        module top(input clk, input [31:0] d, input d_valid, output [31:0] q, output q_valid);
          wire signed [7:0] sum = d[7:0] + 8'd3;
          assign {q_valid, q} = {d_valid, {24{sum[7]}}, sum};
        endmodule""",
}
ASSUMED = {
    "start_as_a_level": "hold_start=true",
    "fixed_latency": "latency=5",
    "start_with_the_first_pixel": "start_comes=with",
    "write_start_then_read": "latency=0",
    "video": "output.last_marks=row",
    "one_value_in_a_wide_word": "output.pack=1",
}


@pytest.mark.slow
@pytest.mark.parametrize("style", STYLES)
def test_a_right_design_passes_with_no_setting_and_a_wrong_one_fails(style, tmp_path):
    found = verify_text(tmp_path, STYLES[style])
    assert found, found
    assert ASSUMED.get(style, "") in " ".join(found.assumed)
    wrong = STYLES[style].replace("+ 8'd3", "+ 8'd4").replace("+ 3", "+ 4")
    assert verify_text(tmp_path, wrong).failure.kind == "value"


@pytest.mark.slow
def test_interfaces_arrays_packages_and_includes_on_verilator(tmp_path):
    folder = tmp_path / "my rtl"
    (folder / "inc").mkdir(parents=True)
    (folder / "inc/step.svh").write_text("`define STEP (`BASE + 1)\n")
    (folder / "z_types.sv").write_text("package types; typedef logic signed [7:0] code_t; endpackage\n")
    (folder / "bus.sv").write_text("""
        interface bus #(W = 4) (input logic clk);
          logic [W-1:0] tdata; logic tvalid, tready;
          modport sink(input clk, tdata, tvalid, output tready);
        endinterface""")
    top = """\ufeff`default_nettype none
        `include "step.svh"
        module top import types::*; #(parameter N = 1, parameter FILE = "") (
            input wire rst, bus.sink s, output code_t out_data [N], output logic out_valid,
            input wire out_ready);
          logic [7:0] unused [0:0];
          initial $readmemh(FILE, unused);
          wire [2:0] narrow = s.tdata;
          assign s.tready = !out_valid || out_ready;
          always_ff @(posedge s.clk) begin
            if (s.tready) for (int i = 0; i < N; i++) out_data[i] <= #1 s.tdata[8*i +: 8] + `STEP + unused[0];
            out_valid <= !rst && (s.tready ? s.tvalid : 1'b1);
            assert (rst || !out_valid || !$isunknown(out_ready));
          end
        endmodule"""
    (folder / "a_top.sv").write_bytes(top.replace("\n", "\r\n").encode())
    (tmp_path / "zero.hex").write_text("00\n")
    found = verify(
        add_three(tmp_path),
        folder,
        "top",
        parameters={"N": 2, "s.W": 16, "FILE": "../zero.hex"},
        settings={"include": folder / "inc", "defines": {"BASE": 2}},
    )
    assert found, found


SCALER = """
module top(input clk, rst, input [15:0] in_data,
           input in_valid, output [15:0] out_data, output out_valid, {});
  reg [7:0] first, second;
  assign {{out_valid, out_data}} = {{in_valid, in_data[15:8] + second, in_data[7:0] + first}};
  {}
endmodule"""
BIASED = 'bias = { values = [5, -7], type = "int8" }\nsteps = ["add bias", "wrap 8"]'
SETUPS = {
    "stream": (
        "input [7:0] w_data, input w_valid, output w_ready",
        "assign w_ready = 1; always @(posedge clk) if (w_valid) {second, first} <= {w_data, second};",
        {"load": {"port": "w", "values": "bias"}},
    ),
    "flat_port_from_a_file": (
        "input [15:0] offsets",
        "always @(posedge clk) {second, first} <= offsets;",
        {"load": {"port": "offsets", "values": "{folder}/bias.hex", "width": 8}},
    ),
    "registers": (
        "input cfg_we, input [3:0] cfg_addr, input [31:0] cfg_wdata",
        "always @(posedge clk) if (cfg_we) if (cfg_addr == 4) second <= cfg_wdata; else first <= cfg_wdata;",
        {"registers": {"writes": [[4, -7], [8, 5]]}},
    ),
    "axi_lite": (
        """input s_axi_awvalid, s_axi_wvalid, s_axi_bready, s_axi_arvalid, s_axi_rready,
        input [3:0] s_axi_wstrb,
           input [5:0] s_axi_awaddr, s_axi_araddr, input [31:0] s_axi_wdata, output [31:0] s_axi_rdata,
           output s_axi_awready, s_axi_wready, s_axi_arready, s_axi_rvalid, output reg s_axi_bvalid""",
        """wire takes = s_axi_awvalid && s_axi_wvalid && !s_axi_bvalid;
           assign {s_axi_awready, s_axi_wready} = {takes, takes};
           always @(posedge clk) begin
             s_axi_bvalid <= !rst && (takes || s_axi_bvalid && !s_axi_bready);
             if (takes && s_axi_wstrb[0]) if (s_axi_awaddr == 16) first <= s_axi_wdata;
               else second <= s_axi_wdata;
           end""",
        {"registers": {"writes": [[16, 5], [20, 249]]}},
    ),
}


@pytest.mark.parametrize("setup", SETUPS)
def test_weights_and_registers_go_in_before_the_frame(setup, tmp_path):
    ports, logic, settings = SETUPS[setup]
    (tmp_path / "bias.hex").write_text("05\nf9\n")
    if "load" in settings:
        settings = {"load": settings["load"] | {"values": settings["load"]["values"].format(folder=tmp_path)}}
    found = verify_text(
        tmp_path, SCALER.format(ports, logic), add_three(tmp_path, layer=BIASED), settings=settings
    )
    assert found, found


def test_chosen_layers_with_two_inputs_and_the_users_own_frames(tmp_path):
    model = add_three(tmp_path)
    model.write_text(
        model.read_text()
        + '[[layer]]\nname = "sum"\nkind = "add"\ninputs = ["plus", "input"]\nsteps = ["wrap 8"]'
    )
    text = """
        module top(input clk, input [7:0] plus_data, x_data, input plus_valid, x_valid, y_ready,
                   output plus_ready, x_ready, y_valid, output [7:0] y_data);
          assign {y_valid, y_data} = {plus_valid && x_valid, plus_data + x_data};
          assign {plus_ready, x_ready} = {2{y_valid && y_ready}};
        endmodule"""
    frames = np.random.default_rng(0).integers(-128, 128, (3, 2, 3, 4), np.int8)
    found = verify_text(tmp_path, text, model, layers="sum", inputs=frames)
    assert found and [test.name for test in found.tests[:3]] == ["input[0]", "input[1]", "input[2]"]
    assert "--layers left out 1 of the layers" in str(found)


def test_float32_values_are_compared_by_bits_or_within_a_tolerance(tmp_path):
    (tmp_path / "net.cfg").write_text("[net]\nwidth=2\nheight=2\nchannels=1\n[maxpool]\nsize=1\nstride=1\n")
    text = """module top(input clk, input [31:0] d, input d_valid, output [31:0] q, output q_valid);
                assign {q_valid, q} = {d_valid, d[31:1], 1'b0};
              endmodule"""
    network = load(tmp_path / "net.cfg")
    assert verify_text(tmp_path, text, network).failure.kind == "value"
    assert "within ulp 1" in verify_text(tmp_path, text, network, ulp=1).headline()


@pytest.mark.parametrize(
    ("old", "new", "kind", "words"),
    [
        (
            "assign in_ready = !out_valid || out_ready;",
            "wire free = !out_valid || out_ready; assign in_ready = 1;",
            "lost",
            "is lost",
        ),
        ("if (rst)", "if (rst || out_valid && !out_ready)", "handshake", "it drops out_valid"),
        (
            "in_data[7:0] + 8'd3",
            "in_data[7:0] == 8'h80 ? 8'bx : in_data[7:0] + 8'd3",
            "unknown",
            "unknown (X or Z) bits",
        ),
        ("if (rst) out_valid <= 0;", "", "extra", "out_valid is high after the reset"),
        ("{in_valid,", "{in_valid || 1'bx,", "unknown", "out_valid is unknown"),
        (
            "out_valid <= 0;",
            'out_valid <= 0; else if (in_valid && !in_ready) $fatal(1, "overrun");',
            "assertion",
            "overrun",
        ),
        (
            "out_valid <= 0;",
            "out_valid <= 0; else if (in_valid && !in_ready) $finish;",
            "assertion",
            "$finish",
        ),
    ],
)
def test_each_rule_is_checked(old, new, kind, words, tmp_path):
    text = REGISTER_SLICE.replace(old, new).replace("if (in_ready)", "if (!out_valid || out_ready)")
    found = verify_text(tmp_path, text)
    assert found.failure.kind == kind and words in found.failure.symptom, found
    assert found.failure.clock > 16


def test_a_skipped_test_stands_in_the_verdict(tmp_path):
    text = REGISTER_SLICE.replace("!out_valid || out_ready", "1")
    found = verify_text(tmp_path, text, settings={"skip": "back-pressure"})
    assert found and "Not tested: back-pressure, since it was skipped." in str(found)


@pytest.mark.parametrize("simulator", ["icarus", pytest.param("verilator", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("out_ready;\n", "out_ready\n", r"does not compile:\n.*top.v:4"),
        ("assign in_ready", "missing part(); assign in_ready", r"(?s)does not compile:.*top.v:4.*missing"),
        (
            "assign",
            'reg [7:0] w [0:1]; initial $readmemh("nowhere.hex", w); assign',
            "cannot read a memory file.*nowhere.hex",
        ),
    ],
)
def test_a_design_that_cannot_run_is_an_error_and_no_failure(old, new, message, simulator, tmp_path):
    with pytest.raises(Macc9Error, match=message):
        verify_text(tmp_path, REGISTER_SLICE.replace(old, new, 1), simulator=simulator)


def test_a_module_in_a_file_of_its_name_is_found_and_its_changes_are_seen(tmp_path):
    (tmp_path / "part.v").write_text(REGISTER_SLICE.replace("module top", "module part"))
    top = REGISTER_SLICE.split(";")[0].replace(" reg", "") + "; part inner(.*); endmodule"
    assert verify_text(tmp_path, top)
    (tmp_path / "part.v").write_text((tmp_path / "part.v").read_text().replace("8'd3", "8'd2"))
    assert not verify_text(tmp_path, top)


def test_a_bug_on_one_code_is_found_where_extreme_frames_would_hide_it(tmp_path):
    model = add_three(tmp_path, (2, 2, 2))
    layer = 'kind = "conv"\nfilters = 1\nsize = 1\nweights = { values = [9, 7], type = "int8" }\n'
    model.write_text(model.read_text().split("kind")[0] + layer + 'sum = ["shift 3", "saturate 8"]')
    text = """module top(input [15:0] d, input d_valid, output [7:0] q, output q_valid);
                wire signed [7:0] a = d[7:0] == 8'h80 ? 8'h81 : d[7:0], b = d[15:8];
                wire signed [15:0] sum = 9 * a + 7 * b >>> 3;
                assign {q_valid, q} = {d_valid, sum > 127 ? 8'h7f : sum < -128 ? 8'h80 : sum[7:0]};
              endmodule"""
    assert verify_text(tmp_path, text.replace("8'h81", "8'h80"), model)
    assert verify_text(tmp_path, text, model).failure.kind == "value"


@pytest.mark.parametrize(
    ("simulator", "words"),
    [
        ("icarus", "may lack a reset: offset"),
        pytest.param(
            "verilator", 'fails the test "one frame": a register has no reset', marks=pytest.mark.slow
        ),
    ],
)
def test_a_register_with_no_reset_is_the_cause(simulator, words, tmp_path):
    text = REGISTER_SLICE.replace(
        "  assign", "reg [6:0] offset; always @(posedge clk) offset <= {offset[5:0], offset[6]};\nassign"
    )
    output = tmp_path / "out" if simulator == "icarus" else None
    found = verify_text(tmp_path, text.replace("8'd3}", "8'd3 + offset}"), simulator=simulator, output=output)
    assert words in str(found), found


def test_a_file_from_windows_builds_on_icarus(tmp_path):
    assert verify_text(tmp_path, "\ufeff" + REGISTER_SLICE.replace("\n", "\r\n"))
