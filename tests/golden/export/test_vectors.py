import itertools
import json
import subprocess

import numpy as np
import pytest

from macc9.golden import Macc9Error, Macc9Warning, Settings, load, quantize
from macc9.golden.dumps import DumpOptions, Layout, read_dump
from macc9.golden.export import EXPORT_FORMS, export_vectors
from macc9.golden.network import run_layers
from support.cases import load_case
from support.dump_cases import Case, small_case, write_text
from support.paths import DATA

ALL = ["layer_00", "layer_01", "layer_02", "layer_03"]


def export(case, folder, forms=EXPORT_FORMS, **flags):
    return export_vectors(case.network, case.image, folder, forms, DumpOptions.parse(**flags))


def case_of(network, image, format):
    if format != "float32":
        network = quantize(network, Settings(format=format), [image])
    return Case(network, image, {layer.name: output for layer, output in run_layers(network, image)})


def caffe_case(name, format):
    folder = DATA / "caffe/cases" / name
    network = load(folder / "net.prototxt", folder / "net.caffemodel")
    return case_of(network, np.load(folder / "input.npy"), format)


@pytest.mark.parametrize("format", ["float32", "int4", "int8", "int12", "ap_fixed<18,6>"])
def test_every_form_layout_and_packing_is_read_back(tmp_path, format):
    case = small_case(format)
    packings = [{}, {"pack": 3, "lane_order": "msb"}, {"word_bits": 128, "byte_order": "big"}]
    for layout, packing in itertools.product(("chw", "hwc", "chw4"), packings):
        export(case, tmp_path, layout=layout, layers="1,2", **packing)
        for form in EXPORT_FORMS:
            case.assert_holds(case.read(tmp_path, form=form), ALL[1:3])


@pytest.mark.parametrize(
    ("name", "format"),
    [
        *itertools.product(("yolov3-mini", "ssd-mini", "misc-layers"), ("float32", "int8")),
        *itertools.product(("yolov1-mini", "xnor-mini", "xnor-mini-light", "lenet"), ["float32"]),
    ],
)
def test_whole_networks_are_read_back_and_their_headers_compile(tmp_path, name, format):
    is_darknet = (DATA / "darknet" / name).is_dir()
    case = case_of(*load_case(name), format) if is_darknet else caffe_case(name, format)
    export(case, tmp_path, ("hex", "c"), layout="hwc", pack=2)
    for form in ("hex", "c"):
        case.assert_holds(case.read(tmp_path, form=form), case.outputs)
    source = write_text(tmp_path, "main.txt", '#include "network.h"\nint main(void) { return 0; }\n')
    for compiler, language, standard in (("gcc", "c", "c99"), ("g++", "c++", "c++11")):
        flags = ["-fsyntax-only", "-Wall", "-Werror", "-pedantic", f"-std={standard}", "-x", language]
        subprocess.run([compiler, *flags, source], check=True)


@pytest.mark.parametrize("format", ["int8", "int12", "ap_fixed<16,6,AP_RND,AP_SAT>"])
def test_the_files_alone_give_the_expected_output(tmp_path, format):
    export(small_case(format), tmp_path, ["npy"], layers="2")
    (layer,) = json.loads((tmp_path / "manifest.json").read_text())["layers"]

    def table(role):
        return np.load(tmp_path / f"layer_02_{role}.npy").astype(np.int64)

    def rounded(values, shift):
        return values + (1 << shift >> 1) >> shift

    padded = np.pad(table("input")[0], ((0, 0), (1, 1), (1, 1)), constant_values=layer["in_zero_point"])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(1, 2))
    products = np.einsum("cyxij,fcij->yxfcij", windows, table("weights"))
    sums = rounded(products, layer["product_shift"]).sum(axis=(3, 4, 5)) + table("bias")
    scaled = sums * np.where(sums < 0, table("negative_multipliers"), table("multipliers"))
    codes = rounded(scaled, layer["shift"]) + layer["out_zero_point"]
    top = 1 << layer["out_bits"] - 1
    np.testing.assert_array_equal(codes.clip(-top, top - 1).transpose(2, 0, 1), table("output")[0])


def test_float_weights_are_fused_and_have_their_own_layout_and_packing(tmp_path):
    case = small_case()
    export_vectors(case.network, case.image, tmp_path, weight_layout=Layout.parse("ohwi"), weight_pack=3)
    weights, bias = case.network.layers[0].operation.fused
    words = (tmp_path / "layer_00_weights.hex").read_text().split()
    assert words[1] == weights[0, ::-1, 0, 1].astype(">f4").tobytes().hex()
    assert bytes.fromhex((tmp_path / "layer_00_bias.hex").read_text()) == bias.astype(">f4").tobytes()


def test_one_file_of_an_export_is_read_by_its_manifest(tmp_path):
    case = small_case("int8")
    export(case, tmp_path, ["hex"], layout="hwc", pack=8)
    case.assert_holds(case.read(tmp_path / "layer_02_output.hex"), ["layer_02"])
    case.assert_holds(case.read(tmp_path / "layer_02_input.hex"), ["layer_01"])
    with pytest.raises(Macc9Error, match="found the weights of layer_02"):
        case.read(tmp_path / "layer_02_weights.hex")
    (weights,) = read_dump(tmp_path / "layer_03_weights.hex").layers.values()
    assert weights.stored[:21].tolist() == case.network.layers[3].operation.weights.ravel().tolist()


def test_a_dump_left_among_the_expected_outputs_is_not_passed_in_silence(tmp_path):
    case = small_case()
    export(case, tmp_path, ["hex", "c"])
    write_text(tmp_path, "layer0_from_rtl.hex", "00000000")
    with pytest.warns(Macc9Warning, match=r"not such as layer0_from_rtl\.hex"):
        case.read(tmp_path)


@pytest.mark.parametrize(
    ("forms", "flags", "message"),
    [
        (["pdf"], {}, "cannot export in the form"),
        (["hex"], {"type": "int8"}, "no type can be given"),
        (["hex"], {"width": 4}, "layer_00: the values of its weights need at least 8 bits"),
        (["hex", "coe"], {"radix": 8}, "expected a radix among"),
        (["hex"], {"pack": 9, "word_bits": 64}, "that hold 9 x 8 bits"),
    ],
)
def test_a_refused_export_leaves_nothing(tmp_path, forms, flags, message):
    with pytest.raises(Macc9Error, match=message):
        export(small_case("int8"), tmp_path / "out", forms, **flags)
    assert not list(tmp_path.iterdir())
