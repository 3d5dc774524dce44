"""Verilog-2005 that an engineer can read and debug, from an Amaranth component.

Amaranth's own backend prints a netlist: ports are cut and named by their drivers, every operator has a
numbered wire, and states are numbers. This one prints the elaborated statements, so a module has the ports
of its component, and the names, ``if`` and ``case`` of its source. Tests hold it to Amaranth's simulator.
"""

from .file import to_verilog
from .names import check_module_name

__all__ = ["check_module_name", "to_verilog"]
