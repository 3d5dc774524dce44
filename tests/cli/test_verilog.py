import os
import re
import shutil
import subprocess
import sys

import pytest

from macc9.hw.designs import generate_verilog
from macc9.sim.toolchain.tools import require_verilator
from support.command import macc9
from support.paths import ROOT

AXI4 = {
    "aw": "id addr len size burst lock cache prot valid ready",
    "w": "data strb last valid ready",
    "b": "id resp valid ready",
    "ar": "id addr len size burst lock cache prot valid ready",
    "r": "id data resp last valid ready",
}
DESIGNS = {
    "pe": ["--top", "pe"],
    "engine": ["--format", "int12", "--pes", "2", "--line", "256"],
    "accelerator": ["--top", "accelerator", "--pes", "1", "--line", "256"],
}


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("verilog")
    for top, options in DESIGNS.items():
        outcome = macc9("verilog", *options, "-o", folder / f"{top}.v", "--json")
        assert (outcome.status, outcome.json["module"]) == (0, f"macc9_{top}")
    return folder


def ports(path):
    top = path.read_text().partition("endmodule")[0]
    return {name: way for way, name in re.findall(r"^  (input|output)\b.* (\S+);$", top, re.MULTILINE)}


def test_ports_are_readable_and_nothing_is_of_this_machine(written):
    streams = {
        f"{port}_{part}" for port in ("jobs", "i", "weights", "o") for part in ("payload", "valid", "ready")
    }
    assert set(ports(written / "engine.v")) == {"clk", "rst", *streams}
    assert {"clk", "x_0", "w_8", "o"} <= set(ports(written / "pe.v"))
    core = ports(written / "accelerator.v")
    for channel, names in AXI4.items():
        for name in names.split():
            from_master = (channel in ("b", "r")) == (name == "ready")
            assert core[f"m_axi_{channel}{name}"] == ("output" if from_master else "input")
    for top in DESIGNS:
        assert not re.search(
            rf"{re.escape(str(ROOT))}|site-packages|\.py\b", (written / f"{top}.v").read_text()
        )


def test_it_compiles_without_a_warning(written):
    verilator = require_verilator()
    env = os.environ | ({"VERILATOR_ROOT": f"{verilator.prefix}/share/verilator"} if verilator.prefix else {})
    for top in DESIGNS:
        commands = [[verilator.path, "--lint-only"]]
        if shutil.which("iverilog"):
            commands.append(["iverilog", "-g2005", "-o", f"{top}.vvp"])
        for command in commands:
            done = subprocess.run(
                [*command, f"{top}.v"], cwd=written, env=env, capture_output=True, text=True
            )
            assert (done.returncode, done.stderr) == (0, "")


def test_python_gives_the_same_text(written):
    assert generate_verilog("pe") == (written / "pe.v").read_text()


def test_it_is_the_same_in_another_process(written, tmp_path):
    command = [sys.executable, "-m", "macc9.cli", "verilog", *DESIGNS["accelerator"], "-o", "again.v"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": "7"}, check=True)
    assert (tmp_path / "again.v").read_bytes() == (written / "accelerator.v").read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--preset", "artix"], "expected ecp5-85f or zynq-7020, found 'artix'"),
        (["--preset", "ecp5-85f", "--pes", "4"], "expected no other size or format beside preset"),
        (["--top", "pe", "--pes", "4"], "for a single PE"),
        (["--pes", "999"], "expected 1 to 256 PEs"),
        (["--line", "1000"], "power of two"),
        (["--name", "a; endmodule"], "expected letters, digits and underscores"),
        (["--top", "pe", "--format", "int8", "--name", "wire"], "is a Verilog keyword"),
    ],
)
def test_bad_options_leave_the_old_file(tmp_path, options, message):
    (tmp_path / "old.v").write_text("old")
    outcome = macc9("verilog", *options, "-o", tmp_path / "old.v")
    assert (outcome.status, (tmp_path / "old.v").read_text()) == (2, "old")
    assert message in outcome.stderr
