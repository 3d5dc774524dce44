"""Write models.tar.xz. Run it with release 0.1.0 installed, never with later code.

Each NAME.m9 has a NAME.npz beside it: ``input/NAME`` for each input, ``stored/NAME`` for what each layer
gave (codes, where it has them), ``real/NAME`` for the result of ``run``, and ``about``, a JSON text.
"""

import json
import tarfile
import tempfile
import warnings
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np

from macc9.golden import Settings, load, quantize, run, save_quantized
from macc9.golden.formats import Overflow, Rounding
from macc9.golden.network import run_layers
from macc9.golden.quantization import light_int8
from macc9.golden.seeding import seeded_inputs, seeded_weights

HERE = Path(__file__).parent
FIXED = {"format": "ap_fixed<12,4,AP_RND,AP_SAT>"}
OPTIONS = {
    **{f"int{bits}": {"format": f"int{bits}"} for bits in (4, 5, 12, 16)},
    "weights-int4": {"weight_format": "int4"},
    "acc-int48": {"acc_format": "int48"},
    "acc-int24": {"acc_format": "int24"},
    "shift": {"requantize": "shift"},
    "shift-channel": {"requantize": "shift", "weight_scale": "channel", "zero_points": True},
    "shift-equalize": {"requantize": "shift", "equalize": True},
    "tensor": {"weight_scale": "tensor"},
    "symmetric": {"zero_points": False},
    "no-equalize": {"equalize": False},
    "mse": {"ranges": "mse", "bias_correction": False},
    "percentile": {"ranges": "percentile", "headroom": 0.5},
    "slope": {"leaky_slope": Fraction(26, 256)},
    "overrides": {"overrides": ("0-1=int16", "2:weights=int4", "5:data=int12", "5:acc=int28")},
    "float-layer": {"overrides": ("2=float32", "3=float32")},
    **{mode.value: {"format": f"ap_fixed<10,3,{mode.value},AP_SAT>"} for mode in Rounding},
    **{mode.value: {"format": f"ap_fixed<8,1,AP_RND,{mode.value}>"} for mode in Overflow},
    "fixed-slope": {**FIXED, "leaky_slope": Fraction(1, 8)},
    "fixed-three": {**FIXED, "weight_format": "ap_fixed<8,2>", "acc_format": "ap_fixed<24,8>"},
    "fixed-wide": {"format": "ap_fixed<32,8>", "acc_format": "ap_fixed<64,16,AP_RND,AP_SAT>"},
    "fixed-overrides": {**FIXED, "overrides": ("2=ap_fixed<16,6>", "5=float32")},
}


def floats(path, **options):
    return seeded_weights(load(path, **options), 1)


def networks():
    """(name, float network, what to do with it)."""
    cases = [HERE.parent / "caffe/cases" / name for name in ("misc-layers", "normalize-permute")]
    models = {path.stem: floats(path) for path in sorted((HERE / "sources").iterdir())}
    models |= {case.name: load(case / "net.prototxt", case / "net.caffemodel") for case in cases}
    for dialect in ("darknet", "alexeyab"):
        models[f"region-{dialect}"] = floats(HERE / "sources/region.cfg", dialect=dialect, order="gemm")
    models["residual-gemm"] = floats(HERE / "sources/residual.prototxt", order="gemm")
    for name, network in models.items():
        yield f"{name}.int8", network, {}
        yield f"{name}.fixed", network, FIXED
        yield f"{name}.float", network, None
    for name, options in OPTIONS.items():
        yield f"small.{name}", models["small"], options
    yield "small.light", light_int8(models["small"]), None
    pictures = {"resize": "letterbox", "mean": (0.1, 0.2, 0.3), "scale": 2.0, "channel_order": "bgr"}
    small = seeded_weights(load(HERE / "sources/small.cfg", **pictures), 1)
    yield "small.pictures", replace(small, class_names=tuple("abcdeé")), {}


def write(folder, name, network, options):
    inputs = seeded_inputs(network, 2)
    if "label" in inputs:
        inputs["label"] = np.float32([0, 2])
    if options is not None:
        network = quantize(network, Settings(**options), [inputs])
    save_quantized(network, folder / f"{name}.m9")
    about = {
        "arithmetic": network.arithmetic,
        "class_names": network.class_names,
        "outputs": [layer.name for layer in network.outputs],
        "layers": [[one.name, one.kind, one.inputs, one.shape, network.macs(one)] for one in network.layers],
    }
    np.savez(
        folder / f"{name}.npz",
        about=json.dumps(about),
        **{f"input/{key}": values for key, values in inputs.items()},
        **{f"stored/{layer.name}": codes for layer, codes in run_layers(network, inputs)},
        **{f"real/{key}": values for key, values in run(network, inputs).items()},
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(HERE / "models.tar.xz", "w:xz") as archive:
        for case in networks():
            write(Path(scratch), *case)
        for path in sorted(Path(scratch).iterdir()):
            archive.add(path, path.name)
