from dataclasses import replace

import numpy as np
import pytest

from macc9.golden.network.running import with_batch
from macc9.hw.compiler import compile_network, predict
from macc9.hw.compiler.image import HEADER, RUN_ENTRY
from macc9.hw.spec.registers import ErrorCode, Register
from macc9.sim.accelerator import run_program
from macc9.sim.toolchain import SimulationError
from support.accelerators import FLOAT, ONE_BUS, TWO_BUSES, check, small_bench, small_network
from support.paths import DATA

BUILDS = [
    pytest.param(ONE_BUS, "int8", id="one bus"),
    pytest.param(TWO_BUSES, "int8", id="two buses"),
    pytest.param(FLOAT, "float32", id="float"),
]
WITH_HOST_LAYERS = """
[conv] filters=4 size=3 pad=1 activation=leaky
[maxpool] size=5 stride=1
[route] layers=-1,-2
[conv] filters=3 size=1 activation=logistic
[conv] filters=2 size=3 activation=linear
"""


@pytest.mark.parametrize("stall", [0, 0.6])
@pytest.mark.parametrize(("config", "format"), BUILDS)
def test_every_unit_gives_the_golden_bits(config, format, stall):
    run = check(small_bench(config), *small_network(format=format), stall=stall, base=0x1000_0FE8)
    assert all(placement.in_rtl for placement in run.placements.values())


@pytest.mark.parametrize(("config", "format"), BUILDS)
def test_the_prediction_is_within_three_percent(config, format):
    network, x = small_network(shape=(5, 36, 30), format=format)
    run, prediction = check(small_bench(config), network, x), predict(network, config)
    assert prediction.cycles == pytest.approx(run.cycles, rel=0.03)
    assert run.utilization * run.cycles == pytest.approx(prediction.utilization() * prediction.cycles)


def test_layers_of_the_host_split_a_network_into_runs_for_each_image():
    network, x = small_network(WITH_HOST_LAYERS)
    images = np.concatenate([x, np.flip(x)])
    network = with_batch(network, images)
    assert len(compile_network(network, ONE_BUS).runs) == 3
    run = check(small_bench(ONE_BUS), network, images)
    assert list(run.outputs) == ["layer_00", "layer_02", "layer_03", "layer_04"]


@pytest.mark.parametrize(
    ("shape", "stride"), [((1, 1, 1), 3), ((3, 5, 1), 2), ((2, 3, 8), 1), ((2, 1, 9), 16)]
)
def test_upsampling_at_the_edges_of_its_range(shape, stride):
    run = check(
        small_bench(ONE_BUS),
        *small_network(f"[conv] filters=3 size=1 activation=linear [upsample] stride={stride}", shape),
    )
    assert "layer_01" in run.outputs


def test_an_error_of_the_core_names_the_layer_and_the_cause():
    network, x = small_network()
    program = compile_network(network, ONE_BUS)
    too_small = replace(program, size=program.buffers["layer_05"].offset)
    with pytest.raises(SimulationError, match=f"layer 5, .*{ErrorCode.WRITE_RANGE.meaning}"):
        run_program(small_bench(ONE_BUS), too_small, x)


def test_an_image_of_version_1_still_runs():
    """The file is the whole memory after a run, with the last layer's 2 x 5 x 7 outputs at its end."""
    after = (DATA / "accelerator/version-1.bin").read_bytes()
    *_, size, writable, _ = HEADER.unpack_from(after)
    program, count = RUN_ENTRY.unpack_from(after, HEADER.size)
    memory = bytearray(after[:writable]).ljust(size, b"\0")
    settings = {"BASE": 0, "SIZE": size, "WRITABLE": writable, "PROGRAM": program, "COUNT": count}
    outcome = small_bench(ONE_BUS).run(
        memory, {Register[name]: value for name, value in settings.items()}, limit=10**5
    )
    assert (outcome.interrupted, outcome.error) == (True, ErrorCode.NONE)
    assert memory[-128:] == after[-128:]
