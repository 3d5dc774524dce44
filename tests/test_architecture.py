"""What is promised to users. `make imports` checks who may import whom."""

import ast
import importlib
import re
import subprocess
import sys

import pytest

from support.paths import ROOT


@pytest.mark.parametrize("part", ["golden", "hw", "sim", "cli"])
def test_our_own_modules_are_imported_relatively(part):
    paths = sorted((ROOT / part).rglob("*.py"))
    assert paths
    for path in paths:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and not node.level:
                assert not node.module.startswith("macc9"), path
            if isinstance(node, ast.Import):
                assert not any(alias.name.startswith("macc9") for alias in node.names), path


@pytest.mark.parametrize("part", ["golden", "hw", "sim"])
def test_the_public_names_are_those_of_the_api_page(part):
    module = importlib.import_module(f"macc9.{part}")
    section = (
        (ROOT / "docs/api.md").read_text(encoding="utf-8").split(f"## macc9.{part}\n")[1].split("\n## ")[0]
    )
    rows = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    assert sorted(name for row in rows for name in re.findall(r"`(\w+)", row)) == sorted(module.__all__)
    for name in module.__all__:
        public = getattr(module, name)
        assert callable(public) and public.__doc__, name


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from macc9.cli.app import COMMANDS, run\n"
        "for name in ([], *([name] for name in COMMANDS)): assert run([*name, '--help']) == 0\n"
        "heavy = {'numpy', 'numba', 'amaranth', 'cocotb', 'rich', 'onnx', 'tflite'}\n"
        "sys.exit(', '.join(heavy & set(sys.modules)) or None)"
    )
    outcome = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (outcome.returncode, outcome.stderr) == (0, "")
