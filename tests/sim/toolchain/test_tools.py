import pytest

from macc9.golden.errors import Macc9Error
from macc9.sim.toolchain.tools import require_icarus, require_verilator


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("MACC9_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("MACC9_NO_INSTALL", "1")
    monkeypatch.setenv("PATH", str(tmp_path))


def put_verilator_on_path(folder, version):
    program = folder / "verilator"
    program.write_text(f"#!/bin/sh\necho Verilator {version} 2025-01-01 rev v{version}\n")
    program.chmod(0o755)
    return program


def test_a_new_enough_verilator_on_path_is_used(tmp_path):
    program = put_verilator_on_path(tmp_path, "5.036")
    assert require_verilator().path == program


def test_an_old_verilator_is_named_when_no_download_is_allowed(tmp_path):
    put_verilator_on_path(tmp_path, "5.006")
    with pytest.raises(Macc9Error, match=r"5\.036 or newer on PATH, found 5\.006 at .*MACC9_NO_INSTALL"):
        require_verilator()


def test_a_missing_icarus_is_named():
    with pytest.raises(Macc9Error, match="expected Icarus Verilog"):
        require_icarus()
