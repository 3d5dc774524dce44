"""Ports as people write them. Nothing here is simulated."""

import pytest

from macc9.golden import Macc9Error, load
from macc9.sim.verification.api import readings_of
from macc9.sim.verification.designs.interface import describe_interface
from macc9.sim.verification.part import Part
from support.rtl_designs import add_three


def design_of(folder, ports, *, body="always @(posedge n) ;", shape=(2, 3, 4), type="int8", **settings):
    """``ports`` are names, after < for an input and > for an output, and with /BITS if they are wide."""
    declared = []
    for word in ports.split():
        name, _, bits = word[1:].partition("/")
        declared.append(f"{'input' if word[0] == '<' else 'output'} [{int(bits or 1) - 1}:0] {name}")
    (folder / "top.v").write_text(f"module top({', '.join(declared)}); {body} endmodule")
    part = Part.of(load(add_three(folder, shape, type)), None)
    return readings_of(part, {"rtl": folder / "top.v", "top": "top", **settings}, "icarus")[0].design


def found(folder, ports, **options):
    return {
        name: text.split("\n")[0] for name, text in describe_interface(design_of(folder, ports, **options))
    }


@pytest.mark.parametrize(
    "names",
    [
        "s_axis_tdata s_axis_tvalid s_axis_tready m_axis_tdata m_axis_tvalid m_axis_tready",
        "in_r_TDATA in_r_TVALID in_r_TREADY out_r_TDATA out_r_TVALID out_r_TREADY",
        (
            "input_1_V_TDATA input_1_V_TVALID input_1_V_TREADY layer2_out_TDATA layer2_out_TVALID "
            "layer2_out_TREADY"
        ),
        "data_i valid_i ready_o data_o valid_o ready_i",
        "i_data i_valid o_ready o_data o_valid i_ready",
        "din din_vld din_rdy dout dout_vld dout_rdy",
        "pixel_in valid_in ready_out result valid_out ready_in",
        "io_in_bits io_in_valid io_in_ready io_out_bits io_out_valid io_out_ready",
        "i__payload i__valid i__ready o__payload o__valid o__ready",
        "dataIn validIn readyOut dataOut validOut readyIn",
        "idata ivalid oready odata ovalid iready",
        "x x_valid x_ready y y_valid y_ready",
        "ifm in_valid in_ready ofm out_valid out_ready",
        "sink_data sink_stb sink_ack source_data source_stb source_ack",
        "a a_ap_vld a_ap_ack b b_ap_vld b_ap_ack",
        "src_dout src_empty_n src_read dst_din dst_write dst_full_n",
        "in_val in_valid in_ready out_val out_valid out_ready",
        "s_dat s_vld s_rdy m_dat m_vld m_rdy",
        "k_data k_valid k_ready q_data q_valid q_ready",
    ],
)
def test_valid_and_ready_by_their_usual_names(names, tmp_path):
    ports = "<clk <rst <{}/16 <{} >{} >{}/16 >{} <{} >debug_count/32 >busy".format(*names.split())
    lines = found(tmp_path, ports)
    assert lines["input"] == "{} (16 bits), valid {}, ready {}".format(*names.split()[:3])
    assert lines["output"] == "{} (16 bits), valid {}, ready {}".format(*names.split()[3:])
    assert lines["not checked"] == "debug_count, busy"


@pytest.mark.parametrize(
    "names",
    [
        "data_in valid_in conv_out valid_out_conv",
        "pix_i de_i pix_o de_o",
        "din in_en dout out_en",
        "feature en result done",
        "wr_data wr_en rd_data rd_valid",
        "in_pixel in_dv out_pixel out_dv",
    ],
)
def test_valid_alone(names, tmp_path):
    lines = found(tmp_path, "<clk <rst <{}/16 <{} >{}/16 >{} >out_row/5".format(*names.split()))
    assert lines["input"] == "{} (16 bits), valid {}".format(*names.split()[:2])
    assert lines["output"] == "{} (16 bits), valid {}".format(*names.split()[2:])


