import pytest

from support.cases import CASES, write_cfg
from support.command import macc9

TINY_YOLO = CASES / "tiny-yolo-416/net.cfg"


def test_the_table_needs_no_weights():
    status, table, messages = macc9("info", TINY_YOLO)
    rows = [" ".join(line.split()) for line in table.splitlines()]
    assert status == 0
    assert rows[1].startswith("0 conv 16 3x3/1 leaky 416 x 416 x 3 416 x 416 x 16 74,760,192 RTL")
    assert rows[16].startswith("15 region 5 anchors, 1 classes 13 x 13 x 30 13 x 13 x 30 host")
    assert "3,469,080,576 MACs" in table
    assert "dialect yolo2_light" in messages


def test_json_says_where_each_layer_runs_and_why():
    layers = macc9("info", CASES / "yolov4-mini/net.cfg", "--json").json["layers"]
    on_host = {row["type"] for row in layers if row["runs_on"] == "host"}
    assert on_host == {
        "route",
        "avgpool",
        "scale_channels",
        "dropout",
        "shortcut",
        "maxpool",
        "yolo",
        "upsample",
    }
    assert "mish" in layers[0]["why"]
    assert [layers[index]["runs_on"] for index in (9, 21)] == ["rtl", "host"]
    assert "5x5" in layers[21]["why"]


def test_a_layer_too_large_for_the_engine_is_marked(tmp_path):
    (row,) = macc9("info", write_cfg(tmp_path, "[conv] size=301", (1, 400, 400)), "--json").json["layers"]
    assert row["runs_on"] == "refused"
    assert "too large for the engine" in row["why"]


@pytest.mark.parametrize(("preset", "multipliers"), [("ecp5-85f", 144), ("zynq-7020", 432)])
def test_a_preset_predicts_cycles_and_traffic(preset, multipliers):
    predicted = macc9("info", TINY_YOLO, "--preset", preset, "--json").json
    assert predicted["cycles"] == sum(row["cycles"] for row in predicted["layers"])
    assert predicted["utilization"] == pytest.approx(3_469_080_576 / multipliers / predicted["cycles"])
    assert predicted["layers"][13]["read_bytes"] > 1024 * 1024 * 9
    assert f"{predicted['cycles']:,} cycles" in macc9("info", TINY_YOLO, "--preset", preset).stdout


def test_formats_that_the_hardware_refuses_still_get_a_table():
    outcome = macc9(
        "info",
        CASES / "odd-direct/net.cfg",
        "--acc-format",
        "ap_fixed<8,3,AP_RND,AP_SAT>",
        "--format",
        "ap_fixed<8,3>",
        "--json",
    )
    assert (outcome.status, {row["runs_on"] for row in outcome.json["layers"]}) == (0, {"host"})
    assert "depends on the order of the sum" in outcome.stderr


def test_a_preset_refuses_a_format_that_it_lacks():
    outcome = macc9("info", TINY_YOLO, "--preset", "ecp5-85f", "--format", "int4")
    assert (outcome.status, outcome.stdout) == (2, "")
    assert "expected a model in int8" in outcome.stderr


@pytest.mark.parametrize("options", [[], ["--format", "int8"]])
def test_the_parameters_are_the_values_in_the_weights_file(options):
    folder = CASES / "tiny-yolo-mini"
    counted = macc9("info", folder / "net.cfg", *options, "--json").json["parameters"]
    assert 20 + 4 * counted == (folder / "net.weights").stat().st_size


@pytest.mark.parametrize("order", ["direct", "gemm"])
def test_the_parameters_of_a_caffe_model_are_its_blobs(order, tmp_path):
    (tmp_path / "net.prototxt").write_text("""
        input: "x" input_shape { dim: 1 dim: 3 dim: 8 dim: 8 }
        layer { name: "conv" type: "Convolution" bottom: "x" top: "y"
                convolution_param { num_output: 4 kernel_size: 3 bias_term: false } }
        layer { name: "norm" type: "BatchNorm" bottom: "y" top: "y" }
        layer { name: "scale" type: "Scale" bottom: "y" top: "y" }
        layer { name: "prelu" type: "PReLU" bottom: "y" top: "y" }
    """)
    counted = macc9("info", tmp_path / "net.prototxt", "--order", order, "--json").json["parameters"]
    assert counted == 4 * 27 + (4 + 4 + 1) + 4 + 4


def test_a_preset_places_layers_as_they_run_in_int8(tmp_path):
    cfg = write_cfg(tmp_path, "[conv] filters=4 size=1 activation=relu6 [upsample] stride=2")
    convolution, upsample = macc9("info", cfg, "--preset", "ecp5-85f").stdout.splitlines()[1:3]
    assert convolution.endswith("on the host: activation (relu6)")
    assert upsample.endswith("host: it is computed in float32, and this core in fixed point")
