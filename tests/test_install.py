"""A wheel and a git URL both give a whole macc9, which runs among a user's own files."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from support.paths import ROOT

pytestmark = pytest.mark.slow

PARTS = ("golden", "hw", "sim", "cli")


def run(*command, **options):
    return subprocess.run(
        list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout


def files_under(folder):
    paths = (path for part in PARTS for path in (folder / part).rglob("*"))
    return {path.relative_to(folder) for path in paths if path.is_file() and path.suffix != ".pyc"}


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_install_runs_the_demo_beside_a_users_own_modules(way, tmp_path):
    source, home = tmp_path / "source", tmp_path / "my project"
    for part in PARTS:
        shutil.copytree(ROOT / part, source / part, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    if way == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
        (requirement,) = tmp_path.glob("*.whl")
    else:
        git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for arguments in (
            ["init", "--quiet"],
            ["add", "."],
            ["commit", "--quiet", "--no-gpg-sign", "-m", "Copy"],
        ):
            run(*git, *arguments)
        requirement = f"git+{source.as_uri()}"

    environment = home / "env"
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    run(*pip, "--python", environment / "bin/python", "install", "--no-deps", requirement)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": environment}))
    # A path in a .pth file lends the libraries, but does not run the hook of our editable install.
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    assert files_under(packages / "macc9") == files_under(source)
    assert not [part for part in PARTS if (packages / part).exists()]

    for name in ("golden.py", "sim.py", "hw.py", "cli.py"):
        (home / name).write_text("raise SystemExit('imported in place of ours')", encoding="utf-8")
    where = run(environment / "bin/python", "-c", "import macc9.golden as g; print(g.__file__)", cwd=home)
    assert Path(where.strip()).is_relative_to(packages)
    assert "Check done!" in run(environment / "bin/macc9", "demo", cwd=home)
    assert (home / "macc9-demo/boxes.png").is_file()
