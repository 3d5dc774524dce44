from .designs import generate_verilog
from .synthesis import Report, synthesize

__all__ = ["Report", "generate_verilog", "synthesize"]
