import pytest


@pytest.fixture(autouse=True)
def in_a_scratch_folder_without_curves(monkeypatch, tmp_path):
    """Drawing takes longer than these runs do. tests/cli/test_train.py looks at the curve."""
    monkeypatch.setattr("macc9.golden.training.loop.draw_curve", lambda path, log: None)
    monkeypatch.chdir(tmp_path)
