"""The hls4ml example against that program's own C simulation."""

import json
import runpy

import numpy as np
import pytest

from macc9.golden import check, load
from support.paths import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

ROUNDED = "AP_RND,AP_SAT"
TUNED = {
    "inp": {"result": f"ap_ufixed<8,0,{ROUNDED}>"},
    **{
        name: {"weight": "ap_fixed<10,5>", "accum": "ap_fixed<24,10>", "result": f"ap_fixed<14,6,{ROUNDED}>"}
        for name in ("conv0", "conv1", "fc")
    },
    "act0": {"param": "ap_ufixed<8,0>", "result": f"ap_fixed<10,5,{ROUNDED}>"},
    "act1": {"result": "ap_ufixed<8,4,AP_RND_CONV,AP_SAT>"},
    "pool0": {"accum": "ap_fixed<10,5>", "result": "ap_fixed<10,5>"},
    "pool1": {"accum": "ap_ufixed<8,4>", "result": "ap_ufixed<8,4>"},
}


@pytest.mark.parametrize("types", ["auto", "uniform", "tuned"])
def test_a_described_model_gives_the_bits_of_hls4mls_trace(shared, tmp_path, types):
    converters = pytest.importorskip("hls4ml.converters")
    design = shared / "own-designs/hls4ml"
    names = [
        layer["config"]["name"] for layer in json.loads((design / "m.json").read_text())["config"]["layers"]
    ]
    precisions = {"auto": dict.fromkeys(names, "auto"), "uniform": {}, "tuned": TUNED}[types]
    layers = {
        name: {"Trace": True} | ({"Precision": precisions[name]} if name in precisions else {})
        for name in names
    }
    config = converters.create_config(output_dir=str(tmp_path / "hls"), io_type="io_stream")
    config |= {"KerasJson": str(design / "m.json"), "KerasH5": str(design / "m.h5")}
    config["HLSConfig"] = {"Model": {"Precision": "ap_fixed<16,6>", "ReuseFactor": 1}, "LayerName": layers}
    model = converters.keras_v2_to_hls(config)
    x = np.load(design / "x_hwc.npy").astype(np.float64)
    _, trace = model.trace(x[None])
    runpy.run_path(ROOT / "examples/hls4ml/describe.py")["describe"](model, tmp_path / "design.toml")
    result = check(load(tmp_path / "design.toml"), x, trace)
    assert result.match and "exactly" in result.verdict(), result.verdict()
    assert {"conv0", "act0", "pool1", "fc"} <= {row.name for row in result.rows}
