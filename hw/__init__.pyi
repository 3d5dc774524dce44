from .designs import generate_verilog
from .synthesis import Report, apply_floorplan, synthesize

__all__ = ["Report", "apply_floorplan", "generate_verilog", "synthesize"]
