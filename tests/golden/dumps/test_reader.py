import json

import numpy as np
import pytest

from macc9.golden import Macc9Error, load
from macc9.golden.dumps import DumpOptions, Layout, pick_layers, read_dump
from support.cases import CASES, load_case
from support.dump_cases import CONVOLUTIONS, small_case, write_text
from support.paths import DATA

ALL = ["layer_00", "layer_01", "layer_02", "layer_03"]


@pytest.fixture
def floats():
    return small_case()


@pytest.fixture
def int8():
    return small_case("int8")


def lines(format, values):
    return "".join(format % value + "\n" for value in values.tolist())


def test_the_real_programs_files_agree_with_each_other():
    network, _ = load_case("tiny-yolo-mini")
    joined, named = (
        read_dump(CASES / "tiny-yolo-mini" / name, network) for name in ("check.txt", "expected.npz")
    )
    assert (joined.length_fault, named.length_fault, len(joined.layers)) == (None, None, 9)
    for name, layer in joined.layers.items():
        np.testing.assert_array_equal(layer.values, named.layers[name].values, strict=True)


@pytest.mark.parametrize("name", ["check.txt", "run_0.bin"])
def test_no_other_length_of_a_joined_dump_passes(floats, tmp_path, name):
    data = floats.joined().tobytes()
    for length in [*range(0, len(data), 6), len(data) - 1, len(data) + 1, len(data) + 4, 2 * len(data)]:
        fault = floats.read(write_text(tmp_path, name, (data * 2)[:length])).length_fault
        assert fault.kind == ("long" if length > len(data) else "short" if length else "empty"), length


def test_a_short_dump_says_where_it_ends(floats, tmp_path):
    dump = floats.read(write_text(tmp_path, "check.txt", floats.joined()[:310].tobytes()))
    fault, layer = dump.length_fault, dump.layers["layer_02"]
    assert (fault.layer, fault.found, fault.expected, dump.absent) == ("layer_02", 10, 105, ("layer_03",))
    assert (
        layer.missing.ravel().tolist()
        == np.isnan(layer.values).ravel().tolist()
        == [False] * 10 + [True] * 95
    )


@pytest.mark.parametrize("name", ["a.hex", "a.txt", "a.coe", "a.mif", "a.h", "a.npy", "a.npz"])
def test_empty_files_are_empty_dumps(floats, tmp_path, name):
    assert floats.read(write_text(tmp_path, name, "")).length_fault.kind == "empty"
    assert read_dump(tmp_path / name).length_fault.kind == "empty"


def test_empty_folders_and_archives_are_empty_dumps(floats, tmp_path):
    assert floats.read(tmp_path).length_fault.kind == "empty"
    np.savez(tmp_path / "a.npz")
    assert floats.read(tmp_path / "a.npz").length_fault.kind == "empty"


@pytest.mark.parametrize("names", [ALL, ["layer_03"], ["layer_02"]])
def test_the_length_tells_which_layers(floats, tmp_path, names):
    dump = floats.read(write_text(tmp_path, "out.bin", floats.joined(names).tobytes()))
    floats.assert_holds(dump, names)
    assert "Took out.bin as" in dump.assumed[0]


def test_the_first_layer_alone_needs_its_name_or_the_flag(floats, tmp_path):
    data = floats.outputs["layer_00"].tobytes()
    assert "--layers" in floats.read(write_text(tmp_path, "out.bin", data)).length_fault.message
    floats.assert_holds(floats.read(tmp_path / "out.bin", layers="0"), ["layer_00"])
    floats.assert_holds(floats.read(write_text(tmp_path, "layer0_out.bin", data)), ["layer_00"])


def test_layers_of_one_size_need_the_flag(tmp_path):
    case = small_case(layers="[conv] filters=4 size=1 [conv] filters=3 size=1 [conv] filters=3 size=1")
    path = write_text(tmp_path, "out.bin", case.outputs["layer_01"].tobytes())
    with pytest.raises(Macc9Error, match=r"fits layer_02 or layer_01.*--layers"):
        case.read(path)
    case.assert_holds(case.read(path, layers="1"), ["layer_01"])


