"""Seeded random networks agree between plain NumPy, the tuned kernels and the RTL."""

import numpy as np
import pytest

from macc9.golden import Macc9Error, Settings, quantize
from macc9.golden.network import run_layers
from macc9.golden.network.running import forward, reference
from macc9.sim import layer_jobs, simulate
from support.cases import assert_same_bits, load_case, seeded_network


def random_layer(rng):
    activation = rng.choice(["leaky", "leaky", "relu", "linear", "relu6", "mish", "logistic"])
    weighted = f"batch_normalize={rng.integers(2)} activation={activation}"
    return rng.choice(
        [
            f"[conv] filters={rng.choice([1, 3, 6, 9, 18])} size={rng.choice([1, 3, 3, 5, 7])} pad=1 "
            f"stride={rng.choice([1, 1, 2])} groups={rng.choice([1, 1, 3])} {weighted}",
            f"[conv] filters={rng.integers(1, 20)} size={rng.integers(1, 4)} "
            f"padding={rng.integers(3)} {weighted}",
            f"[maxpool] size={rng.integers(2, 6)} stride={rng.integers(1, 3)}",
            f"[connected] output={rng.integers(1, 12)} {weighted}",
            "[route] layers=-1,-1",
            "[shortcut] from=-1",
            "[upsample]",
        ],
        p=[0.35, 0.2, 0.2, 0.07, 0.06, 0.06, 0.06],
    )


def random_network(folder, seed):
    rng = np.random.default_rng(seed)
    while True:
        shape = int(rng.choice([1, 3, 6, 10])), *map(int, rng.integers(1, 20, 2))
        layers = f"[conv] filters={rng.choice([1, 3, 9])} size=3 pad=1 activation=leaky "
        try:
            return seeded_network(folder, layers + " ".join(random_layer(rng) for _ in range(4)), shape, seed)
        except Macc9Error:
            continue


@pytest.mark.parametrize("format", ["float32", "int8"])
@pytest.mark.parametrize("seed", [*range(2), *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 8))])
def test_a_random_network(seed, format, tmp_path, monkeypatch):
    monkeypatch.setenv("MACC9_KERNELS", "always")
    network, image = random_network(tmp_path, seed)
    if format != "float32":
        network = quantize(network, Settings(format=format), [image])
    simulation = simulate(network, image, jobs=1)
    assert simulation.match
    assert {layer.index for layer in network.layers if network.macs(layer)} <= set(simulation.rtl_layers)
    ways = (run_layers(network, image, compute) for compute in (reference, forward, simulation.compute))
    for (_, plain), (_, tuned), (_, rtl) in zip(*ways, strict=True):
        assert_same_bits(tuned, plain)
        assert_same_bits(rtl, plain)


def test_a_layer_cut_into_pieces_gives_the_same_bits_and_cycles_on_any_cores(tmp_path, monkeypatch):
    monkeypatch.setattr(layer_jobs, "LEAST_PIECE_CYCLES", 1)
    network, image = seeded_network(tmp_path, "[conv] filters=19 size=3 pad=1 activation=leaky")
    alone, together = (simulate(network, image, jobs=jobs) for jobs in (1, 2))
    assert alone.match and together.match
    assert alone.cycles == together.cycles


def test_pieces_that_share_a_simulator_take_the_cycles_that_they_take_alone(tmp_path, monkeypatch):
    network, image = seeded_network(tmp_path, "[conv] filters=3 size=3 pad=1 [maxpool] size=2 stride=2")
    shared = simulate(network, image, jobs=1, stall=0.3)
    monkeypatch.setattr(layer_jobs, "_batches", lambda pieces, settings: [[piece] for piece in pieces])
    apart = simulate(network, image, jobs=1, stall=0.3)
    assert shared.match and len(shared.layer_cycles) == 2
    assert shared.layer_cycles == apart.layer_cycles


def test_binary_convolutions_run_in_rtl_between_steps_of_the_host():
    report = simulate(*load_case("xnor-mini"), jobs=1).to_json()
    assert report["match"]
    assert "binarisation" in report["host_steps"].values()
