import dataclasses
import inspect
import io
import json
import zipfile

import numpy as np
import pytest

from macc9.golden import Macc9Error, layers, load, run
from macc9.golden.network import Operation
from macc9.golden.quantization import Settings, light_int8, outline, quantize
from macc9.golden.readers.m9 import load_quantized, save_quantized
from macc9.golden.readers.m9.schema import RECORDS
from support.cases import CASES, assert_same_bits, load_case, read_json, seeded_network
from support.paths import DATA

VERSION_1 = DATA / "m9-version-1"

FORWARD_CASES = sorted(
    path.parent.name
    for path in CASES.glob("*/net.weights")
    if read_json(path.with_name("case.json"))["kind"] == "forward"
)


def assert_survives(network, x, path):
    save_quantized(network, path)
    loaded = load_quantized(path)
    assert loaded.arithmetic == network.arithmetic
    for before, after in zip(run(network, x).values(), run(loaded, x).values(), strict=True):
        assert_same_bits(after, before)


@pytest.mark.parametrize("name", FORWARD_CASES)
def test_every_kind_of_layer_is_quantised_and_stored(tmp_path, name):
    network, x = load_case(name)
    fixed = quantize(network, Settings(format="int16"), [x])
    assert_survives(fixed, x, tmp_path / "a.m9")
    exact, first = run(network, x), network.layers[0].name
    np.testing.assert_allclose(run(fixed, x)[first], exact[first], atol=abs(exact[first]).max() / 1000)


def test_other_formats_are_stored(tmp_path):
    network, x = load_case("int8-mini")
    assert_survives(light_int8(network), x, tmp_path / "a.m9")
    assert_survives(quantize(network, Settings(format="ap_fixed<12,4,AP_RND,AP_WRAP>")), x, tmp_path / "b.m9")


@pytest.mark.parametrize("name", ["int8", "ap_fixed", "light"])
def test_files_of_version_1_keep_their_outputs(name):
    with np.load(VERSION_1 / "expected.npz") as expected:
        outputs = run(load(VERSION_1 / f"{name}.m9"), expected["input"])
        assert_same_bits(np.concatenate([values.ravel() for values in outputs.values()]), expected[name])


def test_the_schema_holds_every_field_of_every_operation():
    unstored = {"layer": {"origin", "parts"}, "network": {"other_names", "other_dialects"}}
    for name, record in RECORDS.items():
        fields = {field.name for field in dataclasses.fields(record.python) if field.init}
        assert set(record.attributes.values()) == fields - unstored.get(name, set()), name
    exported = [getattr(layers, name) for name in layers.__all__]
    operations = {one for one in exported if isinstance(one, type) and issubclass(one, Operation)}
    assert {one for one in operations if not inspect.isabstract(one)} <= {
        record.python for record in RECORDS.values()
    }


def test_the_schema_keeps_the_names_that_files_hold_and_needs_no_new_one():
    for name, *stored in map(str.split, (DATA / "m9-version-2-names.txt").read_text().splitlines()):
        record = RECORDS[name]
        required = {
            one.name for one in dataclasses.fields(record.python) if one.default is one.default_factory
        }
        assert required <= {record.attributes[key] for key in stored}, name


def test_a_network_that_could_not_be_opened_is_not_written(tmp_path):
    network, _ = load_case("int8-mini")
    with pytest.raises(Macc9Error, match="cannot store this network"):
        save_quantized(outline(network, Settings()), tmp_path / "a.m9")
    assert not list(tmp_path.iterdir())


@pytest.fixture
def saved(tmp_path):
    network, x = seeded_network(tmp_path, "[conv] filters=2 size=1 activation=leaky")
    save_quantized(quantize(network, Settings(), [x]), tmp_path / "a.m9")
    return tmp_path / "a.m9", x


def test_saving_is_repeatable_and_names_no_folder(saved):
    path, _ = saved
    first = path.read_bytes()
    assert str(path.parent).encode() not in first
    save_quantized(load_quantized(path), path)
    assert path.read_bytes().count(b"a.m9") == 1
    second = path.read_bytes()
    save_quantized(load_quantized(path), path)
    assert path.read_bytes() == second


def test_damage_is_noticed_or_harmless(saved):
    path, x = saved
    whole, expected = path.read_bytes(), run(load_quantized(path), x)["layer_00"]
    refused = 0
    for place in range(0, len(whole), 7):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            assert_same_bits(run(load_quantized(path), x)["layer_00"], expected)
        except Macc9Error:
            refused += 1
    assert refused > len(whole) / 7 / 2
    for length in (0, 1, 100, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(Macc9Error, match=r"a\.m9: this"):
            load_quantized(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version":2', '"version":3', "a newer macc9"),
        ('"type":"window"', '"type":"Popen"', "operation 'Popen'"),
        ('"shape":[1,2,8,8]', '"shape":[1,3,8,8]', "layer 0: expected number 0 and shape 1x2x8x8"),
        ('"groups":1', '"sparsity":1', "setting 'sparsity' of .*; upgrade"),
        ('"groups":1', '"groups":"1"', "groups has the wrong type"),
        ('"size":[1,1]', '"size":[1,1,1]', "size has the wrong type"),
        ('"input_zero_point":-128', '"input_zero_point":999', "codes that do not fit"),
        ('"divisor":255.0', '"divisor":0', "an unusable input"),
        ('"format":"int8"}', '"format":"int9"}', "formats that disagree|do not fit"),
        ('"high":127', '"high":128', "steps that do not end in their format"),
        ('"AP_RND"', '"AP_UP"', "damaged"),
        ('"version":2', '"version":0', "damaged"),
        ('"inputs":["input"]', '"inputs":["other"]', "damaged"),
        ('"network":', '"network":' + "[" * 50_000, "damaged"),
    ],
    ids=lambda text: text[:20],
)
def test_a_manifest_that_is_wrong_is_refused(saved, old, new, message):
    path, _ = saved
    rewrite(path, "network.json", lambda text: new.encode().join(text.rsplit(old.encode(), 1)))
    with pytest.raises(Macc9Error, match=message):
        load_quantized(path)


@pytest.mark.parametrize(
    "weights", [np.zeros((2, 3, 1, 1)), np.full((2, 3, 1, 1), 128), np.zeros((2, 3), int), np.array([{}])]
)
def test_weights_that_are_wrong_are_refused(saved, weights):
    path, _ = saved
    np.save(member := io.BytesIO(), weights)
    rewrite(path, weights_member(path), lambda _: member.getvalue())
    with pytest.raises(Macc9Error, match="is damaged"):
        load_quantized(path)


def test_a_file_that_was_compressed_opens_unless_it_is_absurd(saved):
    path, x = saved
    expected = run(load_quantized(path), x)["layer_00"]
    rewrite(path, "network.json", lambda text: text)
    assert_same_bits(run(load_quantized(path), x)["layer_00"], expected)
    rewrite(path, "network.json", lambda text: text + b" " * (1 << 22))
    with pytest.raises(Macc9Error, match="absurd size"):
        load_quantized(path)


def weights_member(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("network.json"))["network"]["layers"][0]["operation"]["weights"][
            "array"
        ]


def rewrite(path, member, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, change(data) if name == member else data)