@pytest.mark.parametrize("dtype", ["i1", "<i2", "<i4", "<i8"])
def test_the_length_tells_the_width_of_raw_codes(int8, tmp_path, dtype):
    dump = int8.read(write_text(tmp_path, "out.bin", int8.joined().astype(dtype).tobytes()))
    int8.assert_holds(dump)
    np.testing.assert_array_equal(dump.layers["layer_00"].codes, int8.outputs["layer_00"])


def test_real_values_of_a_quantised_network(int8, tmp_path):
    data = b"".join(int8.real(name).tobytes() for name in CONVOLUTIONS)
    int8.assert_holds(int8.read(write_text(tmp_path, "out.bin", data)))
    assert int8.read(write_text(tmp_path, "out.bin", data[: len(data) // 4])).length_fault.kind == "short"


def test_float64_is_recognised(floats, tmp_path):
    dump = floats.read(write_text(tmp_path, "out.bin", floats.joined().astype(float).tobytes()))
    np.testing.assert_array_equal(dump.layers["layer_03"].values, floats.real("layer_03"))


def test_bits_above_a_code_are_not_ignored(int8, tmp_path):
    codes = int8.joined().astype("<i2")
    codes[3] += 256
    dump = int8.read(write_text(tmp_path, "out.bin", codes.tobytes()))
    assert dump.layers["layer_00"].codes.flat[3] == codes[3]


@pytest.mark.parametrize(
    ("format", "mask"),
    [
        ("%d", -1),
        ("%4d", 0xFF),
        ("%d", 0xFFFF),
        ("%d", 2**32 - 1),
        ("%02x", 0xFF),
        ("%x", 0xFF),
        ("%08X", 2**32 - 1),
        ("%04x", 0xFF),
        ("%.18e", -1),
    ],
)
def test_codes_as_benches_print_them(int8, tmp_path, format, mask):
    int8.assert_holds(
        int8.read(write_text(tmp_path, "out.txt", lines(format, int8.joined().astype(int) & mask)))
    )


@pytest.mark.parametrize("format", ["%08x", "%d"])
def test_the_bits_of_floats_as_benches_print_them(floats, tmp_path, format):
    floats.assert_holds(
        floats.read(write_text(tmp_path, "out.txt", lines(format, floats.joined().view("u4"))))
    )


@pytest.mark.parametrize("name", ["out.bin", "out.hex", "out.dat"])
def test_integers_against_a_float_model_need_their_binary_point(floats, tmp_path, name):
    path = floats.write(tmp_path / name, type="int16", fraction_bits=10)
    with pytest.raises(Macc9Error, match="--fraction-bits"):
        floats.read(path)
    layer = floats.read(path, fraction_bits=10).layers["layer_02"]
    np.testing.assert_array_equal(layer.values, np.rint(floats.real("layer_02") * 1024) / 1024)
    assert (layer.precision.allowance(layer.values) == 2.0**-11).all()


@pytest.mark.parametrize(
    ("format", "tail"), [("%02x", "xx\n" * 62), ("%02x", "00\n" * 62), ("%d", "x\n"), ("%d", "nan\n")]
)
def test_a_memory_deeper_than_its_contents_needs_the_flag(int8, tmp_path, format, tail):
    text = lines(format, int8.joined().view("u1"))
    path = write_text(tmp_path, "out.txt", text + tail)
    assert "give --deep" in int8.read(path).length_fault.message
    int8.assert_holds(int8.read(path, deep=True))
    path = write_text(tmp_path, "out.txt", text + tail + "11\n")
    assert int8.read(path, deep=True).length_fault.kind == "long"


def test_a_deep_memory_does_not_hide_an_unfinished_layer(int8, tmp_path):
    path = write_text(tmp_path, "out.hex", lines("%02x", int8.joined().view("u1"))[:-3] + "xx\n" * 9)
    assert np.flatnonzero(int8.read(path, deep=True).layers["layer_03"].unwritten).tolist() == [44]


def test_nan_among_printed_codes_is_one_unwritten_value(int8, tmp_path):
    text = "nan\n" + lines("%d", int8.joined()[1:])
    layer = int8.read(write_text(tmp_path, "out.txt", text)).layers["layer_00"]
    assert np.flatnonzero(layer.unwritten).tolist() == [0]
    np.testing.assert_array_equal(layer.codes.ravel()[1:], int8.outputs["layer_00"].ravel()[1:])


@pytest.mark.parametrize(("count", "words"), [(449, "ends inside layer_03"), (451, "runs 1 value past")])
def test_text_of_the_wrong_length_says_on_which_line_it_ends(floats, tmp_path, count, words):
    path = write_text(tmp_path, "out.txt", "title\n" + lines("%f", np.resize(floats.joined(), count)) + "\n")
    assert f"out.txt, line {count + 1}: the dump {words}" in floats.read(path).length_fault.message


def test_the_values_tell_a_head_from_its_input(tmp_path):
    network, image = load_case("tiny-yolo-mini")
    expected = np.load(CASES / "tiny-yolo-mini/expected.npz")
    for name in ("layer_14", "layer_15"):
        path = write_text(tmp_path, "out.bin", expected[name].tobytes())
        assert list(read_dump(path, network, inputs=image).layers) == [name]


def test_one_unnamed_array_in_an_archive_or_a_folder_goes_by_its_length(floats, tmp_path):
    np.savez(tmp_path / "a.npz", floats.joined())
    floats.assert_holds(floats.read(tmp_path / "a.npz"))
    floats.assert_holds(floats.read(floats.write(tmp_path / "run" / "check.txt").parent))


def test_with_no_inputs_a_recorded_shape_gives_the_batch(floats, tmp_path):
    np.savez(tmp_path / "a.npz", layer_02=np.repeat(floats.outputs["layer_02"], 3, axis=0))
    dump = read_dump(tmp_path / "a.npz", floats.network)
    assert (dump.length_fault, dump.layers["layer_02"].shape) == (None, (3, 7, 3, 5))


def test_padded_channels_get_advice_and_can_be_reread(floats, tmp_path):
    floats.write(tmp_path / "layer_00.bin", layout="chw8", byte_order="big", layers="0")
    dump = floats.read(tmp_path / "layer_00.bin")
    assert "--layout chw4 or hwc4 or chw8 or hwc8" in dump.length_fault.message
    again = dump.layers["layer_00"].reread(layout=Layout("chw", 8), byte_order="big")
    assert again.length_fault is None
    np.testing.assert_array_equal(again.values, floats.real("layer_00"))


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 2, 3, 1)])
@pytest.mark.parametrize("batch", [slice(None), 0])
def test_a_recorded_shape_gives_the_layout(floats, tmp_path, axes, batch):
    array = floats.outputs["layer_00"].transpose(axes)[batch]
    np.save(tmp_path / "out.npy", array)
    np.savez_compressed(tmp_path / "out.npz", layer_00=array, notes=np.zeros(3))
    floats.assert_holds(floats.read(tmp_path / "out.npy"), ["layer_00"])
    dump = floats.read(tmp_path / "out.npz")
    floats.assert_holds(dump, ["layer_00"])
    assert "Ignored notes." in dump.assumed


