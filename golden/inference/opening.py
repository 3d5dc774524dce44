"""What one layer of a description states of its arithmetic, and what it leaves open."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from math import gcd
from typing import Any

from ..errors import errors_at
from ..formats import FixedFormat
from ..readers.description.arithmetic import SUM_KEYS
from ..readers.description.arrays import binary_fraction
from ..readers.description.entries import fixed_format
from ..readers.description.kinds import SYNONYMS, ZERO_POINT_KEYS, OpenArithmetic
from ..readers.description.reader import Description
from ..readers.description.spelling import point_of

_WEIGHTED = ("conv", "depthwise", "connected")
_WEIGHTLESS = ("activation", "batchnorm", "add", "multiply", "avgpool", "maxpool")
_TABLE_NAMES = {
    "bias": ("bias",),
    "scale": ("scale", "multiplier", "multipliers"),
    "shifts": ("shift", "shifts"),
}
_VERBS = {"bias": "add", "scale": "multiply", "shifts": "add"}


@dataclass
class Opening:
    """``own`` has the keys that the layer gives itself, and ``keys`` those of the defaults too.

    A layer ``is_stated`` if it can run as it is. It may still be open: an activation with no steps changes
    nothing, and is inferred only if the dump says otherwise.
    """

    own: Mapping[str, Any]
    keys: Mapping[str, Any]
    redo: bool
    is_stated: bool = True
    has_points: bool = False

    @classmethod
    def added_to(cls, sketch: Description, own: dict[str, Any], redo: bool) -> "Opening":
        """Add the layer to ``sketch``, with stand-ins for what is open."""
        name = own.get("name", f"layer_{len(sketch.builder.layers):02d}")
        with errors_at(f"{sketch.path}: layer {name}"):
            opening = cls(own, sketch.keys_of(own), redo)
            try:
                opening.is_stated = not opening.lacks_slope and bool(sketch.build(own))
            except OpenArithmetic:
                opening.is_stated = False
        layer = sketch.add(own if opening.is_stated else changed(own, opening.placeholder))
        sources = (sketch.builder.tensors[name].encoding for name in layer.inputs)
        opening.has_points = any(one and point_of(one.format) is not None for one in sources)
        return opening

    @property
    def kind(self) -> str:
        word = str(self.keys.get("kind", "")).lower()
        return SYNONYMS.get(word, word)

    @property
    def has_weights(self) -> bool:
        return self.kind in _WEIGHTED

    @property
    def must_be_found(self) -> bool:
        return not self.is_stated or (self.redo and self.has_weights)

    @property
    def is_open(self) -> bool:
        if self.must_be_found or self.has_weights:
            return self.must_be_found
        is_silent = "steps" not in self.keys and not isinstance(self.keys.get("activation"), list)
        return self.kind in _WEIGHTLESS and (self.redo or (is_silent and not self.has_points))

    @property
    def wants_activation(self) -> bool:
        """Whether the layer is there for an activation whose arithmetic it does not give."""
        is_empty = self.kind == "activation" and not {"steps", "activation"} & set(self.keys)
        return is_empty or (self.lacks_slope and not self.has_weights)

    @property
    def lacks_slope(self) -> bool:
        return self.activation == "leaky" and self.keys.get("slope", False) is False

    @property
    def activation(self) -> str | None:
        word = self.keys.get("activation")
        return word.strip().lower() if isinstance(word, str) else None

    @property
    def slope(self) -> tuple[int, int] | None:
        """Only a fraction binds the search. A slope with a type is cast, and is found like any other."""
        value = self.keys.get("slope")
        if self.redo or not isinstance(value, str | float) or self.activation != "leaky":
            return None
        with errors_at("slope"):
            code, point = binary_fraction(str(value))
        common = gcd(code, 1 << point)
        return code // common, (1 << point) // common

    @property
    def has_type(self) -> bool:
        return self.keys.get("type", False) is not False

    @property
    def format(self) -> FixedFormat | None:
        return fixed_format(self.keys["type"]) if self.has_type else None

    @property
    def tables(self) -> dict[str, str]:
        """The layer's names for its bias, multipliers and shifts."""
        others = self.keys.get("tables")
        given = {key for key, value in self.keys.items() if value is not False} | set(
            others if isinstance(others, dict) else ()
        )
        return {role: name for role, names in _TABLE_NAMES.items() for name in names if name in given}

    @property
    def without_activation(self) -> dict[str, Any]:
        """Keys that take out the activation, for steps that hold it themselves."""
        is_default = self.keys.get("activation", "linear") != "linear"
        return ({"slope": None} if "slope" in self.own else {}) | (
            {"activation": "linear"} if is_default else {}
        )

    @property
    def placeholder(self) -> dict[str, Any]:
        """Keys with which the layer can be built, and gives its tables unchanged."""
        steps = ["shift 0", *(f"{_VERBS[role]} {name}" for role, name in self.tables.items())]
        if not self.has_weights and not self.tables:
            return self.cleared({}) | {"steps": []}
        keys = {"sum" if self.has_weights else "steps": [*steps, *["wrap 8"] * (not self.has_type)]}
        return self.cleared(keys) | keys

    def cleared(self, keys: Mapping[str, Any]) -> dict[str, Any]:
        """Keys that take out whatever arithmetic the layer has, to make room for ``keys``."""
        changes = self.without_activation
        for key in (*SUM_KEYS, *ZERO_POINT_KEYS):
            if key in self.keys and key not in keys:
                is_list = isinstance(self.keys[key], list)
                changes[key] = (
                    None if key in self.own else [] if is_list else 0 if key in ZERO_POINT_KEYS else False
                )
        words = {
            word
            for value in keys.values()
            if isinstance(value, list)
            for text in value
            for word in re.split(r"\W+", str(text))
        }
        return changes | {f"tables.{name}": None for name in self.own.get("tables", {}) if name not in words}


def changed(own: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A value of None removes its key. ``tables.NAME`` is a key of the table ``tables``."""
    keys = dict(own)
    for key, value in changes.items():
        outer, _, name = key.rpartition(".")
        holder = keys
        if outer:
            holder = keys[outer] = dict(keys.get(outer, {}))
        holder.pop(name, None)
        holder |= {} if value is None else {name: value}
    return keys
