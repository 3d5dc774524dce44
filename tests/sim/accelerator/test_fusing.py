"""Layers in groups: pools on the way out, concatenations in place, and layers that overlap."""

from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from macc9.golden.layers import Route
from macc9.golden.layers.reshaping import Reshape
from macc9.golden.layers.selecting import Take
from macc9.golden.network import NetworkBuilder
from macc9.golden.network.running import with_batch
from macc9.hw.compiler import Program, compile_network, predict
from macc9.sim import network as simulating
from macc9.sim.accelerator import accelerator_verilog
from support.accelerators import (
    FUSING,
    GROUPS,
    ONE_BUS,
    bare_core,
    check,
    random_layers,
    run_scenarios,
    small_bench,
    small_network,
)
from support.cases import write_cfg
from support.command import macc9

SHAPE = (3, 22, 28)


@pytest.mark.parametrize("stall", [0, 0.6])
def test_fused_layers_give_the_golden_bits(stall):
    run = check(small_bench(FUSING), *small_network(GROUPS, SHAPE), fuse=True, stall=stall)
    assert [name for name in run.layer_cycles if name not in run.outputs] == ["layer_00", "layer_08"]


@pytest.mark.parametrize("seed", range(8))
def test_random_networks_are_exact_and_predicted_at_any_memory_rate(seed):
    (network, x), fuse, rate = (
        small_network(*random_layers(seed)),
        seed % 3 > 0,
        [None, 1600, 800, 240][seed % 4],
    )
    run = check(small_bench(FUSING), network, x, fuse=fuse, rate=rate and rate / 800)
    prediction = predict(network, FUSING, fuse=fuse, memory_rate=rate)
    assert prediction.cycles == pytest.approx(run.cycles, rel=0.03)
    if rate:
        moved = sum(cost.read_bytes + cost.written_bytes for cost in prediction.layers)
        assert moved / (run.cycles / 100e6) <= rate * 1e6


def test_layers_overlap_under_cocotbext_axi(tmp_path):
    (run,) = compile_network(small_network()[0], ONE_BUS, fuse=True).runs
    assert any(job.slack for job in run.descriptors)
    core = bare_core(accelerator_verilog(ONE_BUS))
    run_scenarios(core, ONE_BUS, tmp_path, only="slow_writes|stalls_on_every_channel", fuse=True)


def test_a_concatenation_takes_layers_of_the_host_and_of_earlier_runs_for_each_image():
    network, x = small_network(
        "[conv] filters=4 size=3 pad=1 activation=leaky [conv] filters=2 size=1 activation=leaky "
        "[maxpool] size=3 stride=1 [route] layers=0,2,1 [conv] filters=2 size=1 activation=linear"
    )
    images = np.concatenate([x, np.flip(x)])
    network = with_batch(network, images)
    run = check(small_bench(FUSING), network, images, fuse=True, chosen=network.tensors.keys() - {"layer_02"})
    assert run.placements["layer_03"].reason == "joined in place, except for 1 of its 3 inputs"


@pytest.mark.parametrize("fuse", [False, True])
def test_slices_and_reshapes_run_on_the_core(fuse):
    network, x = small_network("[conv] filters=5 size=3 pad=1 activation=leaky", (2, 11, 14))
    (first,), builder = network.layers, NetworkBuilder(network.inputs)
    builder.add(first.name, first.operation, first.inputs, encoding=first.encoding)
    for name, operation, inputs in [
        ("even", Take((2, 3), (np.arange(0, 10, 2), np.arange(0, 14, 2))), [first.name]),
        ("odd", Take((2, 3), (np.arange(1, 11, 2), np.arange(1, 14, 2))), [first.name]),
        ("corner", Take((3, 2), (np.arange(7, 14), np.arange(6, 11))), [first.name]),
        ("joined", Route(), ["even", "odd", "corner"]),
        ("some", Take((1,), (np.arange(3, 12),)), ["joined"]),
        ("flat", Reshape((-1,), 2, 4), ["some"]),
        ("mirrored", Take((3,), (np.arange(7)[::-1],)), ["some"]),
        ("mixed", Reshape((-1,), 1, 4), ["some"]),
    ]:
        builder.add(name, operation, inputs, encoding=first.encoding)
    run = check(small_bench(FUSING), replace(network, layers=tuple(builder.layers)), x, fuse=fuse)
    assert [name for name, at in run.placements.items() if not at.in_rtl] == ["mirrored", "mixed"]


@pytest.fixture
def arguments(tmp_path, monkeypatch):
    """Those that name the model. The commands get the small build, which other tests share."""
    monkeypatch.setattr(simulating, "choose_accelerator", lambda *_, **__: FUSING)
    monkeypatch.setattr(simulating, "build_accelerator", lambda config, _: small_bench(config))
    np.save(tmp_path / "x.npy", np.random.default_rng(1).standard_normal(SHAPE, np.float32))
    return (
        write_cfg(tmp_path, GROUPS, SHAPE),
        "--random-weights",
        1,
        "--format",
        "int8",
        "-i",
        tmp_path / "x.npy",
    )


def test_every_report_names_the_layers_that_were_not_written(arguments, tmp_path):
    dump, page, junit = (tmp_path / name for name in ("out.npz", "report.html", "junit.xml"))
    outcome = macc9("sim", *arguments, "--fuse", "-o", dump, "--report", page, "--junit", junit, "--json")
    report, sentence = outcome.json, "Checked only through a fused result: layers 0, 8."
    assert (outcome.status, report["rtl_layers"], report["host_layers"]) == (0, list(range(13)), [])
    assert report["fused_layers"] == [{"layer": 0, "checked_through": 1}, {"layer": 8, "checked_through": 9}]
    assert report["verdict"].endswith(f"in 11 layers of 13 match exactly. {sentence}")
    assert sentence in page.read_text()
    skipped = [each.get("message") for each in ElementTree.parse(junit).iter("skipped")]
    assert skipped == [f"It was checked only through layer {last}." for last in (1, 9)]
    checked = macc9("check", *arguments, "--dump", dump, "--json")
    assert (checked.status, checked.json["not_compared"]["layers"]) == (0, [0, 8])


def test_a_fault_is_blamed_on_its_group(arguments, monkeypatch):
    def with_a_wrong_weight(program, image=Program.image):
        memory = image(program)
        memory[program.weights["layer_08"]] ^= 0x40
        return memory

    monkeypatch.setattr(Program, "image", with_a_wrong_weight)
    outcome = macc9("sim", *arguments, "--fuse")
    assert outcome.status == 1
    assert "The first fault shows in the fused layers 8, 9" in outcome.stdout.splitlines()[-1]
    assert "The fault is in layer 8 (convolutional)" in outcome.stdout