def test_a_layer_of_the_wrong_size_or_absent_is_a_fault(floats, tmp_path):
    np.savez(tmp_path / "a.npz", layer_00=floats.outputs["layer_00"][:, :4], layer_01=np.ones(99))
    faults = floats.read(tmp_path / "a.npz", layers="0-2").length_faults
    assert [(fault.kind, fault.layer) for fault in faults] == list(
        zip(("short", "long", "short"), ALL, strict=False)
    )


@pytest.mark.parametrize(
    "stems",
    [
        ("layer0", "layer2", "layer3"),
        ("LAYER_000_out", "LAYER_002_out", "LAYER_003_out"),
        ("0", "2", "3"),
        ("conv1", "conv2", "conv3"),
        ("conv_0_fix", "conv_1_fix", "conv_2_fix"),
        ("conv2d_1_Conv2D_aquant", "conv2d_2_Conv2D_aquant", "conv2d_3_Conv2D_aquant"),
        ("step9x", "step10x", "step11x"),
    ],
)
def test_a_folder_with_a_file_for_each_layer(int8, tmp_path, stems):
    for stem, name in zip(stems, CONVOLUTIONS, strict=True):
        write_text(tmp_path, f"{stem}.bin", int8.outputs[name].transpose(0, 2, 3, 1).tobytes())
    write_text(tmp_path, "sim.log", "done")
    int8.assert_holds(int8.read(tmp_path, layout="hwc"))


