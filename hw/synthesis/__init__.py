"""What a design costs on a real part, by Yosys and nextpnr. These need the ``synth`` extra."""

from .floorplan import apply_floorplan
from .flow import Report, synthesize

__all__ = ["Report", "apply_floorplan", "synthesize"]
