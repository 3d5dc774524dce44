import numpy as np
import pytest
from amaranth.sim import Simulator

from macc9.golden.formats import parse_arithmetic
from macc9.golden.layers import MaxPool, Window
from macc9.hw.circuits.engine.quads import QuadPool
from macc9.hw.spec import EngineConfig

POOL = MaxPool(Window.square(2, 2))
ODD_FLOATS = np.float32([0.0, -0.0, np.nan, -np.inf, np.inf, -1, 1, -3e38])
# Filters, beats for each, and whether they are pooled.
JOBS = [(2, 4, 1), (3, 1, 0), (1, 8, 1), (1, 4, 1), (2, 3, 0), (3, 4, 1)]


def through_pool(config, beats, stall):
    """What leaves the unit for the ``beats`` of ``JOBS``, when each stream pauses for the share ``stall``."""
    pool, rng, found = QuadPool(config), np.random.default_rng(1), []

    def source(port, payloads):
        async def send(context):
            for payload in payloads:
                while rng.random() < stall:
                    await context.tick()
                context.set(port.payload, payload)
                context.set(port.valid, 1)
                await context.tick().until(port.ready)
                context.set(port.valid, 0)

        return send

    async def sink(context):
        for _ in range(10 * len(beats)):
            context.set(pool.o.ready, int(rng.random() >= stall))
            *_, moved, beat = await context.tick().sample(pool.o.valid & pool.o.ready, pool.o.payload)
            found.extend([beat] * moved)

    simulator = Simulator(pool)
    simulator.add_clock(1e-8)
    jobs = [dict(zip(("filters", "output_beats", "quads"), job, strict=True)) for job in JOBS]
    simulator.add_testbench(source(pool.jobs, jobs), background=True)
    simulator.add_testbench(source(pool.i, beats), background=True)
    simulator.add_testbench(sink)
    simulator.run()
    return found


@pytest.mark.parametrize("stall", [0, 0.5])
@pytest.mark.parametrize("format", ["int8", "int16", "float32"])
def test_it_keeps_the_largest_of_each_quad_and_passes_other_jobs(format, stall):
    config, rng = EngineConfig(parse_arithmetic(format), output_pool=True), np.random.default_rng(0)
    given, expected = [], []
    for filters, beats, quads in JOBS:
        values = rng.integers(0, 256, 8 * filters * beats, np.uint8).view(format)
        given.append(rng.choice(ODD_FLOATS, len(values)) if config.is_float else values)
        expected.append(POOL.reference(given[-1].reshape(1, -1, 2, 2)).ravel() if quads else given[-1])
    beats, wanted = (np.concatenate(each).view(np.uint64).tolist() for each in (given, expected))
    assert through_pool(config, beats, stall) == wanted
