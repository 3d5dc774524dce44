from xml.etree import ElementTree

import pytest

from macc9.golden import Macc9Error, load
from macc9.golden.quantization import Settings, outline
from macc9.hw.compiler import compile_network, predict
from macc9.hw.compiler.chart import draw_utilization
from macc9.hw.spec import PRESETS
from macc9.hw.spec.descriptor import descriptor_words
from support.accelerators import ONE_BUS, small_network
from support.cases import CASES


@pytest.fixture(scope="module")
def tiny_yolo():
    return outline(load(CASES / "tiny-yolo-416/net.cfg"), Settings(format="int8"))


@pytest.mark.parametrize(
    ("preset", "multipliers", "least"), [("ecp5-85f", 144, 0.90), ("zynq-7020", 432, 0.85)]
)
def test_the_presets_keep_their_multipliers_busy(tiny_yolo, preset, multipliers, least):
    prediction = predict(tiny_yolo, PRESETS[preset].config)
    macs = sum(map(tiny_yolo.macs, tiny_yolo.layers))
    assert prediction.utilization() == macs / (multipliers * prediction.cycles) >= least


def test_the_traffic_is_that_of_the_descriptors():
    network, _ = small_network()
    (run,), totals = compile_network(network, ONE_BUS).runs, predict(network, ONE_BUS).to_json()
    read = sum(descriptor_words(ONE_BUS) + one.input.total + one.weights.total for one in run.descriptors)
    assert totals["read_bytes"] == 8 * read
    assert totals["written_bytes"] == 8 * sum(one.output.total for one in run.descriptors)


def test_the_chart_shows_each_layer_its_own_share(tiny_yolo, tmp_path):
    prediction = predict(tiny_yolo, PRESETS["zynq-7020"].config)
    facts = (tiny_yolo, prediction.layer_cycles, prediction.utilization(), "<$a$>")
    draw_utilization(*facts, tmp_path / "chart.svg")
    texts = set(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())
    assert {f"layer 0: {prediction.utilization(prediction.layers[0]):.0%}", "layer 1 maxpool"} <= texts
    assert f"{prediction.utilization():.1%} utilisation: <$a$>" in texts
    with pytest.raises(Macc9Error, match=r"expected a name ending in \.svg"):
        draw_utilization(*facts, tmp_path / "chart.txt")
