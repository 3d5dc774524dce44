"""The parts that a design can be measured against, and what their cells cost."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ...golden.errors import Macc9Error

__all__ = ["PARTS", "Part", "Resources", "find_part"]


class Resources(NamedTuple):
    luts: float = 0
    flip_flops: float = 0
    dsps: float = 0
    block_rams: float = 0


@dataclass(frozen=True)
class Part:
    """``names`` are the maker's words for the four resources. With no ``nextpnr`` it cannot be routed."""

    name: str
    device: str
    capacity: Resources
    names: tuple[str, str, str, str]
    synthesis: str
    cells: Mapping[str, Resources]
    nextpnr: tuple[str, ...] = ()

    def cost(self, cells: Mapping[str, int]) -> Resources:
        """What so many of each cell take. LUTs include those used as memory and in carry chains."""
        if unknown := set(cells) - set(self.cells):
            raise Macc9Error(f"Yosys left cells of unknown cost on {self.name}: {', '.join(sorted(unknown))}")
        return Resources(
            *(sum(count * self.cells[cell][kind] for cell, count in cells.items()) for kind in range(4))
        )


def _each(names: str, cost: Resources) -> dict[str, Resources]:
    return dict.fromkeys(names.split(), cost)


_ECP5_CELLS = {
    "LUT4": Resources(luts=1),
    "CCU2C": Resources(luts=2),
    "TRELLIS_DPR16X4": Resources(luts=6),
    "TRELLIS_FF": Resources(flip_flops=1),
    "MULT18X18D": Resources(dsps=1),
    "DP16KD": Resources(block_rams=1),
    **_each("PFUMX L6MUX21", Resources()),
}
_SERIES_7_CELLS = {
    **_each("LUT1 LUT2 LUT3 LUT4 LUT5 LUT6 INV SRL16E SRLC32E RAM32X1S RAM64X1S", Resources(luts=1)),
    **_each("RAM32X1D RAM64X1D RAM128X1S", Resources(luts=2)),
    **_each("RAM32M RAM64M RAM128X1D RAM256X1S", Resources(luts=4)),
    **_each("FDRE FDSE FDCE FDPE", Resources(flip_flops=1)),
    "DSP48E1": Resources(dsps=1),
    "RAMB18E1": Resources(block_rams=0.5),
    "RAMB36E1": Resources(block_rams=1),
    **_each("CARRY4 MUXF7 MUXF8", Resources()),
}

PARTS = {
    part.name: part
    for part in (
        Part(
            "ecp5-85f",
            "LFE5U-85F",
            Resources(83_640, 83_640, 156, 208),
            ("LUT4", "flip-flops", "MULT18X18D", "DP16KD"),
            "synth_ecp5",
            _ECP5_CELLS,
            ("--85k", "--package", "CABGA381", "--placer-heap-timingweight", "30"),
        ),
        Part(
            "zynq-7020",
            "XC7Z020",
            Resources(53_200, 106_400, 220, 140),
            ("LUT6", "flip-flops", "DSP48E1", "BRAM36"),
            "synth_xilinx -family xc7 -flatten -noiopad -noclkbuf",
            _SERIES_7_CELLS,
        ),
    )
}


def find_part(name: str) -> Part:
    if name.lower() not in PARTS:
        raise Macc9Error(f"part: expected {' or '.join(PARTS)}, found {name!r}")
    return PARTS[name.lower()]
