import pytest

from macc9.sim.accelerator import accelerator_verilog
from support.accelerators import ONE_BUS, TWO_BUSES, bare_core, run_scenarios


def test_every_scenario_against_cocotbext_axi(tmp_path):
    run_scenarios(bare_core(accelerator_verilog(ONE_BUS)), ONE_BUS, tmp_path)


@pytest.mark.slow
def test_the_scenarios_that_a_second_bus_changes(tmp_path):
    scenarios = "stalls_on_every_channel|interleaved_reads|error_response|aborts|resets_in_mid_run"
    run_scenarios(bare_core(accelerator_verilog(TWO_BUSES)), TWO_BUSES, tmp_path, only=scenarios)
