"""A build holds the units that its network needs, and no other."""

import numpy as np
import pytest

from macc9.golden import Macc9Error, Settings, load, quantize, save_quantized
from macc9.golden.geometry import Window
from macc9.golden.layers import MaxPool, Upsample
from macc9.golden.readers.tflite.scaling import in_float32, in_float64, twice
from macc9.hw.compiler import choose_accelerator, choose_config, compile_network
from macc9.hw.compiler.schedule import place_on_core
from macc9.hw.designs import choose_design
from macc9.hw.driver import write_program
from macc9.hw.spec import PRESETS
from support.accelerators import small_network
from support.cases import write_cfg
from support.chains import network_of
from support.command import macc9
from support.tflite_graphs import RandomGraph
from support.units import INT8, UINT8, average, convolution, table, tflite_sum

RNG = np.random.default_rng(0)
SHAPE = (1, 3, 6, 7)
NEEDS = {
    "wide-multiplier": (convolution(RNG, twice, 3, 3), INT8),
    "float-multiplier": (convolution(RNG, in_float32, 3, 3), INT8),
    "wide-multiplier,clamp": (convolution(RNG, twice, 3, 3, limits=(-9, 50)), INT8),
    "wide-multiplier,table": (convolution(RNG, twice, 3, 3, table(RNG, INT8, INT8)), INT8),
    "float-multiplier,unsigned": (convolution(RNG, in_float32, 3, 3, format=UINT8), UINT8),
    "large-pool,depthwise": (MaxPool(Window.square(5, 1, 2)), INT8),
    "average-pool,depthwise": (average(Window.square(3, 1, 1), SHAPE[2:]), INT8),
    "table-sum": (tflite_sum((0.1, 0.07, 0.13)), INT8, -1, -1),
    "plane-average": (average(None, SHAPE[2:]), INT8),
}


@pytest.mark.parametrize("units", NEEDS)
def test_a_layer_gets_its_own_units_and_is_declined_without_them(units):
    network = network_of(NEEDS[units][1], SHAPE, NEEDS[units])
    config = choose_accelerator(network, "ecp5-85f", units="auto")
    assert config.engine.unit_names == [*units.split(","), "keep-input"]
    assert [step.is_in_memory for step in place_on_core(network, config)] == [True]
    (plain,) = place_on_core(network, choose_accelerator(network, "ecp5-85f", units="none"))
    assert not plain.placement.in_rtl
    assert (
        f"needs the unit {units.split(',')[0]}" in plain.placement.reason or "uint8" in plain.placement.reason
    )


def test_every_unit_changes_the_signature():
    builds = [choose_accelerator(small_network()[0], "zynq-7020", units=units) for units in ("none", *NEEDS)]
    assert len({each.signature for each in builds}) == len(builds)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_network_that_needs_nothing_keeps_the_released_core(preset):
    assert choose_accelerator(small_network()[0], preset, units="auto") == PRESETS[preset].config


def test_a_darknet_network_gets_units_only_on_request(tmp_path):
    """The last two layers end in float32, and stay on the host."""
    cfg = write_cfg(
        tmp_path, "[conv] filters=4 size=1 activation=mish [maxpool] size=5 stride=1 " * 2, SHAPE[1:]
    )
    needed = "table,large-pool,depthwise,keep-input"
    for options, units in (((), ""), (("--fuse",), needed), (("--units", "auto"), needed)):
        outcome = macc9("info", cfg, "--preset", "ecp5-85f", "--json", *options)
        assert outcome.json["hardware"].partition("units ")[2].partition(", ")[0] == units
        assert (f"With --units auto it gets {needed}" in outcome.stderr) == (not options)


def test_an_imported_network_that_we_quantised_gets_its_units(tmp_path):
    graph = RandomGraph(0, "float32")
    graph.conv(graph.silu(graph.conv(graph.start())))
    network = quantize(load(graph.save(tmp_path / "net.tflite")), Settings(format="int8"), graph.feed())
    save_quantized(network, tmp_path / "net.m9")
    assert "table" in choose_accelerator(load(tmp_path / "net.m9")).engine.unit_names


def test_a_layer_that_stays_on_the_host_adds_no_unit():
    network = network_of(
        INT8, SHAPE, (convolution(RNG, in_float64, 3, 3, table(RNG, INT8, INT8)), INT8), (Upsample(), INT8)
    )
    assert (
        choose_accelerator(network, units="auto").engine.unit_names == choose_config(network).unit_names == []
    )


@pytest.mark.parametrize(
    ("units", "value_type"), [("float-multiplier,unsigned", "uint8_t"), ("table-sum", "int8_t")]
)
def test_the_driver_names_the_type_of_the_codes_and_the_core(units, value_type, tmp_path):
    network = network_of(NEEDS[units][1], SHAPE, NEEDS[units])
    write_program(compile_network(network, choose_accelerator(network, "ecp5-85f", units="auto")), tmp_path)
    header = (tmp_path / "macc9_network.h").read_text()
    assert f"typedef {value_type} macc9_value;" in header
    assert f"macc9 verilog --preset ecp5-85f --units {units},keep-input " in header


def test_the_engine_alone_has_no_unit_of_the_mover():
    network = network_of(INT8, SHAPE, NEEDS["table-sum"], NEEDS["wide-multiplier,table"])
    assert choose_design("engine", network=network).engine.unit_names == ["wide-multiplier", "table"]


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"units": "tabel"}, "expected none, auto, or some of wide-multiplier"),
        ({"units": "table", "format": "int16"}, "the unit table cannot be built for int16"),
        ({"units": "clamp", "format": "float32"}, "the unit clamp cannot be built for float32"),
        ({"units": "clamp", "top": "pe"}, "for a single PE"),
        ({"fuse": True}, "Give the MODEL"),
        ({"units": "auto"}, "Give the MODEL"),
    ],
)
def test_units_that_cannot_be_built_are_refused(choices, message):
    with pytest.raises(Macc9Error, match=message):
        choose_design(**choices)


@pytest.mark.parametrize("name", ["resnet8", "kws-dscnn", "vww-mobilenetv1"])
def test_mlperf_tiny_leaves_only_the_softmax(shared, name):
    network = load(shared / f"imported/tflite-{name}-int8/model.tflite")
    program = compile_network(network, choose_accelerator(network, "zynq-7020"))
    assert [step.layer.kind for step in program.steps if not step.is_in_memory] == ["softmax"]
    assert len(program.runs) == 1
