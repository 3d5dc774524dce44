import subprocess

import numpy as np
import pytest

from macc9.golden import DumpOptions, run
from macc9.golden.dumps import read_dump
from macc9.golden.preparation import ModelChoice
from support.command import macc9

CFG = "[net]\nwidth=4\nheight=3\nchannels=2\n[convolutional]\nfilters=3\nsize=3\npad=1\nactivation=linear\n"
FORMAT = "ap_fixed<12,5>"
HEADER = """$timescale 100ps $end
$scope module tb $end
$var wire 1 c aclk $end
$var wire 1 n aresetn $end
$scope module dut $end
$var wire 1 c aclk $end
$var wire 1 n aresetn $end
$var wire 1 a s_axis_tvalid $end
$var wire 1 b s_axis_tready $end
$var wire 1 v m_axis_tvalid $end
$var wire 1 r m_axis_tready $end
$var wire 36 d m_axis_tdata [35:0] $end
$upscope $end
$upscope $end
$enddefinitions $end
#0
0c
1n
xv
xr
bx d
"""


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    folder = tmp_path_factory.mktemp("waveform")
    (folder / "net.cfg").write_text(CFG)
    np.save(folder / "x.npy", np.random.default_rng(0).uniform(-2, 2, (2, 3, 4)).astype(np.float32))
    choice = ModelChoice(folder / "net.cfg", weights_seed=1, data_format=FORMAT)
    network, inputs = choice.load([folder / "x.npy"])
    codes = network.layers[0].encode(run(network, inputs)["layer_00"])
    pixels = codes.transpose(1, 2, 0).reshape(-1, 3).tolist()
    words = ["".join(f"{value % 4096:012b}" for value in reversed(pixel)) for pixel in pixels]
    return folder, network, words


def stalled(words):
    """Each clock's (valid, ready, data): a gap, a wait for ready, and then the transfer."""
    return [clock for word in words for clock in (("0", "1", "x"), ("1", "0", word), ("1", "1", word))]


def vcd(clocks, resets=()):
    """Signals change at the rising edge, as those of registers do. Clock n is sampled at 10 * (n + 2) ns."""
    steps = [
        f"#{100 * n + 100}\n1c\n{valid}v\n{ready}r\nb{data} "
        f"d\n{int(n not in resets)}n\n#{100 * n + 150}\n0c\n"
        for n, (valid, ready, data) in enumerate([*clocks, ("0", "0", "0")])
    ]
    return HEADER + "".join(steps)


def check(case, text, *flags, name="run.vcd"):
    folder = case[0]
    if text is not None:
        (folder / name).write_bytes(text.encode())
    model = (folder / "net.cfg", "--random-weights", 1, "--format", FORMAT, "-i", folder / "x.npy")
    return macc9("check", *model, "--dump", folder / name, *flags)


@pytest.mark.parametrize(
    "flags",
    [
        ["--signal", "m_axis_tdata"],
        ["--signal", "/tb/dut/M_AXIS_TDATA[35:0]"],
        [
            "--signal",
            "dut.m_axis_tdata",
            "--clock",
            "tb.aclk",
            "--valid",
            "m_axis_tvalid",
            "--ready",
            "m_axis_tready",
        ],
    ],
)
def test_only_transfers_are_taken(case, flags):
    outcome = check(case, vcd(stalled(case[2])), *flags)
    assert outcome.status == 0, outcome
    assert "Took 12 transfers" in outcome.stderr and "m_axis_tvalid and m_axis_tready high" in outcome.stderr


def test_line_ends_and_the_name_of_the_file_do_not_matter(case):
    text = vcd(stalled(case[2])).replace("\n", "\r\n")
    assert check(case, text, "--signal", "m_axis_tdata", name="dump.out").status == 0


def test_a_mismatch_has_the_time_of_the_earliest_wrong_transfer(case):
    words = list(case[2])
    for beat, bit in ((4, 0), (9, 35)):  # Channel 2 of an early pixel, and channel 0 of a late one.
        words[beat] = words[beat][:bit] + "10"[int(words[beat][bit])] + words[beat][bit + 1 :]
    outcome = check(case, vcd(stalled(words)), "--signal", "m_axis_tdata", "--json")
    first = outcome.json["first_mismatch"]
    assert (outcome.status, first["time"], first["clock"]) == (1, "160 ns", 16)
    assert "The first wrong transfer is number 4 (from 0), at 160 ns, on clock 16." in first["diagnosis"]


@pytest.mark.parametrize("unknown", ["x", "z", "u"])
def test_an_unknown_bit_never_passes(case, unknown):
    words = list(case[2])
    words[3] = words[3][::-1].replace("0", unknown, 1)[::-1]
    outcome = check(case, vcd(stalled(words)), "--signal", "m_axis_tdata")
    assert outcome.status == 1 and "number 3 " in outcome.stdout


