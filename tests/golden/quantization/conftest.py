import pytest


@pytest.fixture(autouse=True)
def plain_numpy(monkeypatch):
    """These networks are too small to repay compiling. The kernels' tests hold them equal to NumPy."""
    monkeypatch.setenv("MACC9_KERNELS", "never")