@pytest.mark.parametrize(
    ("clock", "reset", "level"),
    [
        ("aclk", "aresetn", "low"),
        ("ap_clk", "ap_rst_n", "low"),
        ("ap_clk", "ap_rst", "high"),
        ("clk_i", "rst_ni", "low"),
        ("i_Clk", "i_Rst_L", "low"),
        ("CLOCK_50", "nRST", "low"),
        ("clock", "reset", "high"),
        ("sys_clk", "sys_rstn", "low"),
        ("iCLK", "iRST_N", "low"),
        ("HCLK", "HRESETn", "low"),
        ("clk100", "srst", "high"),
        ("clk_in", "rst_in", "high"),
    ],
)
def test_clock_and_reset(clock, reset, level, tmp_path):
    lines = found(tmp_path, f"<{clock} <{reset} <d/16 <valid >q/16 >q_valid")
    assert (lines["clock"], lines["reset"]) == (clock, f"{reset}, active {level}")


@pytest.mark.parametrize(
    "body",
    [
        "always @(posedge clk or negedge reset) begin end",
        "reg r; always @(posedge clk) if (!reset) r <= 0; else r <= 1;",
    ],
)
def test_the_code_shows_that_a_plain_reset_is_active_low(body, tmp_path):
    assert (
        found(tmp_path, "<clk <reset <d/16 <valid >q/16 >q_valid", body=body)["reset"] == "reset, active low"
    )


def test_the_side_channels_and_control_of_vitis_hls(tmp_path):
    stream = (
        "{0}{2}_TDATA/16 {0}{2}_TVALID {1}{2}_TREADY {0}{2}_TKEEP/2 {0}{2}_TSTRB/2 {0}{2}_TUSER "
        "{0}{2}_TLAST {0}{2}_TID {0}{2}_TDEST"
    )
    control = "<ap_clk <ap_rst_n <ap_start >ap_done >ap_idle >ap_ready <ap_continue"
    lines = found(tmp_path, f"{control} {stream.format('<', '>', 'a')} {stream.format('>', '<', 'b')}")
    assert lines["start"] == "ap_start, held until ap_ready"
    assert lines["input"].endswith("last a_TLAST, first a_TUSER, keep a_TKEEP")
    assert lines["tied"] == "ap_continue=1, a_TSTRB=all ones, a_TID=0, a_TDEST=0"


@pytest.mark.parametrize(
    ("ports", "source", "sink"),
    [
        ("<x/192 >y/192", "x (192 bits), no valid", "y (192 bits), valid done"),
        (
            ">img_addr/5 <img_data/8 >img_rd >res_addr/5 >res_data/8 >res_we",
            "img_data (8 bits), a memory with img_addr, img_rd, read in 1 clock",
            "res_data (8 bits), a memory with res_addr, res_we",
        ),
        (
            ">raddr/5 <rdata/8 >ren >waddr/5 >wdata/8 >wen",
            "rdata (8 bits), a memory with raddr, ren, read in 1 clock",
            "wdata (8 bits), a memory with waddr, wen",
        ),
        (
            ">addr/5 <data_in/8 >data_out/8 >valid_out",
            "data_in (8 bits), a memory with addr, read in 1 clock",
            "data_out (8 bits), valid valid_out",
        ),
        (
            "<wr_en <wr_addr/5 <wr_data/8 <rd_addr/5 >rd_data/8",
            "wr_data (8 bits), valid wr_en, address wr_addr",
            "rd_data (8 bits), at rd_addr after done, read in 1 clock",
        ),
        (
            ">in_addr/5 >in_en <in_q/8 >out_addr/5 >out_en >out_we >out_d/8",
            "in_q (8 bits), a memory with in_addr, in_en, read in 1 clock",
            "out_d (8 bits), a memory with out_addr, out_we",
        ),
    ],
)
def test_start_and_done(ports, source, sink, tmp_path):
    lines = found(tmp_path, f"<clk <rst <start >done >busy {ports}")
    assert (lines["start"], lines["input"], lines["output"]) == ("start, given when !busy", source, sink)


def test_numbered_or_coloured_ports_are_lanes(tmp_path):
    lines = found(
        tmp_path, "<clk <in_b/8 <in_g/8 <in_r/8 <in_valid >o10/8 >o9/8 >o8/8 >o_valid", shape=(3, 2, 2)
    )
    assert lines["input"].startswith("in_r, in_g, in_b (24 bits)")
    assert lines["output"].startswith("o8, o9, o10 (24 bits)")


