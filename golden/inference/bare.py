"""Inferring one layer from bare arrays, and writing its description."""

import math
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..datapaths import Case, Stated, find_datapath
from ..dumps import Layout
from ..errors import Macc9Error
from ..formats import Codes
from ..geometry import Array, format_shape
from ..readers.description.kernel_order import KernelOrder
from ..readers.description.reader import VERSION
from ..readers.description.structure import window_keys
from .editing import comments_on, lines_of
from .files import Numbers
from .result import InferredLayer
from .shapes import Plan, Told, oddness, plans
from .spelling import keys_of
from .words import Reading, likely_output

MAX_READINGS = 400
_TABLE_KEYS = {"bias": "bias", "multipliers": "scale", "shifts": "tables.shifts"}


class Choice(NamedTuple):
    """A reading of each array, by its role."""

    plan: Plan
    readings: dict[str, Reading]


class Written(NamedTuple):
    """A description, the arrays to save beside it, and the input and outputs to check it with."""

    text: str
    layer: InferredLayer
    arrays: dict[str, Array]
    x: Array
    outputs: dict[str, Array]


def infer_layer(given: Mapping[str, Numbers], told: Told, folder: Path, tables_file: str) -> Written:
    """``given`` has input, weights and dump, and may have bias, multipliers and shifts."""
    choices = {
        _case(choice): choice
        for choice in sorted(_choices(given, told), key=lambda one: oddness(one.plan))[:MAX_READINGS]
    }
    if not choices:
        sizes = ", ".join(f"{one} is {format_shape(one.readings[0].values.shape)}" for one in given.values())
        raise Macc9Error(
            f"these sizes fit no convolution and no connected layer: {sizes}. "
            "The bias and the multipliers need a value for each filter. "
            "For a file that records no shape, give --input-shape or --weight-shape"
        )
    found = find_datapath(list(choices))
    plan, readings = choices[found.case]
    guesses = [
        f"the {role} as {one.format}"
        for role, one in readings.items()
        if one.is_guess and not one.format.signed and role != "multipliers"
    ]
    guesses += [f"the input as {readings['input'].format}"] * (
        readings["input"].is_guess and readings["input"].format.signed
    )
    remarks = (f"The files record no types. macc9 read {', and '.join(guesses)}.",) if guesses else ()

    kind = "connected" if plan.is_connected else "depthwise" if plan.weights[1] == 1 < plan.groups else "conv"
    name = "fc" if plan.is_connected else "conv"
    keys = keys_of(found.datapath, found.case)
    before = [] if found.datapath.is_plain else _subtracting(keys.pop("input_zero_point", 0))
    if not keys["sum"][-1:] or not keys["sum"][-1].startswith(("wrap", "saturate")):
        keys["type"] = str(found.case.stated.output)
    shape = {
        key: value for key, value in window_keys(plan.window).items() if (key, value) not in (("stride", 1),)
    }
    geometry = (
        {}
        if plan.is_connected
        else shape | ({"groups": plan.groups} if kind == "conv" and plan.groups > 1 else {})
    )
    pool = {"name": "pool", "kind": "maxpool", **window_keys(plan.pool)} if plan.pool else {}
    layer = InferredLayer.of(
        name, geometry | keys | ({"maxpool": window_keys(plan.pool)} if plan.pool else {}), found, remarks
    )

    files = {
        role: one.keys(readings[role], folder, tables_file)
        for role, one in given.items()
        if role not in ("input", "dump")
    }
    files["weights"] |= {} if plan.weight_layout in ("oihw", "oi") else {"layout": plan.weight_layout}
    if "shifts" in files and not any("shifts" in text.replace("found_shifts", "") for text in keys["sum"]):
        del files["shifts"]
    x = readings["input"].values
    sides = (
        (x.shape[1:] if plan.x[0] > 1 or len(x.shape) == 4 else x.shape) if plan.is_connected else plan.x[1:]
    )
    if len(sides) == 2 and sides[0] == 1:
        sides = sides[1:]
    top: dict[str, Any] = {"version": VERSION} | (
        {"layout": "hwc"} if "hwc" in (plan.x_layout, *[plan.y_layout] * (x.ndim == 1)) else {}
    )
    top["input"] = {"shape": list(sides), **given["input"].type_keys(readings["input"])}
    head = {"name": name, "kind": kind, "filters": plan.weights[0], **geometry}
    head |= {_TABLE_KEYS.get(role, role): one for role, one in files.items()}
    sections = [lines_of(top), *before, ["[[layer]]", *lines_of(head), *comments_on(layer), *lines_of(keys)]]
    sections += [["[[layer]]", *lines_of(pool)]] if pool else []

    def laid_out(values: Codes) -> Codes:
        return values.transpose(0, 2, 3, 1) if "layout" in top else values

    return Written(
        "\n\n".join("\n".join(lines) for lines in sections) + "\n",
        layer,
        {role: readings[role].values for role in files if given[role].path is None},
        found.case.x.reshape(-1, *sides) if plan.is_connected else laid_out(found.case.x),
        {"pool" if pool else name: laid_out(found.case.y)},
    )


def _subtracting(zero_point: int) -> list[list[str]]:
    keys = {"name": "centred", "kind": "activation", "steps": [f"subtract {zero_point}"]}
    return [["[[layer]]", *lines_of(keys)]] if zero_point else []


def _choices(given: Mapping[str, Numbers], told: Told) -> Iterator[Choice]:
    options = {role: one.readings for role, one in given.items()}
    # Reading a bias as unsigned would hide the fault of a missing sign extension.
    for role, signed in (("bias", True), ("shifts", True), ("multipliers", False)):
        if role in options:
            options[role] = sorted(options[role], key=lambda one: one.format.signed != signed)
            options[role] = [
                one for one in options[role] if one.format.signed or not one.is_guess or not signed
            ] or options[role]
    for chosen in product(*options.values()):
        readings = dict(zip(options, chosen, strict=True))
        counts = {readings[role].values.size for role in _TABLE_KEYS if role in readings} - {1}
        x, weights, y = (readings[role].values.shape or (1,) for role in ("input", "weights", "dump"))
        for plan in plans(x, weights, y, min(counts, default=None), told):
            if counts <= {plan.weights[0]}:
                yield Choice(plan, readings)


def _case(choice: Choice) -> Case:
    plan, readings = choice
    x, y = (
        Layout(layout).load(readings[role].values, shape)
        for role, shape, layout in (("input", plan.x, plan.x_layout), ("dump", plan.y, plan.y_layout))
    )
    weights = readings["weights"].values
    if plan.weight_layout not in ("oihw", "oi"):
        weights, stored = np.empty(math.prod(plan.weights), np.int64), weights.ravel()
        weights[KernelOrder.parse(plan.weight_layout).places(plan.weights)] = stored
    bias, scale, shifts = (
        np.broadcast_to(readings[role].values.ravel(), plan.weights[0]) if role in readings else None
        for role in _TABLE_KEYS
    )
    return Case(
        x=x,
        weights=weights.reshape(plan.weights),
        y=y,
        window=plan.window,
        groups=plan.groups,
        bias=bias,
        scale=scale,
        shifts=shifts,
        pool=plan.pool,
        stated=Stated(output=likely_output(readings["dump"], x), is_alone=True),
    )
