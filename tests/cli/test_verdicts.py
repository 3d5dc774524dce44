"""A pass is a claim about every value, and the verdict names what it leaves out."""

import shutil
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from macc9.golden import Macc9Error, check, compare, load, read_input, run
from macc9.golden.seeding import seeded_weights
from support.command import macc9
from support.paths import DATA

CASES = DATA / "verdicts"
MODEL = "t.cfg --random-weights 1 -i x.png"
CHECK = f"check {MODEL} --dump"
LAYERS = dict(np.load(CASES / "small/g.npz"))
L0, L1, L2, L3 = LAYERS.values()


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    shutil.copytree(CASES / "small", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def command(line):
    return macc9(*line.split())


def folder(files):
    Path("dut").mkdir()
    for name, values in files.items():
        Path("dut", name).write_bytes(values if isinstance(values, bytes) else values.tobytes())
    return "dut"


def verdict(line):
    outcome = command(f"{line} --json")
    assert outcome.status == 0, outcome.stderr
    return outcome.json["verdict"]


@pytest.mark.parametrize(
    ("case", "line", "status", "words"),
    [
        ("folder-skips", f"{CHECK} dut", 1, "Mismatch in 2 of 3 layers"),
        ("folder-skips", f"{CHECK} stopped", 2, "may have stopped before layers 2, 3"),
        ("folder-skips", f"{CHECK} stopped --layers 0", 0, "Not compared: layers 1-3."),
        ("folder-skips", "compare g.npz stopped", 2, "g.npz has layer_01, layer_02, layer_03"),
        ("folder-skips", "compare stopped g.npz", 2, "g.npz has layer_01, layer_02, layer_03"),
        ("folder-skips", "compare g.npz stopped --model t.cfg", 2, "may have stopped"),
        ("folder-skips", "compare g.npz stopped --layers 0", 0, "Not compared: layers 1-3."),
        ("folder-skips", "compare g.npz stopped --layers 0,last", 2, "g.npz has layer_03"),
        ("folder-skips", "compare g.npz stopped --layers last", 2, "a layer in common"),
        ("folder-skips", "compare g.npz dut", 1, "Mismatch in 2 of 3 layers"),
        ("named-layer", f"{CHECK} layer_03.bin", 1, "past the end of layer_03"),
        ("compare-layers", "compare g.npz b.npz --layers 0,2-3", 1, "2 of 3 layers"),
        ("compare-layers", "compare g.npz b.npz --layers 0,last", 1, "1 of 2 layers"),
        ("compare-layers", "compare g.npz b.npz --layers 0,99", 2, "from 0 to 3"),
        ("compare-layers", "compare g.npz b.npz --layers 0-3", 1, "2 of 4 layers"),
        ("compare-layers", "compare g.npz b.npz --layers all", 1, "2 of 4 layers"),
        ("compare-layers", "compare g.npz b.npz --layers 0,conv", 2, "--model"),
        ("compare-layers", "compare g.npz b.npz --layers 0..1", 0, "Not compared: layers 2, 3."),
        ("compare-names", "compare a.npz b.npz", 1, "10 of 12 layers"),
        ("x-vs-nan", "compare x.hex n.npy", 1, "unwritten"),
        ("x-vs-nan", "compare n.npy x.hex", 1, "unwritten"),
        ("x-vs-nan", "compare x.hex x.hex", 1, "Mismatch"),
        ("coarse-exactly", f"{CHECK} a.txt --layers 2", 2, "0 decimal places"),
        ("coarse-exactly", f"{CHECK} a.bin --layers 2", 1, "Mismatch"),
        ("right-dump-fails", f"{CHECK} a.txt --format int8 --layers 3", 0, "match to 2 decimal places."),
        (
            "conv0-pool0",
            "check r7.cfg r7.weights -i r7_x.npy --dump r7_y.npz",
            0,
            "in 2 layers match exactly",
        ),
    ],
)
def test_recorded_cases(case, line, status, words):
    shutil.copytree(CASES / case, ".", dirs_exist_ok=True)
    outcome = command(line)
    assert outcome.status == status and words in outcome.stdout + outcome.stderr, outcome


@pytest.mark.parametrize(
    "names",
    [
        "layer_00.bin layer_01.dump layer_02.f32 layer_03",
        "Layer1.bin Layer2.bin Layer3.bin Layer4.bin",
        "conv0.bin pool0.bin conv1.bin conv2.bin",
        "conv1_out.bin maxpool1_out.bin conv2_out.bin conv3_out.result",
        "conv0.bin pool1.bin conv2.bin conv3.bin",
        "conv2d.bin max_pooling2d.bin conv2d_1.bin conv2d_2.bin",
        "dut_0.bin dut_1.bin dut_2.f32 dut_3.f32",
        "layer.0 layer.1 layer.2 layer.3",
    ],
)
def test_every_file_of_a_folder_counts(names):
    files = dict(zip(names.split(), LAYERS.values(), strict=True))
    assert verdict(f"{CHECK} {folder(files)}") == "Check done! 496 values in 4 layers match exactly."
    for name, values in files.items():
        np.roll(values, 1).tofile(f"dut/{name}")
        assert command(f"{CHECK} dut").status == 1
        values.tofile(f"dut/{name}")


@pytest.mark.parametrize(
    "name", ["layer_09.bin", "pool7.bin", "relu1.bin", "layer_01.bin.gz", "layer_03.old"]
)
def test_a_file_named_like_a_layer_is_never_passed_over(name):
    folder({"layer_00.bin": L0, "layer_02.bin": L2, "layer_03.bin": L3, name: L3[:2]})
    outcome = command(f"{CHECK} dut")
    assert outcome.status == 2 and name in outcome.stderr


def test_a_folder_or_a_broken_link_named_like_a_layer_is_an_error():
    folder({"layer_00.bin": L0, "layer_02.bin": L2, "layer_03.bin": L3})
    Path("dut/layer_01.bin").symlink_to("gone")
    assert command(f"{CHECK} dut").status == 2
    Path("dut/layer_01.bin").unlink()
    Path("dut/layer_01").mkdir()
    assert command(f"{CHECK} dut").status == 2


def test_form_does_not_drop_the_files_of_another_form():
    folder({"layer_00.bin": L0, "layer_02.bin": L2})
    np.save("dut/layer_03.npy", L3 + 1)
    assert command(f"{CHECK} dut --form bin").status == 1


@pytest.mark.parametrize("name", ["layer2_rtl.bin", "layer_02_output.mem"])
def test_a_dump_beside_our_own_files_is_not_taken_to_be_checked(name):
    command(f"golden {MODEL} -o dut/")
    L2.tofile(f"dut/{name}")
    outcome = command(f"{CHECK} dut")
    assert outcome.status == 2 and f"{name} is named like a layer" in outcome.stderr


@pytest.mark.parametrize(
    ("numbers", "status"),
    [("0", 2), ("01", 2), ("02", 2), ("012", 2), ("023", 0), ("2", 0), ("3", 0), ("03", 0)],
)
def test_only_a_beginning_is_a_run_that_stopped(numbers, status):
    np.savez("a.npz", **{f"layer_0{number}": LAYERS[f"layer_0{number}"] for number in numbers})
    assert command(f"{CHECK} a.npz").status == status
    assert command(f"{CHECK} a.npz --layers {','.join(numbers)}").status == 0


@pytest.mark.parametrize("output", ["a.npz", "a/"])
def test_our_own_dump_of_the_first_layer_is_whole(output):
    command(f"golden {MODEL} --layers 0 -o {output}")
    assert command(f"{CHECK} {output}").status == command(f"compare g.npz {output}").status == 0


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("layer3.bin", L0),
        ("layer1.bin", L0),
        ("layer_01.bin", L0),
        ("layer2_out.bin", L3),
        ("layer9.bin", L2),
    ],
)
def test_a_file_does_not_pass_as_another_layer_than_it_names(name, values):
    values.tofile(name)
    assert command(f"{CHECK} {name}").status != 0


