import json
from dataclasses import replace

import pytest

from macc9.hw.compiler import choose_accelerator, compile_network
from macc9.hw.driver import write_program
from macc9.hw.spec.descriptor import Kind
from support.accelerators import FUSING, GROUPS, ONE_BUS, beats, random_layers, small_network

CONV = "[conv] filters=4 size=3 pad=1 activation=leaky "
POOL = "[maxpool] size=2 stride=2 "
BRANCHES = f"{CONV * 3} [route] layers=0 {CONV} [shortcut] from=2 activation=linear"


def fused(network, config=FUSING, **options):
    program = compile_network(network, config, fuse=True, **options)
    return {first.index: last.index for first, last in program.fused_layers.items()}


@pytest.mark.parametrize(
    ("layers", "side", "expected"),
    [
        (CONV + POOL, 8, {0: 1}),
        (CONV + POOL + "padding=0", 9, {0: 1}),
        (CONV + POOL, 9, {}),
        (CONV + "[maxpool] size=2 stride=1", 8, {}),
        (CONV + "[maxpool] size=3 stride=2", 8, {}),
        (CONV + POOL + "[route] layers=0", 8, {}),
        (CONV + POOL + POOL, 8, {0: 1}),
        (CONV + POOL, 100, {}),
    ],
)
def test_a_pool_fuses_only_if_it_halves_a_map_that_nothing_else_reads(layers, side, expected):
    assert fused(small_network(layers, (2, side, side))[0]) == expected


def test_a_declared_output_a_layer_of_the_host_and_a_core_without_the_pool_keep_the_layers_apart():
    network, _ = small_network(CONV + POOL)
    assert fused(replace(network, output_names=("layer_00", "layer_01"))) == {}
    assert fused(network, chosen={"layer_00"}) == fused(network, chosen={"layer_01"}) == {}
    assert fused(network, ONE_BUS) == {}


@pytest.mark.parametrize(
    ("layers", "fuse", "has_pool"),
    [(CONV + POOL, True, True), (CONV + POOL, False, False), (CONV, True, False)],
)
def test_a_build_has_the_pool_only_if_it_is_used(layers, fuse, has_pool):
    assert choose_accelerator(small_network(layers)[0], "ecp5-85f", fuse=fuse).engine.output_pool is has_pool


def test_only_a_tensor_that_is_joined_twice_is_copied(tmp_path):
    program = compile_network(small_network(GROUPS, (3, 22, 28))[0], FUSING, fuse=True)
    (run,) = program.runs
    copied = [(one.layer, one.input.start) for one in run.descriptors if one.kind == Kind.COPY]
    assert copied == [(7, program.buffers["layer_04"].offset // 8)]
    write_program(program, tmp_path)
    names = {one["name"] for one in json.loads((tmp_path / "macc9_image.json").read_text())["tensors"]}
    assert set(program.network.tensors) - names == {"layer_00", "layer_08"}


@pytest.mark.parametrize(("fuse", "order"), [(False, [0, 1, 2, 4, 5]), (True, [0, 1, 4, 2, 5])])
def test_another_branch_runs_while_a_layer_would_wait(fuse, order):
    (run,) = compile_network(small_network(BRANCHES)[0], FUSING, fuse=fuse).runs
    assert list(dict.fromkeys(job.layer for job in run.descriptors)) == order


@pytest.mark.parametrize(
    "case", [*map(random_layers, range(12)), (BRANCHES, (2, 10, 14)), (GROUPS, (3, 22, 28))], ids=range(14)
)
def test_a_job_starts_only_when_all_that_it_reads_is_in_memory(case):
    program = compile_network(small_network(*case)[0], FUSING, fuse=True)
    (run,), writers, finished = program.runs, {}, 0
    for number, job in enumerate(run.descriptors):
        if job.kind != Kind.ENGINE or run.descriptors[max(number - 1, 0)].kind != Kind.ENGINE:
            finished = number
        elif job.barrier:
            finished = max(finished, number - job.slack)
        read = [beat for beat in beats(job.input) + beats(job.weights) if 8 * beat >= program.writable]
        assert all(writers[beat] < finished for beat in read)
        assert not writers.keys() & beats(job.output)
        writers |= dict.fromkeys(beats(job.output), number)
