"""`macc9 sim` on a folder of images."""

import json
import signal
from xml.etree import ElementTree

import distributed
import numpy as np
import psutil
import pytest

from macc9.golden import Macc9Error, Macc9Warning
from macc9.sim.regression.executors import Packed, open_executor
from macc9.sim.regression.running import simulate_image
from macc9.sim.settings import Settings
from support.cases import write_cfg
from support.command import macc9
from support.processes import is_running, is_simulating, start_macc9, wait_for

LAYER = "[conv] filters=8 size=3 pad=1 activation=leaky"


def regression(folder, count):
    (folder / "images").mkdir()
    for number in range(count):
        np.save(folder / f"images/{number}.npy", np.random.default_rng(number).random((3, 8, 8), np.float32))
    options = "--random-weights", 1, "-i", folder / "images", "--record", folder / "record.jsonl"
    return "sim", write_cfg(folder, LAYER), *options, "--json"


def recorded(folder):
    path = folder / "record.jsonl"
    return [json.loads(line)["image"] for line in path.read_text().split("\n")[1:-1]] if path.exists() else []


def test_one_summary_and_a_bad_image_spoils_only_itself(tmp_path):
    arguments = regression(tmp_path, 2)
    (tmp_path / "images/<bad>.png").write_text("not a picture")
    outcome = macc9(*arguments[:-1], "--junit", tmp_path / "all.xml")
    assert outcome.status == 2
    assert "2 of 3 images match; 0 differ, 1 could not run" in outcome.stdout
    suites = ElementTree.parse(tmp_path / "all.xml").getroot()
    assert {one.get("name"): one.get("errors") for one in suites} == {
        "0.npy": "0",
        "1.npy": "0",
        "<bad>.png": "1",
    }

    (tmp_path / "images/<bad>.png").unlink()
    np.save(tmp_path / "images/1.npy", np.ones((3, 8, 8)))
    outcome = macc9(*arguments)
    assert (outcome.status, outcome.json["match"], outcome.json["first_mismatch"]) == (0, True, None)
    assert [image["recorded"] for image in outcome.json["images"]] == [True, False]


def test_every_report_names_what_the_host_did(tmp_path):
    arguments = regression(tmp_path, 1)
    write_cfg(tmp_path, "[conv] filters=2 size=1 activation=mish [softmax]")
    outcome = macc9(*arguments[:-1], "--junit", tmp_path / "all.xml")
    assert "except for the activation (mish) on the host: layer_00" in outcome.stdout
    skipped = {case.get("name") for case in ElementTree.parse(tmp_path / "all.xml").findall(".//skipped/..")}
    assert skipped == {"layer 1", "the activation (mish) of layer_00"}
    assert macc9(*arguments).json["host_steps"] == {"layer_00": "activation (mish)"}


@pytest.mark.slow
def test_an_interrupted_run_continues(tmp_path, monkeypatch):
    arguments = regression(tmp_path, 5)
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    process = start_macc9(*arguments, "--jobs", 1)
    wait_for(lambda: is_simulating(process) and recorded(tmp_path))
    children = process.children(recursive=True)
    process.send_signal(signal.SIGINT)
    assert process.communicate()[1].endswith("error: interrupted\n")
    wait_for(lambda: not any(map(is_running, children)))
    assert not any((tmp_path / "scratch").iterdir())

    finished = recorded(tmp_path)
    report = macc9(*arguments).json
    assert [image["image"] for image in report["images"] if image["recorded"]] == sorted(finished)
    assert (report["passed"], sorted(recorded(tmp_path))) == (5, [f"{number}.npy" for number in range(5)])


@pytest.mark.slow
def test_a_killed_worker_of_a_cluster_loses_no_job_and_repeats_none(tmp_path):
    arguments = regression(tmp_path, 6)
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path / "workers"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        victim = psutil.Process(cluster.workers[0].pid)
        process = start_macc9(*arguments, "--scheduler", cluster.scheduler_address)
        wait_for(lambda: is_simulating(victim) or not is_running(process))
        assert is_running(process), process.communicate()
        victim.kill()
        report = json.loads(process.communicate()[0])
    assert (process.returncode, report["passed"], report["errors"]) == (0, 6, 0)
    assert sorted(recorded(tmp_path)) == [f"{number}.npy" for number in range(6)]


def test_a_worker_with_other_code_refuses_the_job():
    with pytest.raises(Macc9Error, match="the same macc9 on every worker"):
        simulate_image(Packed(b""), np.zeros(1), Settings(), code="another")


@pytest.mark.parametrize("top", ["engine", "accelerator"])
def test_what_no_image_could_run_is_refused_once(top, tmp_path):
    outcome = macc9(*regression(tmp_path, 2), "--layers", 9, "--top", top)
    assert (outcome.status, outcome.stdout, outcome.stderr.count("found '9'")) == (2, "", 1)


def test_a_shared_value_outlives_every_worker_that_held_it(tmp_path):
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with (
        distributed.LocalCluster(
            n_workers=1, threads_per_worker=1, processes=False, protocol="tcp", **options
        ) as cluster,
        open_executor(1, cluster.scheduler_address) as (executor, slots, share),
    ):
        shared = share([1, 2])
        assert executor.submit(Packed.unpack, shared).result(30) == [1, 2]
        cluster.sync(cluster.workers[0].close)
        wait_for(lambda: not slots())
        cluster.scale(2)
        assert executor.submit(Packed.unpack, shared).result(30) == [1, 2]


def test_workers_that_join_a_cluster_late_are_counted(tmp_path):
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with (
        distributed.LocalCluster(
            n_workers=0, threads_per_worker=3, processes=False, protocol="tcp", **options
        ) as cluster,
        pytest.warns(Macc9Warning, match="no workers yet"),
        open_executor(1, cluster.scheduler_address) as (_, slots, _),
    ):
        assert slots() == 0
        cluster.scale(1)
        assert wait_for(slots) == 3