def test_the_list_of_layers_does_not_reorder_named_files():
    folder({"layer0.bin": L0, "layer2.bin": L2})
    assert command(f"{CHECK} dut --layers 2,0").status == 0


def test_the_list_of_layers_cuts_a_joined_file_with_no_model():
    np.concatenate([L0.ravel(), L2.ravel()]).tofile("out.bin")
    assert "352 values in 2 layers" in verdict("compare g.npz out.bin --layers 0,2")


def test_the_verdict_and_junit_name_what_was_left_out():
    folder({"layer_02.bin": L2, "layer_03.bin": L3, "final.f32": L3, "notes.txt": b"?", "sim.log": b"?"})
    result = command(f"{CHECK} dut --junit j.xml --json").json
    assert result["verdict"].endswith("Not compared: layers 0, 1. Not read: notes.txt, sim.log, final.f32.")
    assert result["not_compared"]["layers"] == [0, 1]
    skipped = ElementTree.parse("j.xml").findall(".//skipped/..")
    assert [case.get("name") for case in skipped] == ["layer 0", "layer 1"]


def test_arrays_with_no_partner():
    np.savez("a.npz", **LAYERS, cycles=np.ones(1))
    assert verdict("compare g.npz a.npz").endswith("Not paired: cycles.")
    for extra in ("layer_04", "layer3", "conv9"):
        np.savez("a.npz", **LAYERS, **{extra: L0})
        assert command("compare g.npz a.npz").status == command("compare a.npz g.npz").status == 2