def test_other_files_in_a_folder_are_named_and_not_read(int8, tmp_path):
    write_text(tmp_path, "layer2.bin", int8.outputs["layer_02"].tobytes())
    for name in ("conv3x3.txt", "layer0_weights.hex", "layer0_in.hex", "README.txt"):
        write_text(tmp_path, name, "1 ?! g")
    dump = int8.read(tmp_path)
    int8.assert_holds(dump, ["layer_02"])
    assert dump.assumed[-1] == "Ignored conv3x3.txt, layer0_in.hex, layer0_weights.hex, README.txt."


@pytest.mark.parametrize("twin", ["layer2.txt", "layer2_rtl.txt"])
def test_two_files_for_one_layer_must_agree(floats, tmp_path, twin):
    values = floats.outputs["layer_02"].ravel()
    write_text(tmp_path, "layer2.bin", values.tobytes())
    write_text(tmp_path, twin, lines("%f", values))
    floats.assert_holds(floats.read(tmp_path), ["layer_02"])
    for wrong in (values + 1e-5, values[:-1], np.append(values, 0), np.append(values[:-1], np.nan)):
        write_text(tmp_path, twin, lines("%f", wrong))
        with pytest.raises(Macc9Error, match=f"layer2.bin and .*{twin}, found that they differ"):
            floats.read(tmp_path)
    floats.assert_holds(floats.read(tmp_path, form="bin"), ["layer_02"])


def test_a_layer_that_the_model_lacks_is_refused(floats, tmp_path):
    np.savez(tmp_path / "a.npz", **floats.outputs, layer_04=floats.outputs["layer_03"])
    with pytest.raises(Macc9Error, match="4 layers, found layer_04"):
        floats.read(tmp_path / "a.npz")
    floats.assert_holds(floats.read(tmp_path / "a.npz", layers="all"), ALL)


def test_all_files_of_a_folder_count_the_same_way(tmp_path):
    case = small_case(layers=" ".join(f"[conv] filters={filters} size=1" for filters in range(2, 13)))
    for number, output in enumerate(case.outputs.values(), 1):
        write_text(tmp_path, f"layer_{number}.bin", output.tobytes())
    case.assert_holds(case.read(tmp_path), list(case.outputs))


def test_rows_for_columns_are_not_put_right_by_a_recorded_shape(floats, tmp_path):
    swapped = floats.outputs["layer_00"].swapaxes(2, 3)
    np.savez(tmp_path / "a.npz", layer_00=swapped)
    values = floats.read(tmp_path / "a.npz").layers["layer_00"].values
    np.testing.assert_array_equal(values.ravel(), swapped.ravel())


def test_unknown_names_follow_the_list_of_layers(floats, tmp_path):
    np.savez(tmp_path / "a.npz", first=floats.outputs["layer_03"], second=floats.outputs["layer_01"])
    with pytest.raises(Macc9Error, match="such as layer_00, found first, second"):
        floats.read(tmp_path / "a.npz")
    floats.assert_holds(floats.read(tmp_path / "a.npz", layers="3,1"), ["layer_01", "layer_03"])


@pytest.mark.parametrize(
    ("text", "indices"),
    [("3, 0-1", [3, 0, 1]), ("conv", [0, 2, 3]), ("last,maxpool", [1, 3]), ("layer_02", [2])],
)
def test_lists_of_layers(floats, text, indices):
    assert [layer.index for layer in pick_layers(floats.network, text)] == indices


