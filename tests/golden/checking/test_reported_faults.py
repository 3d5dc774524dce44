"""Faults rebuilt from public bug reports, and those of a real design's RTL."""

import json
import shutil

import pytest

from macc9.golden import check, load, read_input
from support.command import macc9
from support.paths import DATA

# What the explanation must say, and whether the dump is enough to confirm it.
REPORTED = {
    "address-wrap": ("Filters 8 and 9 use the kernels of filters 0 and 1: the address wraps at 64", True),
    "burst-duplicate": ("8 values are repeated at place 424 and 8 values are lost at place 512", True),
    "depthwise-pointer": ("applied to input channel 0", True),
    "dma-input-cut": ("from about value 16,383 on", True),
    "dsp-borrow": ("each odd filter loses 1 for each negative product", True),
    "empty-skip-convs-only": ("The input from layer 0 is empty", True),
    "four-words-late": ("4 values late in HWC order", True),
    "line-stride": ("--row-length 16", True),
    "pool-offset": ("ignores its padding", True),
    "pool-offset-convs-only": ("layer 1 (maxpool), which is not in the dump", True),
    "previous-frame": ("right for another input", False),
    "stale-cache": ("5 aligned runs of 32 values", False),
    "stale-weights": ("", False),
    "stall-glitch": ("", False),
    "stuck-lsb": ("bit 0 is stuck at 1", True),
    "tile-seam": ("tiles before row 8", True),
    "weights-not-tiled": ("[filter / 4][channel / 4]", True),
}
IN_THE_RTL = {
    "slice": ("conv1", "scale", "2 times too large"),
    "pixsigned": ("conv1", "signedness", "pixels as signed"),
    "tap": ("conv1", "weights", "tap (ky, kx) = (1, 2) uses the weight of tap (1, 3)"),
    "poolcmp": ("pool1", "signedness", "compares its values as unsigned"),
    "biaszext": ("conv2", "signedness", "widened from 8 bits with zeros"),
    "dropch": ("conv2", "missing-channel", "input channel"),
    "wrongfile": ("conv2", "weights", "Filter 1, channel 1 uses the kernel of filter 0, channel 1"),
}


@pytest.mark.parametrize("name", REPORTED)
def test_a_reported_fault(name, shared, monkeypatch):
    monkeypatch.chdir(folder := shared / "faults" / name)
    case, (words, is_confirmed) = json.loads((folder / "case.json").read_text()), REPORTED[name]
    row = macc9(*case["command"], "--json").json["first_fault"]
    assert row["cause"] in case["causes"] and row["faulty_layer"] == (case["layer"] or 0)
    assert words in row["diagnosis"][0]
    assert (row["confidence"] == "confirmed") == is_confirmed


@pytest.mark.parametrize("name", IN_THE_RTL)
def test_one_changed_line_of_real_rtl(name, shared, tmp_path):
    design, (layer, cause, words) = shared / "own-designs/verilog-mnist", IN_THE_RTL[name]
    (tmp_path / "weights").symlink_to(design / "weights")
    network = load(shutil.copy(DATA / "own-designs/verilog-mnist.toml", tmp_path))
    row = check(network, read_input(design / "input.txt", network), design / "faulty" / name).first_fault
    assert (row.layer, row.cause) == (layer, cause)
    assert words in row.finding.explanation


@pytest.mark.parametrize(
    ("line", "cause", "words"),
    [(0, "layout", "Channels 3 and 4 are swapped."), (1, "stuck-bit", "bit 7 (the sign) is stuck at 0")],
)
def test_faults_that_look_like_others(line, cause, words, shared, monkeypatch):
    monkeypatch.chdir(folder := shared / "verdicts/wrong-confirmed")
    row = macc9(*(folder / "commands.txt").read_text().splitlines()[line].split()[1:], "--json").json[
        "first_fault"
    ]
    assert (row["cause"], row["confidence"]) == (cause, "confirmed")
    assert words in row["explanation"]


@pytest.mark.parametrize(("name", "cause"), [("stuck-lsb", "stuck-bit"), ("dsp-borrow", "packed-multiplier")])
def test_a_tolerance_that_passes_a_fault_warns(name, cause, shared, monkeypatch):
    monkeypatch.chdir(shared / "faults" / name)
    outcome = macc9("check", "net.m9", "-i", "input.npy", "--dump", "dump.npz", "--ulp", 16)
    assert outcome.status == 0
    assert "Warning: layer 1 passes only by the tolerance" in outcome.stderr
    assert f"Cause: {cause}, confirmed." in outcome.stderr
