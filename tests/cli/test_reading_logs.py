"""Logs and tables on the command line: doubt is an error, and its advice can be pasted."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from support.command import macc9
from support.paths import DATA

CASES = DATA / "verdicts"
CHECK = "check t.cfg --random-weights 1 -i x.png --format int8 --dump"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    for case in ("small", "last-equals", "csv-empty-cell", "addresses", "transcripts"):
        shutil.copytree(CASES / case, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def check(line):
    return macc9(*shlex.split(f"{CHECK} {line}"))


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("a.txt", 2, "--line 'out[{index}] = {value}, expected = {}'"),
        ("a.txt --line 'out[{index}] = {value}, expected = {}'", 1, "Mismatch"),
        ("a.txt --line 'got {value}'", 2, "none of its 432 lines"),
        ("right.txt", 0, "--line 'time={} dout={value} valid=1'"),
        ("right.txt --line 'time={} dout={value} valid={}'", 0, "exactly"),
        ("a.csv --layers 0 --column 2", 2, "line 3: expected a value in column 2, found an empty cell"),
        ("a.csv --layers 0", 2, "line 3: expected a value in each cell"),
        ("b.csv --layers 0 --column 3", 1, "Mismatch"),
        ("b.csv --layers 0 --column GOT", 1, "Mismatch"),
        ("b.csv --layers 0 --column exp", 0, "Read column 'exp' of 4, placed by column 'idx'"),
        ("wrap.txt", 2, "line 257: index 0 has more than one value"),
        ("stuck.txt", 2, "line 2: index 0 has more than one value"),
        ("right-shuffled.txt", 0, "exactly"),
        ("modelsim.log --layers 0", 0, "exactly"),
        ("verilator.log --layers 0", 0, "Skipped 2 lines that a tool printed"),
        ("mrd.txt --layers 0", 0, "byte addresses"),
        ("cyx.csv --layers 0", 0, "exactly"),
        ("cyx.csv --layers 0 --column 4", 0, "exactly"),
        ("nul.txt --layers 0", 2, "line 1: expected a decimal number"),
    ],
)
def test_logs_that_were_misjudged(line, status, words):
    outcome = check(line)
    assert outcome.status == status, outcome.stderr
    assert words in " ".join((outcome.stdout + outcome.stderr).split())


def test_the_advice_of_an_error_reads_the_file():
    outcome = check("time.txt --layers 0")
    assert outcome.status == 2
    advice = re.search("--line '.*'", " ".join(outcome.stderr.split()))[0]
    assert check(f"time.txt --layers 0 {advice}").status == 0


@pytest.mark.parametrize("model", [[], ["--model", "t.cfg"]])
def test_a_log_is_compared_with_bare_numbers(model):
    assert macc9(*shlex.split("golden t.cfg --random-weights 1 -i x.png -o g.dat")).status == 0
    values = Path("g.dat").read_text().split()
    Path("hw.log").write_text("".join(f"got={value} want=0\n" for value in values))
    for pattern, status in (("got={value} want={}", 0), ("got={} want={value}", 1)):
        assert macc9("compare", "g.dat", "hw.log", "--line", pattern, *model).status == status
