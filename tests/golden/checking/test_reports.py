import os
import re
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from macc9.golden import check, run
from macc9.golden.checking.reports.junit import write_junit
from macc9.golden.checking.reports.page import write_report
from support.cases import CASES, load_case

MARKUP = '<script>alert("$x$")</script>&\x01'
CHROMIUM_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --dump-dom"
)
# Appended to the page: it records what the browser made of it.
PROBE = """<script>onload = () => document.title = [
  [...document.images].filter(image => image.naturalWidth > 0).length, document.images.length,
  document.documentElement.scrollWidth - document.documentElement.clientWidth].join(" ")</script>"""


@pytest.fixture(scope="module")
def stale():
    return check(*load_case("tiny-yolo-mini"), CASES / "tiny-yolo-mini/variants/check-mac9-stale.txt")


def page_of(result, folder):
    write_report(result, folder / "report.html")
    return (folder / "report.html").read_text()


def test_the_page_has_every_part_and_needs_no_network(stale, tmp_path):
    page = page_of(stale, tmp_path)
    assert stale.headline() in page and stale.scope()[0] in page and "all 252 border values are wrong" in page
    assert page.count('class="by-position"') == page.count('class="by-channel"') == 9
    assert "Error by depth" in page and "running sum" in page
    assert set(re.findall(r'(?:src|href)="(data:|#|[^"]*)', page)) == {"data:", "#"}


def test_pages_of_right_empty_and_nan_dumps(tmp_path):
    network, x = load_case("odd-direct")
    right = run(network, x)
    assert "Check done!" in page_of(check(network, x, right), tmp_path)
    assert "truncated" in page_of(check(network, x, {0: []}), tmp_path)
    assert "unwritten" in page_of(check(network, x, {0: right["layer_00"] * np.nan}), tmp_path)


def test_names_stay_text(stale, tmp_path):
    result = replace(stale, actual=MARKUP, rows=(replace(stale.rows[0], layer=MARKUP),))
    assert "<script" not in page_of(result, tmp_path)
    write_junit({MARKUP: result.to_json()}, tmp_path / "junit.xml")
    assert ElementTree.parse(tmp_path / "junit.xml").find("testsuite").get("name") == MARKUP[:-1] + "?"


def test_junit_counts_layers_failures_and_errors(stale, tmp_path):
    write_junit({"a": stale.to_json(), "b": stale.to_json(), "c": "no such picture"}, tmp_path / "junit.xml")
    root = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert [root.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["33", "18", "1", "14"]
    assert [failure.get("type") for failure in root[0].iter("failure")] == ["padding"] * 8 + ["inherited"]


@pytest.mark.slow
@pytest.mark.parametrize("width", [500, 1200])
def test_chromium_draws_every_picture_within_the_window(stale, tmp_path, width):
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs chromium on PATH")
    (tmp_path / "probed.html").write_text(page_of(stale, tmp_path) + PROBE)
    flags = [*CHROMIUM_FLAGS.split(), f"--user-data-dir={tmp_path / 'profile'}", f"--window-size={width},900"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    shown = subprocess.run(
        [chromium, *flags, (tmp_path / "probed.html").as_uri()], capture_output=True, text=True, timeout=300
    )
    assert "<title>20 20 0</title>" in shown.stdout, shown.stderr