@pytest.mark.parametrize("levels", [("x", "1"), ("1", "x")])
def test_an_unknown_handshake_never_passes(case, levels):
    clocks = stalled(case[2])
    clocks[8] = (*levels, clocks[8][2])
    assert check(case, vcd(clocks), "--signal", "m_axis_tdata").status == 1


@pytest.mark.parametrize(
    ("count", "words"), [(11, "The last transfer is number 10"), (13, "first extra transfer is number 12")]
)
def test_a_lost_or_extra_transfer_never_passes(case, count, words):
    outcome = check(case, vcd(stalled((case[2] * 2)[:count])), "--signal", "m_axis_tdata")
    assert outcome.status == 1 and words in outcome.stdout


@pytest.mark.parametrize("flags", [("--reset", "aresetn"), ("--time", "0.17us:"), ("--time", "170..600")])
def test_a_reset_or_a_time_leaves_out_what_came_before(case, flags):
    text = vcd(stalled(case[2][5:10] + case[2]), resets=[15])
    assert check(case, text, "--signal", "m_axis_tdata").status == 1
    assert check(case, text, "--signal", "m_axis_tdata", *flags).status == 0


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ((), "name its data with --signal NAME. Some of its signals are: tb.dut.m_axis_tdata"),
        (("--signal", "m_axis_data"), "Did you mean tb.dut.m_axis_tdata"),
        (("--signal", "m_axis_tdata", "--valid", "m_axis_tdata"), "must be one bit wide"),
        (("--signal", "m_axis_tdata", "--valid", "s_axis_tvalid"), "has no transfer"),
        (("--signal", "m_axis_tdata", "--time", "soon"), "FROM:TO"),
    ],
)
def test_a_wrong_flag_is_explained(case, flags, words):
    outcome = check(case, vcd(stalled(case[2])), *flags)
    assert outcome.status == 2 and words in outcome.stderr, outcome


def test_a_ready_that_may_belong_to_another_stream_is_not_guessed(case):
    text = vcd(stalled(case[2]))
    for old, new in {
        "m_axis_tdata": "data_o",
        "m_axis_tvalid": "valid_o",
        "m_axis_tready": "ready_i",
        "s_axis_tready": "ready_o",
    }.items():
        text = text.replace(old, new)
    outcome = check(case, text, "--signal", "data_o")
    assert outcome.status == 2 and "Beside it are: ready_o, ready_i" in outcome.stderr
    assert check(case, text, "--signal", "data_o", "--ready", "ready_i").status == 0


@pytest.mark.parametrize("length", [0, 30, 200])
def test_a_broken_file_is_refused(case, length):
    outcome = check(case, vcd(stalled(case[2]))[:length], "--signal", "m_axis_tdata")
    assert outcome.status == 2 and "run.vcd" in outcome.stderr


@pytest.mark.parametrize("form", ["vcd", "fst"])
def test_a_real_simulators_file_with_a_signal_for_each_channel(case, tmp_path, form):
    _, network, words = case
    (tmp_path / "words.txt").write_text("\n".join(words))
    (tmp_path / "tb.v").write_text(f"""`timescale 1ns/1ps
        module tb;
          reg clk = 0, out_valid = 0;
          reg [11:0] out_0, out_1, out_2;
          reg [35:0] words [0:11];
          integer n = 0;
          always #5 clk = !clk;
          initial begin $readmemb("words.txt", words); $dumpfile("run.{form}"); $dumpvars; #300 $finish; end
          always @(posedge clk) begin
            out_valid <= n % 2 && n < 24;
            {{out_2, out_1, out_0}} <= n % 2 ? words[n / 2] : 36'bx;
            n <= n + 1;
          end
        endmodule""")
    subprocess.run(["iverilog", "-o", "tb", "tb.v"], cwd=tmp_path, check=True)
    subprocess.run(["vvp", "tb", f"-{form}"], cwd=tmp_path, check=True, capture_output=True)
    path = tmp_path / f"run.{form}"
    assert check(case, None, "--signal", "out_0,out_1,out_2", name=path).status == 0
    times = (
        read_dump(path, network, DumpOptions(signal="out_0,out_1,out_2")).layers["layer_00"].contents.times
    )
    assert (times.describe(0), times.describe(11)) == ("25 ns", "245 ns")


def test_a_beat_that_does_not_wait_for_ready_is_named(case):
    clocks = stalled(case[2])
    del clocks[8:10]
    outcome = check(case, vcd(clocks), "--signal", "m_axis_tdata")
    assert outcome.status == 1
    assert "The handshake is broken at 90 ns: the data changes while m_axis_tready is low" in outcome.stdout
    assert "Cause: stream" in outcome.stdout
