import pytest

from macc9.sim.accelerator import accelerator_verilog
from support.accelerators import ONE_BUS, TWO_BUSES, bare_core, run_scenarios


@pytest.mark.parametrize(
    "config", [ONE_BUS, pytest.param(TWO_BUSES, marks=pytest.mark.slow)], ids=["one", "two"]
)
def test_every_scenario_against_cocotbext_axi(config, tmp_path):
    run_scenarios(bare_core(accelerator_verilog(config)), config, tmp_path)
