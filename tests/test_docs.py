"""The commands in the docs run, and their links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import click
import pytest

from macc9.cli.app import COMMANDS, app
from support.paths import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("examples/*/README.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    return [(language, text) for language, text in found if language in languages]


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text(encoding="utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@each_page
def test_every_flag_in_a_command_exists(page):
    script = "\n".join(text for _, text in blocks(page, "sh", "console")).replace("\\\n", " ")
    for name, arguments in re.findall(r"^(?:\$ )?macc9 (\w+)([^#|\n]*)", script, re.MULTILINE):
        assert name in COMMANDS
        options = app.get_command(click.Context(app), name).params
        known = {"--help", *(flag for option in options for flag in (*option.opts, *option.secondary_opts))}
        assert set(re.findall(r"(?<= )--?[a-z][\w-]*", arguments)) <= known, f"macc9 {name}{arguments}"


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    text, pages = index.read_text(encoding="utf-8"), set(ROOT.glob("docs/**/*.md")) - {index}
    assert [page.name for page in pages if f"({page.relative_to(index.parent)})" not in text] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "sh", "python")],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_the_commands_run(page, tmp_path):
    """Shell and Python blocks run in order. Each sees the variables of those before it.

    In a guide, each line of a ``text`` block is one that they print.
    """
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    program, variables = ["import subprocess"], ""
    for language, text in blocks(page, "sh", "python"):
        script = re.sub(r"# exits with 1$", "&& exit 99 || [ $? = 1 ]", text, flags=re.MULTILINE)
        if language == "sh":
            program.append(f"subprocess.run(['bash', '-exc', {variables + script!r}], check=True)")
            variables += "".join(re.findall(r'^\w+="[^"]*"\n', text, flags=re.MULTILINE))
        else:
            program.append(text)
    (tmp_path / "page.py").write_text("\n".join(program), encoding="utf-8")
    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    if page.parent.name == "guides":
        shown = [line for _, text in blocks(page, "text") for line in text.splitlines() if line]
        printed = (done.stdout + done.stderr).splitlines()
        assert [line for line in shown if line not in printed] == []
