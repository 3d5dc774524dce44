import pytest


@pytest.fixture(autouse=True)
def kernels_always(monkeypatch):
    monkeypatch.setenv("MACC9_KERNELS", "always")
