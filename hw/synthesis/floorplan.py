"""Where the DSP blocks and block RAMs of an array of 16 fixed-point PEs go on the LFE5U-85F.

nextpnr scatters these when nearly all are in use, and then cannot route the wires between them. Here
each filter gets a column: three taps in each row of DSPs, and its sums in the rows of RAM between them.
"""

import copy
import json
import re
from pathlib import Path
from typing import Any

from ...golden.errors import Macc9Error
from ...golden.files import StrPath, atomic_path
from ..designs import Design
from ..spec import PRESETS
from ..spec.engine import TAPS

__all__ = ["apply_floorplan", "has_floorplan"]

_PRESET = "ecp5-85f"
_ENGINE = PRESETS[_PRESET].config.engine
_SIZES = ("arithmetic", "pes", "lanes", "tile", "line", "beat_bits", "finishers", "paired")
# A row has 13 groups of four blocks, which start at these columns.
_GROUPS = (*range(4, 59, 9), *range(69, 115, 9))
_DSP_ROWS = (10, 34, 58)
_SUM_ROWS, _LINE_ROW, _SHELL_ROW = (22, 46), 70, 82
_SHELL_UNITS = ("descriptor_reader", "weight_reader", "input_reader", "upsampler", "writer")


def has_floorplan(design: Design, part: str) -> bool:
    """Whether it is the preset, with any optional units. Their own blocks are left to nextpnr."""
    same_size = all(getattr(design.engine, name) == getattr(_ENGINE, name) for name in _SIZES)
    return part == _PRESET and design.top != "pe" and same_size


def _dsp(row: int, slot: int) -> str:
    offset = (0, 1, 4, 5)[slot % 4]
    return f"X{_GROUPS[slot // 4] + offset}/Y{row}/MULT18_{offset}"


def _ram(row: int, slot: int) -> str:
    return f"X{_GROUPS[slot // 4] + 2 * (slot % 4)}/Y{row}/EBR{slot % 4}"


def _slot(filter: int, place: int) -> int:
    return 2 + 3 * filter + place % 3


def _ram_site(name: str) -> str | None:
    if found := re.search(r"lines\.buffer_0_(\d)(?:_bank_(\d))?\.words\.0\.(\d)$", name):
        # A buffer is four blocks, in one, two or four banks.
        tap, bank, block = (int(each or 0) for each in found.groups())
        return _ram(_LINE_ROW, 8 + 4 * tap + (bank + 2 * block if found[2] else block))
    if found := re.search(rf"({'|'.join(_SHELL_UNITS)})\.(?:queue\.fifo\.storage|line)\.0\.(\d)$", name):
        return _ram(_SHELL_ROW, 16 + 4 * _SHELL_UNITS.index(found[1]) + int(found[2]))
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


def _pin_blocks(modules: dict[str, Any]) -> int:
    """Returns the number of PEs. Each gets a module of its own, since a site belongs to one cell."""
    pes = 0
    for module in list(modules.values()):
        for name, cell in module["cells"].items():
            if cell["type"] == "DP16KD" and (site := _ram_site(name)):
                cell["attributes"]["BEL"] = site
            elif found := re.search(r"array\.pe_(\d+)_0$", name):
                shared, cell["type"] = cell["type"], f"{cell['type']}_{found[1]}"
                modules[cell["type"]] = _pinned_pe(modules[shared], int(found[1]))
                pes += 1
    return pes


def apply_floorplan(netlist: StrPath) -> None:
    """Give sites to the DSPs and buffers of the ``ecp5-85f`` preset, in a JSON netlist of ``synth_ecp5``.

    The netlist may be that of a larger design with one core in it. The file is replaced.
    """
    try:
        design = json.loads(Path(netlist).read_bytes())
        pes = _pin_blocks(design["modules"])
    except (ValueError, LookupError, TypeError) as error:
        raise Macc9Error(f"{netlist}: expected Yosys's JSON netlist, found something else") from error
    if pes != _ENGINE.pes:
        raise Macc9Error(f"{netlist}: expected the {_ENGINE.pes} PEs of the {_PRESET} preset, found {pes}")
    with atomic_path(netlist) as scratch:
        scratch.write_text(json.dumps(design))
