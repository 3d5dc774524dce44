"""``network.h`` and ``network.vh``: every layer's constants, for C and for Verilog."""

import math
from collections.abc import Mapping, Sequence

from ..dumps.forms.c_arrays import c_name
from ..dumps.naming import identifier
from .tables import Settings

_TITLE = "Written by macc9 export. manifest.json describes every file."


def c_header(layers: Mapping[str, Settings], includes: Sequence[str]) -> str:
    """``layers`` are by file stem. Integers are enumerators, so that they can size arrays in C too."""
    lines = [f"/* {_TITLE} */", "#pragma once", "", *(f'#include "{file}"' for file in includes)]
    for stem, settings in layers.items():
        name = c_name(stem)
        lines += ["", f"/* {_summary(settings)} */", "enum {"]
        lines += [f"    {name}_{key} = {value}," for key, value in settings.items() if isinstance(value, int)]
        lines += [
            "};",
            *(f"static const double {name}_{key} = {value!r};" for key, value in _reals(settings)),
        ]
    calls = [
        f"    X({identifier(str(settings['kind']))}, {c_name(stem)})" for stem, settings in layers.items()
    ]
    lines += ["", "/* Calls X(kind, name) for each layer, in order. */"]
    return "\n".join([*lines, " \\\n".join(["#define MACC9_LAYERS(X)", *calls]), ""])


def verilog_header(layers: Mapping[str, Settings]) -> str:
    lines = [f"// {_TITLE}", "// Include this file inside a module."]
    for stem, settings in layers.items():
        lines += ["", f"// {_summary(settings)}"]
        constants = [("integer", key, value) for key, value in settings.items() if isinstance(value, int)]
        for type, key, value in [*constants, *(("real", *pair) for pair in _reals(settings))]:
            lines.append(f"localparam {type} {c_name(stem).upper()}_{key.upper()} = {value!r};")
    return "\n".join([*lines, ""])


def _reals(settings: Settings) -> list[tuple[str, float]]:
    return [
        (key, value) for key, value in settings.items() if isinstance(value, float) and math.isfinite(value)
    ]


def _summary(settings: Settings) -> str:
    return ", ".join(identifier(str(settings[key])) for key in ("kind", "activation") if key in settings)
