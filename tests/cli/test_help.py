"""Every command's help has an example that parses, and no long list of options."""

import re
import shlex
from pathlib import Path

import click
import pytest

from macc9.cli.app import COMMANDS, app
from support.command import macc9

MOST_OPTIONS_UNDER_A_HEADING = 14
each_command = pytest.mark.parametrize("name", COMMANDS)


@each_command
def test_the_examples_parse(name, monkeypatch):
    monkeypatch.setattr(click.Path, "convert", lambda self, value, *_: Path(value))  # They name no real file.
    examples = re.findall(rf"^ {{4}}macc9 {name}\b(.*)$", macc9(name, "--help").stdout, re.MULTILINE)
    assert examples
    parent = click.Context(app, **app.context_settings)
    for example in examples:
        app.get_command(parent, name).make_context(name, shlex.split(example), parent)


@each_command
def test_each_option_is_explained_once_in_a_short_group(name):
    parts = macc9(name, "-h").stdout.partition("\nOptions:")[2].split("\n\n")
    groups = [re.findall(r"^  -", part, re.MULTILINE) for part in parts]
    assert max(map(len, groups)) <= MOST_OPTIONS_UNDER_A_HEADING
    options = [one for one in app.get_command(None, name).params if isinstance(one, click.Option)]
    assert sum(map(len, groups)) == len([one for one in options if not one.hidden]) + 1
    assert [one.name for one in options if not re.match(r"[^\[]", one.help or "")] == []


def test_the_first_help_lists_every_command():
    assert re.findall(r"^  (\w+)  ", macc9("--help").stdout, re.MULTILINE) == list(COMMANDS)