def test_dumps_that_count_from_0_and_from_1_blame_no_design():
    np.savez("a.npz", **{f"layer{number}": values for number, values in enumerate(LAYERS.values(), 1)})
    assert "count layers differently" in command("compare g.npz a.npz").stderr
    assert command("compare g.npz a.npz --model t.cfg").status == 0


def test_names_from_other_tools_are_paired():
    np.savez("a.npz", **{"/stem/Conv_output_0": L0, "head/BiasAdd:0": L3})
    folder({"stem_conv_output_0.bin": L0, "head_BiasAdd.f32": L3 + 1})
    assert [row["match"] for row in command("compare a.npz dut --json").json["layers"]] == [True, False]


@pytest.mark.parametrize("format", ["float32", "int8", "ap_fixed<16,6>", "ap_fixed<8,3>"])
@pytest.mark.parametrize("style", ["%.1f", "%.2f", "%.3f", "%f", "%.0e", "%.2e", "%.2g", "%g", "%.8e"])
def test_a_right_dump_passes_at_any_precision_and_a_wrong_one_does_not(format, style):
    command(f"golden {MODEL} --format {format} -o right.bin")
    values = np.fromfile("right.bin", "<f4")
    np.savetxt("a.txt", values, style)
    result = command(f"{CHECK} a.txt --format {format} --json").json
    assert result["match"] and result["exact"] == ("exactly" in result["verdict"])
    if format == "float32":
        assert result["exact"] == (style == "%.8e")
    values[np.abs(values).argmax()] *= 3
    np.savetxt("a.txt", values, style)
    assert command(f"{CHECK} a.txt --format {format}").status == 1


@pytest.mark.parametrize(
    ("dtype", "words"), [("float16", "to 11 significant bits"), ("float64", "to the precision of float32")]
)
def test_exactly_means_every_bit(dtype, words):
    np.save("layer_02.npy", (L2.astype(float) * (1 + 1e-12)).astype(dtype))
    assert words in verdict(f"{CHECK} layer_02.npy")
    assert words in verdict("compare g.npz layer_02.npy")
    assert words in verdict("compare layer_02.npy g.npz")


def test_two_texts_match_only_as_far_as_their_digits():
    np.savetxt("a.txt", L2.ravel(), "%.3f")
    assert verdict("compare a.txt a.txt").endswith("match to 3 decimal places.")


def test_too_few_fraction_bits_prove_nothing():
    np.rint(L2).astype("i1").tofile("layer_02.bin")
    assert "would prove nothing" in command(f"{CHECK} layer_02.bin --fraction-bits 0").stderr


def test_real_values_printed_as_whole_numbers_are_not_blamed_as_codes():
    np.save("x.npy", np.random.default_rng(0).normal(0, 30, (3, 8, 8)).astype("f4"))
    model = "t.cfg --random-weights 1 -i x.npy --format ap_fixed<16,10>"
    command(f"golden {model} -o right.bin")
    np.savetxt("a.txt", np.fromfile("right.bin", "<f4"), "%.0f")
    assert "--type float32" in command(f"check {model} --dump a.txt").stderr
    assert "to 0 decimal places" in verdict(f"check {model} --dump a.txt --type float32")


def test_negative_integers_are_not_taken_for_nan():
    np.arange(-90, -2, dtype="<i4").tofile("a.bin")
    np.arange(-91, -3, dtype="<i4").tofile("b.bin")
    assert command("compare a.bin b.bin").status == 1


def test_the_python_calls_take_a_list_of_layers_and_masked_values():
    network = seeded_weights(load("t.cfg"), 1)
    image = read_input("x.png", network)
    np.savez("a.npz", layer_00=L0)
    with pytest.raises(Macc9Error, match="may have stopped"):
        check(network, image, "a.npz")
    assert check(network, image, "a.npz", layers="0").match and compare("g.npz", "a.npz", layers="0").match
    assert not check(network, image, {0: L0}, layers="0,2").match
    assert not check(network, image, {0: np.ma.masked_greater(run(network, image)["layer_00"], 0)}).match


def test_a_preset_does_not_ask_for_a_format_that_was_given():
    outcome = command("sim xn.cfg --random-weights 1 -i x.png --format int8 --preset ecp5-85f")
    assert outcome.status == 2 and "Add --format" not in outcome.stderr