@pytest.mark.parametrize(
    ("shape", "type", "bits", "packing"),
    [
        ((3, 4, 4), "int8", 24, "16 beats of 3 x 8"),
        ((3, 4, 4), "int8", 32, "16 beats of 3 x 8"),
        ((3, 4, 4), "int8", 8, "48 beats of 1 x 8"),
        ((3, 4, 4), "int8", 48, "8 beats of 6 x 8"),
        ((3, 4, 4), "int12", 40, "16 beats of 3 x 12"),
        ((3, 4, 4), "int12", 48, "16 beats of 3 x 16"),
        ((3, 4, 4), "int12", 16, "48 beats of 1 x 16"),
        ((8, 2, 2), "int8", 32, "8 beats of 4 x 8"),
        ((10,), "int8", 80, "1 beat of 10 x 8"),
    ],
)
def test_the_width_of_a_port_gives_its_packing(shape, type, bits, packing, tmp_path):
    design = design_of(tmp_path, f"<clk <d/{bits} <valid >q/{bits} >q_valid", shape=shape, type=type)
    assert all(link.packing.description.startswith(packing) for link in design.links)


def test_settings_override_every_name(tmp_path):
    lines = found(
        tmp_path,
        "<tick <init <a/16 <b >c >d/16 >e <f <mode/2 >data/16 >valid",
        clock="tick",
        reset="!init",
        tie={"mo*": 2},
        input={"data": "a", "valid": "b", "ready": "!c"},
        output={"data": "d", "valid": "e", "ready": "f"},
    )
    assert lines == {
        "clock": "tick",
        "reset": "init, active low",
        "input": "a (16 bits), valid b, ready !c",
        "output": "d (16 bits), valid e, ready f",
        "tied": "mode=2",
        "not checked": "data, valid",
    }


STREAMS = "<clk <rst <in_data/16 <in_valid >out_data/16 >out_valid"


@pytest.mark.parametrize(
    ("ports", "settings", "message"),
    [
        (f"{STREAMS} <shift/4", {}, "what to drive on this input of top: shift"),
        (f"{STREAMS} <last_layer <user_mode/2", {}, "these inputs of top: last_layer, user_mode"),
        (f"{STREAMS} <enable", {}, "--tie enable=1"),
        (f"{STREAMS} <w_data/8 <w_valid", {}, "w_data, w_valid.*--load w_data=weights"),
        (f"{STREAMS} <weights/72", {}, "--load weights=weights"),
        (f"{STREAMS} <cfg_we <cfg_addr/4 <cfg_wdata/32", {}, "cfg_we, cfg_addr, cfg_wdata.*--write"),
        (f"{STREAMS} <b_data/16 <b_valid", {}, "b_data"),
        (f"{STREAMS} <s_axi_awvalid <s_axi_awaddr/4", {}, "--write 0x00=0x81"),
        (f"{STREAMS} >m_axi_awvalid <m_axi_awready", {}, "is a master on the AXI bus"),
        (STREAMS.replace("clk", "tick"), {}, "cannot find the clock.*--clock"),
        (STREAMS.replace("/16 >out_valid", "/8"), {}, "cannot find the valid signal of out_data"),
        (STREAMS.replace("in_data/16", "in_data/6"), {}, "in_data has 6 bits"),
        (STREAMS, {"tie": {"rst": 2}}, "2 does not fit the 1 bits of rst"),
        (STREAMS, {"input": {"valid": "in_vallid"}}, "Did you mean in_valid"),
        (STREAMS, {"input": {"valid": "out_valid"}}, "must be an input"),
        (STREAMS, {"input": {"lane": "msb"}}, "input.lane is not a setting"),
        (STREAMS, {"skip": ["stalls"]}, "must be one of gaps"),
        (STREAMS, {"parameters": {"W": 3}}, "no parameter W"),
        (STREAMS, {"top": "Top"}, "Did you mean top"),
    ],
)
def test_what_is_not_understood_is_an_error(ports, settings, message, tmp_path):
    with pytest.raises(Macc9Error, match=message):
        design_of(tmp_path, ports, **settings)
