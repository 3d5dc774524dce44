from concurrent.futures import ThreadPoolExecutor

import pytest

from macc9.sim.toolchain.cache import cached, is_being_filled


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MACC9_CACHE", str(tmp_path))


def test_runs_side_by_side_fill_an_entry_once():
    fills = []

    def fill(folder):
        fills.append(folder)
        (folder / "program").write_text("whole")

    with ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda _: (cached("builds/one", fill) / "program").read_text(), range(8))
        assert set(found) == {"whole"}
    assert len(fills) == 1


def test_another_run_can_tell_that_an_entry_is_being_filled():
    seen = [is_being_filled("tool")]
    cached("tool", lambda folder: seen.append(is_being_filled("tool")))
    assert [*seen, is_being_filled("tool")] == [False, True, False]


def test_an_interrupted_entry_is_made_again_from_nothing():
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("builds/one", interrupted)
    folder = cached("builds/one", lambda folder: (folder / "program").touch())
    assert [path.name for path in folder.glob("[!.]*")] == ["program"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda program: program.unlink(),
        lambda program: program.write_text(""),
        lambda program: program.write_text("whale"),
        lambda program: program.chmod(0o644),
        lambda program: program.with_name(".complete").write_text("[1"),
    ],
    ids=["missing", "empty", "changed", "not executable", "marker"],
)
def test_a_damaged_entry_is_made_again(damage):
    def fill(folder):
        (folder / "program").write_text("whole")
        (folder / "program").chmod(0o755)
        fills.append(folder)

    fills = []
    damage(cached("builds/one", fill) / "program")
    assert [(cached("builds/one", fill) / "program").read_text() for _ in range(2)] == ["whole"] * 2
    assert len(fills) == 2
