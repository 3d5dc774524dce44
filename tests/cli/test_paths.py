"""Nothing is lost and nothing is stale, in any command."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from support.command import macc9
from support.paths import DATA

MODEL = "t.cfg --random-weights 1"
CHECK = f"check {MODEL} -i x.png --dump"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    shutil.copytree(DATA / "verdicts/small", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    Path("ims").mkdir()
    shutil.copy("x.png", "ims/a.png")
    np.save("ims/b.npy", np.ones((3, 8, 8), np.float32))
    shutil.copy("ims/b.npy", "ims/layer_00_input.npy")
    np.save("mean.npy", np.zeros(3, np.float32))
    Path("link.png").symlink_to("x.png")
    Path("hard.png").hardlink_to("x.png")
    Path("list.txt").write_text("x.png\n")
    Path("t.names").write_text("a\n")
    assert run(f"golden {MODEL} -i x.png -o dut/ --form npy").status == 0


def run(line):
    return macc9(*line.split())


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "line",
    [
        f"sim {MODEL} -i ims -j1 --record r.jsonl --junit ims/a.png",
        f"sim {MODEL} -i x.png -j1 -o out.npz --report out.npz",
        f"sim {MODEL} -i ims --record r.jsonl --junit ./r.jsonl",
        f"sim {MODEL} -i x.png --waves t.cfg",
        f"sim {MODEL} -i x.png --plot hard.png",
        f"sim {MODEL} -i x.png -o new/ --junit new/manifest.json",
        f"golden {MODEL} -i x.png --mean mean.npy -o mean.npy",
        f"golden {MODEL} -i x.png --format int8 --calibrate ims -o ims/b.npy",
        f"golden {MODEL} -i dut/layer_00_output.npy -o dut/",
        f"export {MODEL} -i ims/layer_00_input.npy -o ims --form npy",
        f"export {MODEL} -i dut/layer_00_output.npy -o dut",
        f"{CHECK} dut --junit dut/layer_01_output.npy",
        f"{CHECK} g.npz --report link.png",
        "compare g.npz dut --report dut/manifest.json",
        f"detect {MODEL} -i x.png --names t.names -o t.names",
        f"quantize {MODEL} --format int8 --calibrate ims -o ims/a.png",
        f"quantize {MODEL} --format int8 --calibrate list.txt -o x.png",
        f"detect {MODEL} -i x.png -o t.names",
        f"train {MODEL} --data ims -o ims/a.png",
    ],
)
def test_an_output_that_is_an_input_or_another_output_is_refused(line):
    before, outcome = snapshot(), run(line)
    assert outcome.status == 2 and re.search("overwrite an input|overwrite each other", outcome.stderr)
    assert snapshot() == before


@pytest.mark.parametrize(
    "line",
    [
        f"{CHECK} dut --junit dut/junit.xml --report dut/report.html",
        f"{CHECK} g.npz --junit /dev/null --report /dev/null",
        f"golden {MODEL} -i x.png --format int8 --calibrate ims -o ims/check.txt",
        f"golden {MODEL} -i x.png -o ./",
    ],
)
def test_outputs_beside_inputs_can_be_written_again(line):
    assert [run(line).status, run(line).status] == [0, 0]


@pytest.mark.parametrize(
    "rest", ["bad.txt", "gone.npz", "g.npz --typo", "g.npz --atol x", "g.npz --layers 9", "g.npz --radix 3"]
)
def test_after_an_error_no_report_says_that_all_is_well(rest):
    reports = "--junit j.xml --report r.html"
    assert run(f"{CHECK} g.npz {reports}").status == 0
    assert run(f"{CHECK} {rest} {reports}").status == 2
    root = ElementTree.parse("j.xml").getroot()
    assert (root.get("tests"), root.get("errors"), Path("r.html").exists()) == ("1", "1", False)


@pytest.mark.parametrize("line", [CHECK, "chekc", f"{CHECK} g.npz --report g.npz"])
def test_a_broken_command_line_leaves_no_passing_report(line):
    run(f"{CHECK} g.npz --junit j.xml")
    assert run(f"{line} --junit=j.xml").status == 2
    assert ElementTree.parse("j.xml").getroot().get("errors") == "1"


def test_help_and_errors_leave_other_files_alone():
    run(f"{CHECK} g.npz --junit j.xml")
    before = snapshot()
    assert run(f"{CHECK} g.npz --junit j.xml --help").status == 0
    assert run(f"{CHECK} bad.txt --junit t.names --report xn.cfg").status == 2
    assert snapshot() == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize(("redirection", "status"), [("2>/dev/full", 2), (">/dev/full", 2), ("2>&-", 0)])
def test_trouble_with_a_stream_is_no_mismatch(redirection, status):
    line = f'"{sys.executable}" -m macc9.cli {CHECK} g.npz {redirection}'
    assert subprocess.run(line, shell=True, capture_output=True, check=False).returncode == status


def test_a_huge_ulp_is_refused():
    outcome = run(f"{CHECK} g.npz --ulp {'9' * 400}")
    assert outcome.status == 2 and "ulp can be at most" in outcome.stderr


def test_a_tiff_with_an_orientation_tag_is_the_same_picture():
    assert run(f"check {MODEL} -i exif.tif --dump g.npz").status == 0