@pytest.mark.parametrize("shape", [(-1,), None], ids=["flat", "shaped"])
def test_an_imported_model_gives_the_names_and_the_order_of_axes(shape):
    network = seeded_weights(load("t.cfg"), 1)
    image = read_input("x.png", network)
    names = {layer.name: f"model/conv2d_{layer.index}/Relu;x:0" for layer in network.layers}
    layers = [
        replace(
            layer,
            name=names[layer.name],
            inputs=tuple(names.get(name, name) for name in layer.inputs),
            axes=(0, 2, 3, 1),
            aliases=(str(17 + layer.index),),
        )
        for layer in network.layers
    ]
    network = replace(network, layers=tuple(layers))
    nhwc = [values.transpose(1, 2, 0)[None] for values in LAYERS.values()]
    nhwc = [values.reshape(shape or values.shape) for values in nhwc]
    Path("dut").mkdir()
    for name, values in zip(
        ("model_conv2d_0_Relu_x", "18", "model_conv2d_2_Relu_x_0", "20"), nhwc, strict=True
    ):
        np.save(f"dut/{name}.npy", values)
    for actual in ("dut", dict(zip(names.values(), nhwc, strict=True))):
        assert check(network, image, actual).verdict() == "Check done! 496 values in 4 layers match exactly."


def test_bare_numbers_name_layers_too():
    L3.tofile("out3.bin")
    L0.tofile("run_0.bin")
    np.savez("a.npz", **{f"out{number}": values for number, values in enumerate(LAYERS.values())})
    np.savez("b.npz", out0=L0, out1=L1)
    statuses = {
        "g.npz out3.bin": 0,
        "g.npz run_0.bin": 2,
        "g.npz a.npz": 0,
        "a.npz b.npz": 2,
        "b.npz a.npz": 2,
    }
    assert {pair: command(f"compare {pair}").status for pair in statuses} == statuses


@pytest.mark.parametrize("stem", ["layer", "layer_0", "out"])
@pytest.mark.parametrize(("name", "data"), [("run1.log", b"Started\n"), ("tb1.txt", b""), ("image0.bin", L2)])
def test_a_stray_file_with_a_number_is_no_layer(stem, name, data):
    folder({f"{stem}0.bin": L0, f"{stem}2.bin": L2, f"{stem}3.bin": L3, name: data})
    assert verdict(f"{CHECK} dut").endswith(f"Not read: {name}.")


def test_an_oddly_named_file_that_fills_a_gap_is_compared():
    folder({"layer0.bin": L0, "dut_1.bin": L1 + 1, "layer2.bin": L2, "layer3.bin": L3})
    assert command(f"{CHECK} dut").status == 1


@pytest.mark.parametrize("twin", ["layer3.a.bin", "layer3_v2.bin"])
@pytest.mark.parametrize("data", [b"", L3[:1]])
def test_two_files_of_different_lengths_for_one_layer_blame_no_design(twin, data):
    folder({"layer3.bin": L3, twin: data})
    assert command(f"{CHECK} dut").status == 2


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"conv1": L0, "fc": L3.ravel()}, {"conv1": L0}),
        ({"stem": L0, "head": L3}, {"stem": L0}),
        ({"head": L3.ravel(), "stem": L0}, {"haed": L3 * 0, "stem": L0}),
        ({"conv0": L0, "conv1": L1}, {"pool0": L0, "pool1": L1}),
        ({"layer0": L0, "layer1": L1[:0]}, {"layer0": L0, "layer1": L1[:0]}),
    ],
)
def test_a_lost_misnamed_or_empty_layer_does_not_pass_with_no_model(ours, theirs):
    np.savez("a.npz", **ours)
    np.savez("b.npz", **theirs)
    assert command("compare a.npz b.npz").status == 2


def test_a_deep_memory_does_not_hide_a_run_that_stopped():
    command(f"golden {MODEL} --format int8 --codes --layers 0 -o mem.hex")
    Path("mem.hex").write_text(Path("mem.hex").read_text() + "xx\n" * 20)
    assert command(f"{CHECK} mem.hex --format int8 --deep").status == 1
    assert command(f"{CHECK} mem.hex --format int8 --deep --layers 0").status == 0


def test_a_text_that_loses_the_sign_of_zero_is_not_exact():
    np.save("a.npy", np.float32([-0.0, 1 / 3]))
    Path("b.txt").write_text("0\n0.333333343\n")
    assert verdict("compare a.npy b.txt").endswith("except the sign of zero.")
