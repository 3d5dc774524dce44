"""What programs and scripts can depend on, as JSON values. This runs on any release."""

import inspect
import pkgutil
from dataclasses import fields, is_dataclass

import click

from macc9.cli.app import COMMANDS, app

from .command import macc9

SMALL = "small.cfg --random-weights 1"
DEMO = "demo/shapes.cfg demo/shapes.weights"
# They run in this order, in a folder that holds the sources and input.npy.
GOLDEN_COMMANDS = [
    "demo --files-only --scenes 2 -o demo",
    f"info {DEMO}",
    f"info {DEMO} --preset ecp5-85f",
    "info residual.prototxt --format int8",
    f"quantize {SMALL} -i input.npy --format int8 -o new.m9",
    "golden new.m9 -i input.npy -o new.npz",
    "check new.m9 -i input.npy --dump new.npz",
    f"golden {SMALL} -i input.npy -o other.npz",
    f"check {SMALL} --leaky-slope 1/2 --format int8 -i input.npy --dump new.npz",
    "compare new.npz new.npz",
    "compare new.npz other.npz",
    f"detect {DEMO} -i demo/scene.png",
    "detect classes.cfg --random-weights 1 -i input.npy",
    f"eval {DEMO} --data demo/scenes --format int8 --calibrate demo/scene.png",
    "export new.m9 -i input.npy -o new-vectors",
    "export new.m9 -i input.npy --preset ecp5-85f -o new-board",
    "time new.m9",
    f"train {DEMO} --data demo/scenes --steps 1 -o new.weights",
    "verilog --top pe -o pe.v",
    "doctor",
]
RTL_COMMANDS = [
    "sim small.m9 -i input.npy --pes 2",
    "sim small.m9 -i inputs --pes 2 --record new.jsonl",
    "demo -o demo",
    "synth --top pe --format int8 -o synthesis",
]


def flags():
    """For each command, its arguments and each spelling of each option."""
    found = {}
    for name in COMMANDS:
        found[name] = own = {}
        parameters = app.get_command(None, name).params
        for place, one in enumerate(one for one in parameters if isinstance(one, click.Argument)):
            own[f"argument {place}"] = {"required": one.required}
        for one in (one for one in parameters if isinstance(one, click.Option)):
            for spelling in (*one.opts, *one.secondary_opts):
                own[spelling] = {
                    "required": one.required,
                    "values": 0 if one.is_flag else one.nargs,
                    "repeats": one.multiple,
                    "choices": [str(choice) for choice in getattr(one.type, "choices", ())],
                }
    return found


def key_paths(value, prefix=""):
    """Every key as a dotted path. The items of a list, and keys that are numbers or layers, are ``*``."""
    if isinstance(value, list):
        return {path for item in value for path in key_paths(item, f"{prefix}*.")}
    paths = set()
    for key, item in value.items() if isinstance(value, dict) else ():
        name = "*" if key.removeprefix("layer_").isdecimal() else key
        paths |= {prefix + name} | key_paths(item, f"{prefix}{name}.")
    return paths


def json_keys(command):
    outcome = macc9(*command.split(), "--json")
    assert outcome.stdout, outcome.stderr
    return sorted(key_paths(outcome.json))


def parameters(function):
    """(name, kind, default). A plain default is given as text, and a missing one as None."""
    try:
        listed = inspect.signature(function).parameters.values()
    except ValueError:
        return []

    def default(value):
        is_plain = isinstance(value, str | int | float | tuple | None)
        return None if value is inspect.Parameter.empty else repr(value) if is_plain else "some"

    return [[one.name, one.kind.name, default(one.default)] for one in listed]


def signature(path):
    """The parameters of what ``module:name`` names, and for a class its public members."""
    value = pkgutil.resolve_name(path)
    members = {}
    if inspect.isclass(value) and not issubclass(value, BaseException):
        members = {field.name: [] for field in (fields(value) if is_dataclass(value) else ())}
        for name, member in inspect.getmembers(value):
            members[name] = parameters(member) if callable(member) else []
    public = {name: listed for name, listed in members.items() if not name.startswith("_")}
    return {"parameters": parameters(value), "members": public}
