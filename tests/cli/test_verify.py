import shlex
from xml.etree import ElementTree

import distributed
import numpy as np
import pytest

from macc9.sim.verification import cluster, runner
from support.command import macc9
from support.rtl_designs import REGISTER_SLICE, add_three

FLAGS = ("--top", "top", "--simulator", "icarus")
DROPS_BEATS = REGISTER_SLICE.replace("!out_valid || out_ready", "`READY")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    add_three(tmp_path)
    (tmp_path / "top.v").write_text(REGISTER_SLICE)
    (tmp_path / "other.v").write_text("module other; endmodule")
    return tmp_path


def cases(path):
    return {
        case.get("name"): [part.tag for part in case] for case in ElementTree.parse(path).iter("testcase")
    }


def test_a_pass_prints_the_ports_and_the_coverage(folder):
    outcome = macc9(
        "verify", "model.toml", "--rtl", "other.v", "top.v", *FLAGS, "--junit", "j.xml", "--report", "r.html"
    )
    assert outcome.status == 0, outcome
    for words in (
        "in_data (16 bits), valid in_valid, ready in_ready",
        "wrapping upwards",
        "resets in mid-frame",
        "Check done!",
    ):
        assert words in outcome.stdout
        assert words in (folder / "r.html").read_text()
    assert cases(folder / "j.xml")["back-pressure"] == []
    assert not (folder / "macc9-verify").exists()


def test_a_failure_leaves_a_waveform_and_a_command_that_repeats_it(folder):
    (folder / "top.v").write_text(DROPS_BEATS)
    command = (
        "verify",
        "--rtl",
        "top.v",
        "model.toml",
        *FLAGS,
        "--junit",
        "j.xml",
        "--report",
        "r.html",
        "--json",
    )
    outcome = macc9(*command, "-D", "READY=1")
    failure = outcome.json["failure"]
    assert (outcome.status, outcome.json["match"], failure["test"]) == (1, False, "back-pressure")
    assert failure["time_ns"] == 10 * failure["clock"] and (folder / failure["waveform"]).stat().st_size
    assert cases(folder / "j.xml")["back-pressure"] == ["failure"]
    assert 'class="verdict wrong"' in (folder / "r.html").read_text()

    again = macc9(*shlex.split(outcome.json["repeat"])[1:])
    assert again.status == 1 and again.json["failure"]["symptom"] == failure["symptom"]
    assert again.json["repeat"] == outcome.json["repeat"]

    assert macc9(*command, "-D", "READY=!out_valid || out_ready").status == 0
    assert list((folder / "macc9-verify").iterdir()) == []


def test_each_input_of_a_folder_is_a_test(folder):
    (folder / "top.v").write_text(
        REGISTER_SLICE.replace("in_data[7:0] + 8'd3", "in_data[7:0] + 8'd3 + {7'd0, in_data[7]}")
    )
    (folder / "frames").mkdir()
    for name, value in (("a", 1), ("b", -1), ("c", 2), ("d", -2)):
        np.save(folder / f"frames/{name}.npy", np.full((2, 3, 4), value, np.int8))
    outcome = macc9("verify", "model.toml", "--rtl", "top.v", *FLAGS, "-i", "frames", "--junit", "j.xml")
    assert outcome.status == 1 and "The input is: b.npy" in outcome.stdout
    assert [cases(folder / "j.xml")[f"{name}.npy"] for name in "abcd"] == [[], ["failure"], [], ["failure"]]


def test_the_users_own_input_leaves_corners_unreached(folder):
    np.save(folder / "x.npy", np.ones((2, 3, 4), np.int8))
    outcome = macc9("verify", "model.toml", "--rtl", "top.v", *FLAGS, "-i", "x.npy", "--json")
    assert outcome.status == 0 and "wrapping upwards (layer plus)" in outcome.json["never_reached"]


def test_flags_win_over_a_settings_file_whose_paths_are_its_own(folder):
    (folder / "rtl").mkdir()
    text = REGISTER_SLICE.replace("top(", "top #(parameter K = 0) (input [1:0] mode, ").replace(
        "8'd3", "K[7:0] + mode"
    )
    (folder / "rtl/top.v").write_text(text.replace("in_valid", "go"))
    settings = (
        'version = 1\nrtl = "top.v"\ntop = "top"\nskip = ["reset"]\n[parameters]\nK = 1\n[tie]\nmode = '
        '1\n[input]\nvalid = "go"\n'
    )
    (folder / "rtl/verify.toml").write_bytes(("\ufeff" + settings).replace("\n", "\r\n").encode())
    command = ("verify", "model.toml", "--settings", "rtl/verify.toml", "--simulator", "icarus")
    assert macc9(*command).status == 1
    assert macc9(*command, "--parameter", "K=8'h2", "--set", "input.pack=2").status == 0


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--rtl", "top.v"), "--top"),
        (("--top", "top"), "--rtl"),
        (("--rtl", "top.v", "--top", "top", "--parameter", "WIDTH"), "equals sign"),
        (("--rtl", "top.v", "--top", "top", "--tie", "rst=high"), "is not a number"),
        (("--rtl", "top.v", "--top", "top", "--set", "patience=soon"), "must be a whole number"),
        (("--rtl", "top.v", "--top", "top", "--settings", "top.v"), "not valid TOML"),
        (("--rtl", "top.v", "--top", "top", "--replay", "top.v"), "is not a case"),
        (("--rtl", "top.v", "--top", "top", "--junit", "top.v"), "overwrite an input"),
        (("--rtl", "top.v", "--top", "top", "-o", "other.v"), "is a file"),
    ],
)
def test_bad_flags_are_explained(flags, words):
    outcome = macc9("verify", "model.toml", *flags)
    assert outcome.status == 2 and words in outcome.stderr, outcome


@pytest.fixture
def scheduler(folder):
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": folder / "workers"}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, processes=False, protocol="tcp", **options
    ) as started:
        yield started


@pytest.mark.slow
def test_a_cluster_gives_the_same_report(folder, scheduler, monkeypatch):
    monkeypatch.setitem(runner._BATCH_CLOCKS, "icarus", 1500)
    (folder / "top.v").write_text(DROPS_BEATS)
    command = "verify", "model.toml", "--rtl", "top.v", *FLAGS, "--json", "-D", "READY=1"
    alone, shared = macc9(*command), macc9(*command, "--scheduler", scheduler.scheduler_address)
    assert (shared.status, shared.json["failure"]["test"]) == (1, "back-pressure")
    assert shared.json | {"repeat": ""} == alone.json | {"repeat": ""}
    assert scheduler.workers[0].state.executed_count > 2


def test_a_worker_that_sees_other_files_gives_no_verdict(folder, scheduler, monkeypatch):
    def edit_and_send(*arguments, **options):
        (folder / "top.v").write_text(REGISTER_SLICE + "// Edited.")
        return cluster.simulate_batches(*arguments, **options)

    monkeypatch.setattr(runner, "simulate_batches", edit_and_send)
    outcome = macc9(
        "verify", "model.toml", "--rtl", "top.v", *FLAGS, "--scheduler", scheduler.scheduler_address
    )
    assert outcome.status == 2 and "does not see the same files" in outcome.stderr
