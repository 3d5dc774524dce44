import signal
from xml.etree import ElementTree

import numpy as np
import pytest

from support.cases import (
    CASES,
    assert_same_objects,
    case_arguments,
    read_json,
    reference_seeded_files,
    sha256,
    write_cfg,
)
from support.command import macc9
from support.processes import is_running, is_simulating, start_macc9, wait_for

CONV = "[conv] filters={} size=3 pad=1 activation=leaky "


def small_arguments(folder, layers, shape=(2, 5, 4)):
    np.save(folder / "input.npy", np.random.default_rng(1).standard_normal(shape, np.float32))
    return write_cfg(folder, layers, shape), "--random-weights", 1, "-i", folder / "input.npy"


@pytest.mark.parametrize("name", ["tiny-yolo-mini", "odd-direct"])
def test_check_txt_from_the_rtl_is_that_of_the_c_program(name, tmp_path):
    outcome = macc9("sim", *case_arguments(name), "-o", tmp_path / "check.txt", "--json")
    assert (tmp_path / "check.txt").read_bytes() == (CASES / name / "check.txt").read_bytes()
    report = outcome.json
    assert (outcome.status, report["match"], report["first_mismatch"]) == (0, True, None)
    assert report["host_layers"] == [len(report["rtl_layers"])]
    assert report["cycles"] == sum(report["layer_cycles"].values())
    assert 0 < report["utilization"] < 1


def test_chosen_layers_alone_are_run_and_reported(tmp_path):
    files = "-o", tmp_path / "rtl.npz", "--junit", tmp_path / "rtl.xml", "--report", tmp_path / "rtl.html"
    outcome = macc9(
        "sim",
        *case_arguments("tiny-yolo-mini"),
        "--layers",
        "1-2,14",
        "--stall",
        0.3,
        "--plot",
        tmp_path / "use.svg",
        *files,
    )
    assert "layer 2: " in (tmp_path / "use.svg").read_text(encoding="utf-8")
    assert [line.split()[0] for line in outcome.stdout.splitlines()[1:4]] == ["1", "2", "14"]
    assert "3 of 16 layers ran in RTL" in outcome.stdout
    assert "left out 13" in outcome.stdout
    assert "host" not in outcome.stdout
    assert outcome.stdout.splitlines()[-1].startswith("Check done!")
    assert list(np.load(tmp_path / "rtl.npz")) == ["layer_01", "layer_02", "layer_14"]
    junit = ElementTree.parse(tmp_path / "rtl.xml").getroot()
    assert (junit.get("tests"), junit.get("skipped")) == ("16", "13")
    assert "Check done!" in (tmp_path / "rtl.html").read_text(encoding="utf-8")


def test_icarus_runs_a_small_layer_and_writes_its_trace(tmp_path):
    options = "--simulator", "icarus", "--pes", 1, "--waves", tmp_path / "run.fst"
    assert macc9("sim", *small_arguments(tmp_path, CONV.format(2)), *options).status == 0
    # An FST file opens with a header block: type 0, and a length of 329.
    assert (tmp_path / "run.fst").read_bytes()[:9] == b"\0" + (329).to_bytes(8)


@pytest.mark.slow
def test_verilator_writes_a_trace_for_each_layer(tmp_path):
    arguments = small_arguments(tmp_path, CONV.format(2) + "[maxpool] stride=2")
    assert (
        macc9("sim", *arguments, "--format", "int8", "--pes", 1, "--waves", tmp_path / "run.fst").status == 0
    )
    for name in ("run_00.fst", "run_01.fst"):
        assert (tmp_path / name).read_bytes()[:9] == b"\0" + (329).to_bytes(8)


