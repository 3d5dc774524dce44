"""What a design costs on a real part, by Yosys and nextpnr. These need the ``synth`` extra."""

from .flow import Report, synthesize
from .parts import PARTS, Part, find_part

__all__ = ["PARTS", "Part", "Report", "find_part", "synthesize"]
