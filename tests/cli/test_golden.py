import hashlib
import shutil

import numpy as np
import pytest

from support.cases import CASES, case_arguments, read_json, reference_seeded_files, write_cfg
from support.command import macc9

MINI = CASES / "tiny-yolo-mini"


@pytest.mark.parametrize("name", ["tiny-yolo-mini", "odd-direct", "cfg-habits", "yolov2-mini-light"])
def test_check_txt_is_that_of_the_c_program(name, tmp_path):
    dialect = ["--dialect", "yolo2_light"] if "yolov2" in name else []
    assert macc9("golden", *case_arguments(name), *dialect, "-o", tmp_path / "check.txt").status == 0
    assert (tmp_path / "check.txt").read_bytes() == (CASES / name / "check.txt").read_bytes()


def test_check_txt_of_the_full_size_network(shared, tmp_path):
    cfg = CASES / "tiny-yolo-416/net.cfg"
    weights, image = reference_seeded_files(cfg, tmp_path)
    assert macc9("golden", cfg, weights, "-i", image, "-o", tmp_path / "check.txt").status == 0
    recorded = read_json(cfg.with_name("case.json"))["check_txt"]["sha256"]
    assert hashlib.sha256((tmp_path / "check.txt").read_bytes()).hexdigest() == recorded


def test_npz_has_every_layer_from_a_picture(tmp_path):
    files = MINI / "net.cfg", MINI / "net.weights"
    outcome = macc9("golden", *files, "-i", MINI / "input.png", "-o", tmp_path / "all.npz", "--json")
    ours, expected = np.load(tmp_path / "all.npz"), np.load(MINI / "expected.npz")
    assert outcome.json["layers"] == list(range(16))
    assert list(ours) == list(expected)
    for name in list(expected)[:15]:
        np.testing.assert_array_equal(ours[name], expected[name], strict=True)


def test_stages_lead_to_the_output(tmp_path):
    macc9("golden", *case_arguments("odd-direct"), "--stages", "-o", tmp_path / "all.npz")
    dump = np.load(tmp_path / "all.npz")
    sums, biased = dump["layer_05.sum"], dump["layer_05.biased"]
    bias = np.median(biased - sums, axis=(1, 2), keepdims=True)
    assert np.abs(bias).min() > 0
    np.testing.assert_allclose(sums + bias, biased, atol=1e-6)
    np.testing.assert_array_equal(dump["layer_05"], np.where(biased > 0, biased, biased / 10))


def test_random_weights_are_repeatable(tmp_path):
    def dump(seed):
        arguments = "--random-weights", seed, "-i", MINI / "input.npy", "-o", tmp_path / "check.txt"
        assert macc9("golden", MINI / "net.cfg", *arguments).status == 0
        return (tmp_path / "check.txt").read_bytes()

    assert dump(1) == dump(1) != dump(2)


@pytest.mark.parametrize("command", ["golden", "sim"])
@pytest.mark.parametrize(
    ("cfg", "weights", "image", "message"),
    [
        ("net.cfg", "short.weights", "input.npy", "it ends inside layer 14"),
        ("net.cfg", "input.png", "input.npy", "not a Darknet weights file"),
        ("net.cfg", None, "input.npy", "Give a WEIGHTS file"),
        ("net.weights", "net.cfg", "input.npy", "is a weights file"),
        ("net.cfg", "net.weights", "small.npy", "shape 3x64x64, but this one is 3x8x8"),
        ("net.cfg", "net.weights", "net.cfg", "Give a picture"),
        ("net.cfg", "net.weights", "check.txt", "would overwrite an input"),
    ],
)
def test_bad_input_leaves_the_output_whole(command, cfg, weights, image, message, tmp_path, monkeypatch):
    shutil.copytree(MINI, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "short.weights").write_bytes((MINI / "net.weights").read_bytes()[:-8])
    np.save("small.npy", np.zeros((3, 8, 8)))
    before = sorted(tmp_path.iterdir())
    status, stdout, stderr = macc9(command, *filter(None, (cfg, weights)), "-i", image, "-o", "check.txt")
    assert (status, stdout) == (2, "")
    assert message in stderr
    assert (tmp_path / "check.txt").read_bytes() == (MINI / "check.txt").read_bytes()
    assert sorted(tmp_path.iterdir()) == before


@pytest.mark.parametrize("options", [[], ["--random-weights", 1]])
def test_a_network_without_parameters_needs_no_weights(options, tmp_path):
    cfg = write_cfg(tmp_path, "[max] stride=2", (1, 2, 4))
    np.save(tmp_path / "x.npy", np.arange(8).reshape(1, 2, 4))
    assert macc9("golden", cfg, *options, "-i", tmp_path / "x.npy", "-o", tmp_path / "y.npz").status == 0
    assert np.load(tmp_path / "y.npz")["layer_00"].tolist() == [[[5, 7]]]
