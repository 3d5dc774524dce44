"""Three designs of different interface styles pass when right, and fail for each of 24 bugs."""

import pytest
import pywellen

from macc9.sim.verification import explaining, verifying
from support.rtl_designs import verify_with_bug

NAMES = ("axis_conv", "conv_pool", "dense")
BUGS = range(1, 25)


@pytest.mark.parametrize("simulator", ["icarus", pytest.param("verilator", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", NAMES)
def test_a_right_design_passes_and_every_corner_is_reached(name, simulator, tmp_path):
    found = verify_with_bug(name, 0, tmp_path, simulator=simulator)
    assert found, found
    assert found.never_reached == []
    reached = {goal.what: goal.count for goal in found.coverage}
    assert reached["accumulator bits"] == 19
    assert {"saturation upwards", "rounding ties above zero", "rounding ties below zero"} <= reached.keys()


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_every_bug_is_found_and_half_of_them_pass_one_plain_frame(name, tmp_path, monkeypatch):
    # Reducing takes most of the time, and has tests of its own below.
    monkeypatch.setattr(verifying, "reduce", lambda runner, case: case)
    monkeypatch.setattr(explaining, "advice", lambda runner, case: ())
    monkeypatch.setattr(explaining, "lacks_reset", lambda runner, case: False)
    found = {bug: verify_with_bug(name, bug, tmp_path) for bug in BUGS}
    assert [bug for bug in BUGS if found[bug].match] == []
    assert sum(one.tests[0].status == "passed" for one in found.values()) >= len(BUGS) / 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "bug", "kind", "words"),
    [
        ("axis_conv", 2, "value", "Cause: kernel-order, confirmed"),
        ("axis_conv", 7, "value", "This frame is right with --set input.lane_order=msb"),
        ("axis_conv", 8, "hang", "m_axis_tdata waits for m_axis_tvalid after 29 of 30 beats"),
        ("axis_conv", 9, "framing", "On beat 28 of m_axis_tdata, m_axis_tlast is 1, and should be 0"),
        (
            "axis_conv",
            13,
            "handshake",
            "Right without stalls. It fails when m_axis_tready is low for one clock",
        ),
        ("axis_conv", 15, "value", "Each frame is right by itself. Only the second frame fails"),
        ("axis_conv", 20, "hang", "m_axis_tready is low until the design shows valid"),
        ("conv_pool", 18, "value", "Right from power-up. It fails only after a reset in mid-frame"),
        ("conv_pool", 22, "value", "Only frame 17 of 17 fails"),
        ("conv_pool", 23, "value", "Right when frames are apart"),
        ("dense", 7, "unknown", "Address 2 of out_data was not written before done"),
        ("dense", 16, "hang", "done has stayed high since frame 1"),
        ("dense", 12, "value", "The input is: sums on rounding ties"),
    ],
)
def test_a_failure_is_reduced_and_stated(name, bug, kind, words, tmp_path):
    found = verify_with_bug(name, bug, tmp_path)
    assert found.failure.kind == kind and words in str(found), found


@pytest.mark.parametrize("simulator", ["icarus", pytest.param("verilator", marks=pytest.mark.slow)])
def test_the_waveform_shows_the_stated_clocks_and_the_case_repeats(simulator, tmp_path):
    failure = verify_with_bug("conv_pool", 17, tmp_path, simulator=simulator, output=tmp_path / "out").failure
    assert failure.condition.startswith("Right without stalls. It fails when pix_vld is low for one clock")
    signals = {one.name: one.signal for one in pywellen.Waveform(str(failure.waveform)).all_vars()}

    def before_edge(name, clock):
        return signals[name].value_at(clock * 10_000 - 1)

    gap = int(failure.condition.split()[-1].rstrip("."))
    assert [before_edge("pix_vld", gap + n) for n in (-1, 0, 1)] == [1, 0, 1]
    assert sum(before_edge("res_vld", clock) for clock in range(17, failure.clock)) == failure.beat
    assert before_edge("res_vld", failure.clock) == 1

    again = verify_with_bug("conv_pool", 17, tmp_path, simulator=simulator, replay=failure.case).failure
    assert (again.symptom, again.clock) == (failure.symptom, failure.clock)
    assert verify_with_bug("conv_pool", 0, tmp_path, simulator=simulator, replay=failure.case)
