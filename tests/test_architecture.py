"""Who may import whom, and what is promised to users."""

import ast
import importlib
import importlib.util
import re
import subprocess
import sys

import pytest

from support.paths import ROOT

# Hardware is described from number formats and from the network: its graph, and its layers' parameters.
DESCRIPTION = ("errors", "files", "formats", "network", "layers", "quantization")
MAY_IMPORT = {
    "golden": ("golden",),
    "hw": ("hw", *(f"golden.{name}" for name in DESCRIPTION)),
    "sim": ("sim", "hw", "golden"),
    "cli": ("cli", "sim", "hw", "golden"),
}
LIBRARY_OWNERS = {
    "click": {"cli"},
    "rich": {"cli"},
    "amaranth": {"hw", "sim"},
    "cocotb": {"sim"},
    "macc9": set(),
}


def imports(path):
    """(module, whether it was named relatively) for each import, at any depth."""
    package = ".".join(["macc9", *path.relative_to(ROOT).parts[:-1]])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from ((alias.name, False) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from ((f"{module}.{alias.name}", node.level > 0) for alias in node.names)


def sources(folder):
    paths = sorted((ROOT / folder).rglob("*.py"))
    assert paths
    return paths


@pytest.mark.parametrize("part", MAY_IMPORT)
def test_imports_keep_to_the_rules(part):
    allowed = tuple(f"macc9.{name}." for name in MAY_IMPORT[part])
    broken = [
        f"{path.relative_to(ROOT)} imports {module}"
        for path in sources(part)
        for module, relative in imports(path)
        if not (
            f"{module}.".startswith(allowed)
            if relative
            else part in LIBRARY_OWNERS.get(module.split(".")[0], {part})
        )
    ]
    assert broken == []


@pytest.mark.parametrize("folder", ["golden/network", "golden/layers", "golden/quantization", "hw", "sim"])
def test_only_the_readers_know_a_networks_file_format(folder):
    readers = ("macc9.golden.readers.darknet.", "macc9.golden.readers.caffe.")
    assert [
        path for path in sources(folder) if any(name.startswith(readers) for name, _ in imports(path))
    ] == []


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
        "sys.exit(', '.join({'numpy', 'numba', 'amaranth', 'cocotb', 'rich'} & set(sys.modules)) or None)"
    )
    outcome = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (outcome.returncode, outcome.stderr) == (0, "")
