import json
from dataclasses import replace
from itertools import pairwise

import pytest

from macc9.golden import Macc9Error, load
from macc9.golden.quantization import Settings, outline
from macc9.hw.compiler import choose_accelerator, compile_network
from macc9.hw.driver import write_program
from macc9.hw.spec import PRESETS
from support.accelerators import ONE_BUS, TWO_BUSES, beats, small_network
from support.cases import write_cfg

ECP5 = PRESETS["ecp5-85f"].config


def in_int8(cfg):
    return outline(load(cfg), Settings(format="int8"))


@pytest.mark.parametrize("config", [ONE_BUS, TWO_BUSES])
def test_each_layer_writes_its_own_buffer_exactly_once(config):
    program = compile_network(small_network()[0], config)
    (run,) = program.runs
    owned = []
    for step in (step for step in run.steps if step.home is None):
        offset, size, _ = program.buffers[step.layer.name]
        written = [
            beat for one in run.descriptors if one.layer == step.layer.index for beat in beats(one.output)
        ]
        assert sorted(written) == list(range(offset // 8, (offset + size) // 8))
        owned += [offset, offset + size]
    assert all(low <= high for low, high in pairwise([program.writable, *owned, program.size]))


def test_yolov3_tiny_is_one_run_with_only_the_heads_on_the_host(shared):
    program = compile_network(in_int8(shared / "darknet/cfgs/yolov3-tiny.cfg"), ECP5)
    assert len(program.runs) == 1
    assert [step.layer.kind for step in program.steps if not step.placement.in_rtl] == ["yolo", "yolo"]


def test_builds_that_cannot_share_an_image_have_different_signatures():
    changes = [{}, {"pes": 4}, {"tile": 128}, {"line": 512}, {"pes": 4, "lanes": 2}]
    configs = [replace(ONE_BUS, engine=replace(ONE_BUS.engine, **change)) for change in changes]
    assert len({config.signature for config in configs}) == len(changes)
    assert replace(ONE_BUS, buses=2).signature == ONE_BUS.signature


@pytest.mark.parametrize(
    ("layers", "shape", "message"),
    [
        ("[avgpool]", (3, 8, 8), "expected a layer that runs on the accelerator, found none"),
        ("[conv] filters=4 size=3", (1, 8, 5000), "layer 0 is too large for the engine"),
        ("[conv] filters=500 size=1 " * 5, (1, 1000, 1000), "expected a memory image under 2 GiB"),
    ],
)
def test_what_cannot_be_compiled_is_refused(tmp_path, layers, shape, message):
    with pytest.raises(Macc9Error, match=message):
        compile_network(
            in_int8(write_cfg(tmp_path, layers, shape)), replace(ECP5, engine=replace(ECP5.engine, pes=128))
        )


def test_without_a_preset_the_lines_grow_to_fit(tmp_path):
    network = load(write_cfg(tmp_path, "[conv] filters=4 size=3", (1, 8, 5000)))
    assert choose_accelerator(network).engine.line == 16384
    with pytest.raises(Macc9Error, match="expected a model in int8 for preset ecp5-85f, found float32"):
        choose_accelerator(network, "ecp5-85f")


def test_an_image_needs_weights(tmp_path):
    network = load(write_cfg(tmp_path, "[conv] filters=4 size=3"))
    with pytest.raises(Macc9Error, match="expected a weights file"):
        compile_network(network, choose_accelerator(network)).image()


def test_a_layer_name_stays_text_in_the_header(tmp_path):
    network, _ = small_network("[conv] filters=2 size=1")
    name = '*/ "??/\né'
    network = replace(network, layers=(replace(network.layers[0], name=name),))
    write_program(compile_network(network, ONE_BUS), tmp_path)
    assert r'"\052\057 \042\077\077\057\012\303\251"' in (tmp_path / "macc9_network.h").read_text()
    tensors = json.loads((tmp_path / "macc9_image.json").read_text())["tensors"]
    assert [(one["name"], one["role"]) for one in tensors] == [("input", "input"), (name, "output")]
