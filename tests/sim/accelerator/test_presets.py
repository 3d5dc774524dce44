"""The presets at their full size, through the command line."""

import pytest

from support.cases import CASES, case_arguments
from support.command import macc9
from support.paths import ROOT

pytestmark = pytest.mark.slow
SCENE = ROOT / "golden/demo/scene.png"


def simulate(preset, cfg, *arguments):
    """The report of a run that matched, and whose cycles were predicted."""
    outcome = macc9("sim", cfg, *arguments, "--preset", preset, "--json")
    assert (outcome.status, outcome.json["match"]) == (0, True)
    predicted = macc9("info", cfg, "--preset", preset, "--json").json
    assert predicted["cycles"] == pytest.approx(outcome.json["cycles"], rel=0.03)
    return outcome.json


def test_tiny_yolo_keeps_the_zynq_busy():
    report = simulate("zynq-7020", CASES / "tiny-yolo-416/net.cfg", "--random-weights", 1, "-i", SCENE)
    assert (report["rtl_layers"], report["host_layers"]) == (list(range(15)), [15])
    assert report["utilization"] >= 0.85


def test_a_pretrained_detector_on_a_photo(shared):
    model = shared / "darknet/models/yolo-lite-voc-bn"
    report = simulate(
        "ecp5-85f", model / "net.cfg", model / "net.weights", "-i", shared / "darknet/images/dog.png"
    )
    assert len(report["host_layers"]) == 1


@pytest.mark.parametrize("preset", ["ecp5-85f", "zynq-7020"])
def test_only_the_heads_of_yolov3_need_the_host(preset):
    assert simulate(preset, *case_arguments("yolov3-mini"))["host_layers"] == [16, 23]
