from types import SimpleNamespace

import pytest
import rattler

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


def test_the_compiler_is_installed_so_that_it_can_link_from_a_cache_with_a_space(tmp_path, monkeypatch):
    specs = tmp_path / "my cache/verilator/lib/gcc/linux/16/specs"

    async def solve(*_, **__):
        return [SimpleNamespace(name=SimpleNamespace(normalized="verilator"), version="5.052", size=1)]

    async def install(_, prefix, *, cache_dir, **__):
        cache_dir.mkdir(exist_ok=True)
        specs.parent.mkdir(parents=True)
        specs.write_text(f"%{{!static:-rpath {prefix}/lib}}")

    monkeypatch.setattr(rattler, "solve", solve)
    monkeypatch.setattr(rattler, "install", install)
    monkeypatch.setenv("MACC9_NO_INSTALL", "0")
    monkeypatch.setenv("MACC9_CACHE", str(tmp_path / "my cache"))
    require_verilator()
    assert specs.read_text() == rf"%{{!static:-rpath {tmp_path}/my\ cache/verilator/lib}}"


def test_a_missing_icarus_is_named():
    with pytest.raises(Macc9Error, match=r"Icarus Verilog .* not on PATH"):
        require_icarus()