@pytest.mark.parametrize(
    ("layers", "options", "message"),
    [
        ("[conv] size=3 dilation=300 pad=1", [], "layer 0 is too large for the engine"),
        (CONV.format(1) + "[avgpool]", ["--layers", "1"], "no layer can run in RTL"),
        (CONV.format(1), ["--layers", "3"], "3"),
        (CONV.format(1), ["--waves", "run.vcd"], "ending in .fst"),
        (CONV.format(1), ["--stall", "1"], "0 to 0.9"),
        (CONV.format(1), ["--preset", "virtex"], "ecp5-85f"),
        (CONV.format(1), ["--fuse", "--top", "engine"], "cannot be used with --top engine"),
        (CONV.format(1), ["--memory-rate", "0"], "at least 3.125 MB/s at 100 MHz"),
        (CONV.format(1), ["--memory-rate", "nan"], "at least 3.125 MB/s at 100 MHz"),
        (CONV.format(1), ["--clock", "-1"], "MHz above 0"),
        (CONV.format(1) + "[maxpool] size=2 stride=2 padding=0", ["--fuse"], "does not write that layer"),
        (CONV.format(1), ["--fresh"], "Give a folder"),
    ],
)
def test_what_cannot_run_is_refused_and_the_output_stays(layers, options, message, tmp_path):
    (tmp_path / "check.txt").write_text("old")
    outcome = macc9("sim", *small_arguments(tmp_path, layers), *options, "-o", tmp_path / "check.txt")
    assert (outcome.status, outcome.stdout) == (2, "")
    assert message in outcome.stderr.splitlines()[-1]
    assert (tmp_path / "check.txt").read_text() == "old"


def test_the_page_names_what_the_host_did(tmp_path):
    arguments = small_arguments(tmp_path, "[conv] filters=2 size=1 activation=mish [softmax]")
    assert macc9("sim", *arguments, "--report", tmp_path / "page.html").status == 0
    page = (tmp_path / "page.html").read_text()
    assert "In RTL, except for the activation (mish) on the host: 0." in page
    assert "On the host, so not verified (it needs exp): 1 softmax." in page


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_leaves_no_process(stop, tmp_path):
    arguments = small_arguments(tmp_path, CONV.format(1024), (256, 64, 64))
    process = start_macc9("sim", *arguments, "--jobs", 2, "-o", tmp_path / "check.txt")
    wait_for(lambda: is_simulating(process))
    children = process.children(recursive=True)
    process.send_signal(stop)
    _, stderr = process.communicate()
    wait_for(lambda: not any(map(is_running, children)))
    assert not (tmp_path / "check.txt").exists()
    if stop == signal.SIGINT:
        assert (process.returncode, stderr.splitlines()[-1]) == (2, "error: interrupted")
        assert sorted(path.name for path in tmp_path.iterdir()) == ["input.npy", "net.cfg"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["yolo-lite-voc-bn", "yolo-fastest-1.1"])
def test_a_pretrained_detector_runs_with_every_convolution_in_rtl(name, shared, tmp_path):
    model, photo = shared / "darknet/models" / name, shared / "darknet/images/dog.png"
    arguments = model / "net.cfg", model / "net.weights", "-i", photo
    report = macc9("sim", *arguments, "-o", tmp_path / "rtl.npz", "--json").json
    kinds = [row["type"] for row in macc9("info", model / "net.cfg", "--json").json["layers"]]
    convolutions = [index for index, kind in enumerate(kinds) if kind == "convolutional"]
    assert report["match"] and set(convolutions) <= set(report["rtl_layers"])

    runs, dump = read_json(model / "expected.json")["runs"], np.load(tmp_path / "rtl.npz")
    for recorded in (one for one in runs if one["reference"]["convolution"] == "direct"):
        for index in convolutions:
            assert sha256(dump[f"layer_{index:02d}"]) == recorded["layers_for_dog_png"][index]["sha256"]
    found = macc9("detect", model / "net.cfg", "-i", photo, "--from-dump", tmp_path / "rtl.npz", "--json")
    assert_same_objects(found.detections, runs[0]["images"]["dog.png"]["detections"], tolerance=1e-3)


@pytest.mark.slow
def test_the_first_and_last_layers_of_the_full_size_network(shared, tmp_path):
    """`make bench` runs all of it, and checks the hash of check.txt."""
    cfg = CASES / "tiny-yolo-416/net.cfg"
    weights, image = reference_seeded_files(cfg, tmp_path)
    assert (
        macc9("sim", cfg, weights, "-i", image, "--layers", "0,1,11,14", "-o", tmp_path / "rtl.npz").status
        == 0
    )
    recorded = read_json(cfg.with_name("case.json"))["layers"]
    hashes = [sha256(values) for values in np.load(tmp_path / "rtl.npz").values()]
    assert hashes == [recorded[index]["sha256"] for index in (0, 1, 11, 14)]
