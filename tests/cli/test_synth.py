import importlib.util

import pytest

from macc9.golden import Macc9Error
from macc9.hw.synthesis import Report
from macc9.hw.synthesis.parts import PARTS
from support.command import macc9


@pytest.mark.slow
def test_a_pe_is_routed_at_over_100_mhz():
    report = macc9("synth", "--top", "pe", "--format", "int8", "--json").json
    assert (report["part"], report["dsps"], report["block_rams"], report["fits"]) == ("ecp5-85f", 9, 0, True)
    assert 0 < report["luts"] < 1000
    assert report["fmax_mhz"] > 100


@pytest.mark.slow
def test_the_zynq_preset_has_two_products_in_each_dsp(tmp_path):
    outcome = macc9("synth", "--top", "pe", "--preset", "zynq-7020", "-o", tmp_path)
    assert ["DSP48E1", "9", "220", "4%"] in [line.split() for line in outcome.stdout.splitlines()]
    assert "It fits the XC7Z020.\nNo clock" in outcome.stdout
    assert (tmp_path / "netlist.v").read_text().count("DSP48E1 #(") == 9


def test_memories_and_carry_chains_count_as_the_luts_that_they_take():
    zynq, ecp5 = PARTS["zynq-7020"], PARTS["ecp5-85f"]
    assert zynq.cost({"LUT3": 5, "RAM64M": 2, "FDRE": 7, "RAMB18E1": 3}) == (13, 7, 0, 1.5)
    assert ecp5.cost({"CCU2C": 2, "TRELLIS_DPR16X4": 1}).luts == 10
    assert [Report(ecp5, ecp5.cost({"MULT18X18D": count}), {}).fits for count in (156, 157)] == [True, False]
    with pytest.raises(Macc9Error, match="unknown cost on ecp5-85f: PLL"):
        ecp5.cost({"PLL": 1})


def test_an_unknown_part_is_refused():
    outcome = macc9("synth", "--part", "virtex")
    assert outcome.status == 2
    assert "expected ecp5-85f or zynq-7020, found 'virtex'" in outcome.stderr


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name, *rest: None if "yowasp" in name else find(name, *rest)
    )
    outcome = macc9("synth", "--top", "pe", "--format", "int8")
    assert outcome.status == 2
    assert "its synth extra" in outcome.stderr
