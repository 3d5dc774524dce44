"""Where the DSP blocks and block RAMs of an array of 16 fixed-point PEs go on the LFE5U-85F.

nextpnr scatters these when nearly all are in use, and then cannot route the wires between them. Here
each filter gets a column: three taps in each row of DSPs, and its sums in the rows of RAM between them.
"""

import copy
import re
from typing import Any

from ..accelerator import PRESETS
from ..designs import Design
from ..engine.config import TAPS

__all__ = ["has_floorplan", "pin_blocks"]

# A row has 13 groups of four blocks, which start at these columns.
_GROUPS = (*range(4, 59, 9), *range(69, 115, 9))
_DSP_ROWS = (10, 34, 58)
_SUM_ROWS, _LINE_ROW = (22, 46), 70


def has_floorplan(design: Design) -> bool:
    """The plan is drawn for the blocks of the ``ecp5-85f`` preset."""
    return design.top != "pe" and design.engine == PRESETS["ecp5-85f"].config.engine


def _dsp(row: int, slot: int) -> str:
    offset = (0, 1, 4, 5)[slot % 4]
    return f"X{_GROUPS[slot // 4] + offset}/Y{row}/MULT18_{offset}"


def _ram(row: int, slot: int) -> str:
    return f"X{_GROUPS[slot // 4] + 2 * (slot % 4)}/Y{row}/EBR{slot % 4}"


def _slot(filter: int, place: int) -> int:
    return 2 + 3 * filter + place % 3


def _ram_site(name: str) -> str | None:
    if found := re.search(r"lines\.buffer_0_(\d)\.words\.0\.(\d)$", name):
        return _ram(_LINE_ROW, 8 + 4 * int(found[1]) + int(found[2]))
    if found := re.search(r"array\.totals_(\d+)\.words\.0\.(\d)$", name):
        place = int(found[2])
    elif found := re.search(r"results\.filter_(\d+)_bank_(\d)\.words\.0\.0$", name):
        place = 2 + int(found[2])
    else:
        return None
    return _ram(_SUM_ROWS[place // 3], _slot(int(found[1]), place))


def _pinned_pe(module: dict[str, Any], filter: int) -> dict[str, Any]:
    module = copy.deepcopy(module)
    taps = {module["netnames"][f"pixel_{tap}"]["bits"][0]: tap for tap in range(TAPS)}
    for cell in module["cells"].values():
        if cell["type"] == "MULT18X18D":
            tap = taps[cell["connections"]["A0"][0]]
            cell["attributes"]["BEL"] = _dsp(_DSP_ROWS[tap // 3], _slot(filter, tap))
    return module


def pin_blocks(modules: dict[str, Any], top: str) -> None:
    """Give the blocks their sites, in the modules of Yosys's JSON netlist."""
    for name, cell in modules[top]["cells"].items():
        if cell["type"] == "DP16KD" and (site := _ram_site(name)):
            cell["attributes"]["BEL"] = site
        elif found := re.search(r"array\.pe_(\d+)_0$", name):
            shared, cell["type"] = cell["type"], f"{cell['type']}_{found[1]}"
            modules[cell["type"]] = _pinned_pe(modules[shared], int(found[1]))