@pytest.mark.parametrize("text", ["4", "2-1", "", "layer_9", "-1", "0-99999999999999"])
def test_bad_lists_of_layers(floats, text):
    with pytest.raises(Macc9Error, match="expected a l"):
        pick_layers(floats.network, text)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"file": "../secret.bin"}, "same folder"),
        ({"file": "/etc/passwd"}, "same folder"),
        ({"file": "a\0b"}, "same folder"),
        ({"file": "gone.bin"}, "that the manifest lists"),
        ({"layer": 3}, "text as its layer"),
        ({"pack": 10**9}, "pack: expected 1 to"),
        ({"width": "8"}, "width: expected"),
        ({"form": "jpeg"}, "form: expected"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*manifest.json lists")
def test_bad_manifest_entries(floats, tmp_path, change, message):
    floats.write(f"{tmp_path}/")
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    manifest["files"][0] |= change
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(Macc9Error, match=message):
        floats.read(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": "macc9-folder", "version": 2, "files": []}', "expected version 1"),
        ('{"format": "macc9-folder", ', "expected JSON"),
        ("[" * 100_000 + '"macc9-folder"', "expected JSON"),
    ],
    ids=["newer", "cut", "deep"],
)
def test_bad_manifests(floats, tmp_path, text, message):
    write_text(tmp_path, "manifest.json", text)
    with pytest.raises(Macc9Error, match=message):
        floats.read(tmp_path)


def test_names_from_a_file_cannot_drive_the_terminal(floats, tmp_path):
    np.savez(tmp_path / "a.npz", **{"\x1b[2J": np.zeros(1), "layer_00": floats.outputs["layer_00"]})
    assert all(note.isprintable() for note in floats.read(tmp_path / "a.npz").assumed)
    assert all(name.isprintable() for name in read_dump(tmp_path / "a.npz").layers)


@pytest.mark.parametrize("folder", sorted((DATA / "caffe/cases").iterdir()), ids=lambda folder: folder.name)
def test_every_blob_of_real_caffe_finds_its_place(folder):
    network = load(folder / "net.prototxt")
    expected = np.load(folder / "expected.npz")
    inputs = {tensor.name: expected[tensor.name] for tensor in network.inputs if tensor.name in expected}
    dump = read_dump(folder / "expected.npz", network, inputs=inputs or None)
    assert dump.length_fault is None
    found = dump.layers | dump.extras
    assert set(found) == set(expected)
    for name, layer in found.items():
        np.testing.assert_array_equal(layer.values, expected[name], strict=True)


@pytest.mark.parametrize("layers", ["last", "all"])
@pytest.mark.parametrize("listed", [False, True])
def test_a_last_layer_of_detections_has_any_number_of_rows(tmp_path, layers, listed):
    folder = DATA / "caffe/cases/ssd-mini"
    network, expected = load(folder / "net.prototxt"), np.load(folder / "expected.npz")
    names = [layer.name for layer in pick_layers(network, layers)]
    data, options = b"".join(expected[name].tobytes() for name in names), DumpOptions(layers=layers * listed)
    dump = read_dump(write_text(tmp_path, "out.bin", data), network, options)
    assert dump.length_fault is None
    np.testing.assert_array_equal(dump.layers["detection_out"].values, expected["detection_out"])
    assert read_dump(write_text(tmp_path, "out.bin", data + b"1"), network, options).length_fault


def test_spare_lanes_are_no_row_of_detections_and_nor_is_a_cut_convolution(tmp_path):
    folder = DATA / "caffe/cases/ssd-mini"
    network, expected = load(folder / "net.prototxt"), np.load(folder / "expected.npz")
    rows = expected["detection_out"][:, :, :7]
    path = write_text(tmp_path, "out.bin", rows.tobytes() + bytes(4 * 7))
    dump = read_dump(path, network, DumpOptions(layers="last", pack=8))
    np.testing.assert_array_equal(dump.layers["detection_out"].values, rows)
    path = write_text(tmp_path, "out.bin", expected["conv1"].ravel()[:700].tobytes())
    assert read_dump(path, network).length_fault.layer == "conv1"
