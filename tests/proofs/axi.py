"""The accelerator's buses, whatever its engine, its mover and its sequencer do."""

import re

from macc9.hw.spec import PRESETS

from .proof import Bug
from .temporal import ForAllTime, properties

_RESETS = {"writer": "(rst || control__clear)", "input_reader": "rst"}
"""The units that have a splitter, with its resets. All three readers are one module."""
_CUTS = (
    "engine",
    "mover",
    "sequencer",
    *(f"{unit}.{part}" for unit in _RESETS for part in ("queue", "splitter")),
)


def _splitter(unit):
    return ForAllTime(
        name=f"AXI bursts of the {unit.split('_')[-1]}",
        design="ecp5-85f",
        also=("zynq-7020",),
        path=f"{unit}.splitter",
        properties={
            "": (properties("splitter") + properties("splitter_inside")).replace("RESET", _RESETS[unit])
        },
        cuts=("queue",),
        depth=2,
        bugs=(
            Bug(
                "burst_starts_inside",
                "too_low <= start < window_start",
                "too_low <= start + 1 < window_start",
            ),
            Bug(
                "burst_ends_inside",
                "run_end <= start + transfer_beats",
                "run_end <= start + transfer_beats - 1",
            ),
        ),
    )


def _from_outside(contract):
    return re.sub("assert|assume", lambda word: {"assert": "assume", "assume": "assert"}[word[0]], contract)


def _buses(preset, bugs):
    first, *others = PRESETS[preset].config.bus_names
    top = properties("shell") + properties("writes").replace("m_axi", first)
    top += "".join(properties("reads").replace("m_axi", bus) for bus in (first, *others))
    top += "".join(
        f"always @* {bus}_never_writes: assert (!{bus}_awvalid && !{bus}_wvalid);\n" for bus in others
    )
    splitters = {
        f"{unit}.splitter": _from_outside(properties("splitter")).replace("RESET", reset)
        for unit, reset in _RESETS.items()
    }
    return ForAllTime(
        name=f"AXI of {preset}",
        design=preset,
        properties={"": top} | splitters,
        cuts=_CUTS,
        depth=3,
        bugs=bugs,
    )


PROOFS = [
    _buses(
        "ecp5-85f",
        (
            Bug(
                "aw_holds",
                "end else if (bus_awready) begin",
                "end else if (bus_awready | halt) begin",
                "writer",
            ),
            Bug(
                "aw_stays_writable",
                "writable_start = writable_register[30:3]",
                "writable_start = 0",
                "control",
            ),
        ),
    ),
    _buses(
        "zynq-7020",
        (Bug("m1_axi_ar_holds", "if (bus_arready) begin", "if (bus_arready | halt) begin", "m1_axi_reads"),),
    ),
    *map(_splitter, _RESETS),
    ForAllTime(
        name="AXI write bursts have their length",
        design="ecp5-85f",
        also=("zynq-7020",),
        path="writer",
        properties={
            "lengths": "  wire [15:0] words = {storage[3], storage[2], storage[1], storage[0]};",
            "": properties("wlast"),
        },
        depth=3,
        cuts=("queue", "splitter"),
        bugs=(Bug("wlast_matches_awlen", "? 4'd0 : (sent + 4'd1)", "? 4'd1 : (sent + 4'd1)"),),
    ),
]
