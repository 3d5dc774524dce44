import numpy as np

from support.cases import CASES, case_arguments, write_cfg
from support.command import macc9


def test_a_cfg_alone_can_be_timed():
    outcome = macc9("time", CASES / "odd-direct/net.cfg", "--runs", 1, "--json")
    assert [row["layer"] for row in outcome.json["layers"]] == list(range(10))
    assert 0 < sum(row["seconds"] for row in outcome.json["layers"]) <= outcome.json["forward_seconds"]
    assert "random" in outcome.stderr


def test_the_table_has_a_row_for_each_layer():
    lines = macc9("time", *case_arguments("odd-direct"), "--plain", "--format", "int8").stdout.splitlines()
    assert [line.split()[0] for line in lines[1:11]] == list("0123456789")
    assert lines[-1].startswith("Forward pass: ")


def test_the_macs_are_those_of_the_whole_batch(tmp_path):
    np.save(tmp_path / "two.npy", np.zeros((2, 3, 8, 8)))
    outcome = macc9("time", write_cfg(tmp_path, "[conv]"), "-i", tmp_path / "two.npy", "--plain", "--json")
    assert outcome.json["layers"][0]["macs"] == 2 * 3 * 8 * 8
