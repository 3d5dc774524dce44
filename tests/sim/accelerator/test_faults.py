"""The protocol scenarios can fail: each fault that is put into the core is caught by one of them."""

import pytest

from macc9.sim.toolchain import SimulationError
from support.accelerator_faults import FAULTS, faulty_verilog
from support.accelerators import ONE_BUS, bare_core, run_scenarios


@pytest.mark.slow
def test_every_fault_is_caught(tmp_path):
    core = bare_core(faulty_verilog(ONE_BUS, tmp_path))
    run_scenarios(core, ONE_BUS, tmp_path, only="|".join({fault.caught_by for fault in FAULTS}), FAULT="0")
    run_scenarios(core, ONE_BUS, tmp_path, only="slow_writes", fuse=True, FAULT="0")

    def survives(number, fault):
        try:
            run_scenarios(core, ONE_BUS, tmp_path, only=fault.caught_by, fuse=fault.fused, FAULT=str(number))
        except SimulationError as error:
            print(f"{fault.name}: {error}")
            return "without running a test" in str(error)
        return True

    assert [fault.name for number, fault in enumerate(FAULTS, 1) if survives(number, fault)] == []
