"""A datapath that was found, as the keys of a described layer."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..datapaths import Case, Datapath
from ..formats.steps import Clamp, Step, Steps

TABLE_NAMES = {"bias": "bias", "scale": "scale", "shifts": "shifts"}


def keys_of(
    path: Datapath, case: Case, names: Mapping[str, str] = TABLE_NAMES, *, has_points: bool = False
) -> dict[str, Any]:
    """``names`` are the layer's own for its tables. With ``has_points``, its types have binary points.

    A description follows those until the first shift, so the steps are written to stop that.
    """
    tables, keys = case.tables(path), dict[str, Any]()
    accumulation, spelled = path.accumulation(tables), dict(names)
    if path.filter_shifts:
        shifts = tables["shifts"] + path.last_shift
        spelled["shifts"] = _from_table(shifts, case.shifts, names["shifts"])
        if not spelled["shifts"]:
            spelled["shifts"], keys["tables.found_shifts"] = "found_shifts", shifts.tolist()

    def words(steps: Steps) -> list[str]:
        texts = [" ".join(spelled.get(word, word) for word in _spelled(step).split()) for step in steps]
        return [f"{text} << 0" if has_points and text == f"add {names['bias']}" else text for text in texts]

    keys |= {"input_zero_point": path.input_zero} if path.input_zero else {}
    keys |= {"weight_zero_point": path.weight_zero} if path.weight_zero else {}
    for place, steps in accumulation.places.items():
        keys |= {place: words(steps)} if steps else {}
        if place == "tile" and accumulation.tile_channels:
            keys["tile_channels"] = accumulation.tile_channels
    last = words(path.sum_steps(tables))
    if (
        accumulation.is_plain
        and keys.get("start")
        and (path.accumulator or has_points or len(keys["start"]) == 1)
    ):
        last = keys.pop("start") + last
    if has_points and not any(text.startswith("shift") for text in last) and not path.terms.shift:
        last.insert(0, "shift 0")
    keys["sum" if case.stated.has_weights else "steps"] = last
    return keys


def _spelled(step: Step) -> str:
    match step:
        case Clamp(int(low), int(high), False) if high > 0 and (high + 1).bit_count() == 1:
            bits = high.bit_length()
            forms = {0: f"{bits} unsigned", -high: f"{bits + 1} symmetric", -high - 1: f"{bits + 1}"}
            if low in forms:
                return f"saturate {forms[low]}"
    return str(step)


def _from_table(shifts: np.ndarray, table: np.ndarray | None, name: str) -> str:
    """The user's own table, if the shifts are it plus a constant, or a constant minus it."""
    if table is not None and not np.ptp(shifts - table):
        return f"{name}{int((shifts - table)[0]):+}".removesuffix("+0")
    if table is not None and not np.ptp(shifts + table):
        return f"{int((shifts + table)[0])}-{name}"
    return ""
