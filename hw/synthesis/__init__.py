"""What a design costs on a real part, by Yosys and nextpnr. These need the ``synth`` extra."""

from .flow import Report, synthesize

__all__ = ["Report", "synthesize"]
