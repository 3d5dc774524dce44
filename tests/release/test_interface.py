"""A program or script written for release 0.1.0 keeps working. Things may be added, and none taken away."""

import json
import subprocess
import sys

import pytest

from macc9.golden import Layer, Network, Settings, TrainingOptions, load
from support import interface
from support.paths import RELEASE

RELEASED = json.loads((RELEASE / "interface.json").read_text())
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_a_command_keeps_its_flags_and_needs_no_new_one(command):
    before, now = RELEASED["flags"][command], interface.flags()[command]
    assert set(before) <= set(now)
    for name, flag in now.items():
        old = before.get(name, {"required": False})
        assert old["required"] or not flag["required"], name
        if "values" in old:
            assert flag["values"] == old["values"] and flag["repeats"] >= old["repeats"], name
            assert not flag["choices"] or (old["choices"] and set(old["choices"]) <= set(flag["choices"])), (
                name
            )


def assert_takes_the_same_calls(before, now, what):
    def positional(parameters):
        return [name for name, kind, _ in parameters if kind in POSITIONAL]

    assert positional(now)[: len(positional(before))] == positional(before), what
    old, new = ({name: default for name, _, default in listed} for listed in (before, now))
    for name, default in old.items():
        assert name in new and default in (None, new[name]), f"{what}: {name}"
    added = [name for name, kind, default in now if name not in old and not (default or "VAR" in kind)]
    assert not added, f"{what} needs new arguments"


@pytest.mark.parametrize("path", RELEASED["signatures"])
def test_a_documented_name_keeps_its_arguments_and_members(path):
    before, now = RELEASED["signatures"][path], interface.signature(path)
    assert_takes_the_same_calls(before["parameters"], now["parameters"], path)
    assert set(before["members"]) <= set(now["members"])
    for name, parameters in before["members"].items():
        if parameters:
            assert_takes_the_same_calls(parameters, now["members"][name], f"{path}.{name}")


@pytest.mark.parametrize(
    "commands",
    [
        pytest.param(interface.GOLDEN_COMMANDS, id="golden"),
        pytest.param(interface.RTL_COMMANDS, id="rtl", marks=pytest.mark.slow),
    ],
)
def test_json_keeps_its_keys(in_stored, commands):
    lost = {line: set(RELEASED["json"][line]) - set(interface.json_keys(line)) for line in commands}
    assert {line: keys for line, keys in lost.items() if keys} == {}


def test_the_command_line_runs_as_a_module():
    assert subprocess.run([sys.executable, "-m", "macc9.cli", "--help"], capture_output=True).returncode == 0


def test_a_stopped_run_is_still_recognised_by_its_options():
    """A snapshot holds a hash of this text. Give a new field ``repr=False``, or the run is refused."""
    assert repr(TrainingOptions(data="data", quantization=Settings())) == RELEASED["training_options"]


def test_a_network_takes_its_arithmetic_as_text(stored):
    model = load(stored / "small.m9")
    assert isinstance(model.layers[0], Layer)
    assert Network(inputs=model.inputs, layers=model.layers, arithmetic="mine").arithmetic == "mine"
