from dataclasses import replace

import pytest

from macc9.golden import Macc9Error
from macc9.sim.regression.journal import Journal, default_journal_path, run_key
from macc9.sim.settings import Settings
from support.cases import seeded_network

VERSION_1 = """{"format": "macc9-regression", "version": 1}
{"key": "a", "image": "a.png", "report": {"match": true}}
"""


def test_a_line_cut_by_a_crash_is_passed_over(tmp_path):
    (tmp_path / "record").write_text(VERSION_1 + '{"key": "b", "ima')
    Journal(tmp_path / "record").add("c", "c.png", {"match": False})
    assert Journal(tmp_path / "record").reports == {"a": {"match": True}, "c": {"match": False}}


@pytest.mark.parametrize(
    ("text", "found"), [("notes", "another file"), (VERSION_1.replace("1", "2"), "version 2")]
)
def test_another_file_is_refused_and_stays_whole(text, found, tmp_path):
    (tmp_path / "record").write_text(text)
    with pytest.raises(Macc9Error, match=f"found {found}"):
        Journal(tmp_path / "record")
    assert (tmp_path / "record").read_text() == text


def test_two_runs_cannot_share_a_record(tmp_path):
    with Journal.open(tmp_path / "record"), pytest.raises(Macc9Error, match="another run"):
        with Journal.open(tmp_path / "record"):
            pass
    assert [path.name for path in tmp_path.iterdir()] == ["record"]


def test_each_folder_of_images_has_its_own_record(tmp_path):
    paths = [default_journal_path("key", tmp_path / name) for name in ("a", "b/../a", "b")]
    assert paths[0] == paths[1] != paths[2]


def test_the_key_follows_what_can_change_a_result(tmp_path):
    network, other = (seeded_network(tmp_path, "[conv]", seed=seed)[0] for seed in (1, 2))
    key = run_key(network, Settings())
    assert key == run_key(replace(network, source="moved.cfg"), Settings(jobs=7, timeout=5))
    assert len({key, run_key(other, Settings()), run_key(network, Settings(pes=3))}) == 3
