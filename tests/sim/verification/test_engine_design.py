"""Our own engine goes through the same tests as a user's design."""

import pytest

from macc9.golden import Macc9Error, Settings, quantize
from macc9.sim import verify
from macc9.sim.toolchain import Simulator
from macc9.sim.verification.design import Reading
from macc9.sim.verification.designs.engine_design import engine_design
from macc9.sim.verification.part import Part
from macc9.sim.verification.verifying import Job, run_job
from support.cases import seeded_network
from support.engines import INT8


@pytest.fixture
def network(tmp_path):
    layers = "[convolutional] filters=3 size=3 pad=1 activation=leaky [maxpool] size=2 stride=2"
    network, x = seeded_network(tmp_path, layers, shape=(2, 4, 5))
    return quantize(network, Settings(format="int8"), [x])


@pytest.mark.parametrize("layer", ["0", "1"])
def test_the_engine_passes_every_test(network, layer):
    part = Part.of(network, layer)
    design = engine_design(part, Simulator(random_init=True, optimize=False), INT8)
    found = run_job(Job(part=part, readings=[Reading(design)]))
    assert found and {test.status for test in found.tests} == {"passed"}, found


def test_the_engine_is_the_top_when_no_rtl_is_given(network):
    with pytest.raises(Macc9Error, match="one layer at a time"):
        verify(network, top="engine")
